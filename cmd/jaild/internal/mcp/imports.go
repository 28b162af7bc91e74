package mcp

// A snippet is saved in /box, so that it litters no directory of the host. Runtimes
// look for modules beside the file, and so would miss a project in --workdir.

import (
	"path"
	"strings"

	"github.com/jail/jail/mount"
)

// withImports adds the working directory to the search paths in env.
func (s *setup) withImports(env []string) []string {
	dir := s.workdir()
	if dir == mount.Box || strings.Contains(dir, ":") { // a search path cannot hold a colon
		return env
	}
	extend := func(name, list string) string {
		own := ""
		for _, entry := range env {
			if value, ok := strings.CutPrefix(entry, name+"="); ok {
				own = value
			}
		}
		return name + "=" + strings.TrimSuffix(list+":"+own, ":")
	}
	return append(env, extend("PYTHONPATH", dir), extend("RUBYLIB", dir), extend("NODE_PATH", path.Join(dir, "node_modules")+":"+dir),
		"PYTHONDONTWRITEBYTECODE=1") // or an import would leave __pycache__ in the project
}

// aboutImports tells the model what withImports cannot mend.
func (s *setup) aboutImports() string {
	text := "The code is saved in /box as " + snippetName + ".EXT; a compiler sees no other file, so build a project with run_command. "
	if dir := s.workdir(); dir != mount.Box {
		text += "It runs in " + dir + ", whose modules Python's import and Ruby's and Node's require find by name. " +
			"But a relative import starts from /box: write require('" + path.Join(dir, "lib.js") + "'), not require('./lib.js'). "
	}
	return text
}
