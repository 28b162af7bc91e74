package runner

import (
	"cmp"
	_ "embed" // for the shims
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

const (
	pluginMemory   = 128 << 20
	pluginWallTime = 5 * time.Second
	// pluginStartTime is the least time that an interpreter gets to say that it is ready.
	pluginStartTime = 10 * time.Second
)

var (
	//go:embed plugin/shim.js
	javascriptShim []byte
	//go:embed plugin/shim.py
	pythonShim []byte
)

// A pluginPlan is how to start an interpreter, worked out once.
type pluginPlan struct {
	config  nsjail.Config
	cmd     nsjail.Cmd    // its time limits are the backstop
	shim    []byte        // the script that speaks the channel for a language; nil for a program
	limits  nsjail.Limits // the call's
	options PluginOptions // with its own copies of the host functions and of Preload

	// How long an interpreter may take to get ready, and then wait for its call.
	startTime, idleTime time.Duration
}

// PluginLimits returns the limits that are in force for a plugin call when l is given.
func PluginLimits(l nsjail.Limits) nsjail.Limits {
	l.WallTime, l.Memory = cmp.Or(l.WallTime, pluginWallTime), cmp.Or(l.Memory, pluginMemory)
	return l.WithDefaults()
}

// planPlugin checks the options. An idleTime of zero is for an interpreter that is
// called as soon as it is ready.
func planPlugin(options PluginOptions, idleTime time.Duration) (*pluginPlan, error) {
	limits := PluginLimits(options.Limits)
	options.Functions = maps.Clone(options.Functions)
	options.AsyncFunctions = maps.Clone(options.AsyncFunctions)
	options.Preload = slices.Clone(options.Preload)
	if err := options.check(); err != nil {
		return nil, err
	}
	plan := &pluginPlan{
		config: options.Config, limits: limits, options: options,
		startTime: max(limits.WallTime, pluginStartTime), idleTime: idleTime,
		cmd: nsjail.Cmd{
			Args: slices.Clone(options.Program), Env: slices.Clone(options.Env), Dir: options.Dir, In: slices.Clone(options.In),
			Stdout: options.Output, Stderr: options.Output, Limits: limits,
		},
	}
	// A negative limit is passed on as it is: it is Unlimited, or the sandbox refuses it.
	if limits.WallTime > 0 {
		plan.cmd.Limits.WallTime += plan.startTime + idleTime
	}
	if limits.CPUWait > 0 {
		plan.cmd.Limits.CPUWait *= 2 // once for the start and once for the call
	}
	if limits.CPUTime > 0 {
		plan.cmd.Limits.CPUTime += plan.startTime
	}
	if options.Language == "" {
		return plan, nil
	}
	return plan, plan.addLanguage(options.Language)
}

func (o PluginOptions) check() error {
	for _, functions := range []map[string]HostFunc{o.Functions, o.AsyncFunctions} {
		for name, function := range functions {
			if function == nil {
				return fmt.Errorf("the host function %q is nil", name)
			}
		}
	}
	for name := range o.AsyncFunctions {
		if o.Functions[name] != nil {
			return fmt.Errorf("the host function %q is in both Functions and AsyncFunctions", name)
		}
	}
	switch {
	case (o.Language == "") == (len(o.Program) == 0):
		return errors.New("a plugin needs either a language or a program")
	case o.Language == "" && len(o.Preload) > 0:
		return errors.New("only JavaScript and Python can preload modules, and this plugin is a program")
	case slices.Contains(o.Preload, ""):
		return errors.New("the name of a module to preload is empty")
	}
	return nil
}

// slowStartIsHostsFault reports whether a start that runs out of time is the host's
// fault. Only the shim has run by then, unless modules are preloaded, and a host that
// is short of memory can keep an interpreter reading its own files over and over.
func (p *pluginPlan) slowStartIsHostsFault() bool {
	return p.shim != nil && len(p.options.Preload) == 0 && p.limits.CPUWait != 0
}

func (p *pluginPlan) addLanguage(name string) error {
	switch name {
	case "javascript":
		p.shim = javascriptShim
		if mb := p.limits.Memory >> 20; mb > 0 {
			// With a smaller heap, V8 would abort before the kernel's limit, which
			// looks like a crash. The young generation is in addition, so it is kept small.
			p.cmd.Args = []string{fmt.Sprint("--max-old-space-size=", mb), fmt.Sprint("--max-semi-space-size=", min(max(mb/64, 1), 16))}
		}
		// This lets the shim run an ES module that is in no file.
		p.cmd.Args = append(p.cmd.Args, "--experimental-vm-modules")
	case "python":
		// Buffered output would be lost when the interpreter is killed.
		p.shim, p.cmd.Args = pythonShim, []string{"-u"}
	default:
		return fmt.Errorf("%w for a plugin, %q: write javascript or python", toolchain.ErrUnknown, name)
	}
	// The shim comes on stdin, so that it leaves no file in /box.
	p.cmd.Args = append(p.cmd.Args, "-")
	if p.idleTime > 0 {
		p.cmd.Args = append(p.cmd.Args, "warm") // it loads ahead what a call may need
	}
	for _, module := range p.options.Preload {
		p.cmd.Args = append(p.cmd.Args, "preload="+module)
	}
	language, err := toolchain.Load(name)
	if err != nil {
		return err
	}
	found, err := language.ResolveIn(p.config.Image)
	switch {
	case err != nil:
		return err
	case found.Run == nil:
		return fmt.Errorf("the profile %s has no command to run source code", name)
	case p.config.RootFS != "":
		return fmt.Errorf("the interpreter of %s is the host's, so it cannot run in another root file system", name)
	}
	p.config, p.cmd = found.Run.Config(p.config), found.Run.Cmd(p.cmd, toolchain.Inputs{})
	return nil
}
