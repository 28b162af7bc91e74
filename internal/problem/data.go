package problem

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Files up to inMemory are read whole, which for small ones is the fastest way.
const inMemory = 1 << 20

// Data is an input or an answer.
type Data struct {
	// Path is within the problem. Empty means Bytes, which are taken as they are.
	Path  string
	Bytes []byte
	Size  int64
	// Missing is true for an answer that a plain folder lacks.
	Missing bool
}

func (e entry) data() Data { return Data{Path: e.path, Size: e.size} }

// Open streams d as [Problem.Bytes] returns it.
func (p *Problem) Open(d Data) (io.ReadCloser, error) {
	if d.Path == "" || d.Size <= inMemory {
		data, err := p.Bytes(d)
		return io.NopCloser(bytes.NewReader(data)), err
	}
	file, err := p.openFile(d.Path)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{tidyReader(bufio.NewReaderSize(file, 64<<10)), file}, nil
}

// Bytes returns d as if a Unix editor had saved it: without a BOM, and with a
// line feed alone at the end of each line.
func (p *Problem) Bytes(d Data) ([]byte, error) {
	if d.Path == "" {
		return d.Bytes, nil
	}
	file, err := p.openFile(d.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := bytes.NewBuffer(make([]byte, 0, min(d.Size, 64<<20)+bytes.MinRead))
	if _, err := data.ReadFrom(file); err != nil {
		return nil, fmt.Errorf("read %s: %w", d.Path, err)
	}
	return Tidy(data.Bytes()), nil
}

// Tidy does to text in memory what [Problem.Bytes] does to a file.
func Tidy(data []byte) []byte {
	if len(data) == 0 || data[0] < 0x80 && data[len(data)-1] == '\n' && bytes.IndexByte(data, '\r') < 0 {
		return data
	}
	data, _ = io.ReadAll(tidyReader(bytes.NewReader(data))) // neither the source nor the decoder fails
	return data
}

func tidyReader(r io.Reader) io.Reader {
	text := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	// A problem may have binary input, in which no byte is a line's end. A read
	// error comes again with the next read.
	if head, _ := text.Peek(text.Size()); bytes.IndexByte(head, 0) >= 0 {
		return text
	}
	return transform.NewReader(text, &lineEnds{})
}

// lineEnds turns CRLF and CR into LF, and ends the last line.
type lineEnds struct{ afterCR, open bool }

func (l *lineEnds) Reset() { *l = lineEnds{} }

func (l *lineEnds) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if n := min(len(dst), len(src)); n > 0 && !l.afterCR && bytes.IndexByte(src[:n], '\r') < 0 {
		written, read, l.open = copy(dst, src), n, src[n-1] != '\n'
	}
	for ; read < len(src) && written < len(dst); read++ {
		c := src[read]
		skip := l.afterCR && c == '\n'
		if l.afterCR = c == '\r'; l.afterCR {
			c = '\n'
		}
		if !skip {
			dst[written], l.open = c, c != '\n'
			written++
		}
	}
	if written == len(dst) && (read < len(src) || atEOF && l.open) {
		return written, read, transform.ErrShortDst
	} else if atEOF && l.open {
		dst[written], l.open = '\n', false
		written++
	}
	return written, read, nil
}
