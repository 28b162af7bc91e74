package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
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
	s.running.Go(func() {
		places := make(chan struct{}, maxConnections)
		for {
			places <- struct{}{}
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // out of descriptors, most likely
				time.Sleep(10 * time.Millisecond)
				<-places
				continue
			}
			s.running.Go(func() {
				defer func() { <-places }()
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

// join copies both ways until both have ended or the server stops. What was
// read from inside already is in early.
func (s *server) join(inside net.Conn, early io.Reader, outside net.Conn) {
	defer context.AfterFunc(s.ctx, func() {
		now := time.Now()
		_ = errors.Join(outside.SetReadDeadline(now), inside.SetWriteDeadline(now), // they fail only once closed
			inside.SetReadDeadline(now.Add(flushTime)), outside.SetWriteDeadline(now.Add(flushTime)))
	})()
	var inward sync.WaitGroup
	inward.Go(func() { pour(inside, outside) })
	pour(outside, io.MultiReader(early, inside))
	inward.Wait()
}

// pour passes on the end of a stream too, however it came about.
func pour(to net.Conn, from io.Reader) {
	_, _ = io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); !ok || half.CloseWrite() != nil {
		to.Close()
	}
}

// Forward joins each connection on listener to one that dial makes inside the
// sandbox, until stop is called.
func Forward(listener net.Listener, dial func() (net.Conn, error)) (stop func()) {
	s := new(server)
	s.start(listener, func(outside net.Conn) {
		if inside, err := dial(); err == nil {
			defer inside.Close()
			s.join(inside, io.MultiReader(), outside)
		}
	})
	return s.stop
}
