package judge0

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// Run returns an [Outcome] and, for the metrics, the sandbox's status of the last run.
// It repeats an accepted run up to NumberOfRuns times, and averages the figures.
func (s *Submission) Run(ctx context.Context, e *engine.Engine) (outcome any, status string, err error) {
	cmd, err := s.command(e.Rules())
	if err != nil {
		return nil, "", err
	}
	files, err := s.files()
	if err != nil {
		return nil, "", err
	}
	program, compileOutput, err := s.compile(ctx, e, files, &cmd)
	if failure, ok := errors.AsType[*runner.CompileError](err); ok {
		return Outcome{StatusID: compilationError, CompileOutput: failure.Output}, string(runner.CompileFailed), nil
	} else if err != nil {
		return nil, "", err
	}
	box := newFilesystem(e.Rules(), files, program, cmd)
	cmd.Collect = box.collection
	var last Outcome
	var left []nsjail.File
	var runs, cpuTime, wallTime, memory float64
	for runs == 0 || runs < s.NumberOfRuns && last.StatusID == accepted {
		result, err := s.runOnce(ctx, program, cmd)
		if engine.IsBrokenProgram(err) {
			return Outcome{StatusID: execFormatError, CompileOutput: compileOutput, Message: err.Error()}, "error", nil
		} else if err != nil {
			return nil, "", err
		}
		if s.runtimeRanOutOfMemory(program, result) {
			result.Status = nsjail.MemoryLimit
		}
		last, status = s.outcomeOf(result), string(result.Status)
		left = result.Files
		runs++
		cpuTime += result.CPUTime.Seconds()
		wallTime += result.WallTime.Seconds()
		memory += float64(result.PeakMemory)
	}
	last.CompileOutput = compileOutput
	last.Time = new(cpuTime / runs)
	last.WallTime = new(wallTime / runs)
	last.Memory = new(int64(memory/runs) >> 10)
	last.Filesystem, err = box.archive(left)
	return last, status, err
}

// Footprint counts both streams, the working directory's zip, and additional_files unpacked.
func (s *Submission) Footprint(e *engine.Engine) engine.Footprint {
	cmd, err := s.command(e.Rules())
	if err != nil {
		return engine.Footprint{} // Run refuses it at once
	}
	captured, memory := 2*cmd.Limits.Output+e.Rules().Max.OutputBytes, cmd.Limits.Memory
	if len(s.AdditionalFiles) > 0 {
		captured += maxUnzipped * 3 / 2 // as given, as left and in the zip
	}
	if s.LanguageID == multiFile { // its compile script runs under the ceilings
		memory = e.Rules().Max.MemoryBytes
	}
	return e.Footprint(captured, memory, s.language().Profile)
}

// command returns the arguments and the limits. It checks the limits again, since a
// worker's rules can be stricter than those of the server that took the submission.
func (s *Submission) command(rules engine.Rules) (nsjail.Cmd, error) {
	ms := func(seconds float64) int64 { return int64(math.Round(seconds * 1000)) }
	limits := engine.Limits{
		TimeoutMS: ms(s.WallTimeLimit), MemoryBytes: int64(s.MemoryLimit) << 10,
		OutputBytes: int64(s.MaxFileSize) << 10, Pids: int64(s.MaxProcesses),
	}
	if s.StackLimit > 0 {
		limits.StackBytes = max(int64(s.StackLimit)<<10, engine.MinStack)
	}
	if s.CPUTimeLimit > 0 {
		limits.CPUTimeMS = max(1, ms(s.CPUTimeLimit), min(ms(s.CPUTimeLimit+s.CPUExtraTime), rules.Max.CPUTimeMS))
	}
	limits, errLimits := rules.Resolve(limits, rules.Max)
	args, errArgs := splitArgs(s.CommandLineArguments)
	return nsjail.Cmd{Args: args, Limits: rules.Sandbox(limits)}, cmp.Or(errLimits, errArgs)
}

// files returns those of additional_files, and the one that holds the source code.
func (s *Submission) files() ([]nsjail.File, error) {
	sourceFile := s.language().SourceFile
	files, err := unzipFiles(s.AdditionalFiles, sourceFile)
	if sourceFile != "" {
		files = append(files, nsjail.File{Name: sourceFile, Data: s.SourceCode, Mode: 0o755})
	}
	return files, cmp.Or(err, engine.CheckNames(files))
}

// compile returns the program and what its compiler printed. For the ids that use
// the launcher, it adds the files and the launcher's argument to cmd.
func (s *Submission) compile(ctx context.Context, e *engine.Engine, files []nsjail.File, cmd *nsjail.Cmd) (*runner.Program, []byte, error) {
	language := s.language()
	flags, err := splitArgs(s.CompilerOptions)
	if err != nil {
		return nil, nil, err
	}
	source := runner.Source{Language: language.Profile, Files: files, Entry: language.SourceFile, CompilerFlags: flags}
	if language.usesLauncher() {
		source.Files, source.Entry = []nsjail.File{{Name: launcherName, Data: []byte(launcher)}}, ""
		mode := map[int]string{plainText: "text", executable: "executable", multiFile: "run"}[s.LanguageID]
		cmd.In = withoutLauncher(slices.Clone(files))
		cmd.Args = append([]string{mode}, cmd.Args...)
	}
	program, err := e.Compile(ctx, source, s.EnableNetwork)
	if err != nil {
		return nil, nil, err
	} else if s.LanguageID != multiFile {
		return program, program.CompileOutput(), nil
	}
	output, err := buildMultiFile(ctx, e.Rules(), program, cmd)
	return program, output, err
}

func (s *Submission) runOnce(ctx context.Context, program *runner.Program, cmd nsjail.Cmd) (nsjail.Result, error) {
	if len(s.Stdin) > 0 {
		cmd.Stdin = bytes.NewReader(s.Stdin)
	}
	if !s.RedirectStderr {
		return program.Run(ctx, cmd)
	}
	var both bytes.Buffer
	cmd.Stdout, cmd.Stderr = &both, &both
	result, err := program.Run(ctx, cmd)
	result.Stdout = both.Bytes()
	return result, err
}

// runtimeRanOutOfMemory reports whether a run failed because its heap was full, which a
// runtime such as the JVM finds before the kernel does.
func (s *Submission) runtimeRanOutOfMemory(program *runner.Program, r nsjail.Result) bool {
	if r.Status != nsjail.NonzeroExit && r.Status != nsjail.Signaled {
		return false
	}
	return program.MeansOutOfMemory(string(toolchain.LastLine(toolchain.ProfileOf(program), s.stderrOf(r))))
}

// stderrOf returns the stream to which a run's errors went.
func (s *Submission) stderrOf(r nsjail.Result) []byte {
	if s.RedirectStderr {
		return r.Stdout
	}
	return r.Stderr
}
