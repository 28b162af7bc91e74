package egress

// A relay serves clients that ignore the proxy. It listens on the sandbox's loopback,
// where such a client looks for one granted host and port, and leads only there.

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Further grants are reached only through the proxy.
const maxRelays = 64

type relay struct {
	at netip.AddrPort // inside the sandbox
	to target
}

// Relays are those of one sandbox.
type Relays []relay

// Relays returns one for each granted name or loopback address. A grant without a port
// gets 80 and 443. None takes one of ownPorts, on which the program is known to listen.
func (grants Grants) Relays(ownPorts []uint16) (relays Relays) {
	addresses := map[string]netip.Addr{"localhost": netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	next := netip.AddrFrom4([4]byte{127, 77, 0, 1})
	for _, g := range grants {
		addr, err := netip.ParseAddr(g.host)
		isName := err != nil
		if g.subdomains || (!isName && !addr.IsLoopback()) || (g.port == 0 && g.isLoopback()) {
			continue
		}
		if isName {
			if !addresses[g.host].IsValid() {
				addresses[g.host] = next
				next = next.Next()
			}
			addr = addresses[g.host]
		}
		ports := []uint16{g.port}
		if g.port == 0 {
			ports = []uint16{80, 443}
		}
		for _, port := range ports {
			at := netip.AddrPortFrom(addr, port)
			taken := slices.ContainsFunc(relays, func(r relay) bool { return r.at == at })
			if !taken && !slices.Contains(ownPorts, port) && len(relays) < maxRelays {
				relays = append(relays, relay{at, target{g.host, port}})
			}
		}
	}
	return relays
}

// ListenAt reports whether one of them has that address. A client that tries localhost by
// IPv6 first goes on to IPv4, so the two count as one.
func (relays Relays) ListenAt(at netip.AddrPort) bool {
	return slices.ContainsFunc(relays, func(r relay) bool {
		return r.at == at || r.to.host == "localhost" && at == netip.AddrPortFrom(netip.IPv6Loopback(), r.at.Port())
	})
}

// Hosts returns the lines of /etc/hosts that lead the granted names to their relays.
func (relays Relays) Hosts() string {
	var lines []string
	for _, r := range relays {
		line := r.at.Addr().String() + " " + r.to.host + "\n"
		if !r.to.isLoopback() && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "")
}

// An OpenRelay has its listener, and waits for a [Proxy] to serve it.
type OpenRelay struct {
	net.Listener
	to target
}

// OpenRelays are those of one run.
type OpenRelays []OpenRelay

// Open leaves out a relay for which listen fails, as on a host without IPv6. The proxy
// still reaches that grant.
func (relays Relays) Open(listen func(netip.AddrPort) (net.Listener, error)) (open OpenRelays) {
	for _, r := range relays {
		if listener, err := listen(r.at); err == nil {
			open = append(open, OpenRelay{listener, r.to})
		}
	}
	return open
}

// Close closes their listeners.
func (relays OpenRelays) Close() {
	for _, r := range relays {
		r.Close()
	}
}

func (p *Proxy) handleRelayed(inside net.Conn, to target) {
	outside, err := p.connect(to)
	if errors.Is(err, errRefused) {
		p.noteRefusal(to.String())
	}
	if err != nil {
		return
	}
	defer outside.Close()
	p.join(inside, outside, func() { relayStream(inside, outside) }, func() { relayStream(outside, inside) })
}
