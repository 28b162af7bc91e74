package pid1

import (
	"cmp"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawtask"
	"github.com/jail/jail/internal/sandbox/early/wire"
)

// A fileHelper is the plan for the process that wire.FileHelper asks for. That is a fork
// of the init which never calls execve, so it stays untraceable and hidden in /proc.
type fileHelper struct {
	*spawner
	socket, supervisorsEnd, proc int // none is below childFiles
	buffer                       *[wire.HelperBufferSize]byte
}

// startFileHelper returns the answer, with the helper's pidfd and socket.
func (w *workspace) startFileHelper(m *wire.FileHelper) (wire.Message, []int, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(pair[0])
	if w.helperBuffer == nil {
		w.helperBuffer = new([wire.HelperBufferSize]byte)
	}
	h := fileHelper{w.spawner, pair[0], pair[1], w.unhiddenProc, w.helperBuffer}
	leaf, unified := w.leaf, w.unified
	if m.Outside {
		leaf, unified = nil, false
	}
	c, err := w.spawner.enterLeaf(leaf, unified, h.clone)
	if err != nil {
		return nil, pair[1:], err
	}
	return &wire.FileHelper{Buffer: uint64(uintptr(unsafe.Pointer(w.helperBuffer)))}, []int{c.pidfd, pair[1]}, nil
}

// clone does not wait for the helper, whose socket closes if it fails.
func (h *fileHelper) clone(join []int, into int) (*child, error) {
	c := &child{setUp: rawtask.Sequence{Key: h.key, OnError: h.exit}}
	addJoinSteps(&c.setUp, join)
	h.addPrivilegedSteps(&c.setUp)
	h.addDropSteps(&c.setUp)
	h.addLoop(&c.setUp)
	// It shares no memory, since the kernel charges pages to the owner of an address space.
	request := h.newRequest(c, 0, into)
	err := h.submit(request, h.report)
	if err == nil {
		_, err = h.done.wait(&h.task.ChildTID)
	}
	c.pidfd = int(request.pidfd.Load())
	return c, cmp.Or(h.setUpError(c, request), err)
}

// addPrivilegedSteps adds what the helper does while its capabilities keep programs from tracing it.
func (h *fileHelper) addPrivilegedSteps(steps *rawtask.Sequence) {
	const keptOpen, score = wire.HelperFD + 1, wire.HelperFD + 2
	steps.Add("place the socket", unix.SYS_DUP3, uintptr(h.socket), wire.HelperFD)
	// With both ends open, a read never finds the end, after which the last call would be made again.
	steps.Add("keep the other end", unix.SYS_DUP3, uintptr(h.supervisorsEnd), keptOpen)
	// A write that runs out of memory must end the helper, and not a command. Only
	// a dumpable process owns its files in /proc.
	steps.Add("free a descriptor", unix.SYS_CLOSE_RANGE, score, score)
	steps.Add("own /proc/self", unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 1)
	steps.Add("open the OOM score", unix.SYS_OPENAT, uintptr(h.proc), steps.String("self/oom_score_adj"), unix.O_WRONLY)
	steps.Add("raise the OOM score", unix.SYS_WRITE, score, steps.String("1000"), 4)
	steps.Add("become untraceable", unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0)
	steps.Add("close other descriptors", unix.SYS_CLOSE_RANGE, score, uintptr(^uint32(0)))
}

// addLoop adds the steps that make the supervisor's calls, until the helper is killed.
func (h *fileHelper) addLoop(steps *rawtask.Sequence) {
	parts := new([2]unix.Iovec)
	receive := steps.Add("receive a call", unix.SYS_READV, wire.HelperFD, rawtask.Pin(steps, parts), uintptr(len(parts)))
	step := steps.Add("make the call", unix.SYS_GETPID)
	call, result := step.Memory()
	parts[0] = unix.Iovec{Base: (*byte)(unsafe.Pointer(call)), Len: uint64(unsafe.Sizeof(*call))}
	parts[1] = unix.Iovec{Base: &h.buffer[0], Len: wire.HelperBufferSize}
	reply := steps.Add("send the result", unix.SYS_WRITE, wire.HelperFD, rawtask.Pin(steps, result), unsafe.Sizeof(*result))
	step.Else(reply)
	reply.Then(receive)
}
