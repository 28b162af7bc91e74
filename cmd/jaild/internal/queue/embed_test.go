package queue

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// So many threads keep one another waiting for a CPU, as the processes of a busy host do.
func TestABusyStoreIsNotTakenForAFailedOne(t *testing.T) {
	q, _ := openIn(t, t.TempDir())
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(100))
	var checks sync.WaitGroup
	var alarm atomic.Pointer[error]
	for range 100 {
		checks.Go(func() {
			for range 500 {
				if err := q.embedded.failure(); err != nil {
					alarm.Store(&err)
				}
			}
		})
	}
	checks.Wait()
	if err := alarm.Load(); err != nil {
		t.Errorf("a sound store has failed: %v", *err)
	}

	q.monitor.stop() // It would repair the store.
	must(t, os.RemoveAll(q.embedded.streamDir(streamName)))
	if q.embedded.failure() == nil {
		t.Error("a store that has lost a stream is taken for sound")
	}
}
