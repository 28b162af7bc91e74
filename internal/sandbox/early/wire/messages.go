// Package wire is the protocol between a supervisor and its init.
//
//	Setup    →             once
//	Prepare  →  ← Ready    a child waits in its leaf
//	Exec     →  ← Started  only if Exec asked for it
//	            ← Done     everything that the program started is gone
//
// A workspace has its own exchanges after Ready: see workspace.go.
//
// The init may send Failure in place of any answer. Both ends are the same
// binary, so there are no versions.
package wire

import (
	"errors"
	"syscall"

	"github.com/jail/jail/mount"
)

// How the init is started: its name, then one K=V argument for each label, with
// the socket on a fixed file descriptor.
const (
	InitName = "jail-init"
	InitFD   = 3
)

// BusyPrefix starts the init's thread name while a program runs. The start
// follows, in milliseconds on Now's clock, in base 36. It is how `jail ps` finds
// runs without any file or daemon.
const BusyPrefix = "jail:"

// A Message is one of this file's structs.
type Message interface {
	// code writes the fields to c, or reads them from it.
	code(c *codec)
	kind() byte
}

// Setup describes the sandbox. It carries one detached tree for each of Opened
// and, with Sockets, the connection for those.
type Setup struct {
	Plan        mount.Plan
	Opened      []uint32 // the entries of Plan that the supervisor has opened
	Filter      []byte
	Key         uint64 // lets the init's own calls through Filter
	CallerMntNS uint64 // the supervisor's mount namespace, which the init must not be in
	OwnUID      bool   // the program's uid differs from the init's
	HostNetwork bool
	Sockets     bool
	Watched     bool // Filter holds calls that the supervisor will let go on
	Workspace   bool // many programs will run at once, in the first Prepare's leaf
}

// Prepare asks for the next program's child. It carries the leaf: a cgroup v2
// directory, or one open tasks file for each v1 tree.
type Prepare struct {
	Reset   bool // remove what the last run left: new scratch space, and a network proved unused
	Unified bool
	// Vfork is for a child that may run out of memory in execve. Killing it then would kill
	// the init, whose memory it shares. The kernel spares a child of vfork, and fails the call.
	// It is not the default, since a thread that waits in vfork adds to the load average.
	Vfork bool
}

// Ready carries the child's pidfd and /box. The first also carries /dev and, if
// the kernel has allowed one, the seccomp listener.
type Ready struct{}

// Exec starts the program. It carries the program's descriptors, in order.
type Exec struct {
	Args, Env        []string
	Dir              string
	Stack, OpenFiles uint64
	MaxStack         uint64 // as far as the program may raise Stack
	Deadline         int64  // on CLOCK_MONOTONIC; zero for none
	Terminal         bool   // descriptor 0 becomes the controlling terminal
	Confirm          bool   // answer with Started
	LeaveNothing     bool   // in a workspace, what the program starts ends with it
	// WaitDelay is how long a workspace's command outlasts its process while its outputs are held.
	// Unless it is zero, the read ends of stdout and stderr follow the program's descriptors.
	WaitDelay int64
}

// Started says that execve has succeeded.
type Started struct{}

// Done says how the program ended.
type Done struct {
	WaitStatus uint32
	Ended      int64 // on CLOCK_MONOTONIC
	CPUTime    int64 // of the processes that were waited for, in nanoseconds
	MaxRSS     int64 // of the largest of them, in bytes
	Forbidden  bool  // a filter that has no listener has killed one of them
}

// Socket asks, on a connection of its own and at any time, for a TCP socket in
// the sandbox's network. The answer is a Socket that carries it.
type Socket struct{ IPv6 bool }

// Overlays asks for the layers of the copy-on-write grants, while no program runs. With Replace
// each grant first gets a new overlay, which the message carries if the supervisor mounts them.
// The answer is an Overlays that carries /box, which may be one of them, and then two directories
// for each that the init has mounted.
type Overlays struct{ Replace bool }

// A Fault is the kind of a Failure.
type Fault uint8

// The kinds of Failure.
const (
	NotFound Fault = iota
	NotExecutable
	BadCommand
	Namespaces
	Mounts
	ProcMount   // the kernel refused a new /proc
	GrantSource // a granted path could not be opened
	Overlay     // the kernel or the file system refused an overlay
	Seccomp
	Cgroup
	Dirty // the last run left something that cannot be removed
	Internal
)

// Recoverable reports whether the fault is the command's, so that the init can be used again.
func (f Fault) Recoverable() bool { return f <= BadCommand }

// Failure says why the init could not do what was asked.
type Failure struct {
	Fault Fault
	Text  string
	Errno uint32 // the cause, if a system call failed
	File  string // with NotExecutable, the file that cannot run or whose interpreter cannot; with BadCommand, a bad Dir
}

// Fail describes err, which happened in step, unless it is a Failure already.
func Fail(fault Fault, step string, err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	if step != "" {
		step += ": "
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return &Failure{Fault: fault, Text: step + err.Error(), Errno: uint32(errno)}
}

func (f *Failure) Error() string { return f.Text }

// newMessage is indexed by kind.
var newMessage = [...]func() Message{
	func() Message { return new(Setup) },
	func() Message { return new(Prepare) },
	func() Message { return new(Ready) },
	func() Message { return new(Exec) },
	func() Message { return new(Started) },
	func() Message { return new(Done) },
	func() Message { return new(Failure) },
	func() Message { return new(Socket) },
	func() Message { return new(Overlays) },
	func() Message { return new(Spawned) },
	func() Message { return new(Exited) },
	func() Message { return new(Kill) },
	func() Message { return new(Expire) },
	func() Message { return new(FileHelper) },
}

func (*Setup) kind() byte    { return 0 }
func (*Prepare) kind() byte  { return 1 }
func (*Ready) kind() byte    { return 2 }
func (*Exec) kind() byte     { return 3 }
func (*Started) kind() byte  { return 4 }
func (*Done) kind() byte     { return 5 }
func (*Failure) kind() byte  { return 6 }
func (*Socket) kind() byte   { return 7 }
func (*Overlays) kind() byte { return 8 }

func (m *Setup) code(c *codec) {
	list(c, (*[]mount.Entry)(&m.Plan), func(c *codec, e *mount.Entry) {
		number(c, &e.Kind)
		text(c, &e.Target)
		text(c, &e.Source)
		number(c, &e.Size)
		c.flags(&e.Writable, &e.NoExec, &e.Granted, &e.CopyOnWrite)
	})
	list(c, &m.Opened, number)
	text(c, &m.Filter)
	number(c, &m.Key)
	number(c, &m.CallerMntNS)
	c.flags(&m.OwnUID, &m.HostNetwork, &m.Sockets, &m.Watched, &m.Workspace)
}

func (m *Prepare) code(c *codec) { c.flags(&m.Reset, &m.Unified, &m.Vfork) }

func (m *Socket) code(c *codec) { c.flags(&m.IPv6) }

func (m *Overlays) code(c *codec) { c.flags(&m.Replace) }

func (*Ready) code(*codec) {}

func (m *Exec) code(c *codec) {
	list(c, &m.Args, text)
	list(c, &m.Env, text)
	text(c, &m.Dir)
	number(c, &m.Stack)
	number(c, &m.MaxStack)
	number(c, &m.OpenFiles)
	number(c, &m.Deadline)
	number(c, &m.WaitDelay)
	c.flags(&m.Terminal, &m.Confirm, &m.LeaveNothing)
}

func (*Started) code(*codec) {}

func (m *Done) code(c *codec) {
	number(c, &m.WaitStatus)
	number(c, &m.Ended)
	number(c, &m.CPUTime)
	number(c, &m.MaxRSS)
	c.flags(&m.Forbidden)
}

func (m *Failure) code(c *codec) {
	number(c, &m.Fault)
	text(c, &m.Text)
	number(c, &m.Errno)
	text(c, &m.File)
}
