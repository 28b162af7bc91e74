package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jail/jail/internal/execresult"
	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/internal/toolcache"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// A Program is source code that is ready to run. It lives in memory, and no run
// can change it. It is safe for concurrent use.
type Program struct {
	profileRef
	language *language
	files    []nsjail.File
	entry    string          // the main source file, if the language needs one
	included map[string]bool // the names of the files from Source.Included
	inputs   toolchain.Inputs
	output   []byte
}

// Run runs the program in a fresh sandbox, with cmd.Args as its arguments. /box
// holds the program, the Source's files that are not source code, and cmd.In.
func (p *Program) Run(ctx context.Context, cmd nsjail.Cmd) (nsjail.Result, error) {
	view := p.language.programView()
	untouched := view.Watch()
	result, err := p.language.programs.run(ctx, view, p.withProgram(cmd, view))
	if result.Status == nsjail.NonzeroExit && !untouched() {
		return nsjail.Result{}, fmt.Errorf("%w: the cache of %s changed while the program ran", nsjail.ErrOverloaded, p.language.Name)
	}
	return result, err
}

// Start is like Run, and returns once the program runs. It always takes a warm sandbox.
func (p *Program) Start(ctx context.Context, cmd nsjail.Cmd) (*nsjail.Process, error) {
	view := p.language.programView()
	return p.language.programs.start(ctx, view, p.withProgram(cmd, view))
}

// Command returns what Run would hand to nsjail, for a caller that makes the sandbox itself.
func (p *Program) Command(cmd nsjail.Cmd) (nsjail.Config, nsjail.Cmd) {
	view := p.language.programView()
	return p.language.programs.configWith(view), p.withProgram(cmd, view)
}

// programView returns the cache for one run, or none if it has changed since the last compile checked it.
func (l *language) programView() toolcache.View {
	view := l.programs.cache.View()
	if untouched := view.Watch(); !untouched() {
		return toolcache.View{}
	}
	return view
}

func (p *Program) withProgram(cmd nsjail.Cmd, view toolcache.View) nsjail.Cmd {
	cmd.In = slices.Concat(p.files, cmd.In)
	inputs := p.inputs
	if view.HasWarm() {
		inputs.Cache = p.language.programs.cacheDir
	}
	return p.language.steps.Run.Cmd(cmd, inputs)
}

// CompileOutput returns the compiler's warnings, or nil.
func (p *Program) CompileOutput() []byte { return bytes.Clone(p.output) }

// MeansOutOfMemory reports whether a line of stderr is one with which the
// language's runtime gives up for lack of memory, before the kernel's limit is
// reached. A program can print such a line itself.
func (p *Program) MeansOutOfMemory(line string) bool { return p.language.MeansOutOfMemory(line) }

// CompileFailed is the status of source code that does not compile.
const CompileFailed nsjail.Status = "compile_error"

// A Result says how source code compiled and ran. With [CompileFailed], the exit code and
// the signal are the compiler's, and the figures are zero.
type Result struct {
	// Result is the program's. Its Status is empty only beside an error.
	nsjail.Result
	// CompileOutput is what the compiler printed, and nil if that was nothing.
	CompileOutput []byte
}

// MarshalJSON encodes the result object, with compile_output added.
func (r Result) MarshalJSON() ([]byte, error) {
	return jsonenc.Marshal(execresult.New(r.Result, r.CompileOutput))
}

// AsResult returns the failure as [Runner.Exec] reports it.
func (e *CompileError) AsResult() Result {
	compiler := e.Result
	return Result{
		Result:        nsjail.Result{Status: CompileFailed, ExitCode: compiler.ExitCode, Signal: compiler.Signal, Unenforced: compiler.Unenforced},
		CompileOutput: e.Output,
	}
}

// Exec compiles the source and runs it once. A [CompileError] becomes a Result.
func (r *Runner) Exec(ctx context.Context, source Source, cmd nsjail.Cmd) (Result, error) {
	program, err := r.Compile(ctx, source)
	if failure, ok := errors.AsType[*CompileError](err); ok {
		return failure.AsResult(), nil
	} else if err != nil {
		return Result{}, err
	}
	result, err := program.Run(ctx, cmd)
	return Result{result, program.CompileOutput()}, err
}
