package main

import (
	"log"
	"os"
	"time"
)

// notebookCalls times a cell through jaild mcp against starting Python for the same line.
func notebookCalls() {
	const bareName, pythonName = "python3 -c", "a Python cell of jaild mcp"
	callTool, stop := startMCP("--lang", "python", "--lang", "javascript")
	defer stop()
	tools := findToolchain("python")
	printed := func(said string) {
		if said != "42\n" {
			log.Panicf("the line printed %q", said)
		}
	}
	cell := func(language, code string) func() {
		return func() { printed(callTool("run_cell", map[string]string{"language": language, "code": code})) }
	}
	times := race("printing a number", 200, time.Millisecond,
		timed(bareName, func() { printed(output(tools.command(os.TempDir(), "{python} -c print(6*7)"))) }),
		timed(pythonName, cell("python", "print(6*7)")),
		timed("a JavaScript cell of jaild mcp", cell("javascript", "console.log(6*7)")))
	atMost("notebook: a call against python3 -c", times[pythonName].p50()/times[bareName].p50(), 0.25)
}
