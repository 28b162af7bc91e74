// Package plugins_test tests plugin calls from outside, on the real interpreters.
package plugins_test

import (
	"cmp"
	"errors"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

func TestMain(m *testing.M) { harness.Main(m) }

const js, py = "javascript", "python"

// newPool makes a pool whose time limit a loaded machine does not reach by accident.
func newPool(t *testing.T, options runner.PluginOptions, size int) *runner.PluginPool {
	t.Helper()
	if program := map[string]string{js: "node", py: "python3"}[options.Language]; program != "" {
		harness.Need(t, program)
	}
	options.Limits.WallTime = cmp.Or(options.Limits.WallTime, 2*time.Minute)
	pool, err := runner.NewPluginPool(options, size)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := pool.Close(); err != nil {
			t.Error(err)
		}
	})
	return pool
}

func wantValue(t *testing.T, pool *runner.PluginPool, source string, globals any, want string) runner.Reply {
	t.Helper()
	reply, err := pool.Call(t.Context(), []byte(source), globals)
	if err != nil || string(reply.Value) != want {
		t.Errorf("%.200q gave %.200s, %v; want %.200s\n%.2000s", source, reply.Value, err, want, reply.Stderr)
	}
	return reply
}

func wantStatus(t *testing.T, pool *runner.PluginPool, source string, want nsjail.Status) nsjail.Result {
	t.Helper()
	reply, err := pool.Call(t.Context(), []byte(source), nil)
	ended, ok := errors.AsType[*runner.NoAnswerError](err)
	if !ok || ended.Result.Status != want || reply.Result().Status != want || reply.Value != nil {
		t.Errorf("%q gave %s, %v; want %s\n%.2000s", source, reply.Value, err, want, reply.Stderr)
	}
	return reply.Result()
}
