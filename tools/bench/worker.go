package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/jail/jail/nsjail"
)

// A worker is this program again, as a caller in another state. It times one run
// for each line that it reads, so that callers can take turns.
const (
	workerRole = "JAIL_BENCH_WORKER"

	smallCaller = "a small caller"
	largeCaller = "a caller holding 1 GiB"
	fewMounts   = "the host's mounts"
	manyMounts  = "2,000 more mounts"
)

func mountNamespace(process string) string { return must(os.Readlink("/proc/" + process + "/ns/mnt")) }

func startWorker(role string) (c contender, stop func()) {
	cmd := exec.Command("/proc/self/exe")
	cmd.Env, cmd.Stderr = append(os.Environ(), workerRole+"="+role), os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS} // which Go makes private
	requests, answers := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	run := func() (took time.Duration) {
		must(io.WriteString(requests, "\n"))
		must(fmt.Fscanln(answers, &took))
		return took
	}
	return contender{role, run}, func() {
		check(requests.Close())
		check(cmd.Wait())
	}
}

func work(role string) {
	run := func() { ok(nsjail.Run(ctx, nsjail.Config{}, limited(truePath))) }
	switch role {
	case plainServer:
		servePlainly()
		return
	case largeCaller:
		defer runtime.KeepAlive(bytes.Repeat([]byte{1}, 1<<30))
	case manyMounts:
		defer addMounts(2000)()
		fallthrough
	case fewMounts:
		pool := newPool(2)
		defer pool.Close()
		run = func() { ok(pool.Run(ctx, limited(truePath))) }
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(int64(timed("", run).run()))
	}
}

func addMounts(count int) (undo func()) {
	if mountNamespace("self") == mountNamespace(strconv.Itoa(os.Getppid())) {
		log.Panic("the worker has no mount namespace of its own")
	}
	dir := must(os.MkdirTemp("", "bench-mounts"))
	check(syscall.Mount("none", dir, "tmpfs", 0, ""))
	for i := range count {
		point := filepath.Join(dir, strconv.Itoa(i))
		check(os.Mkdir(point, 0o755))
		check(syscall.Mount("none", point, "tmpfs", 0, ""))
	}
	return func() {
		check(syscall.Unmount(dir, syscall.MNT_DETACH))
		check(os.Remove(dir))
	}
}

// compare races two workers, and returns the second's median over the first's.
func compare(title string, rounds int, first, second string) float64 {
	a, stopA := startWorker(first)
	defer stopA()
	b, stopB := startWorker(second)
	defer stopB()
	r := race(title, rounds, spacing, a, b)
	return r[second].p50() / r[first].p50()
}

func callerSize() {
	atMost("nsjail.Run from 1 GiB against a small caller", compare("nsjail.Run by its caller's size", 200, smallCaller, largeCaller), 1.5)
}
