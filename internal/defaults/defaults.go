// Package defaults holds the default sizes that the library applies without
// exporting them, and that `jail profiles show` prints.
package defaults

// Sizes in bytes.
const (
	Disk  = 256 << 20 // of /box
	Tmpfs = 64 << 20  // of any other tmpfs
)
