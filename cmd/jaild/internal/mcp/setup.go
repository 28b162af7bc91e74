package mcp

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/jail/jail/cmd/jaild/internal/notebook"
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
	shell        string
	allowApply   bool
	patchDir     string
	initialFiles []nsjail.File
	languages    map[string]*toolchain.Profile // those that run_code accepts
	caches       []*toolcache.Cache            // those that workspaces see
}

func newSetup(o Options) (*setup, error) {
	mix, err := o.Languages.Mix(o.Profile, o.Config, o.Cmd.Limits)
	if err != nil {
		return nil, err
	} else if mix.LeftOut != nil {
		return nil, mix.LeftOut
	}
	s := &setup{config: mix.Config, initialFiles: o.Cmd.In, languages: map[string]*toolchain.Profile{}}
	s.shell, s.allowApply, s.patchDir = "bash", o.AllowApply, o.PatchDir
	s.cmd = nsjail.Cmd{Dir: cmp.Or(o.Cmd.Dir, mount.Box), Limits: mix.Limits, Env: mix.Env}
	cached := map[string]*toolchain.Resolved{}
	for i, profile := range mix.Profiles {
		found := mix.Resolved[i]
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
	if (o.AllowApply || o.PatchDir != "") && s.copyOnWriteGrants() == 0 {
		return nil, errors.New("--allow-apply and --save-changes need a copy-on-write grant: add --cow DIR")
	}
	return s, nil
}

func (s *setup) languageNames() []string { return slices.Sorted(maps.Keys(s.languages)) }

func (s *server) open(ctx context.Context, name string) (*workspace, error) {
	config, caches := s.mountCaches(ctx)
	if name != defaultName {
		config.Publish = nil // A port of the host can lead to only one.
	}
	limits := s.cmd.Limits
	limits.Output, limits.CPUTime = nsjail.Unlimited, nsjail.Unlimited // Meters enforce these.
	inner, err := nsjail.NewWorkspace(ctx, config, nsjail.WorkspaceOptions{Limits: limits, TTL: forever, In: s.initialFiles})
	if err != nil {
		return nil, err
	}
	return &workspace{Workspace: inner, caches: caches, turn: make(chan struct{}, 1), kernels: map[string]*notebook.Kernel{}}, nil
}

// checkStarts starts a shell as a call would, to find out whether the setup works. It
// settles for sh in an image that has no Bash.
func (s *setup) checkStarts(ctx context.Context) error {
	cmd := s.shellCmd()
	cmd.Args, cmd.In = append(cmd.Args, ""), s.initialFiles
	_, err := nsjail.Run(ctx, s.config, cmd)
	if errors.Is(err, nsjail.ErrNotFound) && s.config.Image != "" && s.shell != "sh" {
		s.shell = "sh"
		return s.checkStarts(ctx)
	}
	return err
}

func (s *setup) workdir() string {
	if path.IsAbs(s.cmd.Dir) {
		return path.Clean(s.cmd.Dir)
	}
	return path.Join(mount.Box, s.cmd.Dir)
}
