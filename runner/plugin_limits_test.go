package runner

import (
	"errors"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestV9AnInterpretersStartDoesNotCountWaitingForACPU(t *testing.T) {
	// It is ready after 100 ms of CPU time, which the crowd stretches to a second.
	const slow = `while read -ra stat </proc/$$/stat; ((stat[13] + stat[14] < 10)); do :; done; echo 'ready {}' >&4; sleep 600`
	cpu := harness.Crowd(t, 9)
	for name, c := range map[string]struct {
		script     string
		shim       []byte // makes it a language's interpreter
		cpuWait    time.Duration
		status     nsjail.Status
		overloaded bool
	}{
		"a hard limit":         {script: slow, status: nsjail.WallTimeLimit},
		"within the allowance": {script: slow, cpuWait: time.Minute},
		"past the allowance":   {script: slow, cpuWait: 10 * time.Millisecond, overloaded: true},
		"a stalled language":   {script: "sleep 600", shim: pythonShim, cpuWait: time.Minute, overloaded: true},
		"a sleeper":            {script: "sleep 600", cpuWait: time.Minute, status: nsjail.WallTimeLimit},
	} {
		t.Run(name, func(t *testing.T) {
			plan, err := planPlugin(PluginOptions{Program: []string{"bash", "-c", c.script}, Limits: nsjail.Limits{CPUWait: c.cpuWait, CPUSet: cpu}}, 0)
			harness.NoError(t, err)
			plan.startTime, plan.shim = 400*time.Millisecond, c.shim
			sandbox, err := nsjail.NewSandbox(t.Context(), plan.config)
			harness.NoError(t, err)
			defer sandbox.Close()
			in, reply, err := startInterpreter(t.Context(), sandbox.Start, plan)
			if err == nil {
				in.discard()
			}
			wantReady := c.status == "" && !c.overloaded
			if status := reply.Result().Status; status != c.status || errors.Is(err, nsjail.ErrOverloaded) != c.overloaded || (err == nil) != wantReady {
				t.Errorf("got %q and %v", status, err)
			}
		})
	}
}
