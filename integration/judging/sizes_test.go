package judging_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/workload"
)

const largeTest = 65 << 20

func largeProblem() tree {
	return tree{"data/secret/1.in": strings.Repeat("1234567\n", largeTest/8), "data/secret/1.ans": fmt.Sprintln(largeTest), "problem.yaml": format2025}
}

func TestASolutionAndAValidatorCanMapALargeInput(t *testing.T) {
	harness.Need(t, "gcc")
	problem := largeProblem()
	expect(t, judged(t, 0, "--cpu-time=20", "--memory=16m", problem.dir(t), source(t, "map.c", workload.Mapper))[0], "AC")

	validator := strings.Replace(workload.Mapper, `printf("%ld\n", size);`, fmt.Sprintf("return size == %d ? 42 : 43;", largeTest), 1)
	validated := problem.with(tree{"output_validator/map.c": validator}).dir(t)
	results := judged(t, 1, "--cpu-time=20", "--output=80m", validated, shell(t, "cat"), shell(t, "echo short"))
	expect(t, results[0], "AC")
	expect(t, results[1], "WA") // the control
}

func TestNoRoomForALargeInputBlamesNoSolution(t *testing.T) {
	problem := largeProblem().dir(t)
	tracker := harness.NewTracker(t)
	tracker.LimitMemory(100 << 20)
	judge := func(solution string) harness.Outcome {
		return harness.Finish(t, tracker.Inside("judge", "--json", "--cpu-time=20", problem, shell(t, solution)))
	}
	if o := judge("wc -c"); o.Exit != 0 {
		t.Errorf("a solution that only reads: %+v", o)
	}
	if o := judge("stat -L -c %s /dev/stdin"); o.Exit != 125 || strings.Contains(o.Stdout, `"WA"`) || !strings.Contains(o.Stdout+o.Stderr, "no room for a copy") {
		t.Errorf("a solution that needs a file: %+v", o)
	}
	tracker.PruneAll()
}
