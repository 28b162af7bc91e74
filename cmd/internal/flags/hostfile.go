package flags

import "os"

// Exists reports whether name is there, if only as a broken link.
func Exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// IsDir reports whether name leads to a directory.
func IsDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}
