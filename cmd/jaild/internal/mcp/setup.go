package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/cmd/jaild/internal/languages"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
)

// A setup is what the operator's options come to on this host.
type setup struct {
	config    nsjail.Config
	cmd       nsjail.Cmd
	seed      []nsjail.File
	languages map[string]*toolchain.Profile
}

func newSetup(o Options) (*setup, error) {
	s := &setup{config: o.Config, seed: o.Cmd.In, languages: map[string]*toolchain.Profile{}}
	s.cmd = nsjail.Cmd{Dir: o.Cmd.Dir, Limits: o.Cmd.Limits}
	chosen, err := chooseProfiles(o)
	if err != nil {
		return nil, err
	}
	// A sandbox's mounts are fixed at its start, so it gets every toolchain at once.
	var searchPath []string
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
		for _, entry := range own.Env {
			if list, ok := strings.CutPrefix(entry, "PATH="); ok {
				// Each list ends in the system's directories, which so stay last.
				dirs := filepath.SplitList(list)
				searchPath = append(slices.DeleteFunc(searchPath, func(dir string) bool { return slices.Contains(dirs, dir) }), dirs...)
			}
		}
		if isLanguage(profile) && s.languages[profile.Name] == nil {
			s.languages[profile.Name] = profile
		}
	}
	if searchPath != nil {
		s.cmd.Env = append(s.cmd.Env, "PATH="+strings.Join(searchPath, ":"))
	}
	s.cmd.Env = append(s.cmd.Env, o.Cmd.Env...)
	if slices.ContainsFunc(s.config.Binds, func(b nsjail.Bind) bool { return path.Clean(b.Target) == mount.Box }) {
		return nil, errors.New("/box is the workspace's own: grant the folder at another path, and start there with --workdir")
	}
	if s.config.Seccomp == seccomp.Strict() {
		return nil, errors.New("the strict filter leaves a shell unable to start commands: add --seccomp default")
	}
	return s, nil
}

func isLanguage(p *toolchain.Profile) bool { return p.Extensions != nil && !p.Binary }

// chooseProfiles returns the operator's profile, if any, and then the languages.
func chooseProfiles(o Options) (chosen []*toolchain.Profile, err error) {
	if o.Profile != "" {
		profile, err := toolchain.Load(o.Profile)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, profile)
	}
	named, err := languages.Choose(o.Languages)
	for _, profile := range named {
		switch {
		case o.Languages != nil && profile.Binary:
			return nil, fmt.Errorf("--lang: the profile %s is no language with source text", profile.Name)
		case o.Languages != nil || !profile.Binary && (o.Profile == "" || profile.Name != chosen[0].Name):
			chosen = append(chosen, profile)
		}
	}
	return chosen, err
}

func (s *setup) languageNames() []string { return slices.Sorted(maps.Keys(s.languages)) }

func (s *setup) open(ctx context.Context) (*nsjail.Sandbox, error) {
	sandbox, err := nsjail.NewSandbox(ctx, s.config)
	if err != nil {
		return nil, err
	}
	if err := sandbox.CopyIn(ctx, s.seed...); err != nil {
		return nil, errors.Join(err, sandbox.Close())
	}
	return sandbox, nil
}

// try starts a shell as a call would.
func (s *setup) try(ctx context.Context) error {
	cmd := s.cmd
	cmd.Args, cmd.In = []string{shell, "-c", ""}, s.seed
	_, err := nsjail.Run(ctx, s.config, cmd)
	return err
}

func (s *setup) workdir() string {
	if path.IsAbs(s.cmd.Dir) {
		return path.Clean(s.cmd.Dir)
	}
	return path.Join(mount.Box, s.cmd.Dir)
}

func (s *setup) replacesTmp() bool {
	return slices.ContainsFunc(s.config.Tmpfs, func(t nsjail.Tmpfs) bool { return path.Clean(t.Target) == "/tmp" }) ||
		slices.ContainsFunc(s.config.Binds, func(b nsjail.Bind) bool { return path.Clean(cmp.Or(b.Target, b.Source)) == "/tmp" })
}

// instructions tell the model what it has, so that it need not find out by failing.
func (s *setup) instructions() string {
	lines := []string{
		"These tools run code in a Linux sandbox. Each workspace keeps its files in /box until it is reset or has been idle for long; " +
			"new_workspace in a result means that the call found none of the earlier files. The system's folders are read-only.",
		"Commands start in " + s.workdir() + ".",
	}
	if !s.replacesTmp() {
		lines = append(lines, "Files in /tmp cannot be executed: build programs in /box, and set TMPDIR=/box for a tool that runs its temporary files.")
	}
	limits := s.cmd.Limits.WithDefaults()
	if limits.WallTime > 0 {
		lines = append(lines, fmt.Sprintf("A run may take %v.", limits.WallTime))
	}
	if limits.Memory > 0 {
		lines = append(lines, "A run may use "+units.FormatSize(limits.Memory)+" of memory.")
	}
	for _, b := range s.config.Binds {
		access := "Readable: "
		if b.Writable {
			access = "Writable, and kept on the host: "
		}
		target, _ := filepath.Abs(cmp.Or(b.Target, b.Source)) // try has refused a bad one
		lines = append(lines, access+target)
	}
	switch {
	case s.config.HostNetwork:
		lines = append(lines, "The network is the host's.")
	case len(s.config.AllowHosts) > 0:
		lines = append(lines, "The proxy in $https_proxy reaches only: "+strings.Join(s.config.AllowHosts, ", "))
	default:
		lines = append(lines, "There is no network.")
	}
	return strings.Join(append(lines, "Only the user can change these grants and limits, in this server's configuration."), "\n")
}
