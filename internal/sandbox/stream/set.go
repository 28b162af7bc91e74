// Package stream connects a program's file descriptors to the caller's readers and
// writers. The program only ever holds a pipe, a sealed copy or a terminal of
// its own, never a file of the host, which it could reopen with more access.
//
// Nothing here waits for end-of-file, which a stray copy of a pipe's end would
// put off. Once the program is gone, what is in the pipes is all there is.
package stream

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
)

// A Set holds the streams of one run.
type Set struct {
	// FDCache has the file descriptors that were made beforehand.
	FDCache *FDCache
	// Limit bounds each output, in bytes. Negative is no bound.
	Limit int64
	// Overflow is called, on any goroutine, with an output that has passed Limit.
	Overflow func(*Output)

	files    []int // the program's file descriptors, in order
	captured []*Output
	rewinds  []func() // these restore the offsets of the caller's input files
	pending  []func() // relays for Start to start
	relayFDs []int    // their file descriptors, until then

	ended         int          // an eventfd that is set when the program is gone
	endedRefs     atomic.Int32 // how many still use ended
	activeOutputs atomic.Int32 // relays that still have output to deliver
	delivered     chan struct{}
	isClosed      atomic.Bool

	mu        sync.Mutex
	err       error
	outputFDs []int // our open ends of the program's outputs
}

// Files returns the program's file descriptors.
func (s *Set) Files() []int { return s.files }

// Captured returns the outputs that the caller must Read as they fill.
func (s *Set) Captured() []*Output { return s.captured }

// Pass gives the program f itself, which must be an unnamed pipe.
func (s *Set) Pass(f *os.File) error {
	if kind, err := fsType(f); err != nil {
		return err
	} else if kind != unix.PIPEFS_MAGIC {
		return fmt.Errorf("%q is not an unnamed pipe", f.Name())
	}
	return s.pass(f)
}

func (s *Set) pass(f *os.File) error {
	return s.add(unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0))
}

// fsType returns the type of f's file system.
func fsType(f *os.File) (int64, error) {
	var fs unix.Statfs_t
	err := unix.Fstatfs(int(f.Fd()), &fs)
	return fs.Type, err
}

// Repeat gives the program its last descriptor once more.
func (s *Set) Repeat() error {
	return s.add(unix.FcntlInt(uintptr(s.files[len(s.files)-1]), unix.F_DUPFD_CLOEXEC, 0))
}

func (s *Set) add(fd int, err error) error {
	if err == nil {
		s.files = append(s.files, fd)
	}
	return err
}

// Extra gives the program f if it is a socket or an unnamed pipe, and otherwise
// a stream from or to it.
func (s *Set) Extra(ctx context.Context, f *os.File) error {
	if kind, err := fsType(f); err != nil {
		return err
	} else if kind == unix.PIPEFS_MAGIC || kind == unix.SOCKFS_MAGIC {
		return s.pass(f)
	}
	flags, err := unix.FcntlInt(f.Fd(), unix.F_GETFL, 0)
	if err != nil {
		return err
	}
	if flags&unix.O_ACCMODE == unix.O_RDONLY {
		return s.Input(ctx, f)
	}
	_, err = s.Output(f)
	return err
}

// pipe gives the program one end and returns the other, which never blocks.
func (s *Set) pipe(programWrites bool) (int, error) {
	p, err := s.FDCache.pipe(programWrites)
	if err != nil {
		return -1, err
	}
	s.files = append(s.files, p.theirs)
	return p.ours, nil
}

// relay arranges for work to run on a goroutine once the program has started,
// and then for fds to be closed.
func (s *Set) relay(writes bool, work func() error, fds ...int) (err error) {
	s.relayFDs = append(s.relayFDs, fds...)
	if s.endedRefs.Load() == 0 {
		if s.ended, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
			return os.NewSyscallError("eventfd", err)
		}
		s.endedRefs.Store(1)
	}
	s.pending = append(s.pending, func() {
		s.endedRefs.Add(1)
		if writes {
			s.activeOutputs.Add(1)
		}
		go func() {
			if err := work(); err != nil && !errors.Is(err, errEnded) && !errors.Is(err, unix.EPIPE) {
				s.mu.Lock()
				s.err = errors.Join(s.err, err)
				s.mu.Unlock()
			}
			s.closeRelayFDs(fds)
			s.releaseEnded()
			if writes {
				s.outputDone()
			}
		}()
	})
	return nil
}

// closeRelayFDs closes a relay's file descriptors once Backlogged cannot look at them.
func (s *Set) closeRelayFDs(fds []int) {
	s.mu.Lock()
	s.outputFDs = slices.DeleteFunc(s.outputFDs, func(fd int) bool { return slices.Contains(fds, fd) })
	s.mu.Unlock()
	rawfs.CloseAll(fds)
}

// Backlogged reports whether the program may be blocked until we take its output.
// Half full is enough, since writes of odd sizes leave gaps in a pipe's pages.
func (s *Set) Backlogged() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.outputFDs, func(fd int) bool {
		unread, unreadErr := unix.IoctlGetUint32(fd, unix.TIOCINQ)
		size, sizeErr := unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0) // This fails for a terminal.
		return unreadErr == nil && sizeErr == nil && int(unread) >= size/2
	})
}

func (s *Set) releaseEnded() {
	if s.endedRefs.Add(-1) == 0 {
		unix.Close(s.ended)
	}
}

func (s *Set) outputDone() {
	if s.activeOutputs.Add(-1) == 0 {
		close(s.delivered)
	}
}

// Start is called once the program has its descriptors.
func (s *Set) Start() {
	rawfs.CloseAll(s.files)
	s.files, s.relayFDs = nil, nil
	if len(s.pending) == 0 {
		return
	}
	s.delivered = make(chan struct{})
	s.activeOutputs.Store(1)
	for _, start := range s.pending {
		start()
	}
}

// End is called once the program is gone. If output is still on its way, the
// channel is closed when it has been delivered; otherwise it is nil.
func (s *Set) End() <-chan struct{} {
	for _, o := range s.captured {
		for o.Read() {
		}
	}
	if s.delivered != nil {
		_, _ = unix.Write(s.ended, []byte{1, 7: 0}) // cannot fail on an open eventfd
		s.outputDone()
	}
	return s.delivered
}

// Close releases everything, and returns what went wrong in the caller's own
// readers and writers. A relay that is stuck in one of them ends when that
// returns, and makes no further call.
func (s *Set) Close() error {
	s.isClosed.Store(true)
	rawfs.CloseAll(s.files)
	rawfs.CloseAll(s.relayFDs)
	for _, rewind := range s.rewinds {
		rewind()
	}
	for _, o := range s.captured {
		s.FDCache.CloseLater(o.fd)
	}
	if s.endedRefs.Load() > 0 {
		s.releaseEnded()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

var errEnded = errors.New("the program has ended")

// await waits until fd is ready, or else fails once the program is gone.
func (s *Set) await(fd int, events int16) error {
	fds := []unix.PollFd{{Fd: int32(fd), Events: events}, {Fd: int32(s.ended), Events: unix.POLLIN}}
	for {
		if _, err := unix.Ppoll(fds, nil, nil); err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		if fds[1].Revents != 0 {
			return errEnded
		} else if fds[0].Revents != 0 {
			return nil
		}
	}
}

// duplicate returns our own descriptor for f, and leaves f's mode as it is.
func duplicate(f *os.File) (fd int, err error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return -1, err
	}
	if closed := raw.Control(func(from uintptr) { fd, err = unix.FcntlInt(from, unix.F_DUPFD_CLOEXEC, 0) }); closed != nil {
		return -1, closed
	}
	return fd, err
}

// A pipeGrower grows its pipes once it has carried enough to be worth that. A pipe's
// content counts as the writer's memory, so a pipe does not start out large.
type pipeGrower struct{ moved int64 }

const largePipe = 1 << 20

func (g *pipeGrower) add(n int64, pipes ...int) {
	if g.moved < 4*largePipe && g.moved+n >= 4*largePipe {
		for _, pipe := range pipes {
			if size, err := unix.FcntlInt(uintptr(pipe), unix.F_GETPIPE_SZ, 0); err == nil && size < largePipe {
				_, _ = unix.FcntlInt(uintptr(pipe), unix.F_SETPIPE_SZ, largePipe) // If this fails, the stream is only slower.
			}
		}
	}
	g.moved += n
}
