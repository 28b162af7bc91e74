// Package explain finds out what a sandbox denied its program that would have worked
// outside, and which flags would grant it.
//
// [Filter] makes the seccomp filter hold each call that names a path or an address. A
// [Watcher] notes what the call asks for, and then gives the answer that the plain filter
// would have given. That answer depends only on the call's registers. The program can
// change its memory after the Watcher has read it, so a note is good for a report and
// never for a decision.
//
// While the program runs, the Watcher looks only at the sandbox's own files. The host's
// are examined when the program is gone, so that not even the time of a call can tell
// the program what the host has.
package explain

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/jail/jail/internal/sandbox/egress"
	"github.com/jail/jail/mount"
)

// maxDenials bounds the list.
const maxDenials = 50

// A Denial has the fields of nsjail.Denial, which describes them.
type Denial struct {
	Kind    string
	Subject string
	Text    string
	Likely  bool
	Flags   []string
}

// The kinds of Denial.
const (
	kindForbidden  = "forbidden_syscall"
	kindTasks      = "task_limit"
	kindFull       = "full"
	kindNoExec     = "noexec"
	kindConnection = "connection"
	kindReadOnly   = "read_only"
	kindMissing    = "missing"
	kindRefused    = "refused_syscall"
)

// rank orders the kinds by how surely they make a program fail.
func rank(d Denial) int {
	kinds := []string{kindTasks, kindForbidden, kindFull, kindNoExec, kindConnection, kindReadOnly, kindMissing, kindRefused}
	if !d.Likely {
		return len(kinds) + slices.Index(kinds, d.Kind)
	}
	return slices.Index(kinds, d.Kind)
}

// A Sandbox is what has to be known of the place where a program runs.
type Sandbox struct {
	Plan        mount.Plan
	Box         int // a descriptor of /box
	HostNetwork bool
	AllowHosts  []string
	Relay       bool
	Relays      egress.Relays
	Memory      int64 // the limit, or at most zero
}

// An Ending is what the supervisor knows of a run that is over.
type Ending struct {
	TaskLimit    int      // the limit at which a task was refused, or zero
	RefusedHosts []string // by the proxy
	Failed       bool
}

// Denials lists what was denied, with the likely causes of a failure first. It is
// called when the program is gone, and before /box is copied out.
func (w *Watcher) Denials(end Ending) []Denial {
	list := slices.Concat(w.calls, w.scratchDenials(), w.connectionDenials(end.RefusedHosts), w.pathDenials())
	if end.TaskLimit > 0 {
		limit := strconv.Itoa(end.TaskLimit)
		list = append(list, Denial{
			Kind: kindTasks, Subject: limit, Text: "a process or thread was refused at the limit of " + limit,
			Likely: true, Flags: []string{"--pids", strconv.Itoa(MoreTasks(end.TaskLimit))},
		})
	}
	if end.Failed && !slices.ContainsFunc(list, func(d Denial) bool { return d.Likely }) {
		list = append(w.listingDenials(), list...)
	}
	slices.SortStableFunc(list, func(a, b Denial) int { return cmp.Compare(rank(a), rank(b)) })
	return list[:min(len(list), maxDenials)]
}

// MoreTasks is the task limit to propose in place of one that was reached.
func MoreTasks(limit int) int { return max(4*limit, 512) }
