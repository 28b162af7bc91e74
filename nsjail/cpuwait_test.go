package nsjail

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// On a busy host the supervisor's samples come late. Holding the mutex has that effect.
func TestV9SleepCountsWhileTheSupervisorIsDelayed(t *testing.T) {
	const delay = time.Second
	for name, answered := range map[string]bool{"a sleeper": false, "a program that waits for its caller": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, input := startReader(t)
			p.mu.Lock()
			p.wait.limit = delay / 10 // Samples are then due far sooner than they come.
			awaitSleep(t, p)
			before := p.wait.waited(p.wait.last)
			time.Sleep(delay)
			awaitSleep(t, p)
			if answered {
				if _, err := input.WriteString("\n"); err != nil {
					t.Error(err)
				}
			}
			awaitSleep(t, p)
			waited := p.wait.waited(p.wait.last) - before
			p.mu.Unlock()
			if excused := waited > delay/2; excused != answered {
				t.Errorf("%v counts as waiting, after a delay of %v", waited, delay)
			}
		})
	}
}

// startReader starts a program that sleeps between the lines of its input.
func startReader(t *testing.T) (*Process, PipeEnd) {
	sandbox, err := NewSandbox(t.Context(), Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { sandbox.Close() })
	r, w, err := Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	t.Cleanup(func() { w.Close() })
	p, err := sandbox.Start(t.Context(), Cmd{
		Args: []string{"sh", "-c", "while read line; do :; done"}, Stdin: r,
		Limits: Limits{WallTime: Unlimited, CPUWait: Unlimited},
	})
	if err != nil {
		t.Fatal(err)
	}
	return p, w
}

// awaitSleep waits until the program sleeps for want of input, and takes one sample.
// The caller holds p.mu.
func awaitSleep(t *testing.T, p *Process) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		tasks, err := p.instance.leaf.Tasks()
		if err != nil {
			t.Error(err)
			return
		}
		if !slices.ContainsFunc(tasks, isReadingStdin) {
			continue
		}
		own, err := p.activity()
		if err != nil {
			t.Error(err)
			return
		}
		if !own.ready {
			p.wait.add(p.elapsed(), own, activity{})
			return
		}
	}
	t.Error("the program never waited for its input")
}

// isReadingStdin reports whether a thread is blocked in a read of descriptor 0. Its state
// would not tell, since a program that is still being loaded from disk sleeps too.
func isReadingStdin(task string) bool {
	call, _ := os.ReadFile("/proc/" + task + "/syscall")
	return strings.HasPrefix(string(call), fmt.Sprint(unix.SYS_READ, " 0x0 "))
}
