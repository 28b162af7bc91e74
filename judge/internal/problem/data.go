package problem

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"github.com/jail/jail/internal/plaintext"
)

// Files up to maxReadWhole are read whole, which for small ones is the fastest way.
const maxReadWhole = 1 << 20

// Data is an input or an answer.
type Data struct {
	// Path is within the problem. Empty means Bytes, which are taken as they are.
	Path  string
	Bytes []byte
	Size  int64
	// Missing is true for an answer that a plain directory lacks.
	Missing bool
}

func (e entry) data() Data { return Data{Path: e.path, Size: e.size} }

// Open streams d as [Problem.Bytes] returns it.
func (p *Problem) Open(d Data) (io.ReadCloser, error) {
	if d.Path == "" || d.Size <= maxReadWhole {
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
	}{plaintext.NewReader(bufio.NewReaderSize(file, 64<<10)), file}, nil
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
	expected := d.Size
	if p.root == nil { // an archive may lie about a size
		expected = min(expected, 64<<20)
	}
	data := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead))
	if _, err := data.ReadFrom(file); err != nil {
		return nil, fmt.Errorf("read %s: %w", d.Path, err)
	}
	return plaintext.Normalize(data.Bytes()), nil
}
