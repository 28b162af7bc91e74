package wire

// In a workspace, Prepare comes once and its Ready carries only /box and /dev. After that:
//
//	Exec       →  ← Spawned     execve has succeeded
//	Kill       →  ← Ready
//	Expire     →  ← Ready
//	FileHelper →  ← FileHelper
//	Overlays   →  ← Overlays
//	              ← Exited      at any time, once for each Spawned
//
// The supervisor sends one request at a time.

// Spawned carries a command's pidfd.
type Spawned struct {
	PID     int64 // in the sandbox
	Started int64 // on CLOCK_MONOTONIC
}

// Exited says how a command's own process ended. What it started may live on.
type Exited struct {
	Done
	PID      int64
	TimedOut bool
	// Arch and Call are those of a forbidden call. Arch is zero if it is not known.
	Arch, Call uint32
}

// Kill ends a command and all that it started. With PID zero it ends every process
// of the workspace, and the answer comes once they are gone.
type Kill struct{ PID int64 }

// Expire sets the time at which the init exits.
type Expire struct{ Deadline int64 } // on CLOCK_MONOTONIC

// FileHelper asks for a process that has the program's rights and limits, and makes the
// system calls that the supervisor sends it. The answer carries its pidfd and its socket.
//
// A packet to the helper holds six words, the number of a call and its arguments, and
// then up to HelperBufferSize bytes, which are put at Buffer. The reply is one word.
type FileHelper struct {
	Outside bool // it stays out of the leaf
	Buffer  uint64
}

// A file helper's end of its socket, and the size of its buffer.
const (
	HelperFD         = 0
	HelperBufferSize = 64 << 10
)

func (*Spawned) kind() byte    { return 9 }
func (*Exited) kind() byte     { return 10 }
func (*Kill) kind() byte       { return 11 }
func (*Expire) kind() byte     { return 12 }
func (*FileHelper) kind() byte { return 13 }

func (m *Spawned) code(c *codec) {
	number(c, &m.PID)
	number(c, &m.Started)
}

func (m *Exited) code(c *codec) {
	m.Done.code(c)
	number(c, &m.PID)
	number(c, &m.Arch)
	number(c, &m.Call)
	c.flags(&m.TimedOut)
}

func (m *Kill) code(c *codec)   { number(c, &m.PID) }
func (m *Expire) code(c *codec) { number(c, &m.Deadline) }

func (m *FileHelper) code(c *codec) {
	number(c, &m.Buffer)
	c.flags(&m.Outside)
}
