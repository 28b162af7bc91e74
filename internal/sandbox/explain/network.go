package explain

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/egress"
)

const (
	dnsPort     = 53
	maxDNSQuery = 512
)

// networkNotes is where a program has tried to go.
type networkNotes struct {
	addresses []netip.AddrPort
	names     []string
	lookedUp  bool            // it has connected to a name server
	ownPorts  map[uint16]bool // those that it has bound
}

func (w *Watcher) noteNetwork(c caller, call watchedCall) {
	n := &w.network
	switch {
	case w.HostNetwork:
	case call.use == connects || call.use == binds:
		n.noteAddress(parseAddress(c.read(c.arg(1), unix.SizeofSockaddrInet6)), call.use)
	case call.use == sends && (n.lookedUp || c.arg(4) != 0): // A query may carry its own address.
		n.noteQuery(c.read(c.arg(1), min(c.arg(2), maxDNSQuery)))
	case call.use == sendsMany && n.lookedUp:
		const offsetIov = 16 // in struct msghdr
		if header := c.read(c.arg(1), unix.SizeofMsghdr); len(header) == unix.SizeofMsghdr {
			if iov := c.read(binary.LittleEndian.Uint64(header[offsetIov:]), unix.SizeofIovec); len(iov) == unix.SizeofIovec {
				n.noteQuery(c.read(binary.LittleEndian.Uint64(iov), min(binary.LittleEndian.Uint64(iov[8:]), maxDNSQuery)))
			}
		}
	}
}

func (n *networkNotes) noteAddress(to netip.AddrPort, how use) {
	switch {
	case to.Port() == 0:
	case how == binds && n.ownPorts == nil:
		n.ownPorts = map[uint16]bool{to.Port(): true}
	case how == binds:
		n.ownPorts[to.Port()] = true
	case to.Port() == dnsPort:
		n.lookedUp = true
	case len(n.addresses) < maxNotes && !slices.Contains(n.addresses, to):
		n.addresses = append(n.addresses, to)
	}
}

// parseAddress returns the zero value for what is no Internet address.
func parseAddress(raw []byte) netip.AddrPort {
	var addr netip.Addr
	switch {
	case len(raw) >= unix.SizeofSockaddrInet4 && binary.LittleEndian.Uint16(raw) == unix.AF_INET:
		addr = netip.AddrFrom4([4]byte(raw[4:]))
	case len(raw) >= unix.SizeofSockaddrInet6 && binary.LittleEndian.Uint16(raw) == unix.AF_INET6:
		addr = netip.AddrFrom16([16]byte(raw[8:])).Unmap()
	default:
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(raw[2:]))
}

// noteQuery takes the name from a packet, if that is a DNS query with one question.
func (n *networkNotes) noteQuery(packet []byte) {
	const headerSize, responseAndOpcode = 12, 0xf8
	if len(packet) <= headerSize || packet[2]&responseAndOpcode != 0 || string(packet[4:10]) != "\x00\x01\x00\x00\x00\x00" {
		return
	}
	var labels []string
	for rest := packet[headerSize:]; rest[0] != 0; {
		end := 1 + int(rest[0])
		if end >= len(rest) {
			return
		}
		labels, rest = append(labels, string(rest[1:end])), rest[end:]
	}
	name := strings.ToLower(strings.Join(labels, "."))
	if isHost(name) && !strings.HasSuffix(name, ".arpa") && len(n.names) < maxDenials && !slices.Contains(n.names, name) {
		n.names = append(n.names, name)
	}
}

// isHost reports whether text is a grant of exactly one host.
func isHost(text string) bool {
	_, err := egress.ParseGrants([]string{text})
	return err == nil && !strings.Contains(text, "*") && strings.TrimSpace(text) == text
}

func (w *Watcher) connectionDenials(refusedByProxy []string) (list []Denial) {
	n := &w.network
	for _, target := range refusedByProxy {
		list = append(list, w.connectionDenial(target, true))
	}
	for _, name := range n.names {
		list = append(list, w.connectionDenial(name, false))
	}
	if n.lookedUp && n.names == nil {
		text := "the program tried to look up a host; grant it by name with --allow-host"
		list = append(list, Denial{Kind: kindConnection, Subject: "DNS", Text: text, Likely: true})
	}
	var listeners string
	if n.addresses != nil {
		listeners = hostListeners()
	}
	for _, to := range n.addresses {
		isLocal := to.Addr().IsLoopback() || to.Addr().IsUnspecified()
		if !isLocal || !n.ownPorts[to.Port()] && !w.Relays.ListenAt(to) && strings.Contains(listeners, fmt.Sprintf(":%04X ", to.Port())) {
			list = append(list, w.connectionDenial(to.String(), false))
		}
	}
	return list[:min(len(list), maxDenials/2)]
}

func (w *Watcher) connectionDenial(target string, usedProxy bool) Denial {
	d := Denial{Kind: kindConnection, Subject: target, Text: target + " could not be reached", Likely: true}
	host, port, err := net.SplitHostPort(target)
	if err != nil {
		host = target
	}
	addr, _ := netip.ParseAddr(host) // A name gives the zero value.
	switch granted := slices.Contains(w.AllowHosts, target) || slices.Contains(w.AllowHosts, host); {
	case !isHost(target) || addr.IsLinkLocalUnicast() || addr.IsMulticast() || addr.IsUnspecified():
		d.Text, d.Likely = d.Text+"; it is not proposed, since "+sensitive, false
	case host == "localhost" && port != "":
		d.Flags = []string{"--allow-host", target, "--allow-host", "127.0.0.1:" + port}
	case granted && usedProxy:
		d.Text += ": it leads to a private address, which needs an --allow-host of its own"
	case granted && !w.Relay && (!addr.IsValid() || addr.IsLoopback()):
		d.Text, d.Flags = d.Text+": the program does not use the proxy of --allow-host", []string{"--net", "relay"}
	case granted:
		d.Text += ": the program does not use the proxy of --allow-host, and only --net host would let it out"
	default:
		d.Flags = []string{"--allow-host", target}
	}
	return d
}

// hostListeners returns the local addresses of the host's listening TCP sockets as
// /proc writes them, each followed by a space. Nothing is connected to.
func hostListeners() string {
	const listening = "0A"
	var addresses strings.Builder
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // A host may lack IPv6.
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); len(fields) > 3 && fields[3] == listening {
				addresses.WriteString(fields[1] + " ")
			}
		}
	}
	return addresses.String()
}
