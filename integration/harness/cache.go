package harness

import (
	"os"
	"path/filepath"
	"strconv"
)

// OnlyRequiredFills is the setting with which jail and jaild use what the cache holds, and
// add only what a compile cannot do without.
const OnlyRequiredFills = "JAIL_CACHE_FILL=required"

// shareCache keeps the tests out of the user's own cache. The one that they get instead
// outlasts them, so that each toolchain is prepared once for all packages. A test that is
// about filling sets XDG_CACHE_HOME to a directory of its own.
func shareCache() {
	// The go command, which some tests run, would otherwise move its cache too.
	if own, err := os.UserCacheDir(); err == nil && os.Getenv("GOCACHE") == "" {
		os.Setenv("GOCACHE", filepath.Join(own, "go-build"))
	}
	os.Setenv("XDG_CACHE_HOME", filepath.Join(os.TempDir(), "jail-test-cache-"+strconv.Itoa(os.Geteuid())))
	// No test is to find the user's own images.
	os.Setenv("XDG_DATA_HOME", filepath.Join(os.TempDir(), "jail-test-data-"+strconv.Itoa(os.Geteuid())))
	if InVM() {
		// A precompiled header would take minutes there, and be lost with the machine.
		os.Setenv("JAIL_CACHE_FILL", "required")
	}
}
