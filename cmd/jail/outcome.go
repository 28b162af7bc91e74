package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jail/jail/internal/ending"
	"github.com/jail/jail/internal/sandbox/grants"
	"github.com/jail/jail/nsjail"
)

const (
	exitSignal    = 128
	exitKilled    = 137 // as by SIGKILL
	exitForbidden = 159 // as by SIGSYS
)

// openReport opens --report before the run, so that a bad path costs no run. The
// file is nil without the flag.
func (o *options) openReport() (*os.File, error) {
	if o.report == "" {
		return nil, nil
	}
	paths, err := grants.NewChecker(o.config.Binds, o.config.AllowSensitive)
	if err != nil {
		return nil, err
	}
	resolved, err := paths.Resolve(o.report)
	if err != nil {
		return nil, fmt.Errorf("--report: %w", err)
	}
	if dir := paths.WritableGrant(resolved); dir != "" {
		return nil, fmt.Errorf("--report %q lies in %q, where the program could forge it: choose a path outside --rw", o.report, dir)
	}
	if o.isInput(o.report) {
		return nil, fmt.Errorf("--report %q would overwrite an input of this run: choose another file", o.report)
	}
	// Appending, in case it is /dev/stderr by another name.
	mode := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !strings.HasPrefix(o.report, "/dev/") || strings.HasPrefix(o.report, "/dev/shm/") {
		mode |= os.O_TRUNC
	}
	report, err := os.OpenFile(o.report, mode, 0o666)
	if err != nil {
		return nil, fmt.Errorf("--report: %w", err)
	}
	return report, nil
}

// isInput reports whether a file is stdin, or is named anywhere on the command
// line but by --report.
func (o *options) isInput(name string) bool {
	report, err := os.Stat(name)
	if err != nil || !report.Mode().IsRegular() {
		return false
	}
	inputs := []string{"/dev/stdin"}
	for i, arg := range os.Args[1:] {
		if strings.TrimLeft(os.Args[i], "-") != "report" {
			inputs = append(inputs, strings.TrimPrefix(arg, "@"))
		}
	}
	for _, f := range o.cmd.In {
		inputs = append(inputs, f.Host)
	}
	for _, b := range o.config.Binds {
		inputs = append(inputs, b.Source)
	}
	return slices.ContainsFunc(inputs, func(input string) bool {
		info, err := os.Stat(input)
		return err == nil && os.SameFile(info, report)
	})
}

// publish tells the user about a result, and writes its object where the flags ask.
func (o *options) publish(result nsjail.Result, object objectFunc, report *os.File) (err error) {
	if report != nil {
		err = errors.Join(writeResult(report, result, object), report.Close())
	}
	if len(result.Unenforced) > 0 {
		say("these limits were not enforced: %s (`jail doctor` says why)", strings.Join(result.Unenforced, ", "))
	}
	if len(result.RefusedHosts) > 0 {
		say("refused to connect to %s; grant a host, and any private address that it has, with --allow-host", strings.Join(result.RefusedHosts, ", "))
	}
	if line := explain(result, o.cmd.Limits.WithDefaults()); line != "" {
		say("%s", line)
	}
	if o.json {
		err = errors.Join(err, writeResult(os.Stdout, result, object))
	}
	return err
}

// explain names the limit that ended a run and the flag that raises it.
func explain(r nsjail.Result, limits nsjail.Limits) string {
	if limit := ending.Limit(r.Status, limits); limit != "" {
		flag := map[nsjail.Status]string{
			nsjail.WallTimeLimit: "timeout", nsjail.CPUTimeLimit: "cpu-time", nsjail.MemoryLimit: "memory", nsjail.OutputLimit: "output",
		}[r.Status]
		return "the " + limit + " was reached; raise it with --" + flag
	}
	switch r.Status {
	case nsjail.ForbiddenSyscall:
		return fmt.Sprintf("the program made the forbidden system call %s; --seccomp chooses the policy", r.Syscall)
	case nsjail.Canceled:
		return "the run was canceled"
	}
	if r.PidsLimitHit && r.Status != nsjail.OK {
		return fmt.Sprintf("a process or thread was refused at the limit of %d; raise it with --pids", limits.Pids)
	}
	return ""
}

func exitStatusOf(ctx context.Context, r nsjail.Result) exitStatus {
	switch r.Status {
	case nsjail.OK, nsjail.NonzeroExit:
		return exitStatus(r.ExitCode)
	case nsjail.Signaled:
		return exitSignal + exitStatus(r.Signal)
	case nsjail.ForbiddenSyscall:
		return exitForbidden
	}
	if signal, ok := errors.AsType[interruption](context.Cause(ctx)); ok && r.Status == nsjail.Canceled {
		return exitSignal + exitStatus(signal)
	}
	return exitKilled
}
