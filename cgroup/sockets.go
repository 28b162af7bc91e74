package cgroup

import (
	"strconv"
	"time"
)

// Cgroup v2 charges the buffers of TCP and UDP sockets like any other memory. Cgroup v1
// counts them apart, and only in a cgroup that has been given a limit for them.

// briefRun is a CPU time in which a program can hardly start and fill a socket too. Below
// it the sockets' peak on v1 is not read, which would slow down the shortest runs.
const briefRun = 2 * time.Millisecond

// limitLegacySockets lets sockets have half of the memory limit, on top of it. With less,
// one loopback connection could fill it and stall.
func (l *Leaf) limitLegacySockets(memoryLimit int64) error {
	return writeAt(l.dir(memory), "memory.kmem.tcp.limit_in_bytes", strconv.FormatInt(memoryLimit/2, 10))
}

// SocketMemory returns how much of [Leaf.Memory] is the buffers of TCP and UDP sockets.
// The kernel lets each TCP socket have a packet or two even when the limit is reached.
func (l *Leaf) SocketMemory() (int64, error) {
	if l.unified {
		return numberAt(l.dir(memory), "memory.stat", "sock ")
	}
	return numberAt(l.dir(memory), "memory.kmem.tcp.usage_in_bytes", "")
}
