package nsjail

import (
	"errors"
	"fmt"
	"net"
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

// A socketSource gets sockets from the init's watchdog thread. A socket stays in the
// network namespace where it was made, whoever holds it.
type socketSource struct {
	mu   sync.Mutex
	conn *wire.Conn
}

// newSocketSource also returns the init's end, which the caller closes.
func newSocketSource() (*socketSource, int, error) {
	conn, theirs, err := wire.Pair()
	return &socketSource{conn: conn}, theirs, err
}

// open hands a new socket to use, and closes it afterwards.
func (s *socketSource) open(ipv6 bool, use func(fd int, file *os.File) error) error {
	s.mu.Lock()
	err := s.conn.Send(&wire.Socket{IPv6: ipv6})
	var files []int
	if err == nil {
		_, files, err = s.conn.Receive()
	}
	s.mu.Unlock()
	if err != nil {
		return err
	} else if len(files) != 1 {
		rawfs.CloseAll(files)
		return errors.New("the init could not create a socket")
	}
	file := os.NewFile(uintptr(files[0]), "socket")
	defer file.Close()
	return use(files[0], file)
}

var loopback4 = [4]byte{127, 0, 0, 1}

// listen listens on a free port of the sandbox's loopback.
func (s *socketSource) listen() (listener net.Listener, err error) {
	err = s.open(false, func(fd int, file *os.File) error {
		err := unix.Bind(fd, &unix.SockaddrInet4{Addr: loopback4})
		if err == nil {
			err = unix.Listen(fd, 128)
		}
		if err == nil {
			listener, err = net.FileListener(file)
		}
		return err
	})
	return listener, err
}

// dial connects to a port of the sandbox's loopback, in either family.
func (s *socketSource) dial(port uint16) (conn net.Conn, err error) {
	for i, to := range []unix.Sockaddr{
		&unix.SockaddrInet4{Addr: loopback4, Port: int(port)}, &unix.SockaddrInet6{Addr: [16]byte{15: 1}, Port: int(port)},
	} {
		err = s.open(i == 1, func(fd int, file *os.File) error {
			// A program that never accepts must not block us.
			err := unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: 3})
			for again := err == nil; again; again = errors.Is(err, unix.EINTR) {
				err = unix.Connect(fd, to)
			}
			if err == nil {
				conn, err = net.FileConn(file)
			}
			return err
		})
		if !errors.Is(err, unix.ECONNREFUSED) {
			break
		}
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
func (p *Process) startProxy() ([]string, error) {
	if len(p.instance.hosts) == 0 {
		return p.cmd.Env, nil
	}
	listener, err := p.instance.sockets.listen()
	if err != nil {
		return nil, fmt.Errorf("start the proxy: %w", err)
	}
	p.proxy = egress.NewProxy(listener, p.instance.hosts, egress.HostNetwork())
	return environment(append(p.proxy.Env(), p.cmd.Env...))
}
