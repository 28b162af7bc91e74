package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

const (
	// Further connections wait in the listener's backlog.
	maxConnections = 128
	// How long what a program sent last may take to get out, once it is gone.
	flushTime = 500 * time.Millisecond
)

// A server handles the connections of one listener.
type server struct {
	listener net.Listener
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

func (s *server) start(listener net.Listener, handle func(net.Conn)) {
	s.listener = listener
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.serve(listener, make(chan struct{}, maxConnections), handle)
}

// serve handles as many of listener's connections at a time as there are slots. Listeners
// may share those, so an idle one holds none.
func (s *server) serve(listener net.Listener, slots chan struct{}, handle func(net.Conn)) {
	s.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // out of descriptors, most likely
				time.Sleep(10 * time.Millisecond)
				continue
			}
			slots <- struct{}{}
			s.running.Go(func() {
				defer func() { <-slots }()
				defer conn.Close()
				handle(conn)
			})
		}
	})
}

// stop returns when every connection is closed.
func (s *server) stop() {
	s.listener.Close()
	s.cancel()
	s.running.Wait()
}

// join runs the copies in both directions, until both have ended or the server
// stops.
func (s *server) join(inside, outside net.Conn, inward, outward func()) {
	defer context.AfterFunc(s.ctx, func() {
		now := time.Now()
		_ = errors.Join(outside.SetReadDeadline(now), inside.SetWriteDeadline(now), // they fail only once closed
			inside.SetReadDeadline(now.Add(flushTime)), outside.SetWriteDeadline(now.Add(flushTime)))
	})()
	var other sync.WaitGroup
	other.Go(inward)
	outward()
	other.Wait()
}

// relayStream passes on a stream and the way that it ended, so that one which was cut
// off does not look whole. After a failed write it leaves the connection open:
// what the peer has sent is still to be read. It is not io.Copy, which would keep
// pipes for splicing long after the run.
func relayStream(to net.Conn, from io.Reader) {
	tcp, _ := to.(*net.TCPConn)
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		if n > 0 {
			if _, err := to.Write(buf[:n]); err != nil {
				return
			}
		}
		switch {
		case err == nil:
			continue
		case tcp == nil:
			to.Close()
		case errors.Is(err, syscall.ECONNRESET):
			_ = tcp.SetLinger(0) // it fails only once closed
			tcp.Close()
		default:
			_ = tcp.CloseWrite() // the peer may be gone
		}
		return
	}
}

// Forward joins each connection on listener to one that dial makes inside the
// sandbox, until stop is called.
func Forward(listener net.Listener, dial func() (net.Conn, error)) (stop func()) {
	s := new(server)
	s.start(listener, func(outside net.Conn) {
		if inside, err := dial(); err == nil {
			defer inside.Close()
			s.join(inside, outside, func() { relayStream(inside, outside) }, func() { relayStream(outside, inside) })
		}
	})
	return s.stop
}

// Listen opens a port to publish. An empty address is 127.0.0.1.
func Listen(address string, port uint16) (net.Listener, error) {
	network, addr, err := listenAddress(address)
	if err != nil {
		return nil, err
	}
	return net.Listen(network, netip.AddrPortFrom(addr, port).String())
}

// listenAddress names the family, or 0.0.0.0 would open the port to IPv6 as well.
func listenAddress(address string) (network string, addr netip.Addr, err error) {
	if address == "" || address == "localhost" {
		address = "127.0.0.1"
	}
	if addr, err = netip.ParseAddr(address); err != nil {
		return "", addr, fmt.Errorf("%q is no IP address, such as 127.0.0.1, 0.0.0.0 or ::1", address)
	}
	addr = addr.Unmap()
	if addr.Is4() {
		return "tcp4", addr, nil
	}
	return "tcp6", addr, nil
}
