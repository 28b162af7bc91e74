// Command bench measures jail against a bare exec and against its peers, with
// every guard and limit on. Arguments name the sections to run; none runs all.
// "submissions" names all that start with it, such as "submissions/java".
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/criyle/go-sandbox/container"
	"golang.org/x/sys/unix"
)

type section struct {
	name string
	run  func()
}

// hasName reports whether name is the section's own, or the part before its slash.
func (s section) hasName(name string) bool {
	return s.name == name || strings.HasPrefix(s.name, name+"/")
}

var sections = []section{
	{"submissions/cpp", submission("C++ with bits/stdc++.h", bitsSolution, 9, 0.33, 0)},
	{"submissions/iostream", submission("C++ with three headers", iostreamSolution, 5, 1.05, 0)},
	{"submissions/java", submission("Java", javaSolution, 7, 0.85, 0)},
	{"submissions/python", submission("Python", pythonSolution, 15, 1.1, 20)},
	{"submissions/javascript", submission("JavaScript", javaScriptSolution, 15, 1.1, 20)},
	{"submissions/c", submission("C", cSolution, 31, 1.1, 20)},
	{"submissions/go", submission("Go", goSolution, 9, 1.1, 20)},
	{"submissions/rust", submission("Rust", rustSolution, 31, 1.1, 20)},
	{"submissions/typescript", submission("TypeScript", typeScriptSolution, 3, 1.1, 20)},
	{"submissions/checker", problemPrograms},
	{"submissions/gotest", goTest},
	{"submissions/rate", submissionRate},
	{"latency", latency},
	{"image", imageRun},
	{"throughput", throughput},
	{"workloads", workloads},
	{"caller", callerSize},
	{"overshoot", overshoot},
	{"memory", idleMemory},
	{"scale", scale},
	{"workspaces", workspaces},
	{"notebook", notebookCalls},
	{"cow", copyOnWrite},
	{"judge", judging},
	{"exec", execSource},
	{"plugin", pluginCalls},
	{"service", service},
	{"problem", storedProblem},
}

func main() {
	log.SetFlags(0)
	check(container.Init())
	if role := os.Getenv(workerRole); role != "" {
		work(role)
		return
	}
	var host unix.Utsname
	check(unix.Uname(&host))
	fmt.Printf("Linux %s, %d CPUs, %s\n", unix.ByteSliceToString(host.Release[:]), runtime.NumCPU(), runtime.Version())
	if slices.Equal(os.Args[1:], []string{"systemd"}) {
		underSystemd()
		return
	}
	for _, name := range os.Args[1:] {
		if !slices.ContainsFunc(sections, func(s section) bool { return s.hasName(name) }) {
			log.Fatalf("there is no section %q", name)
		}
	}
	for _, s := range sections {
		if len(os.Args) == 1 || slices.ContainsFunc(os.Args[1:], s.hasName) {
			s.run()
		}
	}
	printTargets()
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
