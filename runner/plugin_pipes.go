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

// pluginPipes are our ends of an interpreter's descriptors.
//
// The channel is two pipes and not a socket, which would belong to the host's
// network namespace and answer questions about it. Output is captured here and
// not by the sandbox, which hands it over only once the process is gone.
type pluginPipes struct {
	toPlugin     *os.File
	fromPlugin   *cutReader
	ours, theirs []*os.File

	capturing sync.WaitGroup
	printed   [2]bytes.Buffer
	limit     int64
}

// connectPlugin gives cmd the channel and, if it has no writer, its output.
func connectPlugin(cmd *nsjail.Cmd, overflow func()) (*pluginPipes, error) {
	p := &pluginPipes{limit: cmd.Limits.Output}
	if p.limit < 0 {
		p.limit = math.MaxInt64 - 1
	}
	count := 4 // descriptors 3, 4, 1 and 2
	if cmd.Stdout != nil {
		count = 2
	}
	for i := range count {
		if err := p.add(i == 0); err != nil {
			p.started()
			p.close()
			return nil, fmt.Errorf("create a pipe: %w", err)
		}
	}
	p.toPlugin, p.fromPlugin, cmd.ExtraFiles = p.ours[0], &cutReader{file: p.ours[1]}, p.theirs[:2]
	for i, file := range p.ours[2:] {
		*[]*io.Writer{&cmd.Stdout, &cmd.Stderr}[i] = nsjail.PipeEnd{File: p.theirs[2+i]}
		p.capturing.Go(func() {
			if n, _ := p.printed[i].ReadFrom(io.LimitReader(&cutReader{file: file}, p.limit+1)); n > p.limit {
				overflow()
			}
		})
	}
	return p, nil
}

func (p *pluginPipes) add(weWrite bool) error {
	ours, theirs, err := stream.Pipe()
	if err != nil {
		return err
	}
	if weWrite {
		ours, theirs = theirs, ours
	}
	err = unix.SetNonblock(ours, true) // so that it takes a deadline
	p.ours = append(p.ours, os.NewFile(uintptr(ours), "plugin"))
	p.theirs = append(p.theirs, os.NewFile(uintptr(theirs), "plugin"))
	return err
}

// started is called once the interpreter has its ends.
func (p *pluginPipes) started() {
	for _, file := range p.theirs {
		file.Close()
	}
}

// cut ends every wait, now and later.
func (p *pluginPipes) cut() {
	for _, file := range p.ours {
		_ = file.SetDeadline(time.Unix(1, 0)) // it may be closed
	}
}

// close returns all that has been printed, up to the limit.
func (p *pluginPipes) close() (stdout, stderr []byte, overflow bool) {
	p.cut()
	p.capturing.Wait()
	for _, file := range p.ours {
		file.Close()
	}
	var printed [2][]byte
	for i := range printed {
		if size := int64(p.printed[i].Len()); size > 0 {
			printed[i], overflow = p.printed[i].Bytes()[:min(size, p.limit)], overflow || size > p.limit
		}
	}
	return printed[0], printed[1], overflow
}

// A cutReader reads a pipe until its deadline, and then what the pipe held at
// that moment. It never waits for a writer to go.
type cutReader struct {
	file *os.File
	rest io.Reader
}

func (r *cutReader) Read(to []byte) (int, error) {
	if r.rest == nil {
		if n, err := r.file.Read(to); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		raw, err := r.file.SyscallConn()
		if err != nil {
			return 0, err
		}
		var held []byte
		if closed := raw.Control(func(fd uintptr) { held, err = readHeld(int(fd)) }); closed != nil || err != nil {
			return 0, errors.Join(closed, err)
		}
		r.rest = bytes.NewReader(held)
	}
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
