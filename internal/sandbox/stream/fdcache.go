package stream

import (
	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
)

// A Stock keeps a sandbox's work on descriptors off the path of its runs: it
// makes the usual ones beforehand, and closes used ones afterwards.
type Stock struct {
	// Dev is the sandbox's own /dev.
	Dev int

	outputs []pipe
	nulls   []int
	used    []int
}

type pipe struct{ theirs, ours int }

// Fill is called between runs. What it fails to make, the run makes itself.
func (s *Stock) Fill() {
	rawfs.CloseAll(s.used)
	s.used = s.used[:0]
	for len(s.outputs) < 2 {
		p, err := newPipe(true)
		if err != nil {
			return
		}
		s.outputs = append(s.outputs, p)
	}
	if fd, err := s.null(); err == nil {
		s.nulls = append(s.nulls, fd)
	}
}

// Discard takes over fd, and closes it with the next Fill.
func (s *Stock) Discard(fd int) { s.used = append(s.used, fd) }

// Close closes all but Dev.
func (s *Stock) Close() {
	for _, p := range s.outputs {
		rawfs.CloseAll([]int{p.theirs, p.ours})
	}
	rawfs.CloseAll(s.nulls)
	rawfs.CloseAll(s.used)
}

func (s *Stock) null() (int, error) {
	if len(s.nulls) == 0 {
		return unix.Openat(s.Dev, "null", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	fd := s.nulls[0]
	s.nulls = s.nulls[:0]
	return fd, nil
}

func (s *Stock) pipe(programWrites bool) (pipe, error) {
	last := len(s.outputs) - 1
	if !programWrites || last < 0 {
		return newPipe(programWrites)
	}
	p := s.outputs[last]
	s.outputs = s.outputs[:last]
	return p, nil
}

func newPipe(programWrites bool) (pipe, error) {
	r, w, err := Pipe()
	if err != nil {
		return pipe{}, err
	}
	p := pipe{theirs: r, ours: w}
	if programWrites {
		p = pipe{theirs: w, ours: r}
	}
	if _, err := unix.FcntlInt(uintptr(p.ours), unix.F_SETFL, unix.O_NONBLOCK); err != nil {
		rawfs.CloseAll([]int{r, w})
		return pipe{}, err
	}
	return p, nil
}

// Pipe returns a pipe that a program can also open by name, as /dev/stdin.
func Pipe() (r, w int, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return -1, -1, err
	}
	if err := unix.Fchmod(ends[0], 0o666); err != nil {
		rawfs.CloseAll(ends[:])
		return -1, -1, err
	}
	return ends[0], ends[1], nil
}
