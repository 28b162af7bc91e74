package plugins_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

func echo(_ context.Context, args []json.RawMessage) (any, error) { return args, nil }

type callerKey struct{}

func TestHostFunctions(t *testing.T) {
	functions := map[string]runner.HostFunc{
		"echo":   echo,
		"caller": func(ctx context.Context, _ []json.RawMessage) (any, error) { return ctx.Value(callerKey{}), nil },
		"refuse": func(context.Context, []json.RawMessage) (any, error) { return nil, errors.New("no") },
		"panics": func(context.Context, []json.RawMessage) (any, error) { panic("oops") },
		"exits":  func(context.Context, []json.RawMessage) (any, error) { runtime.Goexit(); return nil, nil },
		"broken": func(context.Context, []json.RawMessage) (any, error) { return make(chan int), nil },
	}
	for language, source := range map[string]struct{ catch, many string }{
		js: {"try { refuse() } catch (e) { e instanceof HostError && [e.name, e.message] }", "echo(...Array(n).fill(0)).length"},
		py: {"try: refuse()\nexcept HostError as e: x = [type(e).__name__, str(e)]\nx", "len(echo(*[0] * n))"},
	} {
		pool := newPool(t, runner.PluginOptions{Language: language, Functions: functions}, 2)
		wantValue(t, pool, "[echo(), echo(x, 'é', echo(1))]", json.RawMessage(`{"x": 18446744073709551617}`), `[[],[18446744073709551617,"é",[1]]]`)
		wantValue(t, pool, source.catch, nil, `["HostError","no"]`)
		wantValue(t, pool, source.many, map[string]int{"n": 64}, "64")
		if _, err := pool.Call(t.Context(), []byte(source.many), map[string]int{"n": 65}); err == nil || !strings.Contains(err.Error(), "at most 64") {
			t.Errorf("%s: 65 arguments gave %v", language, err)
		}
		if _, err := pool.Call(t.Context(), []byte("1\nrefuse()"), nil); err == nil || err.Error() != "line 2: HostError: no" {
			t.Errorf("%s: an uncaught error gave %v", language, err)
		}
		for name, cause := range map[string]string{"panics": "oops", "exits": "goroutine", "broken": "chan int"} {
			_, err := pool.Call(t.Context(), []byte(name+"()"), nil)
			if _, thrown := errors.AsType[*runner.PluginError](err); err == nil || thrown || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: %s gave %v", language, name, err)
			}
		}
		if reply, err := pool.Call(context.WithValue(t.Context(), callerKey{}, "me"), []byte("caller()"), nil); string(reply.Value) != `"me"` {
			t.Errorf("%s: the function saw %s, %v", language, reply.Value, err)
		}
	}
}

// shell returns options for a plugin that runs script once its call has begun.
func shell(script string) runner.PluginOptions {
	return runner.PluginOptions{
		Program:   []string{"bash", "-c", "echo 'ready {}' >&4; read -r _ <&3; " + script},
		Functions: map[string]runner.HostFunc{"echo": echo},
	}
}

func TestL1AHostFunctionThatHangsDoesNotHoldTheCall(t *testing.T) {
	options, told := shell(`echo 'call {"name": "hang"}' >&4; sleep 600`), make(chan struct{})
	options.Limits.WallTime = 2 * time.Second
	options.Functions["hang"] = func(ctx context.Context, _ []json.RawMessage) (any, error) {
		<-ctx.Done()
		close(told)
		<-t.Context().Done()
		return nil, nil
	}
	wantStatus(t, newPool(t, options, 1), "", nsjail.WallTimeLimit)
	select {
	case <-told:
	case <-time.After(time.Minute):
		t.Error("the function's context did not end")
	}
}

func TestWhatIsNoFrameEndsTheCall(t *testing.T) {
	for script, cause := range map[string]string{
		`echo hello`:                 "not a kind",
		`echo 'result {'`:            "not JSON",
		`printf 'result "\xff"\n'`:   "UTF-8",
		`echo 'ready {}'`:            `"ready"`,
		`echo 'call 1'`:              "call frame",
		`echo 'error {"line": "x"}'`: "error frame",
		`head -c 20000000 /dev/zero`: "larger than 16 MiB",
		`printf 'result '; printf '[%.0s' {1..129}; echo`:                           "nested",
		`for i in {1..10000}; do echo 'call {"name": "echo"}'; read -r _ <&3; done`: "10000 frames",
	} {
		reply, err := newPool(t, shell("{ "+script+"; } >&4; sleep 600"), 1).Call(t.Context(), nil, nil)
		if !errors.Is(err, runner.ErrChannel) || !strings.Contains(err.Error(), cause) || reply.Result().Status != nsjail.NonzeroExit {
			t.Errorf("%s: got %v", script, err)
		}
	}
}

func TestL1APluginCannotHoldTheCallThroughItsChannel(t *testing.T) {
	for _, script := range []string{
		`exec 3<&- 4>&-`,
		`printf 'result 1' >&4`,
		`printf 'call {"name": "echo", "args": ["%0200000d"]}\n' 0 >&4`, // and reads no reply
		`kill -STOP $$`,
	} {
		options := shell(script + "; sleep 600")
		options.Limits.WallTime = 300 * time.Millisecond
		wantStatus(t, newPool(t, options, 1), "", nsjail.WallTimeLimit)
	}
}

// documented returns the program that docs/plugins.md shows, and what it says that prints.
func documented(t *testing.T) (program, output string) {
	page, err := os.ReadFile("../../docs/plugins.md")
	if err != nil {
		t.Fatal(err)
	}
	_, program, _ = strings.Cut(string(page), "```bash\n")
	program, rest, _ := strings.Cut(program, "```")
	return program, strings.TrimSpace(rest[strings.LastIndex(rest, "    "):]) + "\n"
}

func TestTheDocumentedProgramCallsAHostFunction(t *testing.T) {
	program, _ := documented(t)
	pool := newPool(t, runner.PluginOptions{
		Program: []string{"./plugin"}, In: []nsjail.File{{Name: "plugin", Data: []byte(program), Mode: 0o755}},
		Functions: map[string]runner.HostFunc{"version": func(context.Context, []json.RawMessage) (any, error) { return 7, nil }},
	}, 1)
	wantValue(t, pool, "s", map[string]int{"a": 1}, `{"version": 7, "given": {"source":"s","context":{"a":1},"functions":["version"]}}`)
}
