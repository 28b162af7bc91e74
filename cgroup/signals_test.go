package cgroup

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

// Go preempts with a signal, and the kernel gives up setting a v1 memory limit
// whenever one is pending.
func TestLimitsAreSetAmidSignals(t *testing.T) {
	parent, err := Open(os.Getenv("JAIL_CGROUP_PARENT"))
	if err != nil {
		t.Fatal(err)
	}
	defer parent.Close()
	leaf, err := parent.NewLeaf(Limits{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := leaf.Remove(); err != nil {
			t.Error(err)
		}
	}()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var done atomic.Bool
	var storm sync.WaitGroup
	defer storm.Wait()
	defer done.Store(true)
	thread := unix.Gettid()
	storm.Go(func() {
		for sent := 0; sent < 50_000 && !done.Load(); sent++ {
			_ = unix.Tgkill(unix.Getpid(), thread, unix.SIGURG)
		}
	})
	for i := range int64(2000) {
		if err := leaf.Limit(Limits{Memory: (64 + i%2) << 20}); err != nil {
			t.Fatal(err)
		}
	}
}
