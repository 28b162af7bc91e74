// Package egress joins a sandbox's empty network namespace to the outside: a
// proxy that reaches only granted hosts, and forwarding of published ports.
//
// It speaks as little HTTP as a proxy must, because net/http would slow down
// every start of the CLI.
package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A target is a host and a port. The host is a lower-case name without a final
// dot, or an address in its usual form.
type target struct {
	host string
	port uint16 // in a grant, zero is any
}

func (t target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(int(t.port))) }

func (t target) isLoopback() bool {
	addr, _ := netip.ParseAddr(t.host)
	return addr.IsLoopback() || t.host == "localhost"
}

// parseTarget reads HOST, HOST:PORT, [V6]:PORT or V6.
func parseTarget(text string, defaultPort uint16) (target, error) {
	t := target{host: text, port: defaultPort}
	if host, port, err := net.SplitHostPort(text); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return t, errors.New("the port must be a number from 1 to 65535")
		}
		t = target{host, uint16(number)}
	} else if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		t.host = text[1 : len(text)-1]
	}
	if addr, err := netip.ParseAddr(t.host); err == nil && addr.Zone() == "" {
		t.host = addr.Unmap().String()
		return t, nil
	}
	t.host = strings.TrimSuffix(t.host, ".")
	for label := range strings.SplitSeq(t.host, ".") {
		if label == "" || len(t.host) > 253 || strings.ContainsFunc(label, notInName) {
			return t, errors.New("write a name such as example.org or *.example.org (in its ASCII form) or an address, and then :PORT if you like")
		}
	}
	if last := t.host[strings.LastIndex(t.host, ".")+1:]; strings.Trim(last, "0123456789") == "" {
		return t, errors.New("it is neither a name nor a whole address") // a resolver may read 127.1 as one
	}
	t.host = strings.ToLower(t.host)
	return t, nil
}

func notInName(r rune) bool {
	return r != '-' && r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

type grant struct {
	target
	subdomains bool
}

// Grants are the hosts that a sandbox may reach.
type Grants []grant

// ParseGrants reads example.org, *.example.org and addresses, each with an
// optional :PORT.
func ParseGrants(texts []string) (grants Grants, err error) {
	for _, text := range texts {
		if strings.Contains(text, "://") {
			return nil, fmt.Errorf("host grant %q: write the host alone, not a URL", text)
		}
		rest, subdomains := strings.CutPrefix(strings.TrimSpace(text), "*.")
		t, err := parseTarget(rest, 0)
		if _, notAddress := netip.ParseAddr(t.host); err == nil && subdomains && notAddress == nil {
			err = errors.New("an address has no subdomains")
		}
		if err != nil {
			return nil, fmt.Errorf("host grant %q: %w", text, err)
		}
		grants = append(grants, grant{t, subdomains})
	}
	return grants, nil
}

func (grants Grants) allowsName(t target) bool {
	_, notAddress := netip.ParseAddr(t.host)
	return slices.ContainsFunc(grants, func(g grant) bool {
		if g.port != 0 && g.port != t.port {
			return false
		} else if g.subdomains {
			return notAddress != nil && strings.HasSuffix(t.host, "."+g.host)
		}
		return t.host == g.host
	})
}

// allowsAddress reports whether a granted name may lead to addr. Whoever controls the
// name must not be able to point it at the host or its neighbours.
func (grants Grants) allowsAddress(addr netip.Addr, port uint16) bool {
	addr = addr.Unmap()
	return isPublic(addr) || grants.allowsName(target{addr.String(), port})
}

// allowsLoopback reports whether any grant is about the host's own loopback.
func (grants Grants) allowsLoopback() bool {
	return slices.ContainsFunc(grants, grant.isLoopback)
}

func isPublic(addr netip.Addr) bool {
	in := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return netip.MustParsePrefix(p).Contains(addr) })
	}
	// An IPv6 address that embeds an IPv4 one is public only if that is.
	bytes := addr.As16()
	if in("64:ff9b::/96") {
		return isPublic(netip.AddrFrom4([4]byte(bytes[12:])))
	} else if in("2002::/16") {
		return isPublic(netip.AddrFrom4([4]byte(bytes[2:6])))
	}
	if addr.Is6() {
		return in("2000::/3") && !in("2001::/32") // Teredo hides another address
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !in("0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"168.63.129.16/32") // where Azure's machines reach their own host
}
