package plugins_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// crowdedPool returns a pool whose one call runs a Bash script, with a tenth of a CPU
// and 400 ms.
func crowdedPool(t *testing.T, cpuWait time.Duration, script string) *runner.PluginPool {
	pool := newPool(t, runner.PluginOptions{
		Program: []string{"bash", "-c", "echo 'ready {}' >&4; read -r _ <&3; " + script},
		Limits:  nsjail.Limits{WallTime: harness.Scaled(400), CPUWait: cpuWait, CPUSet: harness.Crowd(t, 0)},
	}, 1)
	harness.Crowd(t, 9)
	return pool
}

func TestV9ACallDoesNotCountWaitingForACPU(t *testing.T) {
	// The fields are its CPU time, in ticks of 10 ms.
	work := fmt.Sprintf(`ticks() { read -ra stat </proc/$$/stat; ((used = stat[13] + stat[14])); }
		ticks; end=$((used + %d)); while ticks; ((used < end)); do :; done; echo 'result 1' >&4`, harness.ScaledMS(100)/10)
	t.Run("with no allowance the limit is hard", func(t *testing.T) {
		wantStatus(t, crowdedPool(t, 0, work), "", nsjail.WallTimeLimit)
	})
	t.Run("within the allowance", func(t *testing.T) {
		result := wantValue(t, crowdedPool(t, time.Minute, work), "", nil, "1").Result()
		if result.Status != nsjail.OK || result.WallTime <= harness.Scaled(400) || result.CPUWait < result.WallTime/2 {
			t.Errorf("got %q after %v, of which it waited %v", result.Status, result.WallTime, result.CPUWait)
		}
	})
	t.Run("a sleeper", func(t *testing.T) {
		result := wantStatus(t, crowdedPool(t, time.Minute, "read -r _ <&3"), "", nsjail.WallTimeLimit)
		if result.WallTime > harness.Scaled(5000) {
			t.Errorf("it ended only after %v", result.WallTime)
		}
	})
	t.Run("past the allowance", func(t *testing.T) {
		reply, err := crowdedPool(t, 50*time.Millisecond, "while :; do :; done").Call(t.Context(), nil, nil)
		wantHostFault(t, reply, err)
	})
}

func wantHostFault(t *testing.T, reply runner.Reply, err error) {
	t.Helper()
	_, blamed := errors.AsType[*runner.NoAnswerError](err)
	if status := reply.Result().Status; !errors.Is(err, nsjail.ErrOverloaded) || blamed || status != "" || reply.Value != nil {
		t.Errorf("got %s, %q and %v, want no value, no status and ErrOverloaded", reply.Value, status, err)
	}
}

func TestV9ACallsOwnCPUTimeCountsAsWallTime(t *testing.T) {
	limits := nsjail.Limits{WallTime: harness.Scaled(200), CPUWait: time.Minute}
	result := wantStatus(t, newPool(t, runner.PluginOptions{Language: py, Limits: limits}, 1), "while True: pass", nsjail.WallTimeLimit)
	if result.CPUTime > 5*limits.WallTime {
		t.Errorf("it ran for %v", result.CPUTime)
	}
}

func TestV9TheHostsOOMKillIsNoFaultOfAPlugin(t *testing.T) {
	const (
		itself = "len(b'x' * (128 << 20))"
		child  = "import os\nif os.fork() == 0: b'x' * (128 << 20); os._exit(0)\nos.wait()[1]"
	)
	tracker := harness.NewTracker(t)
	tracker.LimitMemory(64 << 20)
	for _, memory := range []int64{256 << 20, nsjail.Unlimited, 32 << 20} {
		t.Run(fmt.Sprint(memory), func(t *testing.T) {
			pool := newPool(t, runner.PluginOptions{Language: py, Config: tracker.Config(), Limits: nsjail.Limits{Memory: memory}}, 1)
			for _, source := range []string{itself, child} {
				if memory == 32<<20 { // the control
					wantStatus(t, pool, source, nsjail.MemoryLimit)
					continue
				}
				reply, err := pool.Call(t.Context(), []byte(source), nil)
				wantHostFault(t, reply, err)
			}
			wantValue(t, pool, "1", nil, "1")
		})
	}
}
