// Package hostprogram deals with a program that is named on the command line and
// lies on the host: it copies the program into the sandbox, or says how to.
package hostprogram

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
)

// CopyIn adds cmd's program to cmd.In if it is given as a relative path, unless a
// copy or a grant already puts it there.
func CopyIn(config nsjail.Config, cmd *nsjail.Cmd) error {
	program := cmd.Args[0]
	if path.IsAbs(program) || !strings.Contains(program, "/") || isProvided(config, *cmd) {
		return nil
	}
	switch exists := flags.Exists(program); {
	case !exists && cmd.Dir != "":
		return nil // the working directory may be a system directory that has it
	case !exists:
		return fmt.Errorf("%w: %q does not exist on the host", nsjail.ErrNotFound, program)
	case flags.IsDir(program):
		return fmt.Errorf("%w: %q is a folder", nsjail.ErrNotExecutable, program)
	case slices.ContainsFunc(config.Binds, func(b nsjail.Bind) bool { return path.Clean(b.Target) == mount.Box }):
		return fmt.Errorf("%q would be copied into the host folder that is granted as /box: grant it with --ro, and give its path inside", program)
	}
	name := path.Clean(program)
	if !filepath.IsLocal(name) {
		name = path.Base(name)
	}
	if cmd.Dir != "" || name != path.Clean(program) {
		cmd.Args[0] = path.Join(mount.Box, name)
	}
	cmd.In = append(cmd.In, nsjail.File{Name: name, Host: program})
	return nil
}

// isProvided reports whether cmd's relative program lies within a copy or a grant.
func isProvided(config nsjail.Config, cmd nsjail.Cmd) bool {
	inside := path.Join(cmd.Dir, cmd.Args[0])
	if !path.IsAbs(inside) {
		inside = path.Join(mount.Box, inside)
	}
	copied := func(f nsjail.File) bool { return fspath.Within(inside, path.Join(mount.Box, f.Name)) }
	granted := func(b nsjail.Bind) bool {
		target, _ := filepath.Abs(cmp.Or(b.Target, b.Source)) // nsjail reports a bad path
		return fspath.Within(inside, target)
	}
	return slices.ContainsFunc(cmd.In, copied) || slices.ContainsFunc(config.Binds, granted)
}
