package judging_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// printCPUs is a shell command that prints the CPUs that it may run on.
const printCPUs = `sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status`

// twoCPUs returns two CPUs that this process may use, and their list.
func twoCPUs(t *testing.T) (cpus []int, list string) {
	cpus = harness.AllowedCPUs(t)
	if len(cpus) < 2 {
		t.Skip("this host has only one CPU")
	}
	return cpus[:2], fmt.Sprintf("%d,%d", cpus[0], cpus[1])
}

// A stay is the time that a test's solution spent on a CPU.
type stay struct {
	cpu      string
	from, to int64
}

func (s stay) overlaps(other stay) bool { return s.from < other.to && other.from < s.to }

func TestEachJobHasACPUOfItsOwn(t *testing.T) {
	cpus, list := twoCPUs(t)
	// While the first test sleeps, the others must all keep off its CPU.
	problem := cases("", "1", "0", "0.05", "0", "0").dir(t)
	solution := shell(t, `read pause; from=$(date +%s%N); sleep $pause; echo $(`+printCPUs+`) $from $(date +%s%N)`)
	checker := shell(t, `echo $(`+printCPUs+`) $(cat "$2") >&2`)
	for flag, parallel := range map[string]bool{"--fail-fast": true, "--jobs=2": true, "--jobs=1": false} {
		var stays []stay
		overlapped := false
		for _, test := range judged(t, 0, "--cpuset", list, flag, "--checker", checker, problem, solution)[0].Tests {
			var s stay
			var checkerCPU string
			_, err := fmt.Sscan(test.Message, &checkerCPU, &s.cpu, &s.from, &s.to)
			harness.NoError(t, err)
			if cpu, err := strconv.Atoi(s.cpu); err != nil || !slices.Contains(cpus, cpu) || checkerCPU != s.cpu {
				t.Errorf("%s: the solution ran on %s and the checker on %s, of %s", flag, s.cpu, checkerCPU, list)
			}
			if slices.ContainsFunc(stays, func(other stay) bool { return other.cpu == s.cpu && s.overlaps(other) }) {
				t.Errorf("%s: %v shared its CPU with one of %v", flag, s, stays)
			}
			overlapped = overlapped || slices.ContainsFunc(stays, s.overlaps)
			stays = append(stays, s)
		}
		if overlapped != parallel {
			t.Errorf("%s: want tests at once to be %v, got %v", flag, parallel, stays)
		}
	}
}

func TestBadCPUsAreRefusedBeforeAnyTest(t *testing.T) {
	problem, solution := cases("", "").dir(t), shell(t, "echo ok")
	cpu := strconv.Itoa(harness.AllowedCPUs(t)[0])
	for _, list := range []string{"", ",", "all", "1-0", "-1", "0-", "0-99999999999"} {
		refused(t, "such as 0-1,4", "--cpuset="+list, problem, solution)
	}
	refused(t, "choose among", "--cpuset", cpu+",4000", problem, solution)
	refused(t, "2 jobs need a CPU each, and the list has 1", "--cpuset", cpu+","+cpu, "--jobs=2", problem, solution)
	for _, options := range []judge.Options{{JobCPUs: []int{0, 0}}, {JobCPUs: []int{-1}}, {JobCPUs: []int{0}, Limits: nsjail.Limits{CPUSet: "0"}}} {
		if _, err := judge.New(t.Context(), nil, judge.NewProblem([]judge.Test{{}}), options); err == nil {
			t.Errorf("%+v was accepted", options)
		}
	}
}

func TestTheTestsShareTheCPUSetOfTheirLimits(t *testing.T) {
	_, list := twoCPUs(t)
	r := runner.New(runner.Options{Concurrency: 2})
	defer r.Close()
	problem := judge.NewProblem(slices.Repeat([]judge.Test{{Answer: []byte("2")}}, 3))
	j, err := judge.New(t.Context(), r, problem, judge.Options{Jobs: 3, Limits: nsjail.Limits{CPUSet: list, WallTime: time.Minute}})
	harness.NoError(t, err)
	result, err := j.Run(t.Context(), "", inMemory("nproc"))
	harness.NoError(t, errors.Join(err, j.Close()))
	expect(t, result, "AC AC AC")
}

func TestCompileLimitsAreTheSolutionsAlone(t *testing.T) {
	harness.Need(t, "gcc")
	files := cases("data/secret/", "")
	problem, solution := files.dir(t), source(t, "ok.c", `int puts(const char *); int main(void) { puts("ok"); }`)
	for flag, limit := range map[string]string{"--compile-timeout=1ms": "time limit of 1ms", "--compile-memory=1m": "memory limit of 1 MiB"} {
		if r := judged(t, 1, flag, problem, solution)[0]; r.Verdict != judge.CompileError || !strings.Contains(r.CompileOutput, limit) {
			t.Errorf("%s: %+v", flag, r)
		}
		expect(t, judged(t, 0, flag, "--checker", solution, problem, shell(t, ":"))[0], "AC")
	}
	tight := files.with(tree{"problem.yaml": "limits: {compilation_memory: 1}"}).dir(t)
	expect(t, judged(t, 1, "--compile-timeout=1m", tight, solution)[0], "")
	expect(t, judged(t, 0, "--compile-memory=1g", tight, solution)[0], "AC")
}

func TestEnvAndSeccompAreTheSolutionsAlone(t *testing.T) {
	t.Setenv("PASSED", "host")
	t.Setenv("KEPT", "secret")
	problem := cases("", "").dir(t)
	checker := shell(t, `echo "solution: $(cat "$2"), checker: [$SET$PASSED]" >&2`)
	r := judged(t, 0, "--env", "SET=a,b", "--env", "PASSED", "--checker", checker, problem, shell(t, `echo "[$SET $PASSED$KEPT]"`))[0]
	expect(t, r, "AC", "solution: [a,b host], checker: []")

	forks := shell(t, "(echo ok); exit $?")
	expect(t, judged(t, 0, problem, forks)[0], "AC")
	expect(t, judged(t, 1, "--seccomp=strict", problem, forks)[0], "RE")
	expect(t, judged(t, 0, "--seccomp=strict", "--checker", forks, problem, shell(t, ":"))[0], "AC")
	refused(t, "write default, strict", "--seccomp=none", problem, forks)
	refused(t, "write NAME=VALUE", "--env", "=1", problem, forks)
}
