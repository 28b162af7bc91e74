// Package doctor tries each step of a run on this host, with real sandboxes.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/internal/ending"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
)

// A Status is how a Check came out.
type Status string

// Only Fail stops `jail run`.
const (
	OK   Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
	Skip Status = "skip" // an earlier failure keeps it from being tried
)

// A Check is one line of the checklist.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// A Report is the checklist.
type Report struct {
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

type examiner struct {
	ctx    context.Context
	parent string
	checks []Check
}

// Examine runs every check. An empty parent is the default one.
func Examine(ctx context.Context, parent string) Report {
	e := &examiner{ctx: ctx, parent: cmp.Or(parent, os.Getenv("JAIL_CGROUP_PARENT"))}
	isolated := e.checkIsolation()
	e.checkLimits(isolated)
	if !e.failed() {
		e.try("default run", Fail, "a program runs with every guard and limit on", nsjail.Config{}, nsjail.Limits{}, ":", hasStatus(nsjail.OK))
		e.checkCopyOnWrite()
	}
	e.checkImages()
	e.checkHardLimits()
	return Report{OK: !e.failed(), Checks: append(e.checks, timingNoise()...)}
}

func (e *examiner) failed() bool {
	return slices.ContainsFunc(e.checks, func(c Check) bool { return c.Status == Fail })
}

func (e *examiner) add(name string, status Status, detail string) {
	e.checks = append(e.checks, Check{Name: name, Status: status, Detail: detail})
}

func (e *examiner) fail(name string, status Status, err error) {
	check := Check{Name: name, Status: status, Detail: err.Error()}
	if host, ok := errors.AsType[*nsjail.HostError](err); ok {
		check.Detail, check.Fix = host.Err.Error(), host.Fix
	} else if unusable, ok := errors.AsType[*cgroup.UnusableError](err); ok {
		check.Fix = unusable.Fix
	}
	if _, ok := errors.AsType[apparmorError](err); ok {
		check.Detail += " (AppArmor restricts user namespaces; for a container, apply the fix on the host and use --security-opt apparmor=jail)"
		check.Fix = apparmorFix()
	}
	e.checks = append(e.checks, check)
}

func (e *examiner) shell(config nsjail.Config, limits nsjail.Limits, script string) (nsjail.Result, error) {
	config.CgroupParent = e.parent
	return nsjail.Run(e.ctx, config, nsjail.Cmd{Args: []string{"/bin/sh", "-c", script}, Limits: limits})
}

// try runs a script that tests one guard. The check gets the status onFailure
// unless the result is good.
func (e *examiner) try(name string, onFailure Status, proves string, config nsjail.Config, limits nsjail.Limits, script string, good func(nsjail.Result) bool) {
	switch result, err := e.shell(config, limits, script); {
	case err != nil:
		e.fail(name, onFailure, err)
	case !good(result):
		e.add(name, onFailure, fmt.Sprintf("expected that %s, but the trial ended as %s", proves, result.Status))
	default:
		e.add(name, OK, proves)
	}
}

func hasStatus(status nsjail.Status) func(nsjail.Result) bool {
	return func(r nsjail.Result) bool { return r.Status == status }
}

// bestEffort keeps a missing controller from failing the trials of other guards.
var bestEffort = nsjail.Config{BestEffort: true}

// checkIsolation reports whether a sandbox can be built at all.
func (e *examiner) checkIsolation() bool {
	names := []string{"user namespaces", "mounts", "seccomp"}
	if _, err := e.shell(bestEffort, nsjail.Limits{}, ":"); err != nil {
		failed := 0
		if host, ok := errors.AsType[*nsjail.HostError](err); ok {
			failed = slices.Index([]string{"namespaces", "mounts", "seccomp"}, host.Guard)
		}
		for i, name := range names {
			if i == failed {
				e.fail(name, Fail, err)
			} else if i < failed {
				e.add(name, OK, "set up without an error")
			} else {
				e.add(name, Skip, "not reached")
			}
		}
		if failed < 0 {
			e.fail("joining a cgroup", Fail, err)
		}
		return false
	}
	e.try(names[0], Fail, "a program has its own user and process ids", bestEffort, nsjail.Limits{},
		`[ "$PPID" = 1 ] && [ -O /box ] && [ ! -e /proc/1 ]`, hasStatus(nsjail.OK))
	e.try(names[1], Fail, "the root is read-only and /box is writable", bestEffort, nsjail.Limits{},
		`[ ! -w /usr ] && echo > /box/file`, hasStatus(nsjail.OK))
	e.checkFilter(names[2])
	return true
}

func (e *examiner) checkFilter(name string) {
	const unnamed = "a forbidden call kills its process, but is not named: a filter around jail has " +
		"the only seccomp listener, as on WSL2 with mirrored networking"
	switch result, err := e.shell(nsjail.Config{BestEffort: true, Seccomp: seccomp.Strict()}, nsjail.Limits{}, ": & wait"); {
	case err != nil:
		e.fail(name, Fail, err)
	case result.Syscall != "":
		e.add(name, OK, "a forbidden call ends the run and is named")
	case result.Signal == unix.SIGSYS:
		e.add(name, Warn, unnamed)
	default:
		e.add(name, Fail, fmt.Sprintf("expected that a forbidden call ends the run, but the trial ended as %s", result.Status))
	}
}

func (e *examiner) checkLimits(isolated bool) {
	parent, err := cgroup.Open(e.parent)
	if err != nil {
		e.fail("cgroup", Fail, err)
		return
	}
	defer parent.Close()
	e.add("cgroup", OK, parent.String())
	for _, trial := range []struct {
		limit, name string
		onFailure   Status
		proves      string
		limits      nsjail.Limits
		script      string
		good        func(nsjail.Result) bool
	}{
		{"memory", "memory", Fail, "a program is killed at its memory limit", nsjail.Limits{Memory: 4 << 20},
			`x=x; i=0; while [ $i -lt 24 ]; do x=$x$x; i=$((i+1)); done`, hasStatus(nsjail.MemoryLimit)},
		{"swap", "swap accounting", Fail, "a program cannot swap", nsjail.Limits{}, ":", enforced("swap")},
		{"cpus", "cpu", Fail, "a CPU rate can be set", nsjail.Limits{CPUs: 0.5}, ":", enforced("cpus")},
		{"cpu_time", "cpu time", Warn, "a program is killed at its CPU time limit", nsjail.Limits{CPUTime: 20 * time.Millisecond, WallTime: 10 * time.Second},
			"while :; do :; done", hasStatus(nsjail.CPUTimeLimit)},
		{"pids", "pids", Fail, "a fork is refused at the task limit", nsjail.Limits{Pids: 1},
			": & wait", func(r nsjail.Result) bool { return r.PidsLimitHit }},
		{"cpuset", "cpuset", Warn, "a program can be pinned", nsjail.Limits{CPUSet: firstCPU()}, ":", enforced("cpuset")},
	} {
		if err := parent.Lacks(trial.limit); err != nil {
			e.fail(trial.name, trial.onFailure, err)
		} else if !isolated {
			e.add(trial.name, Skip, "the controller is there; no sandbox to try it in")
		} else if trial.limit == "memory" && parent.Lacks("swap") != nil {
			e.add(trial.name, Skip, "the controller is there; a program would swap and not be killed")
		} else {
			e.try(trial.name, trial.onFailure, trial.proves, bestEffort, trial.limits, trial.script, trial.good)
		}
	}
}

// checkCopyOnWrite tries an overlay on the file system of the temporary directory.
func (e *examiner) checkCopyOnWrite() {
	const name = "copy-on-write"
	dir, err := os.MkdirTemp("", "jail-doctor-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = os.Mkdir(dir+"/old", 0o700)
	}
	if err != nil {
		e.fail(name, Warn, err)
		return
	}
	config := nsjail.Config{Binds: []nsjail.Bind{{Source: dir, Target: "/box", CopyOnWrite: true}}}
	e.try(name, Warn, "--cow and --writable-root work on the file system of "+os.TempDir(), config, nsjail.Limits{},
		"rmdir old && mkdir old new", func(r nsjail.Result) bool {
			return r.Status == nsjail.OK && slices.ContainsFunc(r.Changes, func(c nsjail.Change) bool { return c.Path == "new/" })
		})
}

// checkHardLimits warns of each hard limit that gives a program less than the defaults.
func (e *examiner) checkHardLimits() {
	const name = "hard limits"
	cuts := ending.Cuts(nsjail.Limits{}.WithDefaults())
	if len(cuts) == 0 {
		e.add(name, OK, "none cuts a default limit")
	}
	for _, cut := range cuts {
		e.checks = append(e.checks, Check{Name: name, Status: Warn, Detail: "a hard limit cuts " + cut.Text,
			Fix: "start jail where it is not set; ulimit without -S sets the hard limit too, for good"})
	}
}

func enforced(limit string) func(nsjail.Result) bool {
	return func(r nsjail.Result) bool { return r.Status == nsjail.OK && !slices.Contains(r.Unenforced, limit) }
}

// firstCPU returns a CPU that this process may run on.
func firstCPU() string {
	var allowed unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed) // if this fails, the set is empty
	for cpu := range 1024 {
		if allowed.IsSet(cpu) {
			return strconv.Itoa(cpu)
		}
	}
	return "0"
}
