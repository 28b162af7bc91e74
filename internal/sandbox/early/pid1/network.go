package pid1

import (
	"bytes"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/wire"
)

// network is the sandbox's network namespace, which holds only a loopback.
type network struct {
	ns             int
	devices        int // its /proc/net/dev
	sockets        int // its /proc/net/sockstat
	devicesAtStart []byte
	buf            [4096]byte
}

// newNetwork moves the calling thread into a new namespace.
func newNetwork(proc int) (n *network, err error) {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return nil, wire.Fail(wire.Namespaces, "create a network namespace", err)
	}
	if err := raiseLoopback(); err != nil {
		return nil, wire.Fail(wire.Namespaces, "raise the loopback", err)
	}
	// The program lacks the capability to bind low ports such as 80. In a namespace
	// of its own, they are safe to open.
	if err := writeFile(proc, "sys/net/ipv4/ip_unprivileged_port_start", "0"); err != nil {
		return nil, wire.Fail(wire.Namespaces, "open the low ports", err)
	}
	for _, setting := range [][2]string{
		// No cgroup is charged for sockets in TIME_WAIT, or for a socket's options. Older
		// kernels have the second setting only for the whole host.
		{"sys/net/ipv4/tcp_max_tw_buckets", "4096"},
		{"sys/net/core/optmem_max", "4096"},
		// A connection may hold its first window beyond any memory limit, so that starts
		// at a quarter of the usual size. It grows once the receiver reads, but only
		// to 1 MiB: a loopback needs no more, and drops packets at the memory limit.
		{"sys/net/ipv4/tcp_rmem", "4096 32768 1048576"},
		{"sys/net/ipv4/tcp_wmem", "4096 16384 1048576"},
	} {
		if err := writeFile(proc, setting[0], setting[1]); err != nil && !errors.Is(err, unix.ENOENT) {
			return nil, wire.Fail(wire.Namespaces, "write /proc/"+setting[0], err)
		}
	}
	n = new(network)
	for name, fd := range map[string]*int{"ns/net": &n.ns, "net/dev": &n.devices, "net/sockstat": &n.sockets} {
		if *fd, err = unix.Openat(proc, "thread-self/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
			return nil, wire.Fail(wire.Namespaces, "open /proc/thread-self/"+name, err)
		}
	}
	n.devicesAtStart = bytes.Clone(n.read(n.devices))
	return n, nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// enter moves the calling thread in as well.
func (n *network) enter() error {
	defer unix.Close(n.ns)
	if err := unix.Setns(n.ns, unix.CLONE_NEWNET); err != nil {
		return wire.Fail(wire.Namespaces, "enter the network namespace", err)
	}
	return nil
}

// unused reports that no packet was ever sent and that no socket is left. A port
// in TIME_WAIT outlives its program, and so does a socket that was sent over
// another and never received.
func (n *network) unused() bool {
	return len(n.devicesAtStart) > 0 && bytes.Equal(n.read(n.devices), n.devicesAtStart) &&
		bytes.HasPrefix(n.read(n.sockets), []byte("sockets: used 0\n"))
}

// read returns nothing after an error, so that unused reports false.
func (n *network) read(fd int) []byte {
	count, _ := unix.Pread(fd, n.buf[:], 0)
	return n.buf[:max(count, 0)]
}

// sendSocket answers one request, without a file descriptor if it cannot create one.
func sendSocket(conn *wire.Conn) error {
	request, _, err := conn.Receive()
	if err != nil {
		return err
	}
	family := unix.AF_INET
	if m, ok := request.(*wire.Socket); ok && m.IPv6 {
		family = unix.AF_INET6
	}
	socket, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return conn.Send(request)
	}
	defer unix.Close(socket)
	return conn.Send(request, socket)
}
