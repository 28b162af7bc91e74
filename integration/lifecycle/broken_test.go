package lifecycle_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

func killInit(t *testing.T, tracker *harness.Tracker) {
	t.Helper()
	inits := tracker.Inits("")
	if len(inits) != 1 {
		t.Fatalf("found the inits %v", inits)
	}
	harness.NoError(t, unix.Kill(inits[0], unix.SIGKILL))
}

func wantBroken(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, nsjail.ErrBroken) {
		t.Errorf("%s: got %v, want ErrBroken", what, err)
	}
}

func TestASandboxWhoseInitDiedSaysSo(t *testing.T) {
	for _, busy := range []bool{false, true} {
		tracker := harness.NewTracker(t)
		sandbox := harness.NewSandbox(t, tracker.Config())
		harness.WantStdout(t, harness.RunIn(t, sandbox, harness.Shell("echo kept >file")), "")
		if busy {
			process := harness.Start(t, sandbox, harness.Shell("sleep 600"))
			killInit(t, tracker)
			_, err := process.Wait()
			wantBroken(t, "Wait", err)
		} else {
			killInit(t, tracker)
		}
		_, err := sandbox.Run(t.Context(), harness.Shell(":"))
		wantBroken(t, "Run", err)
		_, err = sandbox.Start(t.Context(), harness.Shell(":"))
		wantBroken(t, "Start", err)
		wantBroken(t, "CopyIn", sandbox.CopyIn(t.Context(), nsjail.File{Name: "new"}))
		if files, err := sandbox.CopyOut(t.Context(), nsjail.File{Name: "file"}); err != nil || string(files[0].Data) != "kept\n" {
			t.Errorf("CopyOut: %v, %v", files, err)
		}
	}
}

func TestPoolReplacesAnInitThatDiesInARun(t *testing.T) {
	tracker := harness.NewTracker(t)
	pool := harness.NewPool(t, tracker.Config(), 1)
	process := harness.Start(t, pool, harness.Shell("sleep 600"))
	killInit(t, tracker)
	_, err := process.Wait()
	wantBroken(t, "Wait", err)
	harness.WantStdout(t, harness.RunIn(t, pool, harness.Shell("echo again")), "again\n")
}

func TestL4ALeafThatCannotBeRemovedIsReported(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(nsjail.Config) (harness.Runner, error){
		"Pool":    func(c nsjail.Config) (harness.Runner, error) { return nsjail.NewPool(c, 1) },
		"Sandbox": func(c nsjail.Config) (harness.Runner, error) { return nsjail.NewSandbox(t.Context(), c) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel() // Each waits some seconds for the leaf to become removable.
			tracker := harness.NewTracker(t)
			owner, err := open(tracker.Config())
			harness.NoError(t, err)
			leaf := blockRemoval(t, tracker)
			for range 3 {
				if result, err := owner.Run(t.Context(), harness.Shell(":")); err != nil || result.Status != nsjail.OK {
					t.Errorf("got %q and %v", result.Status, err)
				}
			}
			if err := owner.Close(); !errors.Is(err, unix.EBUSY) || !strings.Contains(err.Error(), leaf) {
				t.Errorf("Close gave %v", err)
			}
		})
	}
}

func TestL4ALeafThatCannotBeRemovedIsNoCompileError(t *testing.T) {
	harness.SkipInVM(t)
	t.Parallel() // It waits some seconds for the leaf to become removable.
	tracker, shared := harness.NewTracker(t), t.TempDir()
	config := tracker.Config()
	config.Binds = []nsjail.Bind{{Source: shared, Target: "/shared"}}
	r := runner.New(runner.Options{Config: config, Cold: true})
	defer r.Close()
	profile := harness.WriteFile(t, t.TempDir(), "own.toml", `source = { extensions = [".own"], run = ["sh", "out"] }
		compile = { command = ["sh", "-c", "until [ -e /shared/go ]; do sleep 0.01; done; echo >out"], out = ["out"] }`)
	compiled := make(chan error, 1)
	go func() {
		_, err := r.Compile(t.Context(), runner.Source{Language: profile, Files: []nsjail.File{{Name: "a.own", Data: []byte("x")}}})
		compiled <- err
	}()
	harness.Eventually(t, "the compiler runs", func() bool { return len(tracker.Programs()) > 0 })
	blockRemoval(t, tracker)
	harness.WriteFile(t, shared, "go", "")
	err := <-compiled
	if _, blamed := errors.AsType[*runner.CompileError](err); blamed || !errors.Is(err, unix.EBUSY) {
		t.Errorf("got %T: %v", err, err)
	}
}

// blockRemoval gives the tracker's one leaf a child until the test ends, and returns the leaf's name.
func blockRemoval(t *testing.T, tracker *harness.Tracker) (name string) {
	t.Helper()
	for _, leaf := range tracker.Cgroups() {
		if _, err := os.Stat(leaf + "/memory.stat"); err == nil {
			harness.NoError(t, os.Mkdir(leaf+"/obstacle", 0o755))
			t.Cleanup(func() { harness.NoError(t, errors.Join(os.Remove(leaf+"/obstacle"), os.Remove(leaf))) })
			return filepath.Base(leaf)
		}
	}
	t.Fatal("found no leaf")
	return ""
}
