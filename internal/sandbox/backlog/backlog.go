// Package backlog keeps the recent output of a command, for readers that come and go.
package backlog

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// keep is how many bytes a Log holds, beyond what its last reads have added.
	keep = 256 << 10
	// Each chunk counts for chunkCost more than its data. Those below smallChunk are added to.
	chunkCost, smallChunk = 64, 4 << 10
	// mostQueued is more than a pipe or a terminal holds.
	mostQueued = 128 << 10
)

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// A Chunk is a piece of one stream. Its Offset counts the bytes of both.
type Chunk struct {
	Stderr  bool
	Data    []byte
	Offset  int64
	Dropped int64 // what the reader has missed just before it
}

func (c Chunk) end() int64 { return c.Offset + int64(len(c.Data)) }

// A Log holds the output of one command. It is safe for concurrent use.
type Log struct {
	limit    int64
	overflow func()

	mu       sync.Mutex
	changed  sync.Cond
	sources  []*source
	chunks   []Chunk
	cost     int
	size     int64 // of all the output so far
	ended    bool
	readers  []*Reader
	reserved *Reader // keeps the place of the first Attach
}

type source struct {
	raw    syscall.RawConn
	stderr bool
	size   int64
}

// New returns an empty Log. If limit is positive, each stream is cut there, and overflow
// is then called in a new goroutine. With reserve, nothing is dropped before the first Attach.
func New(limit int64, overflow func(), reserve bool) *Log {
	l := &Log{limit: limit, overflow: overflow}
	l.changed.L = &l.mu
	if reserve {
		l.reserved = l.Attach(0)
	}
	return l
}

// Add returns a function that reads a non-blocking file into the log, until the file ends
// or is closed. After End it discards what it reads, since a daemon may hold the other end.
func (l *Log) Add(file *os.File, stderr bool) (follow func()) {
	raw, _ := file.SyscallConn() // It fails only for a nil file.
	s := &source{raw: raw, stderr: stderr}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sources = append(l.sources, s)
	return func() {
		for n := 1; n > 0; {
			l.awaitRoom()
			n = 0
			_ = raw.Read(func(fd uintptr) bool { // An error leaves n at zero.
				l.mu.Lock()
				defer l.mu.Unlock()
				var err error
				n, err = l.read(s, fd)
				return !errors.Is(err, unix.EAGAIN)
			})
		}
	}
}

func (l *Log) awaitRoom() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.cost > keep && !l.ended {
		l.changed.Wait()
	}
}

// read is called with the lock held, so that End cannot overtake it.
func (l *Log) read(s *source, fd uintptr) (int, error) {
	buf, _ := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buf)
	n, err := unix.Read(int(fd), buf[:])
	if n <= 0 || l.ended {
		return n, err
	}
	data := buf[:n]
	if room := l.limit - s.size; l.limit > 0 && int64(n) > room {
		data = data[:max(room, 0)]
		if room >= 0 {
			go l.overflow()
		}
	}
	s.size += int64(n)
	l.append(s.stderr, data)
	return n, nil
}

func (l *Log) append(stderr bool, data []byte) {
	if last := len(l.chunks) - 1; last >= 0 && l.chunks[last].Stderr == stderr && len(l.chunks[last].Data) < smallChunk {
		l.chunks[last].Data = append(l.chunks[last].Data, data...)
	} else if len(data) > 0 {
		l.chunks = append(l.chunks, Chunk{Stderr: stderr, Data: slices.Clone(data), Offset: l.size})
		l.cost += chunkCost
	}
	l.cost += len(data)
	l.size += int64(len(data))
	l.trim()
}

// trim drops old chunks that no reader needs, and wakes whoever waits.
func (l *Log) trim() {
	for l.cost > keep && !slices.ContainsFunc(l.readers, func(r *Reader) bool { return r.offset < l.chunks[0].end() }) {
		l.cost -= chunkCost + len(l.chunks[0].Data)
		l.chunks[0] = Chunk{}
		l.chunks = l.chunks[1:]
	}
	l.changed.Broadcast()
}

// End takes what is queued in the files, without waiting for them or for any reader. It
// reports whether a stream has passed the limit, and whether that was stderr.
func (l *Log) End() (overflowed, stderr bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.sources {
		_ = s.raw.Control(func(fd uintptr) { // It fails for a file that has ended.
			for last := s.size + mostQueued; s.size < last; {
				if n, _ := l.read(s, fd); n <= 0 {
					return
				}
			}
		})
		if !overflowed && l.limit > 0 && s.size > l.limit {
			overflowed, stderr = true, s.stderr
		}
	}
	l.ended = true
	l.changed.Broadcast()
	return overflowed, stderr
}

// Recent returns a copy of what the log holds of each stream.
func (l *Log) Recent() (stdout, stderr []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.chunks {
		if c.Stderr {
			stderr = append(stderr, c.Data...)
		} else {
			stdout = append(stdout, c.Data...)
		}
	}
	return stdout, stderr
}

// A Reader is a place in a Log. Nothing after that place is dropped.
type Reader struct {
	log    *Log
	offset int64
}

// Attach returns a reader at an offset, or at the end if that is nearer.
func (l *Log) Attach(from int64) *Reader {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := &Reader{log: l, offset: min(max(from, 0), l.size)}
	l.readers = append(l.readers, r)
	l.remove(l.reserved)
	return r
}

func (l *Log) remove(reader *Reader) {
	l.readers = slices.DeleteFunc(l.readers, func(r *Reader) bool { return r == reader })
	l.trim()
}

// Next waits for output. Its error is io.EOF after the last.
func (r *Reader) Next(ctx context.Context) (Chunk, error) {
	l := r.log
	defer context.AfterFunc(ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.changed.Broadcast()
	})()
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; ; l.changed.Wait() {
		switch {
		case !slices.Contains(l.readers, r):
			return Chunk{}, os.ErrClosed
		case r.offset < l.size:
			return r.take(), nil
		case l.ended:
			return Chunk{}, io.EOF
		case ctx.Err() != nil:
			return Chunk{}, ctx.Err()
		}
	}
}

func (r *Reader) take() Chunk {
	c := r.log.chunks[slices.IndexFunc(r.log.chunks, func(c Chunk) bool { return r.offset < c.end() })]
	skip := max(r.offset-c.Offset, 0)
	c.Dropped = max(c.Offset-r.offset, 0)
	c.Data, c.Offset = slices.Clone(c.Data[skip:]), c.Offset+skip
	r.offset = c.end()
	r.log.trim()
	return c
}

// Close gives up the reader's place, and ends a Next that waits.
func (r *Reader) Close() {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	r.log.remove(r)
}
