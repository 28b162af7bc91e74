// Package languages turns jaild's --lang flags into the profiles of the languages
// that clients may use, for the HTTP service and the MCP server alike.
package languages

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/jail/jail/internal/toolchain"
)

// Choose returns the languages that the operator has named, or for nil the built-in
// ones that are installed.
func Choose(named []string) (chosen []*toolchain.Profile, err error) {
	if named == nil {
		return installedBuiltins(), nil
	}
	for _, name := range named {
		profile, err := toolchain.Load(name)
		if err != nil {
			return nil, fmt.Errorf("--lang: %w", err)
		} else if profile.Extensions == nil {
			return nil, fmt.Errorf("--lang: the profile %s is no language", profile.Name)
		}
		chosen = append(chosen, profile)
	}
	return chosen, nil
}

func installedBuiltins() (chosen []*toolchain.Profile) {
	all, err := toolchain.List()
	if err != nil {
		slog.Warn("some profiles cannot be read", "error", err)
	}
	for _, profile := range all {
		if profile.Extensions == nil {
			continue
		}
		if profile.File != "" { // a user's profile may grant anything, so clients do not get it by default
			slog.Info("a language of your own is offered only if --lang names it", "profile", profile.File)
		} else if _, err := profile.Resolve(); !errors.Is(err, toolchain.ErrNotInstalled) {
			chosen = append(chosen, profile)
		}
	}
	return chosen
}
