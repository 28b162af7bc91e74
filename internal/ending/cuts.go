package ending

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/hardlimit"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
)

// A Cut is a hard limit of this process that gives a program less than its Limits do.
type Cut struct {
	// Text is such as "the stack to 8 MiB (ulimit -Hs)".
	Text string
	// mayExplain reports whether it could be why a run failed.
	mayExplain func(nsjail.Result) bool
}

// Cuts returns the cuts to limits, which must have their defaults filled in.
func Cuts(limits nsjail.Limits) (cuts []Cut) {
	add := func(what string, to any, flag string, mayExplain func(nsjail.Result) bool) {
		cuts = append(cuts, Cut{fmt.Sprintf("%s to %v (ulimit -H%s)", what, to, flag), mayExplain})
	}
	always := func(nsjail.Result) bool { return true }

	if hard := hardlimit.Of(unix.RLIMIT_STACK); hard < wantedStack(limits, hard) {
		// A runtime that checks its own depth exits instead, with most of the stack in use.
		add("the stack", units.FormatSize(hard), "s", func(r nsjail.Result) bool {
			return diedOf(r, unix.SIGSEGV) || r.PeakMemory >= hard-hard/4
		})
	}
	if hard := hardlimit.Of(unix.RLIMIT_NOFILE); hard < defaults.OpenFiles && limits.OpenFiles <= 0 {
		add("open files", hard, "n", always)
	}
	if hard := hardlimit.Of(unix.RLIMIT_NPROC); hard < int64(limits.Pids) {
		add("processes and threads", hard, "u", always)
	}
	// Runtimes reserve far more than they use, so any bound on these two can matter.
	if hard := hardlimit.Of(unix.RLIMIT_AS); hard != hardlimit.None {
		add("the address space", units.FormatSize(hard), "v", always)
	}
	if hard := hardlimit.Of(unix.RLIMIT_DATA); hard != hardlimit.None {
		add("the data segment", units.FormatSize(hard), "d", always)
	}
	if hard := hardlimit.Of(unix.RLIMIT_FSIZE); hard != hardlimit.None {
		add("the size of a file", units.FormatSize(hard), "f", always)
	}
	if hard := hardlimit.Of(unix.RLIMIT_CPU); hard != hardlimit.None && (limits.CPUTime < 0 || float64(hard) <= limits.CPUTime.Seconds()) {
		add("the CPU time of a process", time.Duration(hard)*time.Second, "t", func(r nsjail.Result) bool {
			return r.CPUTime.Seconds() >= 0.9*float64(hard)
		})
	}
	return cuts
}

// wantedStack returns the stack that a program would get with no hard limit.
func wantedStack(limits nsjail.Limits, hard int64) int64 {
	switch {
	case limits.Stack == nsjail.Unlimited:
		return hardlimit.None
	case limits.Stack == hard: // a caller has lowered it to fit
		return defaults.Stack(limits.Memory)
	}
	return cmp.Or(limits.Stack, defaults.Stack(limits.Memory))
}

// diedOf reports whether a signal ended the program, or a shell says that it ended a child.
func diedOf(r nsjail.Result, signal unix.Signal) bool {
	return r.Signal == signal || r.ExitCode == 128+int(signal)
}

// CutNote names the cuts that may be why a program crashed or exited with an error.
// It is empty if there are none.
func CutNote(run nsjail.Result, limits nsjail.Limits) string {
	if run.Status != nsjail.Signaled && run.Status != nsjail.NonzeroExit {
		return ""
	}
	var texts []string
	for _, cut := range Cuts(limits) {
		if cut.mayExplain(run) {
			texts = append(texts, cut.Text)
		}
	}
	if texts == nil {
		return ""
	}
	return "a hard limit that jail was started with cut " + strings.Join(texts, " and ")
}
