package languages

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// A Mix is what a workspace needs to have several profiles at once, since its mounts are
// fixed at its start.
type Mix struct {
	Config nsjail.Config
	Env    []string
	Limits nsjail.Limits
	// Profiles holds the operator's profile, if any, and then the languages. Resolved has
	// the toolchain of each.
	Profiles []*toolchain.Profile
	Resolved []*toolchain.Resolved
	// LeftOut says why a language that the operator has named is missing. It is nil if none is.
	LeftOut error
}

// Mix adds a profile, which may be empty, and the languages to config. Only that profile
// fills in limits.
func (c Choice) Mix(profile string, config nsjail.Config, limits nsjail.Limits) (*Mix, error) {
	m := &Mix{Config: config, Limits: limits}
	if err := m.choose(c, profile); err != nil {
		return nil, err
	}
	var searchPath []string
	for i, p := range m.Profiles {
		found, err := p.ResolveIn(m.Config.Image)
		if err != nil {
			return nil, err
		}
		m.Config, m.Resolved = found.Command.Config(m.Config), append(m.Resolved, found)
		own := found.Command.Cmd(nsjail.Cmd{Limits: m.Limits}, toolchain.Inputs{})
		if i == 0 && profile != "" {
			m.Env, m.Limits = own.Env, own.Limits
		} else if p.SharesEnv() {
			// They go first, so that those of the operator's profile override them.
			m.Env = slices.Concat(own.Env, m.Env)
		}
		m.Env = slices.Concat(p.LiveEnv(), m.Env)
		searchPath = extendPath(searchPath, own.Env)
	}
	if searchPath != nil {
		m.Env = append(m.Env, "PATH="+strings.Join(searchPath, ":"))
	}
	return m, nil
}

func (m *Mix) choose(c Choice, profile string) error {
	image := m.Config.Image
	if profile != "" {
		p, err := toolchain.Load(profile)
		if err != nil {
			return err
		}
		m.Profiles, image = append(m.Profiles, p), cmp.Or(image, p.Image)
	}
	offered, err := c.Profiles(image)
	for i, p := range offered {
		switch isNamed := i < len(c.Named()); {
		case p.Binary && isNamed:
			m.LeftOut = fmt.Errorf("--lang: the profile %s is no language with source text", p.Name)
		case p.Image != "" && image == "":
			m.LeftOut = fmt.Errorf("the language %s has an image, and a workspace has one for all its languages: add --image %s", p.Name, p.Image)
		case !isNamed && profile != "" && p.Name == m.Profiles[0].Name: // the operator's profile replaces a default language
		case !p.Binary:
			m.Profiles = append(m.Profiles, p)
		}
	}
	return err
}

// extendPath appends the directories of any PATH in env. One that is there already
// moves to the end, so the system's directories, with which each PATH ends, stay last.
func extendPath(searchPath, env []string) []string {
	for _, entry := range env {
		if list, ok := strings.CutPrefix(entry, "PATH="); ok {
			dirs := filepath.SplitList(list)
			searchPath = slices.DeleteFunc(searchPath, func(dir string) bool { return slices.Contains(dirs, dir) })
			searchPath = append(searchPath, dirs...)
		}
	}
	return searchPath
}
