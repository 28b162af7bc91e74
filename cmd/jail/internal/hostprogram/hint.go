package hostprogram

import (
	"errors"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/profiles"
)

// WithHint adds to err how to run a program that the sandbox lacks or cannot
// execute. It returns any other error as it is.
func WithHint(err error, program string) error {
	missing := errors.Is(err, nsjail.ErrNotFound)
	if !missing && !errors.Is(err, nsjail.ErrNotExecutable) {
		return err
	}
	known, _ := profiles.List() // a profile that cannot be read gives no hint
	isSource := slices.ContainsFunc(known, func(p *profiles.Profile) bool { return slices.Contains(p.Extensions, path.Ext(program)) })
	switch {
	case isSource && flags.Exists(program):
		return fmt.Errorf("%w; `jail exec` runs source code", err)
	case !missing:
		return err
	case !strings.Contains(program, "/") && flags.Exists(program):
		return fmt.Errorf("%w: write ./%s to take it from the host", err, program)
	}
	if name := profileWith(program, known); name != "" {
		return fmt.Errorf("%w: add --profile %s", err, name)
	}
	if found, lookErr := exec.LookPath(program); lookErr == nil && path.IsAbs(found) {
		return fmt.Errorf("%w: to run the host's, add --ro %q, and any other folder that it needs, and name it %q", err, path.Dir(found), found)
	}
	return fmt.Errorf("%w: check the name, or bring it in with --in or --ro", err)
}

// profileWith names a language whose toolchain on this host has the program. A
// profile is better advice than --ro, because it resolves a version manager's shims.
func profileWith(program string, known []*profiles.Profile) string {
	for _, p := range known {
		if p.Extensions == nil {
			continue
		}
		if found, err := p.Resolve(); err == nil {
			for name, tool := range found.Tools {
				if program == name && flags.Exists(path.Dir(tool)+"/"+name) || program == path.Base(tool) {
					return p.Name
				}
			}
		}
	}
	return ""
}
