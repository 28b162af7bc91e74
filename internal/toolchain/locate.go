package toolchain

// Locate finds a program as it finds a profile's tool, by a name on PATH or an absolute
// path. It returns the path to run, and the host's paths that a sandbox needs for that.
func Locate(place string) (program string, grants []string, ok bool) {
	found, ok := findTool([]string{place})
	return found.path, found.grants, ok
}

// PathWith returns a sandbox's PATH with dir in front.
func PathWith(dir string) string { return dir + ":" + systemPath }
