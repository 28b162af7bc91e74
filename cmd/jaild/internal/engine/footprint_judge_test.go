package engine

import "testing"

func TestCompilersRunAtOnceOnlyWithinAJobsShare(t *testing.T) {
	const mib = 1 << 20
	request := &Judge{Source: Source{Language: "cpp"}, Checker: &Source{Language: "cpp"}, Limits: Limits{MemoryBytes: 128 * mib}}
	for share, want := range map[int64]struct {
		sandboxes int64
		atOnce    bool
	}{4096 * mib: {2048 * mib, true}, 2048 * mib: {1024 * mib, false}} {
		rules := Rules{Max: Limits{TimeoutMS: 1000, CPUTimeMS: 1000, MemoryBytes: 512 * mib, OutputBytes: mib, Pids: 8}}
		e := &Engine{options: Options{Rules: rules, JobMemory: share}, compileMemory: map[string]int64{"cpp": 1024 * mib}}
		footprint, atOnce := request.footprint(e)
		if footprint.Sandboxes != want.sandboxes || atOnce != want.atOnce {
			t.Errorf("with a share of %d MiB: got %+v and %v, want %+v", share/mib, footprint, atOnce, want)
		}
	}
}
