package stream

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
)

// An FDCache opens the file descriptors that most runs need before a run, and closes
// used ones after it, so that the run itself waits for neither.
type FDCache struct {
	// Dev is the sandbox's own /dev.
	Dev int

	outputs []pipe
	nulls   []int
	used    []int
}

type pipe struct{ theirs, ours int }

// Fill is called between runs. If it fails, the run opens what it needs itself.
func (c *FDCache) Fill() {
	rawfs.CloseAll(c.used)
	c.used = c.used[:0]
	for len(c.outputs) < 2 {
		p, err := newPipe(true)
		if err != nil {
			return
		}
		c.outputs = append(c.outputs, p)
	}
	if fd, err := c.null(); err == nil {
		c.nulls = append(c.nulls, fd)
	}
}

// CloseLater takes over fd, and closes it with the next Fill.
func (c *FDCache) CloseLater(fd int) { c.used = append(c.used, fd) }

// Close closes all but Dev.
func (c *FDCache) Close() {
	for _, p := range c.outputs {
		rawfs.CloseAll([]int{p.theirs, p.ours})
	}
	rawfs.CloseAll(c.nulls)
	rawfs.CloseAll(c.used)
}

func (c *FDCache) null() (int, error) {
	if len(c.nulls) == 0 {
		return unix.Openat(c.Dev, "null", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	fd := c.nulls[0]
	c.nulls = c.nulls[:0]
	return fd, nil
}

func (c *FDCache) pipe(programWrites bool) (pipe, error) {
	last := len(c.outputs) - 1
	if !programWrites || last < 0 {
		return newPipe(programWrites)
	}
	p := c.outputs[last]
	c.outputs = c.outputs[:last]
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

// PolledPipe returns the program's end of a new pipe, and ours, which Go's poller serves.
func PolledPipe(programWrites bool) (theirs int, ours *os.File, err error) {
	p, err := newPipe(programWrites)
	if err != nil {
		return -1, nil, err
	}
	return p.theirs, os.NewFile(uintptr(p.ours), "pipe"), nil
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
