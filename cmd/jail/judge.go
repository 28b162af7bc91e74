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
	image          string
	entry          string
	testSet        string
	json           bool
	csvFile        string
	htmlFile       string
	compilerFlags  compilerFlags
	compileLimits  nsjail.Limits
	seccomp        seccomp.Filter
	cacheSolutions bool

	problem *judge.Problem
	board   *scoreboard.Board
	class   scoreboard.Class
	status  exitStatus
}

func judgeCommand() *cli.Command {
	var j judging
	return flagsAnywhere(&cli.Command{
		Name:      "judge",
		Usage:     "judge solutions against a problem's tests",
		UsageText: "jail judge [flags] PROBLEM [SOLUTION...]",
		Description: "PROBLEM is a directory or a zip: a Kattis or Polygon package, or pairs of files such as 1.in and 1.out.\n" +
			"A SOLUTION is a source file, a directory or a zip. With none, those under the problem's submissions/ are judged.\n\n" +
			"Verdicts: AC accepted, PC partly correct, WA wrong answer, TLE time limit, MLE memory limit, OLE output limit,\n" +
			"RE run-time error, CE compile error or unusable source, JE a fault of the problem, its checker or the host,\n" +
			"or a solution that cannot be judged as it is named.\n\n" +
			"Exit status: 0 if every solution is accepted, or as expected; 1 if not; 125 for JE or misuse.\n\n" +
			"Example: jail judge --cpu-time 1s tests/ alice.py bob.cpp",
		Flags: j.flags(),
	}, j.run)
}

func (j *judging) flags() []cli.Flag {
	const limits, running, output = "Limits", "Running", "Output"
	o := &j.options
	return append(j.problemFlags(), []cli.Flag{
		flags.Value(limits, "cpu-time", "CPU `TIME` for each test (default: the problem's, or 2s)", flags.Parsed(&o.Limits.CPUTime, units.Duration)),
		flags.Value(limits, "timeout", "wall `TIME` for each test, less any wait for a CPU (default: twice the CPU time and a second)", flags.Parsed(&o.Limits.WallTime, units.Duration)),
		flags.Value(limits, "memory", "`SIZE` of memory; a Kattis package that states none gets 2g (default: the problem's, or 256m)", flags.Parsed(&o.Limits.Memory, units.Memory)),
		flags.Value(limits, "output", "`SIZE` of the output (default: the problem's, or 64m)", flags.Parsed(&o.Limits.Output, units.Size)),
		flags.Value(limits, "cpu-wait", "the `TIME` that a program may wait for a CPU before the host counts as overloaded (default: ten times its wall time and a minute)", j.setCPUWait),
		flags.CompileTimeout(limits, "the problem's, or 30s", &j.compileLimits),
		flags.CompileMemory(limits, "the problem's, or 1g", &j.compileLimits),

		flags.Value(running, "lang", "the `NAME` of the solutions' language, or a profile's file (default: by their extensions)", flags.Text(&j.language)),
		flags.Value(running, "entry", "the main `FILE` within a solution's directory or zip (default: such as main.py)", flags.Text(&j.entry)),
		flags.Value(running, "compiler-flag", "give each solution's compiler one more `ARG`, such as -DONLINE_JUDGE, or only one language's, as in cpp:-std=c++17", j.compilerFlags.add),
		flags.Value(running, "jobs", "run `COUNT` tests or compilers at once, of any of the solutions (default: one for each CPU of --cpuset, or 1)", flags.Parsed(&o.Jobs, parseJobs)),
		flags.Value(running, "cpuset", "give each job a CPU of its own from a `LIST` such as 2-5", j.setCPUs),
		flags.Value(running, "image", "compile and run the solutions with the tools of an `IMAGE`: a pulled name, oci:DIR or docker-archive:FILE", flags.Text(&j.image)),
		flags.Value(running, "checker-image", "the `IMAGE` for the problem's checkers and interactors (default: the host's tools)", flags.Text(&o.CheckerConfig.Image)),
		flags.Env(running, &o.Env),
		flags.Seccomp(running, &j.seccomp),
		flags.CacheSolutions(running, &j.cacheSolutions),
		flags.Switch(running, "fail-fast", "stop each solution at its first failed test", &o.FailFast),
		flags.CgroupParent(running, &o.CheckerConfig.CgroupParent),

		flags.Switch(output, "json", "print one object a line, a solution each", &j.json),
		flags.Value(output, "csv", "write a row for each solution to `FILE`, for a spreadsheet", flags.Text(&j.csvFile)),
		flags.Value(output, "html", "write a page to `FILE`, with the grid, the times and the differences", flags.Text(&j.htmlFile)),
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
	return nil
}

func (j *judging) run(args []string) error {
	if err := j.checkArgs(args); err != nil {
		return err
	}
	problem, err := loadProblem(args, j.testSet)
	if err != nil {
		return err
	}
	defer problem.Close()
	j.problem = problem
	reports, err := j.planReports(args)
	if err != nil {
		return err
	}
	for _, name := range []string{j.image, j.options.CheckerConfig.Image} {
		if _, err := pinImage(name); err != nil {
			return err
		}
	}
	warnOfTolerance(j.options.Tolerance)
	liftFileSizeLimit()
	ctx := interruptible()
	j.board = scoreboard.New(os.Stdout, j.columns())
	j.board.Header = scoreboard.Header{WallTime: j.options.Limits.WallTime != 0, Tolerance: j.options.Tolerance}
	j.class = scoreboard.Class{Header: j.board.Header, Problem: args[0], KeepTests: j.htmlFile != ""}
	j.options.Progress = j.board.Progress

	r := j.newRunner()
	err = j.judgeAll(ctx, r, args[1:])
	if err == nil && ctx.Err() == nil {
		err = j.conclude(reports, len(args[1:]))
	}
	err = errors.Join(err, r.Close())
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

// conclude writes the files, and sums up if several solutions were named.
func (j *judging) conclude(reports []classReport, named int) error {
	err := writeReports(reports)
	if named > 1 && !j.json {
		err = errors.Join(err, j.board.Summary(&j.class))
	}
	return err
}

// newRunner returns the runner of the solutions. Their filter and their compilers'
// limits do not reach the checkers, which the judge runs apart.
func (j *judging) newRunner() *runner.Runner {
	config := j.options.CheckerConfig
	config.Seccomp, config.Image = j.seccomp, j.image
	limits, stated := j.compileLimits, j.problem.CompileLimits()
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

func (j *judging) judgeAll(ctx context.Context, r *runner.Runner, solutions []string) (err error) {
	j.board.Status("preparing the problem")
	if err := j.checkCPUs(ctx); err != nil {
		return err
	}
	if len(solutions) > 0 {
		j.options.FirstSolution, err = j.openSolution(solutions[0])
		if err != nil && len(solutions) == 1 {
			// Preparing the problem can take a minute, which a mistyped name should not cost.
			return j.printUnjudged(solutions, err)
		}
	}
	prepared, err := judge.New(ctx, r, j.problem, j.options)
	if errors.Is(err, judge.ErrLooseChecker) {
		return fmt.Errorf("%w: name it with --checker FILE, or compare tokens with --no-checker", err)
	} else if errors.Is(err, nsjail.ErrOverloaded) && len(solutions) > 0 {
		return j.printUnjudged(solutions, err)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, prepared.Close()) }()
	for _, warning := range prepared.Warnings() {
		j.board.Clear()
		say("%s", warning)
	}
	if len(solutions) == 0 {
		return j.review(ctx, prepared)
	}
	return j.judgeClass(ctx, prepared, solutions)
}

func (j *judging) review(ctx context.Context, prepared *judge.Judge) error {
	var results []judge.Result
	judged := false
	err := prepared.Review(ctx, func(result judge.Result) error {
		j.record(result, result.Unexpected == "")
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

// record adds a result to the class and to the exit status.
func (j *judging) record(result judge.Result, asExpected bool) {
	j.class.Add(result)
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
