package engine

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/jail/jail/internal/toolchain"
)

// A Language is one that requests may name.
type Language struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Version is the toolchain's, and empty if it does not tell.
	Version    string   `json:"version"`
	Extensions []string `json:"extensions"`
	Compiled   bool     `json:"compiled"`
	// Judge0 holds the ids that an operator's profile claims. Those that go with a
	// profile's name are not among them.
	Judge0 toolchain.Judge0 `json:"judge0,omitzero"`

	// family is the language of which this is a kind. Only its own machine knows it.
	family string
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

func (all Languages) names() []string {
	names := make([]string, len(all))
	for i, l := range all {
		names[i] = l.Name
	}
	return names
}

// require refuses a name that is not in the list. Without it, a request could name
// any profile on this machine by its path.
func (all Languages) require(name string) (Language, error) {
	language, ok := all.Find(name)
	if !ok {
		return language, Invalidf("the language is %.100q, and must be one of [%s]", name, strings.Join(all.names(), ", "))
	}
	return language, nil
}

// findLanguages also returns the toolchain of each.
func findLanguages(ctx context.Context, options Options) (Languages, []*toolchain.Resolved, error) {
	choice := options.Languages
	chosen, err := choice.Profiles(options.Config.Image)
	if err != nil {
		return nil, nil, err
	}
	slices.SortStableFunc(chosen, func(a, b *toolchain.Profile) int { return strings.Compare(a.Name, b.Name) })
	for _, name := range choice.Named() { // a run loads its profile by the request's name
		if !slices.ContainsFunc(chosen, func(p *toolchain.Profile) bool { return p.Name == name }) {
			return nil, nil, fmt.Errorf("--lang takes a name here, as does --add-lang: put %s into ~/.config/jail/profiles, and write --lang %s", name, strings.TrimSuffix(filepath.Base(name), ".toml"))
		}
	}
	chosen = slices.CompactFunc(chosen, func(a, b *toolchain.Profile) bool { return a.Name == b.Name })
	if err := checkJudge0IDs(chosen); err != nil {
		return nil, nil, err
	}
	toolchains := make([]*toolchain.Resolved, len(chosen))
	for i, p := range chosen {
		if toolchains[i], err = p.ResolveIn(options.Config.Image); err != nil {
			return nil, nil, err
		}
	}
	found := make(Languages, len(chosen))
	var asking sync.WaitGroup
	for i, p := range chosen {
		asking.Go(func() {
			version, err := toolchains[i].Version(ctx, options.Config)
			if err != nil {
				slog.Warn("a toolchain does not tell its version", "language", p.Name, "error", err)
			}
			found[i] = Language{Name: p.Name, Description: p.Description, Version: version, Extensions: p.Extensions, Compiled: p.Compiled(), family: p.Family()}
			if p.File != "" && p.Judge0.IDs != nil {
				found[i].Judge0 = p.Judge0
			}
		})
	}
	asking.Wait()
	return found, toolchains, nil
}

// checkJudge0IDs refuses an id that two of the operator's profiles claim.
func checkJudge0IDs(chosen []*toolchain.Profile) error {
	claimedBy := map[int]string{}
	for _, p := range chosen {
		if p.File == "" {
			continue
		}
		for _, id := range p.Judge0.IDs {
			if other := claimedBy[id]; other != "" && other != p.File {
				return fmt.Errorf("both %s and %s have %d in judge0.ids", other, p.File, id)
			}
			claimedBy[id] = p.File
		}
	}
	return nil
}
