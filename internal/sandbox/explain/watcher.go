package explain

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/seccomp"
)

// A Notification is the kernel's struct seccomp_notif.
type Notification struct {
	id     uint64
	pid, _ uint32
	data   [dataSize]byte
}

func (n *Notification) nr() uint32 { return binary.LittleEndian.Uint32(n.data[offsetNr:]) }

func (n *Notification) arg(i int) uint64 { return binary.LittleEndian.Uint64(n.data[offsetArgs+8*i:]) }

// Syscall names the call.
func (n *Notification) Syscall() string {
	return seccomp.SyscallName(binary.LittleEndian.Uint32(n.data[offsetNr+4:]), n.nr())
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32 // negated
	flags uint32
}

// A Watcher takes the notes of one run. One goroutine uses it at a time.
type Watcher struct {
	view
	listener int
	plain    []instruction // the filter as it is without [Filter]
	watched  []watchedCall

	calls   []Denial
	paths   pathNotes
	listed  []string // directories in /box
	network networkNotes
	full    map[string]bool // by the tmpfs's path
	noExec  map[string]bool
}

// NewWatcher returns a Watcher for a sandbox that has loaded [Filter] of filter's program.
// The caller must Close it.
func NewWatcher(s Sandbox, filter seccomp.Filter, listener int) (*Watcher, error) {
	if listener < 0 {
		return nil, fmt.Errorf("explain: %w: this host leaves jail no seccomp listener (`jail doctor` says why)", errors.ErrUnsupported)
	}
	v, err := openView(s)
	if err != nil {
		return nil, fmt.Errorf("explain: open the sandbox's root: %w", err)
	}
	// With this flag the program and the supervisor take turns on one CPU. Linux has it
	// since 6.6, and without it a call only takes longer.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return &Watcher{
		view: v, listener: listener, plain: decode(filter.Program(0)), watched: watchedCalls(),
		full: map[string]bool{}, noExec: map[string]bool{},
	}, nil
}

// Answer notes a call, and answers it as the plain filter would have. A forbidden call
// gets no answer.
func (w *Watcher) Answer(n *Notification) (forbidden bool, err error) {
	answer := response{id: n.id}
	watched := slices.IndexFunc(w.watched, func(c watchedCall) bool { return c.nr == n.nr() })
	switch action := replay(w.plain, &n.data); {
	case isErrno(action):
		w.noteCall(n, kindRefused, "the system call %s was refused")
		answer.errno = -int32(errnoOf(action))
	case action == unix.SECCOMP_RET_ALLOW && watched >= 0:
		w.note(caller{n, w.listener}, w.watched[watched])
		answer.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case action == unix.SECCOMP_RET_ALLOW && n.nr() == unix.SYS_MMAP:
		w.noteExecution(caller{n, w.listener}.pathOf(int32(n.arg(4))))
		answer.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	default:
		w.noteCall(n, kindForbidden, "the system call %s is forbidden")
		return true, nil
	}
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(w.listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
		if errno == 0 || errno == unix.ENOENT { // ENOENT: a signal has withdrawn the call.
			return false, nil
		} else if errno != unix.EINTR {
			return false, fmt.Errorf("answer the seccomp listener: %w", errno)
		}
	}
}

func (w *Watcher) note(c caller, call watchedCall) {
	switch call.use {
	case connects, binds, sends, sendsMany:
		w.noteNetwork(c, call)
		return
	case removes:
		// A program that has run out of space often removes its files before it ends.
		w.noteFull()
	}
	w.notePath(c, call)
}

// noteCall proposes the first built-in policy that allows the call, if any does.
func (w *Watcher) noteCall(n *Notification, kind, format string) {
	name := n.Syscall()
	if slices.ContainsFunc(w.calls, func(d Denial) bool { return d.Kind == kind && d.Subject == name }) {
		return
	}
	d := Denial{Kind: kind, Subject: name, Text: fmt.Sprintf(format, name), Likely: kind == kindForbidden}
	for _, policy := range []struct {
		name   string
		filter seccomp.Filter
	}{{"default", seccomp.Default()}, {"debug", seccomp.Debug()}} {
		if replay(decode(policy.filter.Program(0)), &n.data) == unix.SECCOMP_RET_ALLOW {
			d.Flags = []string{"--seccomp", policy.name}
			break
		}
	}
	if d.Flags == nil {
		d.Text += ", and no built-in policy allows it"
	}
	if d.Flags == nil && name == "clone" && (caller{n, w.listener}).isFirefox() {
		d.Text += "; Firefox only tries it, unless it is told that there are no user namespaces"
		d.Flags = []string{"--env", "MOZ_ASSUME_USER_NS=0"}
	}
	if kind == kindForbidden || len(w.calls) < maxDenials {
		w.calls = append(w.calls, d)
	}
}
