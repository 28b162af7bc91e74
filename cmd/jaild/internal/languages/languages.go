// Package languages turns jaild's --lang and --add-lang flags into the profiles of the languages
// that clients may use, for the HTTP service and the MCP server alike.
package languages

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/jail/jail/internal/toolchain"
)

// A Choice is what the operator has asked for, by name or path. The zero value is the
// built-in languages that are installed.
type Choice struct {
	// Only takes the place of the built-in ones, unless it is nil.
	Only []string
	// Added come on top, each in the place of a built-in one of its name.
	Added []string
}

// Named returns all that the operator has named.
func (c Choice) Named() []string { return slices.Concat(c.Only, c.Added) }

// Profiles returns the languages: first those of [Choice.Named], in their order. The
// built-in ones are those that the image has, or the host if that is empty.
func (c Choice) Profiles(image string) (chosen []*toolchain.Profile, err error) {
	for i, name := range c.Named() {
		flag := "--lang"
		if i >= len(c.Only) {
			flag = "--add-lang"
		}
		profile, err := toolchain.Load(name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		} else if profile.Extensions == nil {
			return nil, fmt.Errorf("%s: the profile %s is no language", flag, profile.Name)
		}
		chosen = append(chosen, profile)
	}
	if c.Only == nil {
		chosen = append(chosen, installedBuiltins(chosen, image)...)
	}
	return chosen, nil
}

// installedBuiltins leaves out those that have the name of one in except.
func installedBuiltins(except []*toolchain.Profile, image string) (chosen []*toolchain.Profile) {
	all, err := toolchain.List()
	if err != nil {
		slog.Warn("some profiles cannot be read", "error", err)
	}
	for _, profile := range all {
		if profile.Extensions == nil || slices.ContainsFunc(except, func(p *toolchain.Profile) bool { return p.Name == profile.Name }) {
			continue
		}
		if profile.File != "" { // a user's profile may grant anything, so clients do not get it by default
			slog.Info("a language of your own is offered only if --add-lang or --lang names it", "profile", profile.File)
		} else if _, err := profile.ResolveIn(image); !errors.Is(err, toolchain.ErrNotInstalled) {
			chosen = append(chosen, profile)
		}
	}
	return chosen
}
