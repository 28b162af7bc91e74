package judge0

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"syscall"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// An Outcome is how a submission ended. It is stored in the queue. A nil figure
// is one that was not measured.
type Outcome struct {
	StatusID      int      `json:"status_id"`
	Stdout        []byte   `json:"stdout"`
	Stderr        []byte   `json:"stderr"`
	CompileOutput []byte   `json:"compile_output"`
	Message       string   `json:"message"`
	ExitCode      *int     `json:"exit_code"`
	ExitSignal    *int     `json:"exit_signal"`
	Time          *float64 `json:"time"`
	WallTime      *float64 `json:"wall_time"`
	Memory        *int64   `json:"memory"`
}

// launcher is the Bash script behind the ids that are no language. Its first
// argument is chosen here, never by the request.
const (
	launcherName = ".jail-launch.sh"
	launcher     = `case $1 in
text) exec cat text.txt ;;
executable) shift; exec ./a.out "$@" ;;
*) exec "$BASH" "$@" ;;
esac
`
	cannotExecute = 126
)

// Run returns an [Outcome] and the status of the result object behind it.
func (s *Submission) Run(ctx context.Context, e *engine.Engine) (outcome any, status string, err error) {
	cmd, err := s.command(e.Policy())
	if err != nil {
		return nil, "", err
	}
	program, compileOutput, err := s.compile(ctx, e, &cmd)
	if failure, ok := errors.AsType[*runner.CompileError](err); ok {
		return Outcome{StatusID: compilationError, CompileOutput: failure.Output}, string(runner.CompileFailed), nil
	} else if err != nil {
		return nil, "", err
	}
	var last Outcome
	var runs, cpuTime, wallTime, memory float64
	for runs == 0 || runs < s.NumberOfRuns && last.StatusID == accepted {
		result, err := s.runOnce(ctx, program, cmd)
		if engine.Unrunnable(err) {
			return Outcome{StatusID: execFormatError, CompileOutput: compileOutput, Message: err.Error()}, "error", nil
		} else if err != nil {
			return nil, "", err
		}
		last, status = s.judge(result), string(result.Status)
		runs, cpuTime, wallTime, memory = runs+1, cpuTime+result.CPUTime.Seconds(), wallTime+result.WallTime.Seconds(), memory+float64(result.PeakMemory)
	}
	last.CompileOutput, last.Time, last.WallTime, last.Memory = compileOutput, new(cpuTime/runs), new(wallTime/runs), new(int64(memory/runs)>>10)
	return last, status, nil
}

// command holds the limits against those of the machine that runs it.
func (s *Submission) command(policy engine.Policy) (nsjail.Cmd, error) {
	ms := func(seconds float64) int64 { return int64(math.Round(seconds * 1000)) }
	limits := engine.Limits{
		TimeoutMS: ms(s.WallTimeLimit), MemoryBytes: int64(s.MemoryLimit) << 10,
		OutputBytes: int64(s.MaxFileSize) << 10, Pids: int64(s.MaxProcesses),
	}
	if s.StackLimit > 0 {
		limits.StackBytes = max(int64(s.StackLimit)<<10, engine.MinStack)
	}
	if s.CPUTimeLimit > 0 {
		limits.CPUTimeMS = max(1, ms(s.CPUTimeLimit), min(ms(s.CPUTimeLimit+s.CPUExtraTime), policy.Max.CPUTimeMS))
	}
	limits, errLimits := policy.Resolve(limits, policy.Max)
	args, errArgs := split(s.CommandLineArguments)
	return nsjail.Cmd{Args: args, Limits: limits.Sandbox()}, cmp.Or(errLimits, errArgs)
}

// compile adds to cmd what the program needs.
func (s *Submission) compile(ctx context.Context, e *engine.Engine, cmd *nsjail.Cmd) (*runner.Program, []byte, error) {
	language, _ := Find(catalog, s.LanguageID)
	files, errFiles := unpack(s.AdditionalFiles, language.SourceFile)
	flags, errFlags := split(s.CompilerOptions)
	if language.SourceFile != "" {
		files = append(files, nsjail.File{Name: language.SourceFile, Data: s.SourceCode, Mode: 0o755})
	}
	if err := cmp.Or(errFiles, errFlags, engine.CheckNames(files)); err != nil {
		return nil, nil, err
	}
	source := runner.Source{Language: language.Profile, Files: files, Entry: language.SourceFile, CompilerFlags: flags}
	if language.scripted() {
		source.Files, source.Entry = []nsjail.File{{Name: launcherName, Data: []byte(launcher)}}, ""
		how := map[int]string{plainText: "text", executable: "executable", multiFile: "run"}[s.LanguageID]
		cmd.In, cmd.Args = withoutLauncher(files), append([]string{how}, cmd.Args...)
	}
	program, err := e.Compile(ctx, source, s.EnableNetwork)
	if err != nil {
		return nil, nil, err
	} else if s.LanguageID != multiFile {
		return program, program.CompileOutput(), nil
	}
	output, err := build(ctx, e.Policy(), program, cmd)
	return program, output, err
}

func withoutLauncher(files []nsjail.File) []nsjail.File {
	return slices.DeleteFunc(files, func(f nsjail.File) bool { return f.Name == launcherName })
}

// script finds a multi-file program's script, and makes it fit for Bash.
func script(files []nsjail.File, name string) (found string) {
	for i, f := range files {
		if f.Name == name || f.Name == name+".sh" && found == "" {
			found = f.Name
			files[i].Data = bytes.ReplaceAll(bytes.TrimPrefix(f.Data, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
		}
	}
	return found
}

// build runs a multi-file program's compile script, and gives cmd the files that it leaves.
func build(ctx context.Context, policy engine.Policy, program *runner.Program, cmd *nsjail.Cmd) ([]byte, error) {
	var output bytes.Buffer
	if name := script(cmd.In, "compile"); name != "" {
		result, err := program.Run(ctx, nsjail.Cmd{
			Args: []string{name}, In: cmd.In, Out: []nsjail.File{{Name: "."}},
			Stdout: &output, Stderr: &output, Limits: policy.Max.Sandbox(),
		})
		switch {
		case result.Status == "":
			return nil, err
		case err != nil:
			fmt.Fprintf(&output, "\njail: %v\n", err)
		case result.Status != nsjail.OK && result.Status != nsjail.NonzeroExit:
			fmt.Fprintf(&output, "\njail: the compile script ended with %s\n", result.Status)
		}
		if err != nil || result.Status != nsjail.OK {
			return nil, &runner.CompileError{Output: output.Bytes()}
		}
		cmd.In = withoutLauncher(result.Files)
	}
	if cmd.Args[0] = script(cmd.In, "run"); cmd.Args[0] == "" {
		return nil, engine.Invalid("additional_files has no script named run")
	}
	return output.Bytes(), nil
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

func (s *Submission) judge(r nsjail.Result) Outcome {
	o := Outcome{StatusID: errorOther, Stdout: r.Stdout, Stderr: r.Stderr, ExitCode: &r.ExitCode}
	if r.Signal != 0 {
		o.ExitCode, o.ExitSignal = nil, new(int(r.Signal))
	}
	// cpu_extra_time lets a program run on past its limit, so that its time is known.
	late := s.CPUTimeLimit > 0 && r.CPUTime > time.Duration(s.CPUTimeLimit*float64(time.Second))
	switch {
	case r.Status == nsjail.CPUTimeLimit || late:
		o.StatusID, o.Message = timeLimitExceeded, "Time limit exceeded"
	case r.Status == nsjail.WallTimeLimit:
		o.StatusID, o.Message = timeLimitExceeded, "Time limit exceeded (wall clock)"
	case r.Status == nsjail.MemoryLimit:
		o.Message = "Memory limit exceeded"
	case r.Status == nsjail.OutputLimit:
		o.StatusID, o.Message = errorSIGXFSZ, "Output limit exceeded"
	case r.Status == nsjail.ForbiddenSyscall:
		o.Message = "Forbidden system call " + r.Syscall
	case r.Status == nsjail.Signaled:
		bySignal := map[syscall.Signal]int{syscall.SIGSEGV: errorSIGSEGV, syscall.SIGXFSZ: errorSIGXFSZ, syscall.SIGFPE: errorSIGFPE, syscall.SIGABRT: errorSIGABRT}
		o.StatusID, o.Message = cmp.Or(bySignal[r.Signal], errorOther), fmt.Sprint("Caught fatal signal ", int(r.Signal))
	case s.LanguageID == executable && r.ExitCode == cannotExecute && bytes.Contains(r.Stderr, []byte("Exec format error")):
		o.StatusID, o.Message = execFormatError, "Exec format error"
	case r.Status == nsjail.NonzeroExit:
		o.StatusID, o.Message = errorNonzero, fmt.Sprint("Exited with error status ", r.ExitCode)
	case r.Status != nsjail.OK:
		o.StatusID, o.Message = internalError, "The run was "+string(r.Status)
	case s.ExpectedOutput == nil || bytes.Equal(trimmed(s.ExpectedOutput), trimmed(r.Stdout)):
		o.StatusID = accepted
	default:
		o.StatusID = wrongAnswer
	}
	return o
}

// trimmed drops white space from the end of each line and of the whole.
func trimmed(text []byte) []byte {
	const space = " \t\n\v\f\r\x00"
	out := make([]byte, 0, len(text)+1)
	for line := range bytes.Lines(text) {
		out = append(append(out, bytes.TrimRight(line, space)...), '\n')
	}
	return bytes.TrimRight(out, space)
}
