package mcp

// A snippet is saved in /box, so that it litters no directory of the host. Runtimes
// look for modules beside the file, and so would miss a project in --workdir.

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/mount"
)

// withImports adds the working directory to the search paths in env.
func (s *setup) withImports(language *toolchain.Profile, env []string) []string {
	workdir := s.workdir()
	if workdir == mount.Box || strings.Contains(workdir, ":") { // a search path cannot hold a colon
		return env
	}
	paths, others := language.Imports()
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		var dirs []string
		for _, dir := range paths[name] {
			dirs = append(dirs, path.Join(workdir, dir))
		}
		if earlier := lookupEnv(env, name); earlier != "" {
			dirs = append(dirs, strings.TrimSuffix(earlier, ":"))
		}
		env = append(env, name+"="+strings.Join(dirs, ":"))
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		env = append(env, name+"="+others[name])
	}
	return env
}

// lookupEnv returns the value of a variable's last entry, which is the one that counts.
func lookupEnv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// aboutImports tells the model which imports work in run_code, and which do not.
func (s *setup) aboutImports() string {
	text := "The code is saved in /box as " + snippetName + ".EXT; a compiler sees no other file, so build a project with run_command. "
	if dir := s.workdir(); dir != mount.Box {
		text += "It runs in " + dir + ", whose modules Python's import and Ruby's and Node's require find by name. " +
			"But a relative import starts from /box: write require('" + path.Join(dir, "lib.js") + "'), not require('./lib.js'). "
	}
	return text
}
