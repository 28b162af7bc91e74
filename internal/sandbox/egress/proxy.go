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
	"sync/atomic"
	"time"
)

const (
	maxRefusals = 100
	dialTimeout = 10 * time.Second // for each address
)

var errRefused = errors.New("is not granted")

// A Network is how the proxy finds and reaches hosts.
type Network struct {
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	// DialInside connects to a port of the sandbox's own loopback. Nil reaches none.
	DialInside func(port uint16) (net.Conn, error)
}

// HostNetwork is the host's own. It goes through no proxy of the host's, which
// would choose the address itself.
func HostNetwork() Network {
	return Network{
		Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", to.String())
		},
	}
}

// A Proxy serves HTTP and CONNECT requests for one run.
type Proxy struct {
	server
	grants  Grants
	network Network
	relays  OpenRelays

	used atomic.Bool

	mu      sync.Mutex
	refused []string
}

// NewProxy serves listener and the relays until Stop.
func NewProxy(listener net.Listener, grants Grants, network Network, relays ...OpenRelay) *Proxy {
	p := &Proxy{grants: grants, network: network, relays: relays}
	p.start(listener, p.handle)
	slots := make(chan struct{}, maxConnections)
	for _, r := range relays {
		p.serve(r, slots, func(inside net.Conn) { p.handleRelayed(inside, r.to) })
	}
	return p
}

// Env returns the variables that send the usual clients to the proxy.
func (p *Proxy) Env() []string {
	url := "http://" + p.listener.Addr().String()
	env := []string{"http_proxy=" + url, "https_proxy=" + url, "HTTP_PROXY=" + url, "HTTPS_PROXY=" + url, "NODE_USE_ENV_PROXY=1"}
	if !p.grants.allowsLoopback() { // then localhost can only mean the sandbox's own
		const own = "localhost,127.0.0.1,::1"
		env = append(env, "no_proxy="+own, "NO_PROXY="+own)
	}
	return env
}

// Stop closes every connection, and returns the first of the HOST:PORT pairs that
// were refused.
func (p *Proxy) Stop() []string {
	p.relays.Close()
	p.stop()
	return p.TakeRefused()
}

// TakeRefused returns the first of the pairs that were refused since it was last called.
func (p *Proxy) TakeRefused() (refused []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	refused, p.refused = p.refused, nil
	return refused
}

// Used reports whether any client has connected to the proxy itself.
func (p *Proxy) Used() bool { return p.used.Load() }

func (p *Proxy) handle(inside net.Conn) {
	p.used.Store(true)
	stop := context.AfterFunc(p.ctx, func() { _ = inside.SetDeadline(time.Now().Add(flushTime)) })
	defer stop()
	fromInside := bufio.NewReader(inside)
	request, err := readRequest(fromInside)
	if err != nil {
		sendError(inside, "400 Bad Request", err)
		return
	}
	outside, err := p.connectEitherSide(request.to)
	if errors.Is(err, errRefused) {
		p.noteRefusal(request.to.String())
		sendError(inside, "403 Forbidden", err)
		return
	} else if err != nil {
		sendError(inside, "502 Bad Gateway", err)
		return
	}
	defer outside.Close()
	p.join(inside, outside, func() {
		fromOutside := bufio.NewReader(outside)
		if request.head == "" {
			relayStream(inside, io.MultiReader(strings.NewReader("HTTP/1.1 200 Connection established\r\n\r\n"), fromOutside))
		} else if relayHeads(inside, fromOutside) == nil {
			relayStream(inside, fromOutside)
		} else {
			relayStream(inside, response("502 Bad Gateway", fmt.Errorf("%s sent no HTTP response", request.to)))
		}
	}, func() { relayStream(outside, io.MultiReader(strings.NewReader(request.head), fromInside)) })
}

// connectEitherSide falls back on a server of the program's own. Once the host's loopback
// is granted, clients ask the proxy for the sandbox's too.
func (p *Proxy) connectEitherSide(to target) (net.Conn, error) {
	conn, err := p.connect(to)
	if err == nil || !to.isLoopback() || p.network.DialInside == nil || p.listensOn(to.port) {
		return conn, err
	}
	if own, ownErr := p.network.DialInside(to.port); ownErr == nil {
		return own, nil
	}
	return nil, err
}

// listensOn reports whether a port inside is the proxy's or a relay's.
func (p *Proxy) listensOn(port uint16) bool {
	hasPort := func(listener net.Listener) bool {
		addr, isTCP := listener.Addr().(*net.TCPAddr)
		return isTCP && addr.Port == int(port)
	}
	return hasPort(p.listener) || slices.ContainsFunc(p.relays, func(r OpenRelay) bool { return hasPort(r) })
}

// connect looks up only granted names, and dials the very address that it checked.
func (p *Proxy) connect(to target) (net.Conn, error) {
	if !p.grants.allowsName(to) {
		return nil, fmt.Errorf("%s %w", to, errRefused)
	}
	addr, err := netip.ParseAddr(to.host)
	addrs := []netip.Addr{addr}
	if err != nil {
		// The resolver's own words would describe the host's network.
		if addrs, err = p.network.Resolve(p.ctx, to.host); err != nil || len(addrs) == 0 {
			return nil, fmt.Errorf("cannot resolve %s", to.host)
		}
	}
	failure := fmt.Errorf("%s resolves to a private address that %w", to.host, errRefused)
	for _, addr := range addrs {
		if !p.grants.allowsAddress(addr, to.port) {
			continue
		}
		conn, err := p.network.Dial(p.ctx, netip.AddrPortFrom(addr.Unmap(), to.port))
		if err == nil {
			return conn, nil
		}
		failure = fmt.Errorf("cannot connect to %s", to)
	}
	return nil, failure
}

func (p *Proxy) noteRefusal(to string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.refused) < maxRefusals && !slices.Contains(p.refused, to) {
		p.refused = append(p.refused, to)
	}
}

// sendError goes on reading for a moment afterwards: closing with a body unread would reset the
// connection, and the client would not see why.
func sendError(to net.Conn, status string, cause error) {
	_ = to.SetDeadline(time.Now().Add(flushTime))
	relayStream(to, response(status, cause))
	_, _ = io.Copy(io.Discard, to)
}

func response(status string, cause error) io.Reader {
	body := "jail: " + cause.Error() + "\n"
	return strings.NewReader(fmt.Sprintf(
		"HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", status, len(body), body))
}
