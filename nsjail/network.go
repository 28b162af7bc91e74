package nsjail

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/egress"
)

// A Port forwards TCP connections from the host into the sandbox.
type Port struct {
	// Address is the IP address where the host listens. Empty means 127.0.0.1.
	Address string
	// Host is the port there, and Sandbox the port on the sandbox's loopback.
	// Both are required.
	Host, Sandbox uint16
}

func publishedPorts(ports []Port) (inside []uint16) {
	for _, port := range ports {
		inside = append(inside, port.Sandbox)
	}
	return inside
}

// A socketSource gets sockets from the init's watchdog thread. A socket stays in the
// network namespace where it was made, whoever holds it.
type socketSource struct {
	mu   sync.Mutex
	conn *wire.Conn
}

// open returns a new, blocking socket.
func (s *socketSource) open(ipv6 bool) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.conn.Send(&wire.Socket{IPv6: ipv6}); err != nil {
		return nil, err
	}
	_, files, err := s.conn.Receive()
	if err != nil {
		return nil, err
	} else if len(files) != 1 {
		rawfs.CloseAll(files)
		return nil, errors.New("the init could not create a socket")
	}
	return os.NewFile(uintptr(files[0]), "socket"), nil
}

var loopback4 = [4]byte{127, 0, 0, 1}

// listen listens on the sandbox's loopback. Port 0 is any free one.
func (s *socketSource) listen(at netip.AddrPort) (net.Listener, error) {
	socket, err := s.open(at.Addr().Is6())
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	// The connections of a Sandbox's last command may still be in TIME_WAIT.
	if err := unix.SetsockoptInt(int(socket.Fd()), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return nil, err
	}
	var address unix.Sockaddr = &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
	if at.Addr().Is4() {
		address = &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	if err := unix.Bind(int(socket.Fd()), address); err != nil {
		return nil, err
	}
	if err := unix.Listen(int(socket.Fd()), 128); err != nil {
		return nil, err
	}
	return net.FileListener(socket)
}

// dial connects to a port of the sandbox's loopback, in either family.
func (s *socketSource) dial(port uint16) (net.Conn, error) {
	conn, err := s.connect(false, &unix.SockaddrInet4{Addr: loopback4, Port: int(port)})
	if errors.Is(err, unix.ECONNREFUSED) {
		return s.connect(true, &unix.SockaddrInet6{Addr: [16]byte{15: 1}, Port: int(port)})
	}
	return conn, err
}

func (s *socketSource) connect(ipv6 bool, to unix.Sockaddr) (net.Conn, error) {
	socket, err := s.open(ipv6)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	return connectSocket(socket, to)
}

func connectSocket(socket *os.File, to unix.Sockaddr) (net.Conn, error) {
	fd := int(socket.Fd())
	// A program that never accepts must not block us.
	if err := unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: 3}); err != nil {
		return nil, err
	}
	for {
		if err := unix.Connect(fd, to); err == nil {
			break
		} else if !errors.Is(err, unix.EINTR) {
			return nil, err
		}
	}
	conn, err := net.FileConn(socket)
	// If nobody listens, the kernel may pick that very port for our end, and connect it to itself.
	if tcp, ok := conn.(*net.TCPConn); ok && tcp.RemoteAddr() != nil && tcp.RemoteAddr().String() == tcp.LocalAddr().String() {
		_ = tcp.SetLinger(0) // If this fails, the port is only taken for longer.
		tcp.Close()
		return nil, unix.ECONNREFUSED
	}
	return conn, err
}

// publish forwards the published ports for as long as the instance lives.
func (inst *instance) publish() error {
	for _, port := range inst.Publish {
		if port.Host == 0 || port.Sandbox == 0 {
			return errors.New("publish: a port must be a number from 1 to 65535")
		}
		listener, err := egress.Listen(port.Address, port.Host)
		if err != nil {
			return fmt.Errorf("publish: %w", err)
		}
		inst.stopForwarding = append(inst.stopForwarding, egress.Forward(listener, func() (net.Conn, error) { return inst.sockets.dial(port.Sandbox) }))
	}
	return nil
}

func (inst *instance) closeNetwork() {
	for _, stop := range inst.stopForwarding {
		stop()
	}
	if inst.sockets != nil {
		unix.Close(inst.sockets.conn.FD)
	}
}

// startProxy gives the run its own proxy, if any host is granted, and returns
// the program's environment.
func (p *Process) startProxy() (_ []string, err error) {
	if len(p.instance.hosts) == 0 {
		return p.cmd.Env, nil
	}
	if p.proxy, err = p.instance.newProxy(); err != nil {
		return nil, err
	}
	return environment(append(p.proxy.Env(), p.cmd.Env...))
}

func (inst *instance) newProxy() (*egress.Proxy, error) {
	sockets := inst.sockets
	// The relays come first, so that the proxy's free port is none of theirs.
	relays := inst.relays.Open(sockets.listen)
	listener, err := sockets.listen(netip.AddrPortFrom(netip.AddrFrom4(loopback4), 0))
	if err != nil {
		relays.Close()
		return nil, fmt.Errorf("start the proxy: %w", err)
	}
	network := egress.HostNetwork()
	network.DialInside = sockets.dial
	return egress.NewProxy(listener, inst.hosts, network, relays...), nil
}
