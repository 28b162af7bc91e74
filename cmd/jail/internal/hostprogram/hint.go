package hostprogram

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/jail/internal/advice"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/profiles"
)

// WithHint adds to err how to run a program that the sandbox lacks or cannot
// execute. It returns any other error as it is.
func WithHint(err error, program string) error {
	return withHint(err, program, func(path string, pairs []string) string {
		return "add " + advice.Words(pairs...) + " and name it " + advice.Words(path)
	})
}

// WithCommand is WithHint for `jail run`, where a hint can be the whole command.
func WithCommand(err error, program string, line func() advice.Line) error {
	if cannotStart(err) && flags.Exists(program) && isSource(program) {
		return fmt.Errorf("%w; `jail exec` runs source code", err)
	}
	return withHint(err, program, func(path string, pairs []string) string {
		return "try: " + line().With(pairs...).Renamed(program, path).String()
	})
}

func cannotStart(err error) bool {
	return errors.Is(err, nsjail.ErrNotFound) || errors.Is(err, nsjail.ErrNotExecutable)
}

func isSource(program string) bool {
	known, _ := profiles.List() // a profile that cannot be read gives no hint
	return slices.ContainsFunc(known, func(p *profiles.Profile) bool { return slices.Contains(p.Extensions, path.Ext(program)) })
}

func withHint(err error, program string, howToGrant func(path string, pairs []string) string) error {
	if !cannotStart(err) {
		return err
	}
	missing := errors.Is(err, nsjail.ErrNotFound)
	if missing && !strings.Contains(program, "/") && flags.Exists(program) {
		return fmt.Errorf("%w: write ./%s to take it from the host", err, program)
	}
	if name := profileWith(program); name != "" && missing {
		return fmt.Errorf("%w: add --profile %s", err, name)
	}
	// A program that is there and cannot run is helped only if it lacks its interpreter.
	if found, pairs := advice.Installed(program); pairs != nil && (missing || len(pairs) > 2) {
		return fmt.Errorf("%w; to run the host's, %s", err, howToGrant(found, pairs))
	} else if !missing {
		return err
	}
	return fmt.Errorf("%w: check the name, or bring it in with --in or --ro", err)
}

// profileWith names a language whose toolchain on this host has the program. A
// profile is better advice than --ro, because it resolves a version manager's shims.
func profileWith(program string) string {
	known, _ := profiles.List() // a profile that cannot be read gives no hint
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
