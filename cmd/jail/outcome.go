package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/jail/jail/internal/ending"
	denials "github.com/jail/jail/internal/sandbox/explain"
	"github.com/jail/jail/nsjail"
)

// Exit statuses for how a program ended, as a shell gives them.
const (
	exitSignal    = 128 // plus the number of the signal
	exitKilled    = 137 // as by SIGKILL
	exitForbidden = 159 // as by SIGSYS
)

// printResult tells the user about a result, and writes its object where the flags ask.
func (o *options) printResult(result nsjail.Result, object objectFunc, report *os.File) (err error) {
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
	if limit := ending.Limit(r, limits); limit != "" {
		flag := map[nsjail.Status]string{
			nsjail.WallTimeLimit: "timeout", nsjail.CPUTimeLimit: "cpu-time", nsjail.MemoryLimit: "memory", nsjail.OutputLimit: "output",
		}[r.Status]
		return "the " + limit + " was reached; raise it with --" + flag + earlierTasksHint(r, limits)
	}
	switch r.Status {
	case nsjail.ForbiddenSyscall:
		if r.Syscall == "" {
			return "the program made a forbidden system call (`jail doctor` says why it has no name); --seccomp chooses the policy"
		}
		text := fmt.Sprintf("the program made the forbidden system call %s; --seccomp chooses the policy", r.Syscall)
		if r.Syscall == "ptrace" {
			text += ", and --seccomp debug allows tracing"
		}
		return text + earlierTasksHint(r, limits)
	case nsjail.Canceled:
		return "the run was canceled"
	}
	if r.PidsLimitHit && r.Status != nsjail.OK {
		return tasksHint(limits)
	}
	return ending.CutNote(r, limits)
}

// earlierTasksHint names the task limit beside another end. A program that is refused
// a thread often hangs, or starts a crash handler that traces it.
func earlierTasksHint(r nsjail.Result, limits nsjail.Limits) string {
	if !r.PidsLimitHit {
		return ""
	}
	return "; but first " + tasksHint(limits)
}

func tasksHint(limits nsjail.Limits) string {
	return fmt.Sprintf("a process or thread was refused at the limit of %d; raise it with --pids %d", limits.Pids, denials.MoreTasks(limits.Pids))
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
