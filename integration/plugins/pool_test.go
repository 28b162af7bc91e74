package plugins_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/profiles"
	"github.com/jail/jail/runner"
)

func TestWhatEndsACallIsNamed(t *testing.T) {
	for _, c := range []struct {
		js, py string
		limits nsjail.Limits
		want   nsjail.Status
	}{
		{"for (;;);", "while 1: pass", nsjail.Limits{WallTime: 200 * time.Millisecond}, nsjail.WallTimeLimit},
		{"for (;;);", "while 1: pass", nsjail.Limits{CPUTime: 100 * time.Millisecond}, nsjail.CPUTimeLimit},
		{"const x = []; for (let i = 0; i < 2e7; i++) x.push({i}); 1", "len(b'x' * (300 << 20))", nsjail.Limits{}, nsjail.MemoryLimit},
		{"for (;;) console.log(1)", "while 1: print(1)", nsjail.Limits{Output: 1000}, nsjail.OutputLimit},
		{"process.exit()", "exit()", nsjail.Limits{}, nsjail.OK},
		{"process.exit(3)", "raise SystemExit(3)", nsjail.Limits{}, nsjail.NonzeroExit},
		{"process.kill(process.pid, 9)", "import os; os.kill(os.getpid(), 9)", nsjail.Limits{}, nsjail.Signaled},
	} {
		for language, source := range map[string]string{js: c.js, py: c.py} {
			wantStatus(t, newPool(t, runner.PluginOptions{Language: language, Limits: c.limits}, 1), source, c.want)
		}
	}
}

func TestV5ExactlyTheOutputLimitPasses(t *testing.T) {
	pool := newPool(t, runner.PluginOptions{Language: py, Limits: nsjail.Limits{Output: 10}}, 2)
	wantValue(t, pool, "print('x' * 9)", nil, "null")
	if result := wantStatus(t, pool, "print('x' * 10)", nsjail.OutputLimit); string(result.Stdout) != "xxxxxxxxxx" {
		t.Errorf("printed %q", result.Stdout)
	}
}

func TestGarbageDoesNotReachTheMemoryLimit(t *testing.T) {
	const source = "const kept = []; for (let i = 0; i < 6e6; i++) kept[i % 3e5] = {i, list: [i]}; kept.length"
	wantValue(t, newPool(t, runner.PluginOptions{Language: js}, 1), source, nil, "300000")
}

func TestStartAndWaitAreNotTheCallsTime(t *testing.T) {
	const limit = 2 * time.Second
	options := shell("echo 'result 1' >&4")
	// It spins until it has used 0.3 s of CPU time, which field 14 counts in hundredths.
	options.Program[2] = `while read -ra stat </proc/$$/stat; ((stat[13] + stat[14] < 30)); do :; done; ` + options.Program[2]
	options.Limits = nsjail.Limits{WallTime: limit, CPUTime: 200 * time.Millisecond}
	pool := newPool(t, options, 1)
	time.Sleep(limit)
	waited := time.Now()
	if result := wantValue(t, pool, "", nil, "1").Result(); result.WallTime > time.Since(waited) || result.CPUTime > options.Limits.CPUTime {
		t.Errorf("the call used %v and %v of CPU time", result.WallTime, result.CPUTime)
	}
}

func TestC14NothingPassesBetweenCalls(t *testing.T) {
	const source = `const fs = require("fs"), look = () => [typeof mark, fs.readdirSync("/box"), fs.readdirSync("/tmp")], before = look()
		mark = 1; fs.writeFileSync("/box/a", ""); fs.writeFileSync("/tmp/b", ""); [n, before, look()]`
	pool := newPool(t, runner.PluginOptions{Language: js}, 2)
	var callers sync.WaitGroup
	for n := range 8 {
		callers.Go(func() {
			wantValue(t, pool, source, map[string]int{"n": n}, fmt.Sprintf(`[%d,["undefined",[],[]],["number",["a"],["b"]]]`, n))
		})
	}
	callers.Wait()
}

func TestL2TheAnswerEndsAllThatThePluginStarted(t *testing.T) {
	dir := t.TempDir()
	lock, err := os.Create(filepath.Join(dir, "lock"))
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	free := func() bool { return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil }
	options := shell(`exec 5</d/lock; flock 5; setsid sleep 600 & exec 5<&-
		echo 'call {"name": "free"}' >&4; read -r _ free <&3; echo "result $free" >&4; sleep 600`)
	options.Config.Binds = []nsjail.Bind{{Source: dir, Target: "/d"}}
	options.Functions["free"] = func(context.Context, []json.RawMessage) (any, error) { return free(), nil }
	wantValue(t, newPool(t, options, 1), "", nil, "false")
	harness.Eventually(t, "the child has let go of its lock", free)
}

func TestCancelAndCloseEndCallsAndWaits(t *testing.T) {
	for _, closing := range []bool{false, true} {
		options, running := shell(`echo 'call {"name": "running"}' >&4; sleep 600`), make(chan struct{})
		options.Functions["running"] = func(context.Context, []json.RawMessage) (any, error) { close(running); return nil, nil }
		pool := newPool(t, options, 1)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var callers sync.WaitGroup
		callers.Go(func() {
			if reply, err := pool.Call(ctx, nil, nil); err == nil || reply.Result().Status != nsjail.Canceled {
				t.Errorf("the running call gave %v", err)
			}
		})
		<-running
		callers.Go(func() {
			if _, err := pool.Call(ctx, nil, nil); !errors.Is(err, map[bool]error{false: context.Canceled, true: nsjail.ErrClosed}[closing]) {
				t.Errorf("the waiting call gave %v", err)
			}
		})
		if !closing {
			cancel()
		} else if err := pool.Close(); err != nil {
			t.Error(err)
		}
		callers.Wait()
	}
}

func TestAPoolRecoversFromAFailedStart(t *testing.T) {
	dir := t.TempDir()
	options, broken := shell("echo 'result 1' >&4"), filepath.Join(dir, "broken")
	options.Program[2] = "[[ -e /d/broken ]] && { echo out of order >&2; exit 9; }; " + options.Program[2]
	options.Config.Binds = []nsjail.Bind{{Source: dir, Target: "/d"}}
	pool := newPool(t, options, 1)
	if err := os.WriteFile(broken, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	wantValue(t, pool, "", nil, "1") // this one was waiting
	_, callErr := pool.Call(t.Context(), nil, nil)
	_, poolErr := runner.NewPluginPool(options, 2)
	for _, err := range []error{callErr, poolErr} {
		if err == nil || !strings.Contains(err.Error(), "out of order") {
			t.Errorf("got %v", err)
		}
	}
	os.Remove(broken)
	harness.Eventually(t, "a call succeeds", func() bool { _, err := pool.Call(t.Context(), nil, nil); return err == nil })
}

func TestL4APoolLeavesNothing(t *testing.T) {
	use := func(t *testing.T) {
		pool := newPool(t, runner.PluginOptions{Language: py}, 2)
		wantValue(t, pool, "1", nil, "1")
		wantStatus(t, pool, "exit(1)", nsjail.NonzeroExit)
		if _, err := runner.NewPluginPool(runner.PluginOptions{Program: []string{"missing"}}, 1); !errors.Is(err, nsjail.ErrNotFound) {
			t.Errorf("a missing program gave %v", err)
		}
		if _, err := runner.NewPluginPool(runner.PluginOptions{Language: "cobol"}, 1); !errors.Is(err, profiles.ErrUnknown) {
			t.Errorf("an unknown language gave %v", err)
		}
	}
	held := func() (descriptors, goroutines int) {
		open, _ := os.ReadDir("/proc/self/fd")
		return len(open), runtime.NumGoroutine()
	}
	t.Run("first", use) // the runtime keeps some for good
	descriptors, goroutines := held()
	t.Run("again", use)
	harness.Eventually(t, "descriptors and goroutines are back", func() bool {
		d, g := held()
		return d <= descriptors && g <= goroutines
	})
}
