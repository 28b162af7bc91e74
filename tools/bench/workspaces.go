package main

import (
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/jail/jail/nsjail"
)

const commandName = "a command in a workspace"

func newWorkspace() *nsjail.Workspace {
	return must(nsjail.NewWorkspace(ctx, nsjail.Config{}, nsjail.WorkspaceOptions{TTL: time.Hour}))
}

func runIn(w *nsjail.Workspace, args ...string) {
	ok(must(w.Start(ctx, nsjail.Command{Args: args})).Wait(ctx))
}

func workspaces() {
	const firstName = "NewWorkspace, a command and Close"
	r := race("A new workspace", 200, spacing,
		timed(coldName, func() { ok(nsjail.Run(ctx, nsjail.Config{}, limited(truePath))) }),
		timed(firstName, func() {
			w := newWorkspace()
			runIn(w, truePath)
			check(w.Close())
		}),
	)
	atMost("A new workspace and its first command against nsjail.Run", r[firstName].p50()/r[coldName].p50(), 2)

	w := newWorkspace()
	defer w.Close()
	r = race("/usr/bin/true in a live workspace", 1000, spacing,
		timed(bareName, func() { bare(nil, truePath) }),
		timed(commandName, func() { runIn(w, truePath) }),
		timed("WriteFile of 1 KiB", func() { check(w.WriteFile("file", strings.NewReader(strings.Repeat("x", 1024)), 0o644)) }),
	)
	atMost("A further command in a workspace against bare", r[commandName].p50()/r[bareName].p50(), 2)
	atMost("An idle workspace alone, after 1,000 commands, MiB", idleWorkspaceMemory([]*nsjail.Workspace{w}), 8)
	manyWorkspaces(w)
}

// idleWorkspaceMemory returns the mean of the inits' PSS and what the cgroups hold, in MiB.
func idleWorkspaceMemory(all []*nsjail.Workspace) float64 {
	var charged int64
	for _, w := range all {
		charged += must(w.Usage()).Memory
	}
	return initPSS(len(all)) + float64(charged)/float64(len(all))/(1<<20)
}

func goMemory() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapInuse+stats.StackInuse) / (1 << 20)
}

// manyWorkspaces times commands in w, alone and beside others that each keep a process.
func manyWorkspaces(w *nsjail.Workspace) {
	const phases, runs, count = 4, 200, 200
	var times [2]samples
	measure := func(i int) {
		time.Sleep(time.Second) // for the kernel's deferred work
		for range runs {
			time.Sleep(spacing)
			times[i] = append(times[i], timed("", func() { runIn(w, truePath) }).run())
		}
	}
	var memory float64
	for range phases {
		measure(0)
		before, all := goMemory(), []*nsjail.Workspace{w}
		for range count - 1 {
			other := newWorkspace()
			must(other.Start(ctx, nsjail.Command{Args: []string{"sleep", "600"}, Timeout: nsjail.Unlimited}))
			all = append(all, other)
		}
		measure(1)
		memory = max(memory, idleWorkspaceMemory(all)+(goMemory()-before)/count)
		for _, other := range all[1:] {
			check(other.Close())
		}
	}
	fmt.Printf("\nA command among live workspaces (%d alternating phases of %d runs)\n  %-34s %9s %9d\n", 2*phases, runs, "p50 ms", "1", count)
	fmt.Printf("  %-34s %9.3f %9.3f\n", commandName, times[0].p50(), times[1].p50())
	atMost("An idle workspace of 200, with the supervisor's share, MiB", memory, 8)
	atMost("A command among 200 workspaces against one alone", times[1].p50()/times[0].p50(), 1.2)
}
