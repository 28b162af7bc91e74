package quotas_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

const (
	smallLimit = 4 * mib
	largeLimit = 256 * mib
)

// wantBounded has four processes try to hold three times the small limit.
func wantBounded(t *testing.T, in harness.Runner, kind string) {
	t.Helper()
	args := fmt.Sprint(kind, " ", 3*smallLimit/4, " 4")

	control := startHoard(t, in, largeLimit, args)
	harness.WantVerdict(t, control.release(t).Report(), "ok")
	if control.held < 3*smallLimit {
		t.Fatalf("under a large limit it held only %d bytes", control.held)
	}

	h := startHoard(t, in, smallLimit, args)
	if h.held >= 0 && h.held < 2*smallLimit {
		if result := h.release(t); result.Status != nsjail.MemoryLimit {
			harness.WantVerdict(t, result.Report(), "ok")
		}
		return
	}
	// On a busy machine it may have got this far before jail looked.
	giveUp := time.AfterFunc(10*time.Second, func() { h.stdin.Close() })
	defer giveUp.Stop()
	result := harness.Wait(t, h.Process)
	harness.WantVerdict(t, result.Report(), "memory_limit")
	if result.PeakMemory < smallLimit*3/4 {
		t.Errorf("the peak is only %d bytes", result.PeakMemory)
	}
}

// All runs share one pooled sandbox, whose limit goes up and down.
func TestC18KernelBuffersAreBounded(t *testing.T) {
	pool := harness.NewPool(t, nsjail.Config{}, 1)
	for _, kind := range []string{"tcp", "unaccepted", "udp", "corked", "netlink", "unix", "pipes", "messages"} {
		t.Run(kind, func(t *testing.T) { wantBounded(t, pool, kind) })
	}
}

func TestC18SocketsAreBoundedInTheHostsNetwork(t *testing.T) {
	pool := harness.NewPool(t, nsjail.Config{HostNetwork: true}, 1)
	for _, kind := range []string{"tcp", "udp"} {
		t.Run(kind, func(t *testing.T) { wantBounded(t, pool, kind) })
	}
}

func TestC18SocketsAreBoundedInAWorkspace(t *testing.T) {
	for _, kind := range []string{"tcp", "unaccepted", "corked"} {
		w, err := nsjail.NewWorkspace(t.Context(), nsjail.Config{}, nsjail.WorkspaceOptions{
			Limits: nsjail.Limits{Memory: smallLimit}, In: []nsjail.File{{Name: "hoard", Data: compiledHoard(t), Mode: 0o755}},
		})
		harness.NoError(t, err)
		t.Cleanup(func() { harness.NoError(t, w.Close()) })
		// The first is the control, and the last shows that the workspace lives on.
		for _, greedy := range []bool{false, true, false} {
			args := []string{"./hoard", kind, "1", "1"}
			if greedy {
				args = []string{"./hoard", kind, fmt.Sprint(3 * smallLimit / 4), "4"}
			}
			job, err := w.Start(t.Context(), nsjail.Command{Args: args, Stdin: greedy, LeaveNothing: true})
			harness.NoError(t, err)
			output := job.Attach(0)
			if chunk, err := output.Next(t.Context()); err == nil && number(t, string(chunk.Data)) < 2*smallLimit {
				_ = job.CloseStdin() // The kernel has bounded it. It may have ended, or have no input.
			}
			output.Close()
			result, err := job.Wait(t.Context())
			harness.NoError(t, err)
			if result.Status != nsjail.OK && (!greedy || result.Status != nsjail.MemoryLimit) {
				t.Errorf("%q: got %s", args, result.Status)
			}
			harness.Eventually(t, "the memory is free again", func() bool {
				usage, err := w.Usage()
				return err == nil && usage.Memory < smallLimit/2
			})
		}
	}
}

func TestC18PeakCountsSocketBuffers(t *testing.T) {
	pool := harness.NewPool(t, nsjail.Config{}, 1)
	for _, kind := range []string{"tcp", "udp"} {
		h := startHoard(t, pool, largeLimit, fmt.Sprint(kind, " ", 6*mib))
		if peak := h.release(t).PeakMemory; h.held < 6*mib || peak < h.held || peak > 2*h.held {
			t.Errorf("%s: it held %d bytes, and the peak is %d", kind, h.held, peak)
		}
	}
}

// The reader starts late, so that the sender fills all that it is allowed to.
const transfer = `
import socket, threading, time
listener = socket.create_server(("127.0.0.1", 0))
def send():
    with socket.create_connection(listener.getsockname()) as s:
        for _ in range(512): s.sendall(bytes(65536))
threading.Thread(target=send).start()
reader, total = listener.accept()[0], 0
time.sleep(0.2)
while data := reader.recv(65536): total += len(data)
print(total >> 20)
`

func TestC18ATransferLargerThanTheLimitSurvives(t *testing.T) {
	cmd := nsjail.Cmd{Args: []string{"/usr/bin/python3", "-c", transfer}, Limits: nsjail.Limits{Memory: 16 * mib}}
	harness.Need(t, cmd.Args[0])
	harness.WantStdout(t, harness.Run(t, nsjail.Config{}, cmd), "32\n")
}
