package main

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
)

// setCPUWait is --cpu-wait, which holds for every program that judging runs.
func (j *judging) setCPUWait(text string) error {
	wait, err := units.Duration(text)
	o := &j.options
	for _, limits := range []*nsjail.Limits{&o.Limits, &j.compileLimits, &o.CheckerLimits, &o.CheckerCompileLimits} {
		limits.CPUWait = wait
	}
	return err
}

// setCPUs is --cpuset. The judge runs compilers only while no test runs, so they get the whole list.
func (j *judging) setCPUs(list string) (err error) {
	j.options.JobCPUs, err = parseCPUs(list)
	j.compileLimits.CPUSet, j.options.CheckerCompileLimits.CPUSet = list, list
	return err
}

// parseCPUs returns the CPUs of a list such as 0-1,4, in order and each once.
func parseCPUs(list string) (cpus []int, err error) {
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 16)
		last, errLast := strconv.ParseUint(to, 10, 16)
		if errFirst != nil || errLast != nil || first > last {
			return nil, errors.New("write a list of CPUs such as 0-1,4")
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, int(cpu))
		}
		slices.Sort(cpus)
		cpus = slices.Compact(cpus)
	}
	return cpus, nil
}

// checkCPUs tries the whole of --cpuset. Otherwise a CPU that this host lacks would
// fail only the test that happened to get it.
func (j *judging) checkCPUs(ctx context.Context) error {
	if j.options.JobCPUs == nil {
		return nil
	}
	cmd := nsjail.Cmd{Args: []string{"true"}, Limits: nsjail.Limits{CPUSet: j.compileLimits.CPUSet}}
	_, err := nsjail.Run(ctx, nsjail.Config{CgroupParent: j.options.CheckerConfig.CgroupParent}, cmd)
	return err
}
