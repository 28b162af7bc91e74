package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jail/jail/nsjail"
)

// sleepers starts that many sandboxes, each with a program running.
func sleepers(count int) *nsjail.Pool {
	pool := newPool(count)
	for range count {
		must(pool.Start(ctx, nsjail.Cmd{Args: []string{"sleep", "600"}, Limits: nsjail.Limits{WallTime: 10 * time.Minute}}))
	}
	return pool
}

func scale() {
	const phases, runs = 4, 100
	pool, few := newPool(2), sleepers(20)
	var warm, cold [2]samples
	measure := func(i int) {
		time.Sleep(time.Second) // for the kernel's deferred work
		for range runs {
			time.Sleep(spacing)
			warm[i] = append(warm[i], timed("", func() { ok(pool.Run(ctx, limited(truePath))) }).run())
			time.Sleep(spacing)
			cold[i] = append(cold[i], timed("", func() { bare(nil, jailRun(truePath)...) }).run())
		}
	}
	for range phases {
		measure(0)
		more := sleepers(180)
		measure(1)
		check(more.Close())
	}
	check(few.Close())
	check(pool.Close())
	fmt.Printf("\nA run beside other live sandboxes (%d alternating phases of %d runs)\n  %-34s %9s %9s\n", 2*phases, runs, "p50 ms", "20", "200")
	fmt.Printf("  %-34s %9.3f %9.3f\n  %-34s %9.3f %9.3f\n", poolName, warm[0].p50(), warm[1].p50(), cliName, cold[0].p50(), cold[1].p50())
	atMost("Pool.Run beside 200 live sandboxes against 20", warm[1].p50()/warm[0].p50(), 1.2)
	atMost("jail run beside 200 live sandboxes against 20", cold[1].p50()/cold[0].p50(), 1.2)
	atMost("Pool.Run with 2,000 mounts against without", compare("Pool.Run by the host's mounts", 400, fewMounts, manyMounts), 1.2)
}

// idleMemory counts each init once: the child that waits shares all its memory.
func idleMemory() {
	const size, runs = 8, 4000
	pool := newPool(size)
	defer pool.Close()
	report := func(when string) float64 {
		time.Sleep(100 * time.Millisecond)
		mebibytes := initPSS(size)
		fmt.Printf("  %-34s %9.2f MiB\n", when, mebibytes)
		return mebibytes
	}
	fmt.Printf("\nPSS of an idle warm sandbox, in a pool of %d\n", size)
	fresh := report("new")
	for range runs {
		ok(pool.Run(ctx, limited(truePath)))
	}
	atMost("PSS of an idle warm sandbox, MiB", max(fresh, report(fmt.Sprintf("after %d runs each", runs/size))), 4)
}

// initPSS returns the mean PSS of our inits, in MiB. There must be count of them.
func initPSS(count int) float64 {
	var total, inits int
	for _, status := range must(filepath.Glob("/proc/[0-9]*/status")) {
		text, _ := os.ReadFile(status) // it may have ended
		if strings.HasPrefix(string(text), "Name:\tjail") && number(string(text), "PPid:") == os.Getpid() {
			total += number(string(must(os.ReadFile(filepath.Dir(status)+"/smaps_rollup"))), "Pss:")
			inits++
		}
	}
	if inits != count {
		log.Panicf("found %d inits of %d", inits, count)
	}
	return float64(total) / float64(count) / 1024
}

func number(text, key string) int {
	_, rest, _ := strings.Cut(text, "\n"+key)
	return must(strconv.Atoi(strings.Fields(rest)[0]))
}
