// Command bench measures jail against a bare exec and against its peers, with
// every guard and limit on. Arguments name the sections to run; none runs all.
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"

	"github.com/criyle/go-sandbox/container"
	"golang.org/x/sys/unix"
)

type section struct {
	name string
	run  func()
}

var sections = []section{
	{"latency", latency},
	{"throughput", throughput},
	{"workloads", workloads},
	{"caller", callerSize},
	{"overshoot", overshoot},
	{"memory", idleMemory},
	{"scale", scale},
	{"judge", judging},
	{"exec", execSource},
	{"plugin", pluginCalls},
	{"service", service},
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
	for _, name := range os.Args[1:] {
		if !slices.ContainsFunc(sections, func(s section) bool { return s.name == name }) {
			log.Fatalf("there is no section %q", name)
		}
	}
	for _, s := range sections {
		if len(os.Args) == 1 || slices.Contains(os.Args[1:], s.name) {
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
