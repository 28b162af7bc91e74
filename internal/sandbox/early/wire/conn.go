package wire

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
)

const (
	// MaxFiles is how many descriptors a message can carry. The kernel allows
	// 253, and one is kept for a message that does not fit in a packet.
	MaxFiles = 252

	maxPacket  = 32 << 10
	maxMessage = 16 << 20
	inMemfd    = 0xff // the message is in the last descriptor
)

// A constError is an error that needs no package initialiser.
type constError string

func (e constError) Error() string { return string(e) }

// ErrTooLarge is returned for a message that the other end would refuse.
const ErrTooLarge constError = "message too large"

// A Conn is one end of a blocking SOCK_SEQPACKET pair, for one goroutine at a time.
type Conn struct {
	FD  int
	buf []byte
	oob []byte
}

// NewConn wraps a socket.
func NewConn(fd int) *Conn {
	return &Conn{FD: fd, buf: make([]byte, maxPacket), oob: make([]byte, unix.CmsgSpace(4*(MaxFiles+1)))}
}

// Pair returns the supervisor's end of a new connection, and the init's. A
// Receive on the first gives up after a minute.
func Pair() (*Conn, int, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, -1, Fail(Internal, "create the init's socket", err)
	}
	if err := unix.SetsockoptTimeval(pair[0], unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 60}); err != nil {
		rawfs.CloseAll(pair[:])
		return nil, -1, Fail(Internal, "set up the init's socket", err)
	}
	return NewConn(pair[0]), pair[1], nil
}

// Send writes m and passes copies of files.
func (c *Conn) Send(m Message, files ...int) error {
	packet := encode(c.buf[:0], m)
	if len(packet) > maxMessage || len(files) > MaxFiles {
		return ErrTooLarge
	}
	if len(packet) > maxPacket {
		fd, err := writeMemfd(packet)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		packet, files = []byte{inMemfd}, append(files[:len(files):len(files)], fd)
	}
	var rights []byte
	if len(files) > 0 {
		rights = unix.UnixRights(files...)
	}
	for {
		if err := unix.Sendmsg(c.FD, packet, rights, nil, unix.MSG_NOSIGNAL); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// Receive waits for a message. The caller owns the descriptors, which are
// close-on-exec. The error is io.EOF once the other end is closed.
func (c *Conn) Receive() (Message, []int, error) {
	n, oobn, flags, _, err := unix.Recvmsg(c.FD, c.buf, c.oob, unix.MSG_CMSG_CLOEXEC)
	// ECONNRESET comes once, ahead of whatever the peer said before it closed.
	for errors.Is(err, unix.EINTR) || errors.Is(err, unix.ECONNRESET) {
		n, oobn, flags, _, err = unix.Recvmsg(c.FD, c.buf, c.oob, unix.MSG_CMSG_CLOEXEC)
	}
	if err != nil {
		return nil, nil, err
	}
	var files []int
	if oobn > 0 {
		header, data, _, err := unix.ParseOneSocketControlMessage(c.oob[:oobn])
		if err == nil {
			files, err = unix.ParseUnixRights(&unix.SocketControlMessage{Header: header, Data: data})
		}
		if err != nil {
			return nil, nil, err
		}
	}
	packet := c.buf[:n]
	switch {
	case n == 0:
		err = io.EOF
	case flags&unix.MSG_CTRUNC != 0:
		err = unix.EMFILE
	case packet[0] == inMemfd && len(files) > 0:
		last := len(files) - 1
		packet, err = readMemfd(files[last])
		files = files[:last]
	}
	var m Message
	if err == nil {
		m, err = decode(packet)
	}
	if err != nil {
		rawfs.CloseAll(files)
		return nil, nil, err
	}
	return m, files, nil
}

// Now reads the clock that both ends give times on.
func Now() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // cannot fail with these arguments
	return now.Nano()
}

func writeMemfd(packet []byte) (int, error) {
	fd, err := unix.MemfdCreate("jail-message", unix.MFD_CLOEXEC)
	if err != nil {
		return -1, err
	}
	n, err := unix.Write(fd, packet)
	if err == nil && n < len(packet) {
		err = io.ErrShortWrite
	}
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func readMemfd(fd int) ([]byte, error) {
	defer unix.Close(fd)
	size, err := unix.Seek(fd, 0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	if size > maxMessage {
		return nil, ErrTooLarge
	}
	packet := make([]byte, size)
	n, err := unix.Pread(fd, packet, 0)
	return packet[:max(n, 0)], err
}
