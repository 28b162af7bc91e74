package rawtask

import (
	"encoding/binary"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTrampolineExecutesOrReports(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trampoline")
	if err := os.WriteFile(path, Trampoline(), 0o700); err != nil {
		t.Fatal(err)
	}
	run := func(args ...string) (output string, report []byte) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		cmd := exec.Cmd{Path: path, Args: args, Env: []string{"A=b"}, ExtraFiles: []*os.File{w}}
		stdout, _ := cmd.Output() // The output and the report tell how it went.
		w.Close()
		if report, err = io.ReadAll(r); err != nil {
			t.Fatal(err)
		}
		return string(stdout), report
	}
	if output, report := run("/bin/sh", "sh", "-c", `echo "$0 $A"; echo leaked >&3`, "zero"); output != "zero b\n" || len(report) > 0 {
		t.Errorf("got the output %q and the report %q", output, report)
	}
	if _, report := run("/missing", "missing"); len(report) != 8 || unix.Errno(-binary.NativeEndian.Uint64(report)) != unix.ENOENT {
		t.Errorf("got the report %q, want ENOENT", report)
	}
}
