// Package plaintext rewrites text as a Unix editor would have saved it: UTF-8
// without a byte order mark, and a line feed alone at the end of each line.
package plaintext

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Normalize rewrites text that is in memory. It may return data itself.
func Normalize(data []byte) []byte {
	if len(data) == 0 || data[0] < 0x80 && data[len(data)-1] == '\n' && bytes.IndexByte(data, '\r') < 0 {
		return data
	}
	data, _ = io.ReadAll(NewReader(bytes.NewReader(data))) // neither the source nor the decoder fails
	return data
}

// NewReader rewrites text as it is read.
func NewReader(r io.Reader) io.Reader {
	text := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	// Data with a NUL byte near its start is binary, and has no lines to rewrite.
	// An error from Peek comes again with the next read.
	if head, _ := text.Peek(text.Size()); bytes.IndexByte(head, 0) >= 0 {
		return text
	}
	return transform.NewReader(text, &lineEnds{})
}

// lineEnds turns CRLF and CR into LF, and ends the last line.
type lineEnds struct{ afterCR, inLine bool }

func (l *lineEnds) Reset() { *l = lineEnds{} }

func (l *lineEnds) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if n := min(len(dst), len(src)); n > 0 && !l.afterCR && bytes.IndexByte(src[:n], '\r') < 0 {
		copy(dst, src)
		written, read = n, n
		l.inLine = src[n-1] != '\n'
	}
	for ; read < len(src) && written < len(dst); read++ {
		c := src[read]
		skip := l.afterCR && c == '\n'
		l.afterCR = c == '\r'
		if l.afterCR {
			c = '\n'
		}
		if !skip {
			dst[written] = c
			written++
			l.inLine = c != '\n'
		}
	}
	if written == len(dst) && (read < len(src) || atEOF && l.inLine) {
		return written, read, transform.ErrShortDst
	}
	if atEOF && l.inLine {
		dst[written] = '\n'
		written++
		l.inLine = false
	}
	return written, read, nil
}
