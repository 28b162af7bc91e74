// Package embedding_test builds the programs in testdata in each way that Go offers.
package embedding_test

import (
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// build returns the path of what go build makes of a directory in testdata.
func build(t *testing.T, source, name string, flags ...string) string {
	t.Helper()
	if harness.InVM() {
		t.Skip("the virtual machine has no Go toolchain; the native run covers it")
	}
	harness.Need(t, "gcc")
	output := filepath.Join(t.TempDir(), name)
	args := append([]string{"build", "-o", output, "-ldflags=-w"}, flags...)
	cmd := exec.Command(harness.Need(t, "go"), append(args, "./testdata/"+source)...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=1")
	harness.WantOutput(t, harness.Finish(t, cmd), "")
	return output
}

// run runs a host program in a directory that holds the named empty files. It wants that
// program's main to run once, and returns the output.
func run(t *testing.T, files []string, argv ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "GOCOVERDIR="+cmd.Dir)
	for _, name := range files {
		harness.WriteFile(t, cmd.Dir, name, "")
	}
	got := harness.Finish(t, cmd)
	if got.Exit != 0 || got.Stderr != "main runs\n" {
		t.Errorf("%q: got %+v, want main to run once", argv, got)
	}
	return got.Stdout
}

func wantWorks(t *testing.T, output string) {
	t.Helper()
	if want := strings.Repeat("ok hi from 1\n", 2); output != want {
		t.Errorf("got %q, want %q", output, want)
	}
}

// wantErrors wants the same error from Run and from NewPool.
func wantErrors(t *testing.T, output string, words ...string) {
	t.Helper()
	for _, word := range words {
		if strings.Count(output, word) != 2 {
			t.Errorf("got %q, want two errors with %q", output, word)
		}
	}
}

func cHost(t *testing.T, library string) string {
	t.Helper()
	host := filepath.Join(t.TempDir(), "host")
	harness.WantOutput(t, harness.Finish(t, exec.Command("gcc", "-o", host, "testdata/host.c", library, "-pthread")), "")
	return host
}

func interpreterOf(t *testing.T, program string) string {
	t.Helper()
	file, err := elf.Open(program)
	harness.NoError(t, err)
	defer file.Close()
	path, err := io.ReadAll(file.Section(".interp").Open())
	harness.NoError(t, err)
	return strings.TrimRight(string(path), "\x00")
}

func TestC20LibrariesForCAreRefused(t *testing.T) {
	shared := build(t, "library", "libguest.so", "-buildmode=c-shared")
	t.Run("c-shared in C", func(t *testing.T) {
		wantErrors(t, run(t, nil, cHost(t, shared)), "unsupported:", "c-shared", shared)
	})
	t.Run("c-shared in Python", func(t *testing.T) {
		const script = "import ctypes, sys; print('main runs', file=sys.stderr); ctypes.CDLL(sys.argv[1]).RunGuest()"
		wantErrors(t, run(t, nil, harness.Need(t, "python3"), "-c", script, shared), "unsupported:", "c-shared", shared)
	})
	t.Run("c-archive", func(t *testing.T) {
		wantErrors(t, run(t, nil, cHost(t, build(t, "library", "libguest.a", "-buildmode=c-archive"))), "unsupported:", "c-archive")
	})
}

func TestC20PluginWorksOnlyIfItsHostLinksJail(t *testing.T) {
	plugin := build(t, "plugin", "guest.so", "-buildmode=plugin")
	t.Setenv("PLUGIN", plugin)
	wantErrors(t, run(t, nil, build(t, "loader", "loader")), "unsupported:", "-buildmode=c-shared, plugin", plugin)
	wantWorks(t, run(t, nil, build(t, "loader", "loader", "-tags=linked")))
}

func TestC20ExecutablesWork(t *testing.T) {
	const ours = "github.com/jail/jail/..."
	for _, flags := range [][]string{
		{"-buildmode=pie"},
		{"-ldflags=-w -linkmode=external"},
		{"-gcflags=" + ours + "=-N -l"},
		{"-cover", "-coverpkg=" + ours},
	} {
		t.Run(flags[0], func(t *testing.T) { wantWorks(t, run(t, nil, build(t, "program", "program", flags...))) })
	}
}

func TestC20StartThroughTheLoaderIsRefused(t *testing.T) {
	program := build(t, "program", "program", "-buildmode=pie")
	wantErrors(t, run(t, nil, interpreterOf(t, program), program), "unsupported:", "ld.so", program)
}

func TestC20ReplacedOrDeletedExecutableWorks(t *testing.T) {
	program := build(t, "program", "program")
	twin := program + "-twin"
	harness.NoError(t, os.Link(program, twin))
	wantWorks(t, run(t, nil, twin, "delete"))
	wantWorks(t, run(t, nil, program, harness.WriteProgram(t, t.TempDir(), "new", "#!/bin/sh\necho the new file runs >&2\n")))
}

func TestC20InitThatIsNotOursIsNoticed(t *testing.T) {
	program := build(t, "program", "program")
	// The keys are what the initialiser in testdata/early does in the init.
	for deed, want := range map[string]string{
		"exit": "exited with status 7 before jail's code took over", "sleep": "got stuck",
		"clearenv": "", "dawdle": "",
	} {
		t.Run(deed, func(t *testing.T) {
			t.Parallel()
			if output := run(t, []string{deed}, program); want == "" {
				wantWorks(t, output)
			} else {
				wantErrors(t, output, "failed:", want)
			}
		})
	}
}
