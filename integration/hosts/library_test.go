package hosts_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/jail/jail/nsjail"
)

// A cgroupHistory is the cgroups of an embedding process: before its first sandbox,
// with one open, and after its last.
type cgroupHistory struct{ Before, During, After string }

func overLimitCmd() nsjail.Cmd {
	return nsjail.Cmd{Args: []string{"sh", "-c", overLimitScript}, Limits: nsjail.Limits{Memory: 8 << 20, Pids: 4, CPUs: 0.9}}
}

func wasLimited(result nsjail.Result, err error) error {
	if err == nil && (result.Status != nsjail.MemoryLimit || !result.PidsLimitHit || result.Unenforced != nil) {
		return fmt.Errorf("want a refused fork, then a kill for memory; got %+v", result)
	}
	return err
}

// embed makes one run, then two sandboxes of which the first is closed while the
// second is in use, then another run.
func embed([]string) error {
	ctx, j := context.Background(), cgroupHistory{Before: cgroupOf("self")}
	if err := wasLimited(nsjail.Run(ctx, nsjail.Config{}, overLimitCmd())); err != nil {
		return fmt.Errorf("first run: %w", err)
	}
	first, err := nsjail.NewSandbox(ctx, nsjail.Config{})
	if err != nil {
		return err
	}
	second, err := nsjail.NewSandbox(ctx, nsjail.Config{})
	if err = errors.Join(err, first.Close()); err != nil {
		return err
	}
	j.During = cgroupOf("self")
	if err := errors.Join(wasLimited(second.Run(ctx, overLimitCmd())), second.Close()); err != nil {
		return fmt.Errorf("overlapping sandbox: %w", err)
	}
	if err := wasLimited(nsjail.Run(ctx, nsjail.Config{}, overLimitCmd())); err != nil {
		return fmt.Errorf("last run: %w", err)
	}
	j.After = cgroupOf("self")
	return json.NewEncoder(os.Stdout).Encode(j)
}

// embedWithChild runs while it has a child process of its own, and once more
// afterwards. It starts the child with a sandbox "open", or "closed".
func embedWithChild(args []string) error {
	ctx, j := context.Background(), cgroupHistory{Before: cgroupOf("self")}
	sandbox, err := nsjail.NewSandbox(ctx, nsjail.Config{})
	if err == nil && args[0] == "closed" {
		err = sandbox.Close()
	}
	if err != nil {
		return err
	}
	child := exec.Command("sleep", "1000")
	if err := child.Start(); err != nil {
		return err
	}
	err = errors.Join(sandbox.Close(), wasLimited(nsjail.Run(ctx, nsjail.Config{}, overLimitCmd())), child.Process.Kill())
	j.During = cgroupOf("self")
	_ = child.Wait() // killed
	if err := errors.Join(err, wasLimited(nsjail.Run(ctx, nsjail.Config{}, overLimitCmd()))); err != nil {
		return err
	}
	j.After = cgroupOf("self")
	return json.NewEncoder(os.Stdout).Encode(j)
}

func stays(j cgroupHistory) bool { return j.During == j.Before && j.After == j.Before }

func movesToChildAndBack(j cgroupHistory) bool {
	return path.Dir(j.During) == j.Before && strings.HasSuffix(j.During, "-self") && j.After == j.Before
}

func movesToScope(j cgroupHistory) bool {
	return !isJailCgroup(j.Before) && isJailCgroup(path.Dir(j.During)) && strings.HasSuffix(path.Dir(j.During), ".scope") && j.After == j.During
}

func checkLibrary(t *testing.T, h host, expected func(cgroupHistory) bool, role ...string) {
	t.Helper()
	if role == nil {
		role = []string{"embed"}
	}
	before := cgroupsByPID()
	o := h.run(t, append([]string{self()}, role...)...)
	var j cgroupHistory
	if err := json.Unmarshal([]byte(o.Stdout), &j); err != nil || o.Exit != 0 || !expected(j) {
		t.Errorf("the embedding process: %+v", o)
	}
	checkNobodyMoved(t, before, cgroupsByPID())
	checkNothingLeft(t)
}

// embedAtOnce starts its first sandboxes at the same time, as jail judge does.
func embedAtOnce([]string) error {
	sandboxes, errs := make([]*nsjail.Sandbox, 4), make([]error, 4)
	var starting sync.WaitGroup
	for i := range sandboxes {
		starting.Go(func() { sandboxes[i], errs[i] = nsjail.NewSandbox(context.Background(), nsjail.Config{}) })
	}
	starting.Wait()
	for i, sandbox := range sandboxes {
		if sandbox != nil {
			errs[i] = sandbox.Close()
		}
	}
	return errors.Join(errs...)
}

func TestSandboxesStartAtOnceInTheCallersOwnCgroup(t *testing.T) {
	needVM(t, false)
	own := newCgroup(t, allControllers)
	if o := (host{cgroup: own, via: withParent(own)}).run(t, self(), "embed-at-once"); o.Exit != 0 {
		t.Errorf("%+v", o)
	}
	checkNothingLeft(t)
}
