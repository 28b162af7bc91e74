package nsjail

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/stream"
)

var (
	errNoTerminals = errors.New("a command with a Terminal needs Config.Terminals")
	errNoTerminal  = errors.New("the program has no terminal")
)

// A PipeEnd is one end of a [Pipe]. A command refuses one whose File is nil or is
// no unnamed pipe, since the program could open that again with more access.
type PipeEnd struct{ *os.File }

// Pipe returns a pipe whose ends, as a command's Stdin, Stdout or Stderr, go to
// the program itself with no copying in between, so that two sandboxes can talk
// at full speed. [Limits.Output] does not apply to it. The caller closes its own
// ends, and until it does the other side sees no end-of-file.
func Pipe() (r, w PipeEnd, err error) {
	read, write, err := stream.Pipe()
	if err != nil {
		return r, w, fmt.Errorf("create a pipe: %w", err)
	}
	return PipeEnd{os.NewFile(uintptr(read), "|0")}, PipeEnd{os.NewFile(uintptr(write), "|1")}, nil
}

// connect fills p.streams with the program's file descriptors.
func (p *Process) connect() error {
	connect := p.connectPipes
	if p.cmd.Terminal != nil {
		connect = p.connectTerminal
	}
	if err := connect(); err != nil {
		return err
	}
	for i, f := range p.cmd.ExtraFiles {
		if err := p.streams.Extra(p.ctx, f); err != nil {
			return fmt.Errorf("descriptor %d: %w", 3+i, err)
		}
	}
	return nil
}

func (p *Process) connectPipes() (err error) {
	if end, ok := p.cmd.Stdin.(PipeEnd); ok {
		err = p.streams.Pass(end.File)
	} else {
		err = p.streams.Input(p.ctx, p.cmd.Stdin)
	}
	if err != nil {
		return fmt.Errorf("stdin: %w", err)
	}
	if p.stdout, err = p.output(p.cmd.Stdout); err != nil {
		return fmt.Errorf("stdout: %w", err)
	}
	if sameWriter(p.cmd.Stdout, p.cmd.Stderr) {
		err = p.streams.Repeat()
	} else {
		p.stderr, err = p.output(p.cmd.Stderr)
	}
	if err != nil {
		return fmt.Errorf("stderr: %w", err)
	}
	return nil
}

func (p *Process) output(w io.Writer) (*stream.Output, error) {
	if end, ok := w.(PipeEnd); ok {
		return nil, p.streams.Pass(end.File)
	}
	return p.streams.Output(w)
}

// stopForOutput kills the program, from any goroutine, because an output has passed its limit.
func (p *Process) stopForOutput(output *stream.Output) {
	p.mu.Lock()
	p.overflowed = cmp.Or(p.overflowed, output)
	p.mu.Unlock()
	p.stop(OutputLimit)
}

// streamName is empty for an output that carries both streams, or neither.
func (p *Process) streamName(output *stream.Output) string {
	switch {
	case output == p.stderr:
		return "stderr"
	case output == p.stdout && p.cmd.Terminal == nil && !sameWriter(p.cmd.Stdout, p.cmd.Stderr):
		return "stdout"
	}
	return ""
}

func sameWriter(a, b io.Writer) bool {
	if a == nil || b == nil || a == io.Discard {
		return false
	}
	fileA, okA := a.(*os.File)
	fileB, okB := b.(*os.File)
	if !okA || !okB {
		return reflect.ValueOf(a).Comparable() && a == b
	}
	infoA, errA := fileA.Stat()
	infoB, errB := fileB.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (p *Process) connectTerminal() (err error) {
	if !p.instance.Terminals {
		return errNoTerminals
	}
	p.terminal, p.stdout, err = p.streams.Terminal(p.cmd.Stdin, p.cmd.Stdout)
	if err != nil {
		p.terminal = -1
		return fmt.Errorf("terminal: %w", err)
	}
	return p.Resize(*p.cmd.Terminal)
}

// Resize changes the size of the program's terminal, which sends it SIGWINCH.
// It returns [os.ErrProcessDone] once the program has ended.
func (p *Process) Resize(size WindowSize) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return os.ErrProcessDone
	} else if p.terminal < 0 {
		return errNoTerminal
	}
	return size.set(p.terminal)
}

func (size WindowSize) set(terminal int) error {
	return unix.IoctlSetWinsize(terminal, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
}
