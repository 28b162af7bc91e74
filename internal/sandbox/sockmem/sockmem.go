// Package sockmem counts what the sockets of a network namespace hold that the kernel
// charges to no cgroup, on v1 or v2:
//
//   - TCP connections that nobody has accepted yet, with the data sent to them;
//   - UDP datagrams that are still being written (MSG_MORE), and UDP error queues;
//   - netlink messages.
//
// It reads the namespace's tables in /proc.
package sockmem

import (
	"cmp"
	"os"
	"strconv"
)

// socketSize is about what a TCP socket and its first buffer take beside their data.
const socketSize = 4 << 10

// Columns of the TCP and UDP tables, when colons separate them too.
const (
	state        = 5
	sendQueue    = 6
	receiveQueue = 7
	inode        = 13
)

const (
	netlinkQueue = 4 // a column of the netlink table
	timeWait     = 6 // a state
)

// A Meter measures one namespace. It is for one goroutine at a time, which must Close it.
type Meter struct {
	dir      string
	last     scan
	scanning chan scan // nil unless a scan is under way
}

// A scan is one reading of the TCP tables. That takes milliseconds, because the kernel
// keeps the connections of all namespaces together.
type scan struct {
	unaccepted int64 // in bytes
	traffic    int64 // the loopback's, when the scan began
	err        error
}

// New returns the meter of the namespace that a process is in.
func New(pid int) *Meter { return &Meter{dir: "/proc/" + strconv.Itoa(pid) + "/net/"} }

// Close waits for a scan that is under way.
func (m *Meter) Close() {
	if m.scanning != nil {
		<-m.scanning
	}
}

// InUse reports whether the namespace has any socket. It costs far less than Uncharged.
func (m *Meter) InUse() (bool, error) {
	r := reader{dir: m.dir}
	used := r.figure(r.read("sockstat"), "sockets:", 1)
	return used > 0, r.err
}

// Uncharged returns the bytes, given those that the cgroup is charged for sockets. It
// scans TCP in the background, and only when the sum might exceed room. A later call
// then includes what the scan found.
func (m *Meter) Uncharged(charged, room int64) (int64, error) {
	r := reader{dir: m.dir}
	counts := r.read("sockstat") + r.read("sockstat6")
	var held, received int64
	for row := range r.rows("netlink") {
		held += r.number(row, netlinkQueue, 10)
	}
	for row := range r.sockets(counts, "udp") {
		held += r.number(row, sendQueue, 16)
		received += r.number(row, receiveQueue, 16)
	}
	// The table does not tell errors from datagrams, which are charged.
	held += max(received-charged, 0)

	select {
	case m.last = <-m.scanning:
		m.scanning = nil
		held += m.last.unaccepted
	default:
	}
	devices := r.read("dev")
	traffic := r.figure(devices, "lo:", 0) + r.figure(devices, "lo:", 1)*socketSize
	sockets := r.figure(counts, "sockets:", 1)
	hostBuffers := r.figure(counts, "TCP:", 9) * int64(os.Getpagesize())
	// Unaccepted connections have gained no more than was sent, and their data is part of
	// what the host's TCP sockets hold.
	atMost := min(m.last.unaccepted+traffic-m.last.traffic, hostBuffers+sockets*socketSize)
	if m.scanning == nil && atMost > room {
		m.scanning = make(chan scan, 1)
		go scanTCP(m.dir, counts, traffic, room, m.scanning)
	}
	return held, cmp.Or(r.err, m.last.err)
}

// scanTCP stops as soon as it has found more than room.
func scanTCP(dir, counts string, traffic, room int64, done chan<- scan) {
	r := reader{dir: dir}
	var held int64
	for row := range r.sockets(counts, "tcp") {
		// A socket has no inode before it is accepted, and after it is closed.
		if r.number(row, inode, 10) == 0 && r.number(row, state, 16) != timeWait {
			held += socketSize + r.number(row, receiveQueue, 16)
		}
		if held > room {
			break
		}
	}
	done <- scan{held, traffic, r.err}
}
