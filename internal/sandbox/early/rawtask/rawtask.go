// Package rawtask runs system calls that were prepared in advance, on tasks that
// the Go runtime does not know.
//
// A task made by clone(CLONE_VM) shares our memory, so creating it costs the
// same however large we are, and we can hand it more steps while it waits. It
// must never run Go code or a signal handler: it has no stack of its own. The
// interpreter is therefore a few lines of assembly that use only registers, and
// a task starts with every signal blocked.
//
// The collector cannot see such a task. Keep its Sequence and its ChildTID reachable
// until the task has called execve or has ended.
package rawtask

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Step is one system call. The assembly reads its fields by name.
type Step struct {
	trap    uintptr
	args    [6]uintptr
	result  uintptr
	next    *Step // nil returns to Go, which only the thread that called Clone may do
	onError *Step
	child   *Step // where the new task goes on, if the call is a clone
	name    string
}

// Then sets the step that follows s when it succeeds. It may be called while a
// task is blocked in s.
func (s *Step) Then(next *Step) { s.next = next }

// Else sets the step that follows s when it fails.
func (s *Step) Else(next *Step) { s.onError = next }

// Fork sets the first step of the task that s creates.
func (s *Step) Fork(first *Step) { s.child = first }

// Result is what the call last returned, or zero if it has not returned.
func (s *Step) Result() int { return int(s.result) }

// Memory returns where a task keeps the call's number with its first five arguments, and
// where it keeps the result. A task that reads into the first can be told what to call.
func (s *Step) Memory() (call *[6]uintptr, result *uintptr) {
	return (*[6]uintptr)(unsafe.Pointer(&s.trap)), &s.result
}

// Errno is the call's error, or zero.
func (s *Step) Errno() unix.Errno {
	if r := s.Result(); r < 0 && r > -4096 {
		return unix.Errno(-r)
	}
	return 0
}

// A Sequence is a chain of steps and the memory that they point to.
type Sequence struct {
	// Key goes into every call's sixth argument, where the sandbox's filter
	// looks for it.
	Key uint64
	// OnError is where a task goes when a step added from now on fails.
	OnError *Step

	steps  []*Step
	pinned []unsafe.Pointer
}

// Add appends a call of at most five arguments. The name describes it in errors.
func (s *Sequence) Add(name string, trap uintptr, args ...uintptr) *Step {
	step := &Step{trap: trap, onError: s.OnError, name: name}
	copy(step.args[:5], args)
	step.args[5] = uintptr(s.Key)
	if len(s.steps) > 0 {
		s.Last().next = step
	}
	s.steps = append(s.steps, step)
	return step
}

// First returns the first step.
func (s *Sequence) First() *Step { return s.steps[0] }

// Last returns the last step.
func (s *Sequence) Last() *Step { return s.steps[len(s.steps)-1] }

// Failed names the first step that failed. The errno is zero if none did.
func (s *Sequence) Failed() (name string, errno unix.Errno) {
	for _, step := range s.steps {
		if errno := step.Errno(); errno != 0 {
			return step.name, errno
		}
	}
	return "", 0
}

// Pin moves *p to the heap, where it stays put for as long as s is reachable,
// and returns its address.
func Pin[T any](s *Sequence, p *T) uintptr {
	s.pinned = append(s.pinned, unsafe.Pointer(p))
	return uintptr(unsafe.Pointer(p))
}

// String pins text as a C string. The caller has checked it for NUL bytes.
func (s *Sequence) String(text string) uintptr {
	return Pin(s, &append([]byte(text), 0)[0])
}

// Strings pins a list as execve takes it.
func (s *Sequence) Strings(list []string) uintptr {
	pointers := make([]uintptr, len(list)+1)
	for i, text := range list {
		pointers[i] = s.String(text)
	}
	return Pin(s, &pointers[0])
}

// Exit returns a step that ends its task.
func Exit(key uint64, status uintptr) *Step {
	s := Sequence{Key: key}
	step := s.Add("exit", unix.SYS_EXIT, status)
	step.next, step.onError = step, step // It must never return to Go.
	return step
}

// A ChildTID is the word that the kernel clears when a task stops sharing our
// memory, by execve or by ending.
type ChildTID struct{ word atomic.Uint32 }

// Address sets the word, and returns its address for a clone with CLONE_CHILD_CLEARTID.
func (c *ChildTID) Address(s *Sequence) uintptr {
	c.word.Store(1)
	return Pin(s, &c.word)
}

// Cleared reports whether the task has called execve or has ended.
func (c *ChildTID) Cleared() bool { return c.word.Load() == 0 }

// Await returns when the task has called execve or has ended.
func (c *ChildTID) Await() {
	const futexWait = 0
	for !c.Cleared() {
		_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&c.word)), futexWait, 1, 0, 0, 0)
	}
}

// A Task is what Clone has started.
type Task struct {
	ChildTID
	PID   int
	PIDFD int // with CLONE_PIDFD
}

// Clone starts a task at first, with every signal blocked.
func Clone(flags uintptr, first *Step) (*Task, error) {
	var s Sequence
	task := new(Task)
	all, old, fd := new(^uint64(0)), new(uint64), new(int32(-1))
	childTID := task.Address(&s)
	s.Add("block signals", unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, Pin(&s, all), Pin(&s, old), 8)
	// amd64 and arm64 disagree on which of the last two is the TLS, unused here.
	clone := s.Add("clone", unix.SYS_CLONE, flags|unix.CLONE_VM|unix.CLONE_CHILD_CLEARTID, 0, Pin(&s, fd), childTID, childTID)
	clone.Fork(first)
	clone.Else(s.Add("restore signals", unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, Pin(&s, old), 0, 8))
	run(s.First())
	runtime.KeepAlive(&s)
	if _, errno := s.Failed(); errno != 0 {
		return nil, errno
	}
	task.PID, task.PIDFD = clone.Result(), int(*fd)
	return task, nil
}

// run interprets steps until it reaches a nil one.
func run(step *Step)
