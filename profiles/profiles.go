// Package profiles turns a language's or a tool's name into a sandbox that can run it.
//
//	profile, err := profiles.Load("python")
//	found, err := profile.Resolve()
//	cmd := nsjail.Cmd{Args: []string{"python3", "-V"}}
//	res, err := nsjail.Run(ctx, found.Config(nsjail.Config{}), found.Cmd(cmd))
//
// A profile is a TOML file, as docs/profiles.md describes. It grants access to
// the host, so its name or path must never come from somebody who is not
// trusted: let them choose among the names that [List] returns. To run source
// code, use package runner.
package profiles

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

var (
	// ErrUnknown means that no profile has the name.
	ErrUnknown = toolchain.ErrUnknown
	// ErrNotInstalled means that this host lacks a program that the profile needs.
	ErrNotInstalled = toolchain.ErrNotInstalled
)

// A Profile is a language, a tool or a set of grants, merged with those that it
// extends. Its fields only describe it: changing them has no effect. It is safe
// for concurrent use.
type Profile struct {
	// Name is its file's, less the extension, and is never empty.
	Name string
	// File is where it was read from. It is empty for a built-in one.
	File string
	// Description is one line, and may be empty.
	Description string
	// Extensions are those of the language's source files, each with its dot. They
	// are nil if the profile is no language.
	Extensions []string
	// Compiled is true for a language that has a compiler, and false otherwise.
	Compiled bool
	// Binary is true for a language whose files are not text, and false otherwise.
	Binary bool

	loaded *toolchain.Profile
}

// Load reads a profile. A name is looked up in $XDG_CONFIG_HOME/jail/profiles,
// then among the built-in ones. Whatever has a slash or ends in .toml is a path.
func Load(nameOrPath string) (*Profile, error) {
	loaded, err := toolchain.Load(nameOrPath)
	if err != nil {
		return nil, err
	}
	return newProfile(loaded), nil
}

// List returns the built-in profiles and the user's, by name. Those that could
// be read are returned beside the error for the others.
func List() ([]*Profile, error) {
	all, err := toolchain.List()
	list := make([]*Profile, len(all))
	for i, loaded := range all {
		list[i] = newProfile(loaded)
	}
	return list, err
}

func newProfile(p *toolchain.Profile) *Profile {
	return &Profile{
		Name: p.Name, File: p.File, Description: p.Description, Extensions: slices.Clone(p.Extensions),
		Compiled: p.Compiled(), Binary: p.Binary, loaded: p,
	}
}

// Resolve finds the profile's programs on this host, or in the image that it names, and runs
// none of them. If one is missing, the error is an [ErrNotInstalled] that names the package.
func (p *Profile) Resolve() (*Resolved, error) { return p.ResolveIn("") }

// ResolveIn is like Resolve, but looks in an image, which is written as for an
// [nsjail.Config]. [Resolved.Config] then sets that image. Empty means the profile's own, if any.
func (p *Profile) ResolveIn(image string) (*Resolved, error) {
	if p.loaded == nil {
		return nil, errors.New("a Profile must come from Load or List")
	}
	found, err := p.loaded.ResolveIn(image)
	if err != nil {
		return nil, err
	}
	return &Resolved{Tools: maps.Clone(found.Tools), found: found}, nil
}

// Resolved is a profile as it applies to this host, and comes from
// [Profile.Resolve] alone. It is safe for concurrent use.
type Resolved struct {
	// Tools holds the path of each program in the profile's tools table, which is
	// the same inside the sandbox. It is empty if the profile names none.
	Tools map[string]string

	found *toolchain.Resolved
}

// Config adds the profile's grants to base. Where both set the same thing, base
// wins: the disk size, the filter, or a mount at one path.
func (r *Resolved) Config(base nsjail.Config) nsjail.Config { return r.found.Command.Config(base) }

// Cmd puts the profile's command, if it has one, before cmd.Args and its
// environment before cmd.Env, and fills the limits that cmd leaves zero.
func (r *Resolved) Cmd(cmd nsjail.Cmd) nsjail.Cmd {
	return r.found.Command.Cmd(cmd, toolchain.Inputs{})
}

// Version runs the profile's version_command in a sandbox made from base, and
// returns the first number that it prints. It is empty if there is no such command.
func (r *Resolved) Version(ctx context.Context, base nsjail.Config) (string, error) {
	return r.found.Version(ctx, base)
}
