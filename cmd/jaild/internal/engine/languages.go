package engine

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/jail/jail/cmd/jaild/internal/languages"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// A Language is one that requests may name.
type Language struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Version is the toolchain's, and empty if it does not tell.
	Version    string   `json:"version"`
	Extensions []string `json:"extensions"`
	Compiled   bool     `json:"compiled"`
}

// Languages is a list, sorted by name.
type Languages []Language

// Find looks up a name that is not trusted.
func (all Languages) Find(name string) (Language, bool) {
	i := slices.IndexFunc(all, func(l Language) bool { return l.Name == name })
	if i < 0 {
		return Language{}, false
	}
	return all[i], true
}

// require refuses a name that is not in the list. Without it, a request could name
// any profile on this machine by its path.
func (all Languages) require(name string) (Language, error) {
	language, ok := all.Find(name)
	if !ok {
		names := make([]string, len(all))
		for i, l := range all {
			names[i] = l.Name
		}
		return language, Invalidf("the language is %.100q, and must be one of [%s]", name, strings.Join(names, ", "))
	}
	return language, nil
}

func findLanguages(ctx context.Context, named []string, config nsjail.Config) (Languages, error) {
	named = slices.Compact(slices.Sorted(slices.Values(named)))
	chosen, err := languages.Choose(named)
	if err != nil {
		return nil, err
	}
	toolchains := make([]*toolchain.Resolved, len(chosen))
	for i, p := range chosen {
		if named != nil && named[i] != p.Name { // a run loads its profile by the request's name
			return nil, fmt.Errorf("--lang takes a name here: put %s into ~/.config/jail/profiles, and write --lang %s", named[i], p.Name)
		} else if toolchains[i], err = p.Resolve(); err != nil {
			return nil, err
		}
	}
	found := make(Languages, len(chosen))
	var asking sync.WaitGroup
	for i, p := range chosen {
		asking.Go(func() {
			version, err := toolchains[i].Version(ctx, config)
			if err != nil {
				slog.Warn("a toolchain does not tell its version", "language", p.Name, "error", err)
			}
			found[i] = Language{Name: p.Name, Description: p.Description, Version: version, Extensions: p.Extensions, Compiled: p.Compiled()}
		})
	}
	asking.Wait()
	return found, nil
}
