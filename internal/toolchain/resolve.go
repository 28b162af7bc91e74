package toolchain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/imagestore"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
)

// systemPath is the PATH of a sandbox.
const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Resolved is a profile as it applies to this host. Its fields are for reading.
type Resolved struct {
	// Image is the ID of the image that holds the tools, and empty if they are the host's.
	Image string
	// Tools holds the path of each program in [tools], which is the same inside
	// the sandbox. It is empty if the profile names none.
	Tools map[string]string
	// Command is what `jail run --profile` runs, and is never nil. Where the
	// profile has no command, it adds only grants, environment and limits.
	Command *Step
	// Run runs source code or what was compiled from it. It is nil if the profile
	// is no language.
	Run *Step
	// Compile is nil if the language needs no compiler.
	Compile *Step
	// Check exits with an error if the file {entry} cannot be parsed. It has a compiler's
	// limits, and is nil if the language has a compiler or no source.check.
	Check *Step
	// Out names what Compile leaves in /box, and is nil without it.
	Out []string
	// ToolBinds are those of the steps' grants that hold the tools themselves.
	ToolBinds []nsjail.Bind
	// Cache is nil if the profile has none.
	Cache *Cache

	depends []string
	version *Step
}

// Resolve finds the profile's programs on this host, or in its image, and runs none of
// them. If one is missing, the error is an [ErrNotInstalled] that names the package.
func (p *Profile) Resolve() (*Resolved, error) { return p.ResolveIn("") }

// ResolveIn is Resolve for sandboxes with an image, which takes the place of the profile's
// own unless it is empty.
func (p *Profile) ResolveIn(image string) (*Resolved, error) {
	tools, err := p.findTools(cmp.Or(image, p.Image))
	if err != nil {
		return nil, err
	}
	config, err := p.grants(tools)
	if err != nil {
		return nil, err
	}
	r := &Resolved{Tools: tools.paths, ToolBinds: tools.binds, Out: p.out, depends: p.cache.depends}
	r.Command = tools.step(append([]string{}, p.command...), p.program, config) // never nil
	r.Image = r.Command.config.Image
	for _, name := range p.PassEnv {
		if value, set := os.LookupEnv(name); set {
			r.Command.hostEnv = append(r.Command.hostEnv, name+"="+value)
		}
	}
	r.Run = tools.step(p.run, p.program, config)
	if r.Run != nil {
		r.Run.hostEnv = r.Command.hostEnv
		r.Run.liveEnv = envList(p.live.env)
	}
	r.Command.liveEnv = p.LiveEnv()

	isWritable := func(b nsjail.Bind) bool { return b.Writable || b.CopyOnWrite }
	readOnly := nsjail.Config{Tmpfs: p.tmpfs, Binds: slices.DeleteFunc(slices.Clone(config.Binds), isWritable)}
	r.version = tools.step(p.versionCommand, stage{env: p.program.env, limits: nsjail.Limits{WallTime: 20 * time.Second, Output: 64 << 10}}, readOnly)
	compiler := p.compiler
	compiler.cacheDir = CacheDir
	compiler.limits.WallTime = cmp.Or(compiler.limits.WallTime, 30*time.Second)
	compiler.limits.Memory = cmp.Or(compiler.limits.Memory, 1<<30)
	compiler.limits.Output = cmp.Or(compiler.limits.Output, 1<<20)
	r.Compile = tools.step(p.compile, compiler, readOnly)
	if !p.Compiled() {
		r.Check = tools.step(p.syntaxCheck, stage{env: p.program.env, limits: compiler.limits}, config)
	}
	r.Cache = p.resolveCache(tools, compiler, readOnly)
	return r, nil
}

// foundTools are a profile's tools on this host.
type foundTools struct {
	paths map[string]string // by the tool's name
	binds []nsjail.Bind     // what a sandbox needs to run them
	dirs  []string          // what its PATH needs beyond searchPath

	searchPath string      // the sandbox's usual PATH
	image      *imageFiles // nil if they are the host's
}

func (p *Profile) findTools(imageName string) (*foundTools, error) {
	t := &foundTools{paths: map[string]string{}, searchPath: systemPath}
	find, glob := findTool, newestFirst
	if imageName != "" {
		image, err := imagestore.Open(context.Background(), imageName)
		if err != nil {
			return nil, err
		}
		defer image.Close()
		t.image = &imageFiles{image}
		t.searchPath, find, glob = t.image.searchPath(), t.image.findTool, t.image.newestFirst
	}
	for _, name := range slices.Sorted(maps.Keys(p.tools)) {
		found, ok := find(p.tools[name])
		if !ok {
			return nil, p.notInstalled(p.tools[name][0], imageName)
		}
		t.paths[name] = found.path
		for _, dir := range found.grants {
			t.binds = append(t.binds, nsjail.Bind{Source: dir})
		}
		if dir := filepath.Dir(found.path); !slices.Contains(append(filepath.SplitList(t.searchPath), t.dirs...), dir) {
			t.dirs = append(t.dirs, dir)
		}
	}
	if len(p.requires) > 0 && !slices.ContainsFunc(p.requires, func(pattern string) bool { return glob(pattern) != nil }) {
		return nil, p.notInstalled(p.requires[0], imageName)
	}
	return t, nil
}

// step returns nil if args is nil, as it is for a command that the profile lacks.
func (t *foundTools) step(args []string, s stage, config nsjail.Config) *Step {
	if args == nil {
		return nil
	}
	config.Disk = s.disk
	step := &Step{config: config, limits: s.limits, args: args, tools: t.paths, cacheDir: s.cacheDir}
	step.env = envList(s.env)
	if t.image != nil {
		step.image, step.config.Image = t.image, t.image.ID
	}
	// An image's PATH is stated too, for those who add to it.
	if _, own := s.env["PATH"]; !own && (t.dirs != nil || t.searchPath != systemPath) {
		step.hostEnv = []string{"PATH=" + strings.Join(append(slices.Clip(t.dirs), t.searchPath), ":")}
	}
	return step
}

func envList(variables map[string]string) (env []string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env
}

func (p *Profile) notInstalled(program, image string) error {
	if image != "" {
		return fmt.Errorf("%s %w in the image %s, and the profile %s needs it", program, ErrNotInstalled, image, p.Name)
	} else if p.packageName == "" {
		return fmt.Errorf("%s %w, and the profile %s needs it", program, ErrNotInstalled, p.Name)
	}
	return fmt.Errorf("%s %w, and the profile %s needs it: on Debian or Ubuntu, `apt install %s`", program, ErrNotInstalled, p.Name, p.packageName)
}

func (p *Profile) grants(tools *foundTools) (config nsjail.Config, err error) {
	config = nsjail.Config{Binds: slices.Clone(tools.binds), Tmpfs: p.tmpfs, AllowHosts: p.hosts}
	for _, g := range p.binds {
		if g.forHostTools && tools.image != nil {
			continue
		} else if g.optional {
			if _, err := os.Stat(g.Source); errors.Is(err, fs.ErrNotExist) {
				continue
			}
		}
		config.Binds = append(config.Binds, g.Bind)
	}
	switch p.seccomp {
	case "", "default":
	case "strict":
		config.Seccomp = seccomp.Strict()
	case "debug":
		config.Seccomp = seccomp.Debug()
	default:
		if config.Seccomp, err = seccomp.Load(p.seccomp); err != nil {
			err = fmt.Errorf("profile %s: %w", p.Name, err)
		}
	}
	return config, err
}

// Version runs the profile's version_command in a sandbox made from base, and
// returns the first number that it prints. It is empty if there is no such command.
func (r *Resolved) Version(ctx context.Context, base nsjail.Config) (string, error) {
	if r.version == nil {
		return "", nil
	}
	cmd := r.version.Cmd(nsjail.Cmd{}, Inputs{})
	cmd.Limits.CPUWait = defaults.CPUWait(cmd.Limits.WallTime)
	result, err := nsjail.Run(ctx, r.version.Config(base), cmd)
	if err != nil {
		return "", err
	}
	output := string(result.Stdout) + "\n" + string(result.Stderr)
	if result.Status == nsjail.OK {
		for word := range strings.FieldsFuncSeq(output, func(r rune) bool { return r != '.' && (r < '0' || r > '9') }) {
			if number := strings.Trim(word, "."); strings.Contains(number, ".") {
				return number, nil
			}
		}
	}
	return "", fmt.Errorf("the version command gave no version (%s): %.200q", result.Status, strings.TrimSpace(output))
}
