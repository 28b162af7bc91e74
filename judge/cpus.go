package judge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/nsjail"
)

func (o Options) checkJobCPUs() error {
	sorted := slices.Sorted(slices.Values(o.JobCPUs))
	switch {
	case len(sorted) == 0:
		return nil
	case o.Limits.CPUSet != "":
		return errors.New("the tests can share Limits.CPUSet or have one of JobCPUs each, but not both")
	case sorted[0] < 0 || len(slices.Compact(sorted)) < len(o.JobCPUs):
		return fmt.Errorf("the jobs' CPUs are %v: none may be negative or repeated", o.JobCPUs)
	case o.Jobs > len(o.JobCPUs):
		return fmt.Errorf("%d jobs need a CPU each, and the list has %d: run fewer jobs, or list more CPUs", o.Jobs, len(o.JobCPUs))
	}
	return nil
}

// queueOf returns the CPUs as the values of Limits.CPUSet, or nil if there are none.
func queueOf(cpus []int) chan string {
	if len(cpus) == 0 {
		return nil
	}
	queue := make(chan string, len(cpus))
	for _, cpu := range cpus {
		queue <- strconv.Itoa(cpu)
	}
	return queue
}

// runOnOwnCPU is runTest, on a CPU that no other test has meanwhile if the jobs have CPUs.
func (j *Judge) runOnOwnCPU(ctx context.Context, solution *readySolution, t *problem.Test, limits nsjail.Limits) (TestResult, error) {
	if j.freeCPUs != nil {
		select {
		case limits.CPUSet = <-j.freeCPUs:
			defer func() { j.freeCPUs <- limits.CPUSet }()
		case <-ctx.Done():
			return TestResult{}, context.Cause(ctx)
		}
	}
	return j.runTest(ctx, solution, t, limits)
}

// limitsBeside returns c's limits for a test that runs under the given ones. It keeps
// to the test's own CPU, if that has one, so as not to disturb the other tests.
func (j *Judge) limitsBeside(c *checker, test nsjail.Limits) nsjail.Limits {
	limits := c.limits
	if j.freeCPUs != nil && limits.CPUSet == "" {
		limits.CPUSet = test.CPUSet
	}
	return limits
}
