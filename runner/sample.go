package runner

import (
	"bytes"
	"context"
	"fmt"
	"path"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
)

// checkToolchain is called before a source is blamed for a failure. It has the compiler, or
// the syntax check, try the profile's sample, and returns an error if that fails too. Messages
// alone cannot tell: a missing library is reported at a line of the source that uses it.
//
// The sample gets none of the caller's flags and limits, which may rightly refuse it. The
// outcome is not kept, since a toolchain can break, or be mended, while a service runs.
func (r *Runner) checkToolchain(ctx context.Context, l *language) error {
	if l.Sample == "" {
		return nil
	}
	sample := project{entry: l.Entries[0], sources: []nsjail.File{{Name: l.Entries[0], Data: []byte(l.Sample)}}}
	try := r.compileSample
	if l.steps.Compile == nil {
		try = r.parseSample
	}
	result, err := try(ctx, l, sample)
	switch {
	case result.Status == nsjail.Canceled:
		return cancelCause(ctx)
	case err != nil:
		return fmt.Errorf("try the toolchain of %s: %w", l.Name, err)
	case result.Status != nsjail.OK:
		return fmt.Errorf("the toolchain of %s %w properly, as it fails on a correct program too (%s): %.1000q",
			l.Name, toolchain.ErrNotInstalled, result.Status, bytes.TrimSpace(result.Stdout))
	}
	return nil
}

func (r *Runner) compileSample(ctx context.Context, l *language, sample project) (nsjail.Result, error) {
	base, inputs := r.sampleCmd(sample), sample.inputs(asArgument)
	prepare := func() error { return r.prepareCache(ctx, l, base, inputs) }
	if l.cache != nil && !l.steps.Cache.Optional {
		if err := prepare(); err != nil {
			return nsjail.Result{}, err
		}
	}
	return r.compileWithCache(ctx, l, allowWaiting(l.steps.Compile.Cmd(base, inputs)), prepare)
}

func (r *Runner) parseSample(ctx context.Context, l *language, sample project) (nsjail.Result, error) {
	var output bytes.Buffer
	cmd := r.sampleCmd(sample)
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd = l.steps.Check.Cmd(cmd, toolchain.Inputs{Entry: path.Join(mount.Box, sample.entry)})
	result, err := l.programs.run(ctx, l.programView(), allowWaiting(cmd))
	result.Stdout = output.Bytes()
	return result, err
}

// sampleCmd keeps, of the caller's limits, those that say where a compiler runs and how long it may wait.
func (r *Runner) sampleCmd(sample project) nsjail.Cmd {
	given := r.options.CompileLimits
	return nsjail.Cmd{In: sample.sources, Limits: nsjail.Limits{CPUSet: given.CPUSet, CPUWait: given.CPUWait}}
}
