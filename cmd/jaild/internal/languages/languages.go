// Package languages chooses the languages that a server lets its clients name.
package languages

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/jail/jail/profiles"
)

// Languages returns those that the operator has named, or for nil the built-in
// ones that are installed.
func Languages(named []string) (chosen []*profiles.Profile, err error) {
	if named == nil {
		return builtIn(), nil
	}
	for _, name := range named {
		profile, err := profiles.Load(name)
		if err != nil {
			return nil, fmt.Errorf("--lang: %w", err)
		} else if profile.Extensions == nil {
			return nil, fmt.Errorf("--lang: the profile %s is no language", profile.Name)
		}
		chosen = append(chosen, profile)
	}
	return chosen, nil
}

func builtIn() (chosen []*profiles.Profile) {
	all, err := profiles.List()
	if err != nil {
		slog.Warn("some profiles cannot be read", "error", err)
	}
	for _, profile := range all {
		if profile.Extensions == nil {
			continue
		}
		if profile.File != "" { // it may grant anything, and was not written for strangers
			slog.Info("a language of your own is offered only if --lang names it", "profile", profile.File)
		} else if _, err := profile.Resolve(); !errors.Is(err, profiles.ErrNotInstalled) {
			chosen = append(chosen, profile)
		}
	}
	return chosen
}
