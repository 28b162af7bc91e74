package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

const (
	adder = `#include <stdio.h>
int main(void) { long a, b; if (scanf("%ld %ld", &a, &b) != 2) return 1; printf("%ld\n", a + b); }`

	roundTrips = "20000"
	asker      = `#include <unistd.h>
int main(void) { char c = 1; for (int i = 0; i < ` + roundTrips + `; i++) if (write(1, &c, 1) != 1 || read(0, &c, 1) != 1) return 1; }`
	answerer = `#include <unistd.h>
int main(void) { char c; for (int i = 0; i < ` + roundTrips + `; i++) if (read(0, &c, 1) != 1 || write(1, &c, 1) != 1) return 1; }`
)

func judging() {
	dir := must(os.MkdirTemp("", "jail-bench"))
	defer os.RemoveAll(dir)
	r := runner.New(runner.Options{Concurrency: 2}) // as `jail judge` has it for one job
	defer r.Close()
	conversation(r, dir)
	manyTests(r, dir)
}

// native compiles a C program as the runner does, and returns both paths.
func native(dir, name, code string) (source, binary string) {
	binary = filepath.Join(dir, name)
	check(os.WriteFile(binary+".c", []byte(code), 0o644))
	check(exec.Command("gcc", "-O2", "-pthread", "-o", binary, binary+".c", "-lm").Run())
	return binary + ".c", binary
}

func fromHost(path string) runner.Source { return runner.Source{Files: []nsjail.File{{Host: path}}} }

func accepted(result judge.Result, err error) judge.Result {
	check(err)
	if result.Verdict != judge.Accepted {
		log.Panicf("%.2000v", fmt.Sprint(result))
	}
	return result
}

func sumTests(dir string, count int) string {
	dir = filepath.Join(dir, strconv.Itoa(count))
	check(os.Mkdir(dir, 0o755))
	for i := range count {
		name := filepath.Join(dir, strconv.Itoa(i))
		check(os.WriteFile(name+".in", fmt.Appendf(nil, "%d 7\n", i), 0o644))
		check(os.WriteFile(name+".out", fmt.Appendf(nil, "%d\n", i+7), 0o644))
	}
	return dir
}

func manyTests(r *runner.Runner, dir string) {
	const loopName, fewName = "bare loop, 1,000", "judge, 1,000 tests"
	source, binary := native(dir, "adder", adder)
	few, many := sumTests(dir, 1000), sumTests(dir, 10_000)
	// Loading counts. The compile, and the first test with it, is taken out.
	judged := func(name, tests string) contender {
		return contender{name, func() time.Duration {
			start := time.Now()
			problem := must(judge.Load(tests))
			defer problem.Close()
			var loading time.Duration
			j := must(judge.New(ctx, r, problem, judge.Options{Progress: func(p judge.Progress) {
				if p.Done == 1 {
					start = time.Now().Add(-loading)
				}
			}}))
			defer j.Close()
			loading = time.Since(start)
			accepted(j.Run(ctx, "", fromHost(source)))
			return time.Since(start)
		}}
	}
	times := race("Small tests of a C solution, one job", 5, 100*time.Millisecond,
		timed(loopName, func() {
			for i := range 1000 {
				if output := bare(fmt.Appendf(nil, "%d 7\n", i), binary); string(output) != fmt.Sprintln(i+7) {
					log.Panicf("the adder wrote %q", output)
				}
			}
		}),
		judged(fewName, few))
	atMost("Judging 1,000 tests against a bare loop", times[fewName].p50()/times[loopName].p50(), 2)
	tenfold := samples{judged("", many).run()}.p50()
	fmt.Printf("  10,000 tests, once: %.0f ms, %.1f times as long as 1,000\n", tenfold, tenfold/times[fewName].p50())
	atMost("Judging 10,000 tests against ten bare loops", tenfold/times[loopName].p50()/10, 2)

	small, large := judgePeak(few, source), judgePeak(many, source)
	fmt.Printf("  jail judge peaks at %.1f MiB for 1,000 tests and %.1f MiB for 10,000\n", small/1024, large/1024)
	atMost("Peak memory of jail judge, 10,000 tests against 1,000", large/small, 1.1)
}

// judgePeak returns the CLI's own largest resident size in KiB. What wait4 says
// would be the compiler's.
func judgePeak(tests, source string) (peak float64) {
	cmd := exec.Command(jailPath, "judge", "--json", tests, source)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			check(err)
			return peak
		case <-time.After(5 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // it may have just ended
			if strings.Contains(string(status), "VmHWM:") {
				peak = float64(number(string(status), "VmHWM:"))
			}
		}
	}
}

func conversation(r *runner.Runner, dir string) {
	const pipesName, judgeName = "two bare processes", "solution and interactor"
	askerSource, askerBinary := native(dir, "asker", asker)
	answererSource, answererBinary := native(dir, "answerer", answerer)
	j := must(judge.New(ctx, r, judge.NewProblem([]judge.Test{{}}), judge.Options{
		Interactor: fromHost(answererSource), Limits: nsjail.Limits{CPUTime: 30 * time.Second},
	}))
	defer j.Close()
	times := race(roundTrips+" round trips of a byte", 11, spacing,
		contender{pipesName, func() time.Duration {
			ask, answer := exec.Command(askerBinary), exec.Command(answererBinary)
			questions, asking := pipe()
			replies, replying := pipe()
			ask.Stdin, ask.Stdout, answer.Stdin, answer.Stdout = replies, asking, questions, replying
			check(answer.Start())
			start := time.Now()
			check(ask.Run())
			took := time.Since(start)
			check(errors.Join(answer.Wait(), questions.Close(), asking.Close(), replies.Close(), replying.Close()))
			return took
		}},
		contender{judgeName, func() time.Duration {
			return time.Duration(accepted(j.Run(ctx, "", fromHost(askerSource))).Tests[0].WallTimeMS * float64(time.Millisecond))
		}})
	atMost("An interactive round trip against bare pipes", times[judgeName].p50()/times[pipesName].p50(), 1.2)
}
