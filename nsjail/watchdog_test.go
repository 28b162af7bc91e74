package nsjail

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// On cgroup v1 the kernel sends an OOM event some time before it counts the kill. A
// watchdog that starts to listen in between gets no event, and reads a count of zero.
func TestOOMCountIsReadAgainAfterListeningStarts(t *testing.T) {
	f, inst, err := new(factory).open(t.Context(), Config{}, Limits{}.WithDefaults())
	if err != nil {
		t.Fatal(err)
	}
	defer f.close()
	defer inst.close()
	w := watchdog{Process: &Process{instance: inst}, oom: oomWatchDelay, fds: make([]unix.PollFd, outputSlots)}
	w.fds[oomSlot] = readable(-1)
	var last time.Duration
	for checks := 0; w.oom != never; checks++ {
		last = w.oom
		if err := w.checkOOM(last); err != nil || checks > 20 {
			t.Fatalf("check %d: %v", checks, err)
		}
	}
	events := int(w.fds[oomSlot].Fd)
	defer closeFD(&events)
	if _, v2 := inst.leaf.Entrances(); v2 != (events < 0) {
		t.Errorf("cgroup v2: %t, and the file descriptor for events is %d", v2, events)
	} else if !v2 && last < time.Second {
		t.Errorf("the count was last read after %v", last)
	}
}
