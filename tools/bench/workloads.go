package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/criyle/go-sandbox/container"

	"github.com/jail/jail/nsjail"
)

func workloads() {
	pool, peer := newPool(2), newGoSandbox()
	defer pool.Close()
	defer peer.close()
	smallStreams(pool, peer)
	copiedBinary(pool, peer)
	largeStreams(pool)

	loop := func(title string, rounds int, args ...string) float64 {
		r := race(title, rounds, spacing,
			timed(bareName, func() { bare(nil, args...) }),
			timed(poolName, func() { ok(pool.Run(ctx, limited(args...))) }))
		// Round by round, since the speed of a shared CPU drifts by more than the target.
		ratios := make([]float64, rounds)
		for i := range ratios {
			ratios[i] = float64(r[poolName][i]) / float64(r[bareName][i])
		}
		slices.Sort(ratios)
		fmt.Printf("  median ratio within a round: %.3f\n", ratios[rounds/2])
		return ratios[rounds/2]
	}
	loop("400,000 system calls", 40, "/usr/bin/dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=200000", "status=none")
	ratio := loop("A CPU-bound loop", 150, "/bin/sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done")
	atMost("A CPU-bound program inside against outside", ratio, 1.02)
}

func smallStreams(pool *nsjail.Pool, peer goSandbox) {
	const cat = "/usr/bin/cat"
	input := bytes.Repeat([]byte("0123456789abcde\n"), 64)
	same := func(output []byte) {
		if !bytes.Equal(output, input) {
			log.Panicf("cat wrote %q", output)
		}
	}
	bubblewrap, cli := bwrap(cat), jailRun(cat)
	race("cat, 1 KiB in and out", 200, spacing,
		timed(bareName, func() { same(bare(input, cat)) }),
		timed(poolName, func() {
			cmd := limited(cat)
			cmd.Stdin = bytes.NewReader(input)
			same(ok(pool.Run(ctx, cmd)).Stdout)
		}),
		timed(goSandboxName, func() { same(peer.filter(input, cat)) }),
		timed(cliName, func() { same(bare(input, cli...)) }),
		timed(bwrapName, func() { same(bare(input, bubblewrap...)) }),
	)
}

func copiedBinary(pool *nsjail.Pool, peer goSandbox) {
	binary := must(os.ReadFile(truePath))
	dir := must(os.MkdirTemp("", "bench"))
	defer os.RemoveAll(dir)
	race("A binary that is copied in first", 200, spacing,
		timed(bareName, func() {
			name := filepath.Join(dir, "program")
			check(os.WriteFile(name, binary, 0o755))
			bare(nil, name)
			check(os.Remove(name))
		}),
		timed(poolName, func() {
			cmd := limited("./program")
			cmd.In = []nsjail.File{{Name: "program", Data: binary, Mode: 0o755}}
			ok(pool.Run(ctx, cmd))
		}),
		timed(goSandboxName, func() {
			opened := must(peer.Open([]container.OpenCmd{{Path: "/w/program", Flag: os.O_WRONLY | os.O_CREATE, Perm: 0o755}}))[0]
			check(opened.Err)
			must(opened.File.Write(binary))
			check(opened.File.Close())
			peer.run("/w/program")
		}),
	)
}

type counter struct{ bytes int }

func (c *counter) Write(p []byte) (int, error) {
	c.bytes += len(p)
	return len(p), nil
}

func largeStreams(pool *nsjail.Pool) {
	const cat, size = "/usr/bin/cat", 256 << 20
	input := bytes.Repeat([]byte{'x'}, size)
	through := func(name string, run func(io.Reader, io.Writer)) contender {
		return timed(name, func() {
			var output counter
			run(bytes.NewReader(input), &output)
			if output.bytes != size {
				log.Panicf("%s passed %d bytes", name, output.bytes)
			}
		})
	}
	process := func(args ...string) func(io.Reader, io.Writer) {
		return func(stdin io.Reader, stdout io.Writer) {
			cmd := exec.Command(args[0], args[1:]...)
			cmd.Stdin, cmd.Stdout = stdin, stdout
			check(cmd.Run())
		}
	}
	r := race("256 MiB through cat", 15, spacing,
		through(bareName, process(cat)),
		through(poolName, func(stdin io.Reader, stdout io.Writer) {
			cmd := limited(cat)
			cmd.Stdin, cmd.Stdout, cmd.Limits.Output = stdin, stdout, size
			ok(pool.Run(ctx, cmd))
		}),
		through(cliName, process(jailPath, "run", "--cpu-time", "30s", "--output", "256m", cat)),
	)
	atMost("256 MiB through Pool.Run against a bare pipe", r[poolName].p50()/r[bareName].p50(), 1.5)
	atMost("256 MiB through jail run against a bare pipe", r[cliName].p50()/r[bareName].p50(), 1.5)
}

func overshoot() {
	const rounds = 40
	pool := newPool(1)
	defer pool.Close()
	var wall, returned, cpu samples
	for round := range rounds {
		limit := 50*time.Millisecond + time.Duration(round)*370*time.Microsecond // across the kernel's ticks
		spin := func(limits nsjail.Limits, want nsjail.Status) (nsjail.Result, time.Duration) {
			time.Sleep(spacing)
			start := time.Now()
			result := must(pool.Run(ctx, nsjail.Cmd{Args: []string{"sh", "-c", "while :; do :; done"}, Limits: limits}))
			if result.Status != want {
				log.Panicf("a loop ended as %s", result.Status)
			}
			return result, time.Since(start)
		}
		result, took := spin(nsjail.Limits{WallTime: limit}, nsjail.WallTimeLimit)
		wall, returned = append(wall, result.WallTime-limit), append(returned, took-limit)
		result, _ = spin(nsjail.Limits{CPUTime: limit}, nsjail.CPUTimeLimit)
		cpu = append(cpu, result.CPUTime-limit)
	}
	fmt.Printf("\nOvershoot of a limit of about 50 ms (%d rounds)\n  %-34s %9s %9s\n", rounds, "", "p50 ms", "p99 ms")
	fmt.Printf("  %-34s %9.3f %9.3f\n", "wall time, as reported", wall.p50(), wall.p99())
	fmt.Printf("  %-34s %9.3f %9.3f\n", "wall time, until Run returns", returned.p50(), returned.p99())
	fmt.Printf("  %-34s %9.3f %9.3f\n", "CPU time", cpu.p50(), cpu.p99())
	atMost("Overshoot of the wall time limit, ms", returned.p50(), 10)
	atMost("Overshoot of the CPU time limit, ms", cpu.p50(), 10)
}
