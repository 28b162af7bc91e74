package integration_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/jail/jail/nsjail"
)

// A libraryRunner is a Sandbox or a Pool.
type libraryRunner interface {
	Run(context.Context, nsjail.Cmd) (nsjail.Result, error)
	Start(context.Context, nsjail.Cmd) (*nsjail.Process, error)
	Close() error
}

func libraryCloseLater(t *testing.T, runner libraryRunner, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := runner.Close(); err != nil {
			t.Errorf("close: %v", err)
		}
	})
}

func libraryPool(t *testing.T, config nsjail.Config, size int) *nsjail.Pool {
	t.Helper()
	pool, err := nsjail.NewPool(config, size)
	libraryCloseLater(t, pool, err)
	return pool
}

func librarySandbox(t *testing.T, config nsjail.Config) *nsjail.Sandbox {
	t.Helper()
	sandbox, err := nsjail.NewSandbox(t.Context(), config)
	libraryCloseLater(t, sandbox, err)
	return sandbox
}

// libraryRunners tries both kinds, each with room for one command.
func libraryRunners(t *testing.T, test func(*testing.T, libraryRunner)) {
	t.Run("Sandbox", func(t *testing.T) { test(t, librarySandbox(t, nsjail.Config{})) })
	t.Run("Pool", func(t *testing.T) { test(t, libraryPool(t, nsjail.Config{}, 1)) })
}

func libraryRun(t *testing.T, runner libraryRunner, cmd nsjail.Cmd) nsjail.Result {
	t.Helper()
	result, err := runner.Run(t.Context(), cmd)
	if err != nil {
		t.Fatalf("%.200q: %v", cmd.Args[:min(len(cmd.Args), 10)], err)
	}
	return result
}

func libraryStart(t *testing.T, runner libraryRunner, cmd nsjail.Cmd) *nsjail.Process {
	t.Helper()
	process, err := runner.Start(t.Context(), cmd)
	if err != nil {
		t.Fatalf("%q: %v", cmd.Args, err)
	}
	return process
}

func libraryWait(t *testing.T, process *nsjail.Process) nsjail.Result {
	t.Helper()
	result, err := process.Wait()
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func libraryShell(script string) nsjail.Cmd { return nsjail.Cmd{Args: []string{"sh", "-c", script}} }

// wantLibraryOutput wants a run that passed and printed exactly stdout.
func wantLibraryOutput(t *testing.T, result nsjail.Result, stdout string) {
	t.Helper()
	if result.Status != nsjail.OK || string(result.Stdout) != stdout {
		t.Errorf("got %s with stdout %.300q and stderr %.300q, want %.300q", verdictOf(result.Report()), result.Stdout, result.Stderr, stdout)
	}
}

// A libraryFunc is a writer that keeps nothing.
type libraryFunc func([]byte) error

func (f libraryFunc) Write(p []byte) (int, error) { return len(p), f(p) }

func libraryOSPipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

func libraryOpen(t *testing.T, path string, flags int) *os.File {
	t.Helper()
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

// librarySources are the kinds of stdin, each of which takes a path of its own.
var librarySources = map[string]func(*testing.T, []byte) io.Reader{
	"bytes":  func(_ *testing.T, data []byte) io.Reader { return bytes.NewReader(data) },
	"reader": func(_ *testing.T, data []byte) io.Reader { return struct{ io.Reader }{bytes.NewReader(data)} },
	"file": func(t *testing.T, data []byte) io.Reader {
		return libraryOpen(t, cliFile(t, t.TempDir(), "input", string(data), 0o600), os.O_RDONLY)
	},
	"pipe": func(t *testing.T, data []byte) io.Reader {
		r, w := libraryOSPipe(t)
		go func() {
			_, _ = w.Write(data) // the program may not want it all
			w.Close()
		}()
		return r
	},
}

// librarySinks are the kinds of stdout. After the run, content returns what arrived.
var librarySinks = map[string]func(*testing.T) (sink io.Writer, content func() []byte){
	"writer": func(*testing.T) (io.Writer, func() []byte) {
		buffer := new(bytes.Buffer)
		return buffer, buffer.Bytes
	},
	"file": func(t *testing.T) (io.Writer, func() []byte) {
		file := libraryOpen(t, filepath.Join(t.TempDir(), "output"), os.O_WRONLY|os.O_CREATE|os.O_APPEND)
		return file, func() []byte { return []byte(cliRead(t, file.Name())) }
	},
	"pipe": func(t *testing.T) (io.Writer, func() []byte) {
		r, w := libraryOSPipe(t)
		read := make(chan []byte, 1)
		go func() {
			data, _ := io.ReadAll(r) // an error shows as missing data
			read <- data
		}()
		return w, func() []byte { w.Close(); return <-read }
	},
}
