package main

import (
	"os"
	"path/filepath"

	"github.com/jail/jail/profiles"
)

// execSource measures what `jail exec` adds to its interpreter and its sandbox.
func execSource() {
	const pythonName, execName = "bare python3 hello.py", "jail exec hello.py"
	dir := must(os.MkdirTemp("", "jail-bench"))
	defer os.RemoveAll(dir)
	hello := filepath.Join(dir, "hello.py")
	check(os.WriteFile(hello, []byte("print('hello')\n"), 0o644))

	// jail gets this process's environment, so that it finds the same interpreter in the same way.
	python := must(must(profiles.Load("python")).Resolve()).Tools["python"]
	defer func(usual []string) { env = usual }(env)
	env = os.Environ()
	cli := jailRun(truePath)
	r := race("hello.py by "+python, 300, spacing,
		timed(pythonName, func() { bare(nil, python, hello) }),
		timed(cliName+" true", func() { bare(nil, cli...) }),
		timed(execName, func() { bare(nil, jailPath, "exec", "--cpu-time", "30s", hello) }),
	)
	atMost("jail exec over bare python3 plus jail run, p50 ms", r[execName].p50()-r[pythonName].p50()-r[cliName+" true"].p50(), 5)
}
