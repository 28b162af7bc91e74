package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/jail/internal/scoreboard"
	"github.com/jail/jail/cmd/jail/internal/sources"
	"github.com/jail/jail/cmd/jail/internal/terminal"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
	"github.com/jail/jail/seccomp"
)

const exitRejected = 1

// judging holds what the flags of `jail judge` say, and how it has gone so far.
type judging struct {
	options        judge.Options
	language       string
	entry          string
	json           bool
	compilerFlags  compilerFlags
	compileLimits  nsjail.Limits
	seccomp        seccomp.Filter
	cacheSolutions bool

	board  *scoreboard.Board
	status exitStatus
}

func judgeCommand() *cli.Command {
	var j judging
	return flagsAnywhere(&cli.Command{
		Name:      "judge",
		Usage:     "judge solutions against a problem's tests",
		UsageText: "jail judge [flags] PROBLEM [SOLUTION...]",
		Description: "PROBLEM is a directory or a zip: a Kattis package, or pairs of files such as 1.in and 1.out.\n" +
			"A SOLUTION is a source file or a directory. With none, those under the problem's submissions/ are judged.\n\n" +
			"Verdicts: AC accepted, WA wrong answer, TLE time limit, MLE memory limit, OLE output limit,\n" +
			"RE run-time error, CE compile error or unusable source, JE a fault of the problem, its checker or the host.\n\n" +
			"Exit status: 0 if every solution is accepted, or as expected; 1 if not; 125 for JE or misuse.\n\n" +
			"Example: jail judge --cpu-time 1s tests/ alice.py bob.cpp",
		Flags: j.flags(),
	}, j.run)
}

func (j *judging) flags() []cli.Flag {
	const limits, running = "Limits", "Running"
	o := &j.options
	return append(j.problemFlags(), []cli.Flag{
		flags.Value(limits, "cpu-time", "CPU `TIME` for each test (default: the problem's, or 2s)", flags.Parsed(&o.Limits.CPUTime, units.Duration)),
		flags.Value(limits, "timeout", "wall `TIME` for each test, less any wait for a CPU (default: twice the CPU time and a second)", flags.Parsed(&o.Limits.WallTime, units.Duration)),
		flags.Value(limits, "memory", "`SIZE` of memory (default: the problem's, or 256m)", flags.Parsed(&o.Limits.Memory, units.Memory)),
		flags.Value(limits, "output", "`SIZE` of the output (default: the problem's, or 64m)", flags.Parsed(&o.Limits.Output, units.Size)),
		flags.Value(limits, "cpu-wait", "the `TIME` that a program may wait for a CPU before the host counts as overloaded (default: ten times its wall time and a minute)", j.setCPUWait),
		flags.CompileTimeout(limits, "the problem's, or 30s", &j.compileLimits),
		flags.CompileMemory(limits, "the problem's, or 1g", &j.compileLimits),

		flags.Value(running, "lang", "the `NAME` of the solutions' language, or a profile's file (default: by their extensions)", flags.Text(&j.language)),
		flags.Value(running, "entry", "the main `FILE` within a solution's directory (default: such as main.py)", flags.Text(&j.entry)),
		flags.Value(running, "compiler-flag", "give each solution's compiler one more `ARG`, such as -DONLINE_JUDGE, or only one language's, as in cpp:-std=c++17", j.compilerFlags.add),
		flags.Value(running, "jobs", "run `COUNT` tests at once (default: one for each CPU of --cpuset, or 1)", flags.Parsed(&o.Jobs, parseJobs)),
		flags.Value(running, "cpuset", "give each job a CPU of its own from a `LIST` such as 2-5", j.setCPUs),
		flags.Env(running, &o.Env),
		flags.Seccomp(running, &j.seccomp),
		flags.CacheSolutions(running, &j.cacheSolutions),
		flags.Switch(running, "fail-fast", "stop each solution at its first failed test", &o.FailFast),
		flags.Switch(running, "json", "print one object a line, a solution each", &j.json),
		flags.CgroupParent(running, &o.CheckerConfig.CgroupParent),
	}...)
}

func (j *judging) checkArgs(args []string) error {
	if len(args) == 0 {
		return errors.New("no problem to judge: try `jail judge PROBLEM SOLUTION`")
	} else if len(args) == 1 && j.language != "" {
		return errors.New("--lang is for solutions that you name: the problem's own go by their extensions")
	} else if len(args) == 1 && j.entry != "" {
		return errors.New("--entry is for solutions that you name: the problem's own have entrypoint in submissions.yaml")
	}
	for _, name := range args[1:] {
		if info, err := os.Stat(name); errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("the solution %q does not exist", name)
		} else if err != nil {
			return fmt.Errorf("the solution %q: %w", name, errors.Unwrap(err))
		} else if !info.IsDir() && !info.Mode().IsRegular() {
			return fmt.Errorf("the solution %q is neither a file nor a folder", name)
		}
	}
	return nil
}

func (j *judging) run(args []string) error {
	if err := j.checkArgs(args); err != nil {
		return err
	}
	problem, err := loadProblem(args)
	if err != nil {
		return err
	}
	defer problem.Close()
	liftFileSizeLimit()
	ctx := interruptible()
	j.board = scoreboard.New(os.Stdout, j.columns())
	j.board.WallTime = j.options.Limits.WallTime != 0
	j.options.Progress = j.board.Progress

	r := j.newRunner(problem)
	err = errors.Join(j.judgeAll(ctx, r, problem, args[1:]), r.Close())
	j.board.Clear()
	if signal, ok := errors.AsType[interruption](context.Cause(ctx)); ok {
		return exitSignal + exitStatus(signal)
	} else if errors.Is(err, syscall.EPIPE) {
		return exitSignal + exitStatus(syscall.SIGPIPE)
	} else if err != nil {
		return err
	}
	return j.status
}

// newRunner returns the runner of the solutions. Their filter and their compilers'
// limits do not reach the checkers, which the judge runs apart.
func (j *judging) newRunner(problem *judge.Problem) *runner.Runner {
	config := j.options.CheckerConfig
	config.Seccomp = j.seccomp
	limits, stated := j.compileLimits, problem.CompileLimits()
	limits.WallTime = cmp.Or(limits.WallTime, stated.WallTime)
	limits.Memory = cmp.Or(limits.Memory, stated.Memory)
	jobs := cmp.Or(j.options.Jobs, len(j.options.JobCPUs), 1)
	// With one sandbox more than there are jobs, no test waits for a reset.
	return runner.New(runner.Options{
		Config: config, CompileLimits: limits, Concurrency: jobs + 1, CachePrograms: j.cacheSolutions,
		CompilerFlags: j.compilerFlags.shared, LanguageFlags: j.compilerFlags.byLanguage,
	})
}

// columns is zero where the output should be plain.
func (j *judging) columns() int {
	if j.json || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" || !term.IsTerminal(syscall.Stdout) {
		return 0
	}
	return int(terminal.Size().Columns)
}

func (j *judging) judgeAll(ctx context.Context, r *runner.Runner, problem *judge.Problem, solutions []string) (err error) {
	j.board.Status("preparing the problem")
	if err := j.checkCPUs(ctx); err != nil {
		return err
	}
	if len(solutions) > 0 {
		j.options.FirstSolution = j.solution(solutions[0])
	}
	prepared, err := judge.New(ctx, r, problem, j.options)
	if errors.Is(err, judge.ErrLooseChecker) {
		return fmt.Errorf("%w: name it with --checker FILE, or compare tokens with --no-checker", err)
	} else if errors.Is(err, nsjail.ErrOverloaded) && len(solutions) > 0 {
		return j.printUnjudged(solutions, err)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, prepared.Close()) }()
	if len(solutions) == 0 {
		return j.review(ctx, prepared)
	}
	for _, name := range solutions {
		if err := j.judgeSolution(ctx, prepared, name); err != nil {
			return err
		}
	}
	return nil
}

// judgeSolution returns an error only if no other solution should be judged.
func (j *judging) judgeSolution(ctx context.Context, prepared *judge.Judge, name string) error {
	j.board.Status("compiling " + name)
	result, err := prepared.Run(ctx, name, j.solution(name))
	j.board.Clear()
	if err != nil && ctx.Err() != nil {
		return err
	}
	if err != nil {
		result, err = asVerdict(name, err)
	}
	if err != nil {
		// One student's odd file must not keep the rest of a class from being judged.
		say("%s: %v", name, err)
		j.status = exitFailure
		return nil
	}
	if severalMains(result, j.language) {
		say("%s: it has several main functions; %s", name, eachFileAdvice(name))
	}
	return j.print(result, prepared.Limits())
}

func (j *judging) print(result judge.Result, limits nsjail.Limits) error {
	j.updateStatus(result, result.Verdict == judge.Accepted)
	if j.json {
		return writeObject(os.Stdout, result, nil)
	}
	return j.board.Table(result, limits)
}

// printUnjudged gives each solution a JE, where the host was too busy to prepare the problem.
func (j *judging) printUnjudged(solutions []string, cause error) error {
	for _, name := range solutions {
		if err := j.print(hostFault(name, cause), nsjail.Limits{}); err != nil {
			return err
		}
	}
	return nil
}

// solution applies --entry to directories only, so that they can be judged beside files.
func (j *judging) solution(host string) runner.Source {
	source := runner.Source{Language: j.language}
	if flags.IsDir(host) {
		source.Entry = j.entry
	}
	return sources.WithFiles(source, host)
}

func (j *judging) review(ctx context.Context, prepared *judge.Judge) error {
	var results []judge.Result
	judged := false
	err := prepared.Review(ctx, func(result judge.Result) error {
		j.updateStatus(result, result.Unexpected == "")
		judged = judged || result.Verdict != judge.Skipped
		if j.json {
			return writeObject(os.Stdout, result, nil)
		}
		results = append(results, result)
		return nil
	})
	if errors.Is(err, nsjail.ErrOverloaded) {
		err = nil // Each solution that it concerns has a JE that says so.
	}
	if err == nil && !j.json {
		err = j.board.Grid(results, prepared.Limits())
	}
	if err == nil && !judged {
		err = errors.New("every solution was skipped, so nothing was judged")
	}
	return err
}

func (j *judging) updateStatus(result judge.Result, asExpected bool) {
	if result.Verdict == judge.JudgeError {
		j.status = exitFailure
	} else if !asExpected {
		j.status = max(j.status, exitRejected)
	}
}

func parseJobs(text string) (int, error) {
	count, err := units.Count(text)
	if err != nil || count < 1 {
		return 0, errors.New("write a whole number above 0, such as 4")
	}
	return count, nil
}
