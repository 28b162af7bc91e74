// Package version says which release the binaries belong to.
package version

import (
	"runtime/debug"
	"strings"
)

// release names the binaries and the packages. A release's tag is "v" and this.
const release = "0.1.0"

// String is the release, followed by the commit if Go built an untagged one and
// knows which.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return ofModule(info.Main.Version)
	}
	return release
}

func ofModule(version string) string {
	version, known := strings.CutPrefix(version, "v")
	if !known {
		return release
	}
	// A pseudo-version ends in a time and a commit. The number before them is only
	// Go's guess at the next release, so ours replaces it.
	clean, _, _ := strings.Cut(version, "+")
	parts := strings.FieldsFunc(clean, func(r rune) bool { return r == '-' || r == '.' })
	if n := len(parts); n >= 5 && len(parts[n-2]) == len("20060102150405") {
		return release + "+" + parts[n-1] + strings.Replace(version[len(clean):], "+", ".", 1)
	}
	return version
}
