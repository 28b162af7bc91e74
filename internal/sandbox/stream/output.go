package stream

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// An Output is our end of something that the program writes to.
type Output struct {
	// Data is what Read has captured.
	Data []byte

	set    *Set
	prompt io.Writer // takes what Read has captured, if it is not nil
	buf    []byte    // for prompt
	fd     int
	left   int64
	closed bool // by the program, or for passing the limit
	pipeGrower
}

// A Prompt is a writer that never fails and never waits, and takes little time for any
// amount of output. The watchdog calls it between its checks, which saves a goroutine.
type Prompt struct{ io.Writer }

// Output gives the program a descriptor that writes to w. With a nil w it is
// captured.
func (s *Set) Output(w io.Writer) (*Output, error) {
	pipe, err := s.pipe(true)
	if err != nil {
		return nil, err
	}
	return s.newOutput(pipe, w, true)
}

// newOutput takes over the file descriptor from.
func (s *Set) newOutput(from int, w io.Writer, isPipe bool) (*Output, error) {
	o := &Output{set: s, fd: from, left: s.Limit}
	s.outputFDs = append(s.outputFDs, from)
	if s.Limit < 0 {
		o.left = math.MaxInt64 - 1
	}
	if prompt, ok := w.(Prompt); ok || w == nil {
		o.prompt = prompt.Writer
		s.captured = append(s.captured, o)
		return o, nil
	}
	// Splice only into a pipe. A splice that waits for anything else keeps our pipe
	// locked, and the program could not even be killed out of its write.
	if f, ok := w.(*os.File); ok && isPipe {
		if info, err := f.Stat(); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
			to, err := duplicate(f)
			if err != nil {
				unix.Close(from)
				return nil, err
			}
			return o, s.relay(true, func() error { return o.spliceTo(to) }, from, to)
		}
	}
	return o, s.relay(true, func() error { return o.copyTo(w) }, from)
}

// FD returns the descriptor to wait on, or -1 if nothing more will come.
func (o *Output) FD() int {
	if o.closed {
		return -1
	}
	return o.fd
}

// Read captures some of what is there. It reports whether there was anything.
func (o *Output) Read() bool {
	if o.prompt != nil {
		return o.passOn()
	}
	if len(o.Data) == 0 {
		var first [512]byte // most outputs are short, and many are empty
		o.Data = append(o.Data, o.read(first[:])...)
		return len(o.Data) > 0
	}
	if len(o.Data) == cap(o.Data) {
		o.Data = slices.Grow(o.Data, int(min(max(int64(len(o.Data)), 4096), o.left+1)))
	}
	n := len(o.read(o.Data[len(o.Data):cap(o.Data)]))
	o.Data = o.Data[:len(o.Data)+n]
	return n > 0
}

// passOn is Read for a [Prompt].
func (o *Output) passOn() bool {
	if o.buf == nil {
		o.buf = make([]byte, 4096)
	}
	data := o.read(o.buf)
	if len(data) == 0 {
		return false
	}
	_, _ = o.prompt.Write(data) // it cannot fail
	if len(data) == len(o.buf) && len(o.buf) < largePipe/16 {
		o.buf = make([]byte, 4*len(o.buf))
	}
	return true
}

// read returns what is there, within the limit, without waiting.
func (o *Output) read(buf []byte) []byte {
	if o.closed {
		return nil
	}
	n, err := unix.Read(o.fd, buf[:min(int64(len(buf)), o.left+1)])
	if n <= 0 {
		o.closed = !errors.Is(err, unix.EAGAIN) // a terminal ends with EIO
		return nil
	}
	if int64(n) > o.left {
		n--
		o.closed = true
		o.set.Overflow(o)
	}
	o.left -= int64(n)
	o.add(int64(n), o.fd)
	return buf[:n]
}

// relayWhile calls move, which reports progress, until the program is gone and
// nothing is left.
func (o *Output) relayWhile(move func() (bool, error)) error {
	for ended := false; !o.closed && !o.set.isClosed.Load(); {
		moved, err := move()
		if err != nil {
			return fmt.Errorf("write output: %w", err)
		} else if moved || o.closed {
			continue
		} else if ended {
			break
		}
		if err = o.set.await(o.fd, unix.POLLIN); errors.Is(err, errEnded) {
			ended = true
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (o *Output) copyTo(w io.Writer) error {
	buf := make([]byte, 4096)
	return o.relayWhile(func() (bool, error) {
		data := o.read(buf)
		if len(data) == 0 {
			return false, nil
		}
		n, err := w.Write(data)
		if err == nil && n < len(data) {
			err = io.ErrShortWrite
		}
		if len(data) == len(buf) && len(buf) < largePipe/4 {
			buf = make([]byte, 4*len(buf))
		}
		return true, err
	})
}

func (o *Output) spliceTo(to int) error {
	return o.relayWhile(func() (bool, error) {
		if o.left == 0 {
			o.read(make([]byte, 1)) // One more byte would pass the limit.
			return false, nil
		}
		n, err := unix.Splice(o.fd, nil, to, nil, int(min(o.left, largePipe)), unix.SPLICE_F_NONBLOCK)
		if err == nil {
			o.left -= n
			o.closed = n == 0
			o.add(n, o.fd, to)
			return true, nil
		} else if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return false, err
		}
		if waiting, err := unix.IoctlGetUint32(o.fd, unix.TIOCINQ); err != nil || waiting == 0 {
			return false, err
		}
		// The caller's pipe is full. Return now and then, in case the Set has been closed.
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(to), Events: unix.POLLOUT}}, 100)
		return true, nil
	})
}
