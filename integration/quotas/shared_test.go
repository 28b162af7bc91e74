package quotas_test

import (
	"fmt"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// This asks for little more than the share, so it is safe on any host.
func TestC19ARunGetsOnlyItsShare(t *testing.T) {
	for _, share := range []struct {
		kind        string
		least, most int64
	}{
		{"timers", 128, 1024}, {"signals", 128, 1024}, {"queues", 2, 2}, {"inotify", 16, 16},
		{"aio", 0, 0}, {"locked", 0, 0}, {"filters", 0, 0}, {"huge", 0, 0},
	} {
		t.Run(share.kind, func(t *testing.T) {
			args := fmt.Sprint(share.kind, " ", share.most+1)
			if got := hoardOutside(t, args); got <= share.most {
				t.Skipf("this host has only %d to give", got)
			}
			h := startHoard(t, harness.NewSandbox(t, nsjail.Config{}), 0, args)
			harness.WantVerdict(t, h.release(t).Report(), "ok")
			if h.held < share.least || h.held > share.most {
				t.Errorf("it got %d, want %d to %d", h.held, share.least, share.most)
			}
		})
	}
}

func TestC19AGreedyRunLeavesEnoughForOthers(t *testing.T) {
	if !harness.InVM() {
		t.Skip("a failure would use up the host's quotas: it needs the virtual machine")
	}
	for _, kind := range []string{"aio", "timers", "signals", "queues", "locked", "inotify", "pipes"} {
		t.Run(kind, func(t *testing.T) {
			// One more of the kind: for a pipe, that is as many bytes as it holds.
			one := kind + " 1"
			neighbour := func() int64 {
				h := startHoard(t, harness.NewSandbox(t, nsjail.Config{}), 0, one)
				h.release(t)
				return h.held
			}
			hostBefore, neighbourBefore := hoardOutside(t, one), neighbour()
			if hostBefore == 0 {
				t.Fatal("the host has none to begin with")
			}
			greedy := startHoard(t, harness.NewSandbox(t, nsjail.Config{}), 0, kind+" 1000000000")
			if got := hoardOutside(t, one); got != hostBefore {
				t.Errorf("the host gets %d, and got %d before", got, hostBefore)
			}
			if got := neighbour(); got != neighbourBefore {
				t.Errorf("a neighbour gets %d, and got %d before", got, neighbourBefore)
			}
			harness.WantVerdict(t, greedy.release(t).Report(), "ok")
		})
	}
}
