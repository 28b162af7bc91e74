package harness

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"
)

// A WriterFunc is a writer that keeps nothing.
type WriterFunc func([]byte) error

func (f WriterFunc) Write(p []byte) (int, error) { return len(p), f(p) }

// Pipe returns a pipe that is closed when the test ends.
func Pipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

// StdinKinds are the kinds of stdin, which the library handles each in its own way.
var StdinKinds = map[string]func(*testing.T, []byte) io.Reader{
	"bytes":  func(_ *testing.T, data []byte) io.Reader { return bytes.NewReader(data) },
	"reader": func(_ *testing.T, data []byte) io.Reader { return struct{ io.Reader }{bytes.NewReader(data)} },
	"file": func(t *testing.T, data []byte) io.Reader {
		return OpenFile(t, WriteFileMode(t, t.TempDir(), "input", string(data), 0o600), os.O_RDONLY)
	},
	"pipe": func(t *testing.T, data []byte) io.Reader {
		r, w := Pipe(t)
		go func() {
			_, _ = w.Write(data) // the program may not want it all
			w.Close()
		}()
		return r
	},
}

// StdoutKinds are the kinds of stdout. After the run, content returns what arrived.
var StdoutKinds = map[string]func(*testing.T) (sink io.Writer, content func() []byte){
	"writer": func(*testing.T) (io.Writer, func() []byte) {
		buffer := new(bytes.Buffer)
		return buffer, buffer.Bytes
	},
	"file": func(t *testing.T) (io.Writer, func() []byte) {
		file := OpenFile(t, filepath.Join(t.TempDir(), "output"), os.O_WRONLY|os.O_CREATE|os.O_APPEND)
		return file, func() []byte { return []byte(ReadFile(t, file.Name())) }
	},
	"pipe": func(t *testing.T) (io.Writer, func() []byte) {
		r, w := Pipe(t)
		read := make(chan []byte, 1)
		go func() {
			data, _ := io.ReadAll(r) // an error shows as missing data
			read <- data
		}()
		return w, func() []byte { w.Close(); return <-read }
	},
}
