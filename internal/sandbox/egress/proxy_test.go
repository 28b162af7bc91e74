package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func send(t *testing.T, to net.Listener, text string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp4", to.Addr().String())
	if err == nil {
		t.Cleanup(func() { conn.Close() })
		_, err = io.WriteString(conn, text)
	}
	if err != nil || conn.SetDeadline(time.Now().Add(time.Minute)) != nil {
		t.Fatal(err)
	}
	return conn.(*net.TCPConn)
}

// A world is a proxy whose names come from a table, and whose every address
// leads to one server on the loopback.
type world struct {
	*Proxy
	mu    sync.Mutex
	steps []string // what it resolved and dialled
}

var (
	names = map[string]string{
		"public.test": "192.0.2.1", "private.test": "10.0.0.1", "mixed.test": "127.0.0.1 ::ffff:10.0.0.1 192.0.2.99 ::ffff:192.0.2.2",
		"down.test": "192.0.2.99", "slow.test": "192.0.2.98",
	}
	unreachable, silent = netip.MustParseAddr("192.0.2.99"), netip.MustParseAddr("192.0.2.98")
)

func newWorld(t *testing.T, serve func(*net.TCPConn), grants ...string) *world {
	w, backend, origin := new(world), listen(t), new(server)
	origin.start(backend, func(conn net.Conn) { serve(conn.(*net.TCPConn)) })
	t.Cleanup(origin.stop)
	w.Proxy = NewProxy(listen(t), granted(t, grants...), Network{
		Resolve: func(_ context.Context, host string) (addrs []netip.Addr, err error) {
			w.note(host)
			for text := range strings.FieldsSeq(names[host]) {
				addrs = append(addrs, netip.MustParseAddr(text))
			}
			if addrs == nil {
				err = errors.New("the host's own resolver says no")
			}
			return addrs, err
		},
		Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			w.note(to.String())
			switch to.Addr() {
			case silent:
				<-ctx.Done()
				return nil, ctx.Err()
			case unreachable:
				return nil, syscall.EHOSTUNREACH
			}
			return net.Dial("tcp4", backend.Addr().String())
		},
	})
	t.Cleanup(func() { w.Stop() })
	return w
}

func (w *world) note(step string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.steps = append(w.steps, step)
}

func (w *world) trace() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.steps, " ")
}

// ask sends text, and returns all that comes back.
func (w *world) ask(t *testing.T, text string) string {
	t.Helper()
	conn := send(t, w.listener, text)
	defer conn.Close()
	closeErr := conn.CloseWrite()
	reply, err := io.ReadAll(conn)
	if err := errors.Join(closeErr, err); err != nil {
		t.Fatal(err)
	}
	return string(reply)
}

// echo answers only once the client has finished, so it needs a half-closed connection.
func echo(conn *net.TCPConn) {
	got, _ := io.ReadAll(conn)
	fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s", got)
}

const established = "HTTP/1.1 200 Connection established\r\n\r\n"

func TestProxyDialsOnlyWhatItChecked(t *testing.T) {
	for _, c := range []struct{ grants, to, reply, trace string }{
		{"public.test", "public.test:80", "200 OK", "public.test 192.0.2.1:80"},
		{"public.test", "other.test:80", "other.test:80 is not granted", ""},
		{"public.test", "192.0.2.1:80", "192.0.2.1:80 is not granted", ""},
		{"public.test:443", "public.test:80", "public.test:80 is not granted", ""},
		{"*.test", "private.test:80", "private address that is not granted", "private.test"},
		{"*.test 10.0.0.1:81", "private.test:80", "private address that is not granted", "private.test"},
		{"*.test 10.0.0.1:80", "private.test:80", "200 OK", "private.test 10.0.0.1:80"},
		{"10.0.0.1", "private.test:80", "private.test:80 is not granted", ""},
		{"10.0.0.1", "10.0.0.1:80", "200 OK", "10.0.0.1:80"},
		{"*.test", "mixed.test:80", "200 OK", "mixed.test 192.0.2.99:80 192.0.2.2:80"},
		{"*.test", "down.test:80", "jail: cannot connect to down.test:80\n", "down.test 192.0.2.99:80"},
		{"*.test", "unknown.test:80", "jail: cannot resolve unknown.test\n", "unknown.test"},
	} {
		for _, form := range []string{"CONNECT %s HTTP/1.1\r\n\r\n", "GET http://%s/ HTTP/1.1\r\n\r\n"} {
			w := newWorld(t, echo, strings.Fields(c.grants)...)
			reply := w.ask(t, fmt.Sprintf(form, c.to))
			status, refused := "HTTP/1.1 200", []string(nil)
			if strings.Contains(c.reply, "not granted") {
				status, refused = "HTTP/1.1 403", []string{c.to}
			} else if strings.Contains(c.reply, "cannot") {
				status = "HTTP/1.1 502"
			}
			if got := w.Stop(); !strings.HasPrefix(reply, status) || !strings.Contains(reply, c.reply) || w.trace() != c.trace || !slices.Equal(got, refused) {
				t.Errorf("%+v: got %q after %q, and refused %q", c, reply, w.trace(), got)
			}
		}
	}
}

func TestBytesBehindTheHeadArrive(t *testing.T) {
	w, body := newWorld(t, echo, "public.test"), strings.Repeat("\x00\xff\r\n\r\n", 100_000)
	if reply := w.ask(t, "CONNECT public.test:1 HTTP/1.1\r\n\r\n"+body); reply != established+"HTTP/1.1 200 OK\r\n\r\n"+body {
		t.Errorf("the tunnel gave %d bytes: %.200q", len(reply), reply)
	}
	want := "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nPUT /x HTTP/1.1\r\nHost: public.test\r\nConnection: close\r\n\r\n" + body
	if reply := w.ask(t, "PUT http://public.test/x HTTP/1.1\r\n\r\n"+body); reply != want {
		t.Errorf("the request gave %d bytes: %.200q", len(reply), reply)
	}
}

func TestBadRequestsAndResponsesAreExplained(t *testing.T) {
	w := newWorld(t, func(conn *net.TCPConn) { _, _ = io.ReadAll(conn) }, "public.test")
	for text, want := range map[string]string{"hello\n\n": "HTTP/1.1 400", "GET http://public.test/ HTTP/1.1\n\n": "HTTP/1.1 502"} {
		if reply := w.ask(t, text); !strings.HasPrefix(reply, want) {
			t.Errorf("%q: got %q", text, reply)
		}
	}
}

func TestRefusalsAreListedOnceAndBounded(t *testing.T) {
	w := newWorld(t, echo, "public.test")
	var want []string
	for i := range maxRefusals + 5 {
		want = append(want, fmt.Sprintf("h%d.test:443", i))
		w.ask(t, "CONNECT "+want[i]+" HTTP/1.1\n\n")
		w.ask(t, "CONNECT H0.test. HTTP/1.1\n\n")
	}
	if got := w.Stop(); !slices.Equal(got, want[:maxRefusals]) {
		t.Errorf("got %q", got)
	}
}

func TestAResetDoesNotLookLikeAnEnd(t *testing.T) {
	w := newWorld(t, func(conn *net.TCPConn) {
		_, _ = conn.Read(make([]byte, 1))
		_ = conn.SetLinger(0)
	}, "public.test")
	if reply, err := io.ReadAll(send(t, w.listener, "CONNECT public.test HTTP/1.1\n\nx")); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %q, %v", reply, err)
	}
}

func TestAFailedWriteLeavesThePeersLastWords(t *testing.T) {
	listener := listen(t)
	ours := send(t, listener, "")
	peer, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(peer, "too large\n")
	peer.Close()
	relayStream(ours, strings.NewReader(strings.Repeat("x", 32<<20)))
	if line, err := bufio.NewReader(ours).ReadString('\n'); line != "too large\n" {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestStopEndsEveryKindOfWait(t *testing.T) {
	w := newWorld(t, func(conn *net.TCPConn) { <-t.Context().Done() }, "*.test")
	conns := []net.Conn{send(t, w.listener, "GET ht"), send(t, w.listener, "CONNECT slow.test HTTP/1.1\n\n")}
	for range maxConnections { // the last two wait in the backlog
		conns = append(conns, send(t, w.listener, "CONNECT public.test HTTP/1.1\n\n"))
	}
	for _, conn := range conns[2:maxConnections] {
		if _, err := io.ReadFull(conn, make([]byte, len(established))); err != nil {
			t.Fatal(err)
		}
	}
	if dialled := strings.Count(w.trace(), "192.0.2.1:443"); dialled != maxConnections-2 {
		t.Errorf("%d tunnels are open", dialled)
	}
	w.Stop()
	for i, conn := range conns {
		if _, err := io.ReadAll(conn); err != nil && !errors.Is(err, syscall.ECONNRESET) {
			t.Fatalf("connection %d: %v", i, err)
		}
	}
}

func TestLocalhostIsTheSandboxsUnlessTheHostsIsGranted(t *testing.T) {
	for grant, own := range map[string]bool{"public.test": true, "10.0.0.1": true, "127.0.0.1:80": false, "::1": false, "localhost": false} {
		env := newWorld(t, echo, grant).Env()
		if slices.Contains(env, "no_proxy=localhost,127.0.0.1,::1") != own {
			t.Errorf("%s: got %q", grant, env)
		}
	}
}
