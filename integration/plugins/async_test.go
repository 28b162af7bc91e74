package plugins_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jail/jail/runner"
)

// meeting returns a host function that gives back its arguments, but only once size
// calls of it have begun. It fails if more than that run at once.
func meeting(size int64) runner.HostFunc {
	var begun, inProgress atomic.Int64
	complete := make(chan struct{})
	return func(ctx context.Context, args []json.RawMessage) (any, error) {
		defer inProgress.Add(-1)
		if inProgress.Add(1) > size {
			return nil, errors.New("too many run at once")
		}
		if begun.Add(1) == size {
			close(complete)
		}
		select {
		case <-complete:
		case <-ctx.Done():
		}
		return args, nil
	}
}

func hang(ctx context.Context, _ []json.RawMessage) (any, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAsyncHostFunctions(t *testing.T) {
	for language, calls := range map[string][]struct{ source, want string }{
		js: {
			{"(await Promise.all(Array.from({length: 200}, (_, i) => meet(i)))).every(([x], i) => x === i)", "true"},
			{"const x = later('é'.repeat(1e5), 2n ** 64n); [echo(1), (await x)[0].length, (await x)[1]]", "[[1],100000,18446744073709551616]"},
			{"Promise.race([hang(), new Promise((done) => setTimeout(done, 1, 'timer'))])", `"timer"`},
			{"await later()\nawait refuse()", "!line 2: HostError: no"},
			{"await later(); await new Promise(() => {})", "!nothing can settle"},
			{"panics(); block()", `!host function "panics": panic: oops`},
		},
		py: {
			{"import asyncio\nawait asyncio.gather(*map(meet, range(200))) == [[i] for i in range(200)]", "true"},
			{"x = later('é' * 100000, 2 ** 64)\ny = echo(1)\nx = await x\n[y, len(x[0]), x[1]]", "[[1],100000,18446744073709551616]"},
			{"import asyncio\ntry: await asyncio.wait_for(hang(), 0.001)\nexcept asyncio.TimeoutError: pass\nlater(1)", "[1]"},
			{"import asyncio\nasyncio.run(later(1))", "[1]"},
			{"await later()\nawait refuse()", "!line 2: HostError: no"},
			{"await panics()", `!host function "panics": panic: oops`},
		},
	} {
		pool := newPool(t, runner.PluginOptions{
			Language:  language,
			Functions: map[string]runner.HostFunc{"echo": echo, "block": hang},
			AsyncFunctions: map[string]runner.HostFunc{
				"meet": meeting(64), "later": echo, "hang": hang,
				"refuse": func(context.Context, []json.RawMessage) (any, error) { return nil, errors.New("no") },
				"panics": func(context.Context, []json.RawMessage) (any, error) { panic("oops") },
			},
		}, 2)
		for _, c := range calls {
			wantOutcome(t, pool, runner.PluginCall{Source: []byte(c.source)}, c.want)
		}
		wantOutcome(t, pool, runner.PluginCall{Source: []byte("await later(1)"), Bare: true}, "[1]")
	}
}

func TestAPlainHostFunctionCannotBeBegun(t *testing.T) {
	options := shell(`echo 'begin {"name": "echo"}' >&4; read -r _ why <&3; echo "result $why" >&4`)
	wantValue(t, newPool(t, options, 1), "", nil, `"there is no host function \"echo\""`)
}

func TestUnfinishedHostFunctionsHoldBoundedArguments(t *testing.T) {
	pool := newPool(t, runner.PluginOptions{Language: py, AsyncFunctions: map[string]runner.HostFunc{"hang": hang}}, 1)
	const source = "begun = []\ntry:\n  for _ in range(9): begun.append(hang('x' * (7 << 20)))\nexcept HostError as e: why = str(e)\n[len(begun), '32 MiB' in why]"
	wantValue(t, pool, source, nil, "[4,true]")
}

func TestAHostFunctionIsUnfinishedUntilThePluginTakesItsOutcome(t *testing.T) {
	options := runner.PluginOptions{Language: js, AsyncFunctions: map[string]runner.HostFunc{"later": echo}}
	options.Limits.Memory = 512 << 20
	const source = "(await Promise.allSettled(Array(9).fill('x'.repeat(7 << 20)).map((x) => later(x)))).filter((o) => o.value).length"
	wantValue(t, newPool(t, options, 1), source, nil, "4")
}

func TestAHostFunctionHasOneKind(t *testing.T) {
	functions := map[string]runner.HostFunc{"echo": echo}
	_, err := runner.CallPlugin(t.Context(), runner.PluginOptions{Language: py, Functions: functions, AsyncFunctions: functions}, nil, nil)
	if err == nil || !strings.Contains(err.Error(), "both Functions and AsyncFunctions") {
		t.Errorf("got %v", err)
	}
}
