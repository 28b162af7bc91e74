package busyhost_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
)

// soakSolution uses as many microseconds of CPU time as its input says, and then
// prints the input's second number.
const soakSolution = `#include <stdio.h>
#include <time.h>
int main(void) {
	long micros, answer;
	if (scanf("%ld %ld", &micros, &answer) != 2) return 1;
	while (clock() < micros)
		for (volatile int i = 0; i < 10000; i++) {}
	printf("%ld\n", answer);
}
`

const soakChecker = `#include <cstdio>
static long number(const char *file) {
	long n = -1;
	return std::fscanf(std::fopen(file, "r"), "%ld", &n) == 1 ? n : -1;
}
int main(int, char **argv) { return number(argv[2]) != number(argv[3]); }
`

// A soakKind is a kind of test: how much of the limit the solution uses, what it
// prints where the answer is 1, and the verdict that is due.
type soakKind struct {
	percent, prints int
	verdict         judge.Verdict
	message         string
}

var soakKinds = []soakKind{
	{90, 1, judge.Accepted, ""},
	{110, 1, judge.TimeLimit, "CPU time limit"},
	{90, 2, judge.WrongAnswer, ""},
	{110, 2, judge.TimeLimit, "CPU time limit"},
}

func TestSoakV9VerdictsNearTheLimitUnderLoad(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "g++")
	// With a ninth of a CPU or less, 90% of this takes longer than the default wall time.
	const cpuTime, defaultWallTime = 300 * time.Millisecond, 1600 * time.Millisecond
	judges, testsEach := len(soakKinds), 1
	if os.Getenv("JAIL_SOAK") == "full" {
		judges, testsEach = 20, 50
	}
	kindOf := func(judge, test int) soakKind { return soakKinds[(judge+test)%len(soakKinds)] }
	solution := harness.WriteFile(t, t.TempDir(), "solution.c", soakSolution)
	checker := harness.WriteFile(t, t.TempDir(), "checker.cpp", soakChecker)

	busy, began := harness.CrowdEveryCPU(t, 8), time.Now()
	all := atOnce(t, judges, func(i int) *exec.Cmd {
		problem := t.TempDir()
		for test := range testsEach {
			kind := kindOf(i, test)
			harness.WriteFile(t, problem, fmt.Sprint(test, ".in"), fmt.Sprintln(cpuTime.Microseconds()*int64(kind.percent)/100, kind.prints))
			harness.WriteFile(t, problem, fmt.Sprint(test, ".ans"), "1\n")
		}
		return harness.Command(t, "judge", "--json", "--cpu-time", cpuTime.String(), "--checker", checker, problem, solution)
	})

	counts, wrong, longest := map[judge.Verdict]int{}, 0, time.Duration(0)
	for i, result := range all {
		if len(result.Tests) != testsEach {
			t.Fatalf("judge %d: %+v", i, result)
		}
		for n, test := range result.Tests {
			counts[test.Verdict]++
			longest = max(longest, wallTime(test))
			if kind := kindOf(i, n); test.Verdict != kind.verdict || !strings.Contains(test.Message, kind.message) {
				wrong++
				t.Errorf("want %+v, got %s after %v ms of CPU time and %v: %s", kind, test.Verdict, test.CPUTimeMS, wallTime(test), test.Message)
			}
		}
	}
	t.Logf("%d verdicts in %.0f s, by %d judges beside %d busy processes: %v, %d wrong; the longest run took %v",
		judges*testsEach, time.Since(began).Seconds(), judges, busy, counts, wrong, longest.Round(time.Millisecond))
	wantDelayed(t, longest, defaultWallTime)
}
