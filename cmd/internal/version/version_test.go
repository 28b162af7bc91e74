package version

import "testing"

func TestOfModule(t *testing.T) {
	for module, want := range map[string]string{
		"":             release,
		"(devel)":      release,
		"v1.2.3":       "1.2.3",
		"v1.2.3-rc.1":  "1.2.3-rc.1",
		"v1.2.3+dirty": "1.2.3+dirty",

		"v0.0.0-20260102030405-0123456789ab":        release + "+0123456789ab",
		"v1.2.4-0.20260102030405-0123456789ab":      release + "+0123456789ab",
		"v1.2.3-rc.1.0.20260102030405-0123456789ab": release + "+0123456789ab",
		"v0.0.0-20260102030405-0123456789ab+dirty":  release + "+0123456789ab.dirty",
	} {
		if got := ofModule(module); got != want {
			t.Errorf("%q gave %q, want %q", module, got, want)
		}
	}
}
