package egress

import (
	"fmt"
	"slices"
	"testing"
)

func TestRelaysLeadOnlyToWhatIsGranted(t *testing.T) {
	grants, err := ParseGrants([]string{
		"a.test", "a.test:443", "b.test:5432", "b.test:8080", "*.c.test", "192.0.2.7:80", "127.0.0.1", "localhost", "127.0.0.1:81", "[::1]:82",
	})
	if err != nil {
		t.Fatal(err)
	}
	relays := grants.Relays([]uint16{8080})
	var got []string
	for _, r := range relays {
		got = append(got, fmt.Sprint(r.at, " ", r.to))
	}
	want := []string{
		"127.77.0.1:80 a.test:80", "127.77.0.1:443 a.test:443", "127.77.0.2:5432 b.test:5432", "127.0.0.1:81 127.0.0.1:81", "[::1]:82 [::1]:82",
	}
	if !slices.Equal(got, want) || relays.Hosts() != "127.77.0.1 a.test\n127.77.0.2 b.test\n" {
		t.Errorf("got %q and the hosts %q", got, relays.Hosts())
	}
}
