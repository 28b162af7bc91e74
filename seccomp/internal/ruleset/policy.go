// Package ruleset describes seccomp policies as data: the built-in tables, and what a
// Docker/OCI JSON file says. It compiles nothing, and the jail command does not link it.
package ruleset

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// An Action is a filter's return value. The zero value kills.
type Action uint32

// The actions that carry no data.
const (
	Allow  Action = unix.SECCOMP_RET_ALLOW
	Trap   Action = unix.SECCOMP_RET_TRAP
	Forbid Action = unix.SECCOMP_RET_KILL_PROCESS
)

// Errno is the action that skips the call and fails it with e.
func Errno(e unix.Errno) Action { return unix.SECCOMP_RET_ERRNO | Action(e) }

// Errno returns the error that a fails a call with, and whether a is such an action.
func (a Action) Errno() (unix.Errno, bool) {
	return unix.Errno(a & unix.SECCOMP_RET_DATA), a&unix.SECCOMP_RET_ACTION_FULL == unix.SECCOMP_RET_ERRNO
}

func (a Action) String() string {
	if e, ok := a.Errno(); ok {
		return fmt.Sprintf("errno %d", e)
	}
	switch a {
	case Allow:
		return "allow"
	case Trap:
		return "trap"
	case Forbid:
		return "kill"
	}
	return fmt.Sprintf("action %#x", uint32(a))
}

// A Policy gives every call an action. libseccomp keeps no order among rules, so those
// of a user that can match the same call must agree, which Check verifies. The zero value kills every call.
type Policy struct {
	Default Action // for a call that no rule matches
	Rules   []Rule
}

// A Rule gives its action to the calls it matches. The zero value matches none.
type Rule struct {
	Call   string
	When   []Condition // all must hold; none means always
	Action Action
	Source string // where a user wrote the rule, for messages; empty in built-in tables
}

// Args are the arguments of a call.
type Args = [6]uint64

// Decide returns what p does with a call. Compiled filters are checked against it.
func (p Policy) Decide(call string, args Args) Action {
	for _, r := range p.Rules {
		if r.Call == call && !slices.ContainsFunc(r.When, func(c Condition) bool { return !c.holds(args[c.Arg]) }) {
			return r.Action
		}
	}
	return p.Default
}

// Check refuses rules that contradict each other. libseccomp would keep one and say nothing.
func (p Policy) Check() error {
	for i, r := range p.Rules {
		for _, earlier := range p.Rules[:i] {
			if earlier.Call == r.Call && earlier.Action != r.Action && mayOverlap(earlier.When, r.When) {
				return fmt.Errorf("%s (%v) and %s (%v) can match the same call of %s: rules have no order, so give them args that exclude each other",
					earlier.Source, earlier.Action, r.Source, r.Action, r.Call)
			}
		}
	}
	return nil
}

// WithFallbacks answers ENOSYS to the calls that libraries try first, unless p has a rule
// for them. A policy written before those calls existed then still runs a new libc.
func (p Policy) WithFallbacks() Policy {
	fallbacks := slices.DeleteFunc(rules(Errno(unix.ENOSYS), probed), func(fallback Rule) bool {
		return slices.ContainsFunc(p.Rules, func(r Rule) bool { return r.Call == fallback.Call })
	})
	return Policy{Default: p.Default, Rules: slices.Concat(p.Rules, fallbacks)}
}
