package toolchain

// This file has the variables that make a runtime write each line as it is printed.

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
)

// findLibstdbuf returns the library with which stdbuf(1) changes the buffering of C's
// streams, or nothing. Every sandbox sees these directories.
func findLibstdbuf(root fs.FS) string {
	for _, dir := range []string{"usr/libexec", "usr/lib", "usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu"} {
		library := dir + "/coreutils/libstdbuf.so"
		if _, err := fs.Stat(root, library); err == nil {
			return "/" + library
		}
	}
	return ""
}

var hostLibstdbuf = sync.OnceValue(func() string { return findLibstdbuf(os.DirFS("/")) })

func (s *Step) libstdbuf() string {
	if s.image != nil {
		return findLibstdbuf(s.image)
	}
	return hostLibstdbuf()
}

// liveVariables returns the step's live_env. Its variables work together, so there are
// none if one lacks a value or is among the others that the program gets.
func (s *Step) liveVariables(values map[string]string, others []string) []string {
	for _, entry := range s.liveEnv {
		name, _, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(others, func(other string) bool { return strings.HasPrefix(other, name+"=") }) {
			return nil
		}
	}
	if library := s.libstdbuf(); library != "" && values[stdbufPlaceholder] == "" {
		values[stdbufPlaceholder] = library
	}
	if env := expand(s.liveEnv, values, nil); len(env) == len(s.liveEnv) {
		return env
	}
	return nil
}

// LiveEnv returns the profile's live_env for any command, which is nothing if it has
// placeholders. What those load is meant for the language's own programs.
func (p *Profile) LiveEnv() []string {
	env := envList(p.live.env)
	if fixed := expand(env, nil, nil); len(fixed) == len(env) {
		return fixed
	}
	return nil
}
