// Package defaults holds the sizes that the library applies without exporting
// them, and that the CLI must know too.
package defaults

// Sizes in bytes.
const (
	Disk  = 256 << 20 // of /box
	Tmpfs = 64 << 20  // of any other tmpfs

	MaxSource      = 256 << 20 // of all the files of a source
	MaxPluginFrame = 16 << 20  // of one message to or from a plugin
)
