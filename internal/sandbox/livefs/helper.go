// Package livefs works on the files of a sandbox while programs run there.
//
// Every path is resolved, and every change is made, by a helper: a process inside the
// sandbox with the program's ids, cgroup and root, and no capabilities. So the kernel
// decides as it would for the program, and charges the memory to it. The supervisor
// only reads from descriptors that the helper has opened.
//
// The helper's calls pass the seccomp filter, and its memory is a copy of the init's. So this
// package asks for no setuid bit, and stays out of /proc.
package livefs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/wire"
)

// callTimeout bounds a call, since a program can stop the helper.
const callTimeout = 30 * time.Second

var (
	errProc    = fmt.Errorf("%w: only a command can use /proc", fs.ErrPermission)
	errSpecial = fmt.Errorf("%w: it is not a regular file", unix.EINVAL)
	errGone    = errors.New("the process that works on files was stopped or killed: the workspace may be out of memory, or its changes were applied or discarded")
)

// A Helper is the supervisor's end of one. It is for one goroutine at a time.
type Helper struct {
	conn   *net.UnixConn
	pidfd  int
	buffer uint64 // its address in the helper
	packet []byte
}

// NewHelper takes over what the init's answer carries.
func NewHelper(answer *wire.FileHelper, pidfd, socket int) (*Helper, error) {
	file := os.NewFile(uintptr(socket), "file helper")
	defer file.Close()
	conn, err := net.FileConn(file)
	h := &Helper{pidfd: pidfd, buffer: answer.Buffer}
	h.conn, _ = conn.(*net.UnixConn)
	if err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// Close kills the helper.
func (h *Helper) Close() {
	_ = unix.PidfdSendSignal(h.pidfd, unix.SIGKILL, nil, 0) // ESRCH: it is gone already
	unix.Close(h.pidfd)
	if h.conn != nil {
		h.conn.Close()
	}
}

// Interrupt makes every call fail, also one that waits. It may be called from any goroutine.
func (h *Helper) Interrupt() { h.conn.Close() }

// send has the helper make a call. An argument is an int, or else a string or bytes, which
// are laid out in its buffer one after the other and passed by address.
func (h *Helper) send(trap uint64, args ...any) error {
	const header = 6 * 8
	packet := append(h.packet[:0], make([]byte, header)...)
	binary.NativeEndian.PutUint64(packet, trap)
	for i, arg := range args {
		word := h.buffer + uint64(len(packet)-header)
		switch arg := arg.(type) {
		case int:
			word = uint64(arg)
		case []byte:
			packet = append(packet, arg...)
		case string:
			if len(arg) >= unix.PathMax {
				return unix.ENAMETOOLONG
			} else if strings.ContainsRune(arg, 0) {
				return unix.EINVAL
			}
			packet = append(append(packet, arg...), 0)
		}
		binary.NativeEndian.PutUint64(packet[8*(i+1):], word)
	}
	h.packet = packet
	_ = h.conn.SetDeadline(time.Now().Add(callTimeout)) // It fails only once closed.
	if _, err := h.conn.Write(packet); err != nil {
		return errGone
	}
	return nil
}

// call returns the result of a call, or its errno.
func (h *Helper) call(trap uint64, args ...any) (int, error) {
	if err := h.send(trap, args...); err != nil {
		return -1, err
	}
	result, _, err := h.receive()
	return result, err
}

// receive returns the word of the next packet, and any descriptor that it carries or else -1.
func (h *Helper) receive() (result, fd int, err error) {
	var word [8]byte
	rights := make([]byte, unix.CmsgLen(4))
	n, rightsSize, flags, _, err := h.conn.ReadMsgUnix(word[:], rights)
	result = int(binary.NativeEndian.Uint64(word[:]))
	switch {
	case err != nil || n == 0:
		h.conn.Close() // A late reply must not pass for that of another call.
		return -1, -1, errGone
	case flags&unix.MSG_CTRUNC != 0:
		h.conn.Close()
		return -1, -1, unix.EMFILE
	case result < 0:
		return -1, -1, unix.Errno(-result)
	case rightsSize == 0:
		return result, -1, nil
	}
	return result, int(binary.NativeEndian.Uint32(rights[unix.SizeofCmsghdr:])), nil
}

// fetch returns our own copy of one of the helper's descriptors.
func (h *Helper) fetch(remote int) (int, error) {
	// The buffer gets a msghdr, an iovec for the eight zeros at its start, and the rights.
	const iovecAt, rightsAt = unix.SizeofMsghdr, unix.SizeofMsghdr + unix.SizeofIovec
	rights := unix.UnixRights(remote)
	message := append(words(0, 0, h.buffer+iovecAt, 1, h.buffer+rightsAt, uint64(len(rights)), 0, h.buffer, 8), rights...)
	if err := h.send(unix.SYS_SENDMSG, wire.HelperFD, message, 0); err != nil {
		return -1, err
	}
	_, fd, err := h.receive()
	if err == nil {
		_, _, _ = h.receive() // the result of sendmsg, which has arrived
	}
	return fd, err
}

func words(values ...uint64) (packed []byte) {
	for _, value := range values {
		packed = binary.NativeEndian.AppendUint64(packed, value)
	}
	return packed
}

// A handle is a file that is open both in the helper and here.
type handle struct {
	*os.File
	info   fs.FileInfo
	helper *Helper
	remote int
}

// open opens a path beneath one of the helper's descriptors, with flags of openat2. It does
// not wait for the other end of a FIFO, and the caller checks the kind of the file.
func (h *Helper) open(dir int, untrustedName string, flags int, perm fs.FileMode, resolve uint64) (*handle, error) {
	if flags&unix.O_PATH == 0 {
		flags |= unix.O_NONBLOCK | unix.O_NOCTTY
	}
	how := words(uint64(flags), uint64(perm.Perm()), resolve|unix.RESOLVE_NO_MAGICLINKS)
	remote, err := h.call(unix.SYS_OPENAT2, dir, untrustedName, how, len(how))
	if err != nil {
		return nil, err
	}
	f := &handle{helper: h, remote: remote}
	fd, err := h.fetch(remote)
	if err == nil {
		f.File = os.NewFile(uintptr(fd), untrustedName)
		f.info, err = f.Stat()
	}
	var mounted unix.Statfs_t
	if err == nil {
		err = unix.Fstatfs(fd, &mounted)
	}
	if err == nil && mounted.Type == unix.PROC_SUPER_MAGIC {
		err = errProc
	}
	if err != nil {
		_ = f.close() // The first error is the cause.
		return nil, err
	}
	return f, nil
}

func (f *handle) close() error {
	f.File.Close() // It may be nil.
	_, err := f.helper.call(unix.SYS_CLOSE, f.remote)
	return err
}

// release closes a file where no error matters.
func (f *handle) release() { _ = f.close() }
