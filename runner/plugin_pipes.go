package runner

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/stream"
	"github.com/jail/jail/nsjail"
)

// pluginPipes are the pipes between the host and an interpreter.
//
// The channel is two pipes and not a socket, because a socket would belong to the
// host's network namespace and let the plugin query it. Output is captured here,
// because the sandbox would hand it over only once the process is gone.
type pluginPipes struct {
	toPlugin            *os.File
	fromPlugin          *drainingReader
	outcomes            *os.File // of asynchronous host functions; nil if there are none
	hostEnds, childEnds []*os.File

	capturing      sync.WaitGroup
	stdout, stderr bytes.Buffer // each holds at most one byte past the limit
	outputLimit    int64
}

// connectPlugin gives cmd the channel, and captures its output if it has no
// writer. It calls overflow when a stream passes the output limit.
func connectPlugin(cmd *nsjail.Cmd, withOutcomes bool, overflow func()) (*pluginPipes, error) {
	// The pipes, in the order in which they are made.
	const toPlugin, fromPlugin, stdout, stderr = 0, 1, 2, 3
	p := &pluginPipes{outputLimit: cmd.Limits.Output}
	if p.outputLimit < 0 {
		p.outputLimit = math.MaxInt64 - 1
	}
	last := fromPlugin
	if cmd.Stdout == nil {
		last = stderr
	}
	outcomes := last + 1
	if withOutcomes {
		last = outcomes
	}
	for i := range last + 1 {
		if err := p.addPipe(i == toPlugin || i == outcomes); err != nil {
			p.closeChildEnds()
			p.close()
			return nil, fmt.Errorf("create a pipe: %w", err)
		}
	}
	p.toPlugin = p.hostEnds[toPlugin]
	p.fromPlugin = &drainingReader{file: p.hostEnds[fromPlugin]}
	cmd.ExtraFiles = []*os.File{p.childEnds[toPlugin], p.childEnds[fromPlugin]}
	if withOutcomes {
		p.outcomes = p.hostEnds[outcomes]
		cmd.ExtraFiles = append(cmd.ExtraFiles, p.childEnds[outcomes])
	}
	if cmd.Stdout == nil {
		cmd.Stdout = nsjail.PipeEnd{File: p.childEnds[stdout]}
		cmd.Stderr = nsjail.PipeEnd{File: p.childEnds[stderr]}
		p.capture(&p.stdout, p.hostEnds[stdout], overflow)
		p.capture(&p.stderr, p.hostEnds[stderr], overflow)
	}
	return p, nil
}

func (p *pluginPipes) addPipe(hostWrites bool) error {
	host, child, err := stream.Pipe()
	if err != nil {
		return err
	}
	if hostWrites {
		host, child = child, host
	}
	err = unix.SetNonblock(host, true) // a blocking file takes no deadline
	p.hostEnds = append(p.hostEnds, os.NewFile(uintptr(host), "plugin"))
	p.childEnds = append(p.childEnds, os.NewFile(uintptr(child), "plugin"))
	return err
}

func (p *pluginPipes) capture(to *bytes.Buffer, pipe *os.File, overflow func()) {
	p.capturing.Go(func() {
		n, _ := to.ReadFrom(io.LimitReader(&drainingReader{file: pipe}, p.outputLimit+1))
		if n > p.outputLimit {
			overflow()
		}
	})
}

// closeChildEnds is called once the interpreter has its own copies of them.
func (p *pluginPipes) closeChildEnds() {
	for _, file := range p.childEnds {
		file.Close()
	}
}

// interrupt keeps every read and write from blocking, from now on.
func (p *pluginPipes) interrupt() {
	for _, file := range p.hostEnds {
		_ = file.SetDeadline(time.Unix(1, 0)) // fails only if it is closed already
	}
}

// close returns all that has been printed, up to the limit.
func (p *pluginPipes) close() (stdout, stderr []byte, overflowed bool) {
	p.interrupt()
	p.capturing.Wait()
	for _, file := range p.hostEnds {
		file.Close()
	}
	overflowed = int64(max(p.stdout.Len(), p.stderr.Len())) > p.outputLimit
	return p.upToLimit(p.stdout.Bytes()), p.upToLimit(p.stderr.Bytes()), overflowed
}

func (p *pluginPipes) upToLimit(output []byte) []byte {
	if len(output) == 0 {
		return nil
	}
	return output[:min(int64(len(output)), p.outputLimit)]
}

// A drainingReader reads a pipe until its deadline, and then what the pipe held at
// that moment. It never waits for the writers to close their ends.
type drainingReader struct {
	file *os.File
	rest io.Reader // nil until the deadline
}

func (r *drainingReader) Read(to []byte) (int, error) {
	if r.rest != nil {
		return r.rest.Read(to)
	}
	n, err := r.file.Read(to)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	raw, err := r.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	var held []byte
	var readErr error
	err = raw.Control(func(fd uintptr) { held, readErr = readHeld(int(fd)) })
	if err := errors.Join(err, readErr); err != nil {
		return 0, err
	}
	r.rest = bytes.NewReader(held)
	return r.rest.Read(to)
}

// readHeld empties a pipe with one read.
func readHeld(pipe int) ([]byte, error) {
	size, err := unix.IoctlGetUint32(pipe, unix.TIOCINQ)
	if err != nil || size == 0 {
		return nil, err
	}
	held := make([]byte, size)
	n, err := unix.Read(pipe, held)
	return held[:max(n, 0)], err
}
