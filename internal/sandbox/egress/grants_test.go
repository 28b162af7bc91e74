package egress

import (
	"net/netip"
	"strings"
	"testing"
)

func granted(t testing.TB, texts ...string) Grants {
	t.Helper()
	grants, err := ParseGrants(texts)
	if err != nil {
		t.Fatal(err)
	}
	return grants
}

func TestWhatAGrantNames(t *testing.T) {
	for grant, hosts := range map[string]struct{ yes, no string }{
		"example.test":       {"example.test example.test:8080 EXAMPLE.test. ", "a.example.test aexample.test example.test.other.test test"},
		" Example.TEST.\r":   {"example.test", "other.test"},
		"example.test:443":   {"example.test:443", "example.test:80 example.test:4430"},
		"*.example.test":     {"a.example.test a.b.example.test:1", "example.test aexample.test a.example.test.other.test"},
		"*.example.test:443": {"a.example.test:443", "a.example.test:80"},
		"192.0.2.1":          {"192.0.2.1:22 [::ffff:192.0.2.1]:80", "192.0.2.10 192.0.2.1.test"},
		"2001:db8::1":        {"[2001:DB8:0::1]:80 [2001:db8::1]", "[2001:db8::2]:80"},
		"[::1]:81":           {"[::1]:81", "[::1]:80 127.0.0.1:81"},
	} {
		for want, list := range map[bool]string{true: hosts.yes, false: hosts.no} {
			for host := range strings.FieldsSeq(list) {
				to, err := parseTarget(host, 80)
				if got := granted(t, grant).allowsName(to); err != nil || got != want {
					t.Errorf("%q grants %s: %v, %v", grant, host, got, err)
				}
			}
		}
	}
	if granted(t).allowsName(target{"example.test", 80}) {
		t.Error("no grants grant a host")
	}
}

func TestBadGrantsAreExplained(t *testing.T) {
	for want, grants := range map[string][]string{
		"write a name": {"", "*", "*.", "a.*.test", "*example.test", "a..test", "a.test,b.test", "a.test/path", "10.0.0.0/8",
			"bücher.test", ":80", "fe80::1%eth0", strings.Repeat("a.", 127) + "a"},
		"1 to 65535":      {"a.test:0", "a.test:65536", "a.test:http", "a.test:"},
		"not a URL":       {"https://a.test"},
		"no subdomains":   {"*.192.0.2.1"},
		"a whole address": {"8080", "127.1", "192.0.2.256", "0177.0.0.1", "*.2.1"},
	} {
		for _, grant := range grants {
			if _, err := ParseGrants([]string{grant}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %q", grant, err, want)
			}
		}
	}
}

func TestAddressRule(t *testing.T) {
	const (
		open = `192.0.2.1 9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 2001:db8::1
			::ffff:192.0.2.1 64:ff9b::192.0.2.1 2002:c000:201::1`
		closed = `0.0.0.0 0.1.2.3 127.0.0.1 127.255.255.254 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.0.1 100.64.0.1
			100.127.255.255 192.0.0.8 198.19.0.1 168.63.129.16 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::1 fe80::1 fec0::1 fc00::1 fd00::1 ff02::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1
			64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1::1 2001::1`
	)
	byName := granted(t, "example.test")
	for text := range strings.FieldsSeq(open) {
		if !byName.allowsAddress(netip.MustParseAddr(text), 80) {
			t.Errorf("%s is refused", text)
		}
	}
	for text := range strings.FieldsSeq(closed) {
		addr := netip.MustParseAddr(text)
		if byName.allowsAddress(addr, 80) {
			t.Errorf("%s passes without a grant", text)
		}
		if own := granted(t, netip.AddrPortFrom(addr, 80).String()); !own.allowsAddress(addr, 80) || own.allowsAddress(addr, 81) {
			t.Errorf("a grant of %s does not open just its own port", text)
		}
	}
	if byName.allowsAddress(netip.Addr{}, 80) || byName.allowsAddress(netip.MustParseAddr("2001:db8::1%eth0"), 80) {
		t.Error("an invalid or scoped address passes")
	}
}

func TestAPublishedAddressOpensOneFamily(t *testing.T) {
	for address, want := range map[string]string{
		"": "tcp4 127.0.0.1", "localhost": "tcp4 127.0.0.1", "0.0.0.0": "tcp4 0.0.0.0", "::": "tcp6 ::", "::1": "tcp6 ::1",
	} {
		if network, addr, err := listenAddress(address); err != nil || network+" "+addr.String() != want {
			t.Errorf("%q: got %s %s, %v", address, network, addr, err)
		}
	}
	if _, _, err := listenAddress("example.test"); err == nil {
		t.Error("a name is taken for an address")
	}
}
