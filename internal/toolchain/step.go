package toolchain

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
)

// A Step is one of a profile's commands, with the sandbox that it needs.
type Step struct {
	config    nsjail.Config
	limits    nsjail.Limits
	args, env []string // with placeholders
	liveEnv   []string // with placeholders, for Inputs.Live
	hostEnv   []string // NAME=VALUE from the host, in which nothing is a placeholder
	tools     map[string]string
	image     *imageFiles // nil if the tools are the host's
	cacheDir  string      // empty for a program, whose Inputs say whether it has the cache
}

// Inputs fill the placeholders of a command. An argument that needs one which is
// empty is left out.
type Inputs struct {
	// Entry is the main file, for {entry}.
	Entry string
	// Stem is its path within /box, less the extension, for {stem}.
	Stem string
	// Class is the main class, for {entry_class}, if the user has named one.
	Class string
	// Sources, CompilerFlags and Missing are the lists of the same names.
	Sources, CompilerFlags, Missing []string
	// Cache is where a program has the profile's cache, for {cache}. A compiler needs none.
	Cache string
	// Live adds the variables with which a program writes each line as it is printed.
	Live bool
}

// Config adds the step's grants to base. Where both set the same thing, base
// wins: the disk size, the filter, or a mount at one path. The exception is the image,
// which must be the one in which the tools were found.
func (s *Step) Config(base nsjail.Config) nsjail.Config {
	taken := map[string]bool{}
	for _, b := range base.Binds {
		taken[targetOf(b)] = true
	}
	for _, t := range base.Tmpfs {
		taken[path.Clean(t.Target)] = true
	}
	// The last mount at a path wins, since a profile overrides the one that it extends.
	var binds []nsjail.Bind
	for _, b := range slices.Backward(s.config.Binds) {
		if target := targetOf(b); !taken[target] {
			taken[target] = true
			binds = slices.Insert(binds, 0, b)
		}
	}
	var tmpfs []nsjail.Tmpfs
	for _, t := range slices.Backward(s.config.Tmpfs) {
		if target := path.Clean(t.Target); !taken[target] {
			taken[target] = true
			tmpfs = slices.Insert(tmpfs, 0, t)
		}
	}
	base.Binds, base.Tmpfs = append(binds, base.Binds...), append(tmpfs, base.Tmpfs...)
	if !base.HostNetwork {
		base.AllowHosts = slices.Concat(s.config.AllowHosts, base.AllowHosts)
	}
	base.Image = cmp.Or(s.config.Image, base.Image)
	base.Disk = cmp.Or(base.Disk, s.config.Disk)
	if base.Seccomp == (seccomp.Filter{}) {
		base.Seccomp = s.config.Seccomp
	}
	return base
}

// WithoutGrants keeps only the settings of config that give no access to anything.
func WithoutGrants(config nsjail.Config) nsjail.Config {
	return nsjail.Config{
		RootFS: config.RootFS, Image: config.Image, Labels: config.Labels, CgroupParent: config.CgroupParent,
		BestEffort: config.BestEffort, AllowSensitive: config.AllowSensitive,
	}
}

// Occupies reports whether config mounts anything at dir or beneath it, or a host
// directory that holds it.
func Occupies(config nsjail.Config, dir string) bool {
	overlaps := func(b nsjail.Bind) bool { return fspath.Within(targetOf(b), dir) || fspath.Within(dir, targetOf(b)) }
	return slices.ContainsFunc(config.Binds, overlaps) ||
		slices.ContainsFunc(config.Tmpfs, func(t nsjail.Tmpfs) bool { return fspath.Within(path.Clean(t.Target), dir) })
}

func targetOf(b nsjail.Bind) string {
	target, _ := filepath.Abs(cmp.Or(b.Target, b.Source)) // nsjail reports a bad one
	return target
}

// Cmd puts the step's command before cmd.Args and its environment before
// cmd.Env, and fills the limits that cmd leaves zero.
func (s *Step) Cmd(cmd nsjail.Cmd, in Inputs) nsjail.Cmd {
	l, own := &cmd.Limits, s.limits
	l.WallTime, l.CPUTime = cmp.Or(l.WallTime, own.WallTime), cmp.Or(l.CPUTime, own.CPUTime)
	l.Memory, l.Stack, l.Output = cmp.Or(l.Memory, own.Memory), cmp.Or(l.Stack, own.Stack), cmp.Or(l.Output, own.Output)
	l.CPUs, l.Pids, l.OpenFiles = cmp.Or(l.CPUs, own.CPUs), cmp.Or(l.Pids, own.Pids), cmp.Or(l.OpenFiles, own.OpenFiles)

	if s.image != nil && len(s.args) > 0 {
		// A profile's commands expect their files there, whatever the image's own directory is.
		cmd.Dir = cmp.Or(cmd.Dir, mount.Box)
	}
	values := limitValues(cmd.Limits)
	if dir := cmp.Or(in.Cache, s.cacheDir); dir != "" {
		values[cachePlaceholder] = dir
	}
	if in.Class != "" {
		values[classPlaceholder] = in.Class
	}
	maps.Copy(values, s.tools)
	if in.Entry != "" {
		values["entry"] = in.Entry
	} else if s.NeedsEntry() {
		// A bare interpreter, such as a plugin's, keeps its own small stack, so that
		// endless recursion is an exception that it survives.
		delete(values, "stack_kb")
	}
	if in.Stem != "" {
		values["stem"] = in.Stem
	}
	lists := map[string][]string{"{sources}": in.Sources, "{compiler_flags}": in.CompilerFlags, "{missing}": in.Missing}
	cmd.Args = slices.Concat(expand(s.args, values, lists), cmd.Args)
	cmd.Env = slices.Concat(expand(s.env, values, nil), s.hostEnv, cmd.Env)
	if in.Live {
		cmd.Env = append(cmd.Env, s.liveVariables(values, cmd.Env)...)
	}
	return cmd
}

// PrependPath returns env with dir first on its PATH.
func PrependPath(env []string, dir string) []string {
	return append(slices.Clip(env), "PATH="+dir+":"+pathIn(env))
}

// pathIn returns the PATH of a program that is given env.
func pathIn(env []string) string {
	dirs := systemPath
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			dirs = value
		}
	}
	return dirs
}

// NeedsEntry reports whether the command has to be told the main file. A nil Step does not.
func (s *Step) NeedsEntry() bool { return s.uses("entry") || s.uses("stem") }

// TakesClass reports whether the command can be told the main class. A nil Step cannot.
func (s *Step) TakesClass() bool { return s.uses(classPlaceholder) && s.tools[classPlaceholder] == "" }

func (s *Step) uses(placeholder string) bool {
	return s != nil && slices.ContainsFunc(slices.Concat(s.args, s.env), func(text string) bool {
		return strings.Contains(text, "{"+placeholder+"}")
	})
}
