package pid1

import "runtime"

// quietMonitor lets the timers of the runtime's first thread, its monitor, run a
// second late. It would wake a dozen times a run and take the processor from the
// main thread whenever that waits, which costs a twentieth of a warm run.
//
// Neither the main thread nor the guard needs it, as each has a processor. A thread
// that the monitor starts would inherit the slack, but it has no cause to start one
// while garbage is collected only between runs.
func quietMonitor(proc int) {
	_ = writeFile(proc, "2/timerslack_ns", "1000000000") // it only costs time
}

// garbage counts runs. The collector is off, short of a memory limit that only
// huge arguments or a flood of sockets reach.
type garbage int

// collect is called between runs.
func (g *garbage) collect() {
	const runsBetween = 64
	if *g++; *g%runsBetween == 0 {
		runtime.GC()
	}
}
