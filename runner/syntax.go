package runner

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
)

// CheckSyntax has the interpreter parse the main file, and the source files that it
// imports, without running them. The error is a [*CompileError] if it refuses one of the
// author's, and profiles.ErrNotInstalled if the interpreter is broken. It is nil for a language
// that has a compiler or no such check, and if a limit ends the check.
//
// Each file costs as much as a short run, so a judge calls it only after a run has failed.
func (p *Program) CheckSyntax(ctx context.Context) error {
	l := p.language
	if l.steps.Check == nil || p.entry == "" {
		return nil
	}
	sources := slices.DeleteFunc(slices.Clone(p.files), func(f nsjail.File) bool { return !l.IsSource(f.Name) || isForeign(f) })
	for _, name := range l.outline(sources).reachedFrom(p.entry) {
		var output bytes.Buffer
		cmd := nsjail.Cmd{In: p.files, Stdout: &output, Stderr: &output, Limits: l.programs.runner.options.CompileLimits}
		cmd = l.steps.Check.Cmd(cmd, toolchain.Inputs{Entry: path.Join(mount.Box, name)})
		result, err := l.programs.run(ctx, l.programView(), allowWaiting(cmd))
		switch {
		case err != nil:
			return fmt.Errorf("check the syntax of %s: %w", name, err)
		case result.Status == nsjail.Canceled:
			return cancelCause(ctx)
		case result.Status == nsjail.NonzeroExit:
			if err := l.programs.runner.checkToolchain(ctx, l); err != nil {
				return err
			}
			// Node adds a stack trace of its own parser.
			message := bytes.TrimRight(toolchain.CutStackTrace(l.Profile, output.Bytes()), "\n")
			if p.included[name] {
				return &toolchain.IncludedError{Name: name, Output: message}
			}
			return &CompileError{Output: append(message, '\n'), Result: result}
		case result.Status != nsjail.OK:
			return nil
		}
	}
	return nil
}
