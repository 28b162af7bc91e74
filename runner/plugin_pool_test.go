package runner

import (
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/jail/jail/nsjail"
)

func TestAnIdleInterpreterIsReplacedWithNoCallAsking(t *testing.T) {
	dir := t.TempDir()
	pool, err := newPluginPool(PluginOptions{
		Config:  nsjail.Config{Binds: []nsjail.Bind{{Source: dir, Target: "/starts", Writable: true}}},
		Program: []string{"bash", "-c", `mktemp -p /starts; echo 'ready {}' >&4; read -r _ <&3; echo "result $(ls /starts | wc -l)" >&4`},
	}, 1, 1, 50*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if starts, _ := os.ReadDir(dir); len(starts) >= 3 {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("there were %d starts", len(starts))
		}
	}
	reply, err := pool.Call(t.Context(), nil, nil)
	if starts, _ := strconv.Atoi(string(reply.Value)); err != nil || starts < 3 {
		t.Fatalf("got %s, %v", reply.Value, err)
	}
}

func TestAnInterpreterThatNeverGetsReadyIsEnded(t *testing.T) {
	plan, err := planPlugin(PluginOptions{Program: []string{"sleep", "600"}, Limits: nsjail.Limits{WallTime: nsjail.Unlimited}}, 0)
	if err != nil {
		t.Fatal(err)
	}
	plan.startTime = 100 * time.Millisecond
	sandbox, err := nsjail.NewSandbox(t.Context(), plan.config)
	if err != nil {
		t.Fatal(err)
	}
	defer sandbox.Close()
	if _, reply, err := startInterpreter(t.Context(), sandbox.Start, plan); err == nil || reply.Result().Status != nsjail.WallTimeLimit {
		t.Fatalf("got %+v, %v", reply.Result(), err)
	}
}

func TestTheBackstopOutlastsStartWaitAndCall(t *testing.T) {
	plan, err := planPlugin(PluginOptions{Program: []string{"true"}}, pluginIdleTime)
	if err != nil {
		t.Fatal(err)
	}
	if call, backstop := plan.limits, plan.cmd.Limits; call.WallTime != 5*time.Second || backstop.WallTime != 75*time.Second || backstop.Memory != 128<<20 {
		t.Fatalf("the call has %+v and the sandbox %+v", call, backstop)
	}
}
