package stream

// An input of known size is copied into a sealed memfd before the run. The program
// then has a file that it can seek in and map, and nothing has to feed it.

import (
	"bufio"
	"context"
	"io"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/internal/sandbox/early/rawfs"
)

// SmallInput is the size up to which an input is copied without asking whether it fits.
const SmallInput = 64 << 20

// A Sized is a reader that is copied as a regular file is.
type Sized struct {
	io.Reader
	// Size is about how many bytes it has.
	Size int64
	// Piped is set by the run if there was no room for the copy.
	Piped bool
}

// copying is the size of the large copies under way, which are yet to take their memory.
var copying atomic.Int64

// addCopy gives the program a sealed copy of r, which has about size bytes. It
// reads nothing and returns false if there is no room for that.
func (s *Set) addCopy(ctx context.Context, r io.Reader, size int64) (copied bool, err error) {
	if size <= SmallInput {
		return true, s.addSealed(func(w io.Writer) error {
			_, err := io.Copy(w, r)
			return err
		})
	}
	defer copying.Add(-size)
	if !hasRoom(size, copying.Add(size)) {
		return false, nil
	}
	return true, s.addSealed(func(w io.Writer) error { return copyLarge(ctx, w, r) })
}

// hasRoom reports whether we may write a file of the given size, and whether a total
// of copies would leave half of the free memory for the programs and the host.
func hasRoom(size, total int64) bool {
	var fileSize unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &fileSize) != nil || uint64(size) > fileSize.Cur {
		return false
	}
	free, err := cgroup.CallerFreeMemory()
	return err == nil && total <= free/2
}

// copyLarge stops when ctx ends, since the copy can take seconds.
func copyLarge(ctx context.Context, w io.Writer, r io.Reader) error {
	buffered := bufio.NewWriterSize(w, 256<<10)
	for ctx.Err() == nil {
		if _, err := io.CopyN(buffered, r, 16<<20); err == io.EOF {
			return buffered.Flush()
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Sealed returns the descriptor of a file that holds data, and that nobody can change.
func Sealed(data []byte) (int, error) {
	var s Set
	if err := s.addSealed(func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}); err != nil {
		rawfs.CloseAll(s.files)
		return -1, err
	}
	return s.files[0], nil
}

func (s *Set) addSealed(fill func(io.Writer) error) error {
	fd, err := unix.MemfdCreate("input", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return err
	}
	s.files = append(s.files, fd)
	if err := fill(&programWriter{set: s, fd: fd}); err != nil {
		return err
	}
	if _, err := unix.Seek(fd, 0, io.SeekStart); err != nil {
		return err
	}
	// Before Linux 6.7, F_SEAL_WRITE also refuses a shared mapping that is read-only.
	// F_SEAL_FUTURE_WRITE is as strict for a file that nobody has mapped yet.
	_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_FUTURE_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	return err
}

// addFileCopy is addCopy for the rest of a regular file. It leaves f, once the run is
// over, just past what the program has read.
func (s *Set) addFileCopy(ctx context.Context, f *os.File, size int64) (copied bool, err error) {
	if size == 0 && mayHideContent(f) {
		return false, nil
	}
	start, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return false, err
	}
	size = max(size-start, 0)
	if copied, err := s.addCopy(ctx, io.LimitReader(f, size), size); !copied || err != nil {
		return false, err
	}
	sealed, err := unix.FcntlInt(uintptr(s.files[len(s.files)-1]), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return false, err
	}
	s.rewinds = append(s.rewinds, func() {
		if read, err := unix.Seek(sealed, 0, io.SeekCurrent); err == nil {
			_, _ = f.Seek(start+min(read, size), io.SeekStart) // the caller may have closed it
		}
		unix.Close(sealed)
	})
	return true, nil
}

// mayHideContent reports whether f is on a file system that stores nothing, such as
// /proc, where a file of size zero has content all the same.
func mayHideContent(f *os.File) bool {
	fd, err := duplicate(f)
	if err != nil {
		return true
	}
	defer unix.Close(fd)
	var fs unix.Statfs_t
	return unix.Fstatfs(fd, &fs) != nil || fs.Blocks == 0 && fs.Type != unix.TMPFS_MAGIC
}
