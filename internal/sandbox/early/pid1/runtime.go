package pid1

import "runtime"

// slowRuntimeMonitor lets the timers of the runtime's first thread, its monitor, run a
// second late. It would wake a dozen times a run and take the processor from the
// main thread whenever that waits, which costs a twentieth of a warm run, and
// nearly as much of building the root.
//
// Neither the main thread nor the watchdog needs it, as each has a processor. A thread
// that the monitor starts would inherit the slack, but it has no cause to start one
// while garbage is collected only between runs.
func slowRuntimeMonitor(proc int) {
	_ = writeFile(proc, "2/timerslack_ns", "1000000000") // A failure only makes runs slower.
}

// collectGarbage is called between runs. The collector is otherwise off, up to a
// memory limit that only huge arguments or a flood of sockets reach.
func (s *server) collectGarbage() {
	const runsBetween = 64
	s.runs++
	if s.runs%runsBetween == 0 {
		runtime.GC()
	}
}
