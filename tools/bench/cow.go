package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/jail/jail/nsjail"
)

func copyOnWrite() {
	const dirs, filesInEach = 1000, 100
	project := must(os.MkdirTemp("", "jail-bench-"))
	defer os.RemoveAll(project)
	for d := range dirs {
		dir := filepath.Join(project, strconv.Itoa(d))
		check(os.Mkdir(dir, 0o755))
		for f := range filesInEach {
			check(os.WriteFile(filepath.Join(dir, strconv.Itoa(f)), []byte("text\n"), 0o644))
		}
	}
	const cowName = "jail run --cow"
	plain := jailRun(truePath)
	with := func(flag string) []string { return slices.Insert(slices.Clone(plain), 2, flag, project) }
	r := race(fmt.Sprintf("/usr/bin/true beside a project of %d files", dirs*filesInEach), 500, spacing,
		timed(cliName, func() { bare(nil, plain...) }),
		timed("jail run --rw", func() { bare(nil, with("--rw")...) }),
		timed(cowName, func() { bare(nil, with("--cow")...) }),
	)
	atMost("--cow over a plain cold run, ms", r[cowName].p50()-r[cliName].p50(), 3)

	sandbox := must(nsjail.NewSandbox(ctx, nsjail.Config{Binds: []nsjail.Bind{{Source: project, CopyOnWrite: true}}}))
	defer sandbox.Close()
	const script = "for d in 1 2 3 4; do echo next > $d/1; done; for d in 5 6 7; do rm $d/1; echo new > 9$d/new; done"
	ok(sandbox.Run(ctx, nsjail.Cmd{Args: []string{"sh", "-c", script}, Dir: project}))
	const listName = "Sandbox.Changes"
	r = race("Listing ten changes there", 200, spacing, timed(listName, func() {
		if changes := must(sandbox.Changes(ctx)); len(changes) != 10 {
			log.Panicf("got the changes %v", changes)
		}
	}))
	atMost("listing ten changes, ms", r[listName].p50(), 50)
}
