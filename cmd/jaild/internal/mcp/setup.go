package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/toolcache"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
)

// A setup is what every workspace and every run starts from: the operator's
// options, merged with the profiles that they name.
type setup struct {
	config       nsjail.Config
	cmd          nsjail.Cmd
	initialFiles []nsjail.File
	languages    map[string]*toolchain.Profile // those that run_code accepts
	caches       []*toolcache.Cache            // those that workspaces see
}

func newSetup(o Options) (*setup, error) {
	s := &setup{config: o.Config, initialFiles: o.Cmd.In, languages: map[string]*toolchain.Profile{}}
	s.cmd = nsjail.Cmd{Dir: o.Cmd.Dir, Limits: o.Cmd.Limits}
	chosen, err := chooseProfiles(o)
	if err != nil {
		return nil, err
	}
	// A sandbox's mounts are fixed at its start, so it gets every toolchain at once.
	var searchPath []string
	cached := map[string]*toolchain.Resolved{}
	for i, profile := range chosen {
		found, err := profile.Resolve()
		if err != nil {
			return nil, err
		}
		s.config = found.Command.Config(s.config)
		own := found.Command.Cmd(nsjail.Cmd{Limits: s.cmd.Limits}, toolchain.Inputs{})
		if i == 0 && o.Profile != "" {
			s.cmd.Env, s.cmd.Limits = own.Env, own.Limits
		} else if profile.SharesEnv() {
			// They go first, so that those of the operator's profile override them.
			s.cmd.Env = slices.Concat(own.Env, s.cmd.Env)
		}
		s.cmd.Env = slices.Concat(profile.LiveEnv(), s.cmd.Env)
		searchPath = extendPath(searchPath, own.Env)
		if c := found.Cache; c != nil && (c.ForPrograms || c.ForCommands) && cached[profile.Name] == nil {
			cached[profile.Name] = found
		}
		if profile.Extensions != nil && !profile.Binary && s.languages[profile.Name] == nil {
			s.languages[profile.Name] = profile
		}
	}
	if !s.replacesTmp() {
		s.config.Tmpfs = append(slices.Clip(s.config.Tmpfs), nsjail.Tmpfs{Target: "/tmp", Size: defaults.Disk})
	}
	if searchPath != nil {
		s.cmd.Env = append(s.cmd.Env, "PATH="+strings.Join(searchPath, ":"))
	}
	s.cmd.Env = append(s.cmd.Env, o.Cmd.Env...)
	// These come last, because whether a cache is trusted depends on all the grants.
	for _, name := range slices.Sorted(maps.Keys(cached)) {
		cache := toolcache.New(name, cached[name], s.config)
		s.caches, s.cmd.Env = append(s.caches, cache), cache.ExtendPath(s.cmd.Env)
	}
	if slices.ContainsFunc(s.config.Binds, func(b nsjail.Bind) bool { return path.Clean(b.Target) == mount.Box }) {
		return nil, errors.New("/box is the workspace's own: grant the folder at another path, and start there with --workdir")
	}
	if s.config.Seccomp == seccomp.Strict() {
		return nil, errors.New("the strict filter leaves a shell unable to start commands: add --seccomp default")
	}
	return s, nil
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

// chooseProfiles returns the operator's profile, if any, and then the languages.
func chooseProfiles(o Options) (chosen []*toolchain.Profile, err error) {
	if o.Profile != "" {
		profile, err := toolchain.Load(o.Profile)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, profile)
	}
	offered, err := o.Languages.Profiles()
	for i, profile := range offered {
		isNamed := i < len(o.Languages.Named())
		if isNamed && profile.Binary {
			return nil, fmt.Errorf("--lang: the profile %s is no language with source text", profile.Name)
		}
		// The operator's profile replaces a default language of the same name.
		replaced := !isNamed && o.Profile != "" && profile.Name == chosen[0].Name
		if !profile.Binary && !replaced {
			chosen = append(chosen, profile)
		}
	}
	return chosen, err
}

func (s *setup) languageNames() []string { return slices.Sorted(maps.Keys(s.languages)) }

func (s *server) open(ctx context.Context) (*workspace, error) {
	config, caches := s.mountCaches(ctx)
	sandbox, err := nsjail.NewSandbox(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := sandbox.CopyIn(ctx, s.initialFiles...); err != nil {
		return nil, errors.Join(err, sandbox.Close())
	}
	return &workspace{Sandbox: sandbox, caches: caches}, nil
}

// checkStarts starts a shell as a call would, to find out whether the setup works.
func (s *setup) checkStarts(ctx context.Context) error {
	cmd := s.cmd
	cmd.Args, cmd.In = []string{shell, "-c", ""}, s.initialFiles
	_, err := nsjail.Run(ctx, s.config, cmd)
	return err
}

func (s *setup) workdir() string {
	if path.IsAbs(s.cmd.Dir) {
		return path.Clean(s.cmd.Dir)
	}
	return path.Join(mount.Box, s.cmd.Dir)
}
