package judge

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/hardlimit"
	"github.com/jail/jail/internal/sandbox/transfer"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

const (
	defaultCPUTime = 2 * time.Second
	defaultMemory  = 256 << 20
	defaultOutput  = 64 << 20
	maxJobs        = 1000
)

// ErrLooseChecker means that a checker lies among plain pairs, and that Options
// set none of Checker, NoChecker and Tolerance. Comparing tokens could reject
// right answers.
var ErrLooseChecker = errors.New("looks like a checker")

// Options override what a problem says. The zero value overrides nothing.
type Options struct {
	// Limits bound each test. Zero CPUTime means the problem's, or one derived from
	// its example solutions, or 2 seconds. Zero Memory and Output mean the
	// problem's, or [Problem.DefaultMemory] and at least 64 MiB. Zero WallTime means twice CPUTime
	// and a second. Zero CPUWait means ten times WallTime and a minute, for each of
	// the Jobs that share a CPU. Zero Stack means Memory.
	// The limits in a language's profile do not apply.
	Limits nsjail.Limits
	// TimeFactors multiply the CPU time and the wall time of the solutions in a language,
	// by its name. Nil gives all the same.
	TimeFactors map[string]float64
	// Env holds NAME=VALUE entries for the solutions, and for neither compilers nor
	// checkers. Nil adds none.
	Env []string
	// Tolerance accepts numbers within this absolute or relative error. Zero leaves
	// the comparison as the problem has it.
	Tolerance float64
	// Checker and Interactor follow testlib's conventions. With no Files, the
	// problem's own way of checking holds.
	Checker, Interactor runner.Source
	// CheckerPoints is what such a program gives as points for a wholly right output. Zero
	// means as a Polygon package says, or else 1 for quitp and 100 for _pc.
	CheckerPoints float64
	// Points scores a problem that has no scores of its own. A key is a directory of tests
	// or a test, and may have wildcards. Each match earns the value, times the least share
	// that any of its tests does. Nil adds no scores.
	Points map[string]float64
	// InputFile and OutputFile are names in the solution's directory, which it reads and
	// writes in place of stdin and stdout. Empty means the problem's, or else the stream.
	InputFile, OutputFile string
	// Graders are compiled with each solution, less the source files in other languages.
	// Nil means the problem's.
	Graders []nsjail.File
	// OutputOnly takes a solution's files as its outputs, each named like its test, and runs
	// no solution. False means as the problem says.
	OutputOnly bool
	// Languages are the only ones in which the problem's own programs and solutions may run.
	// A build or run script counts as bash. Nil allows all.
	Languages []string
	// NoChecker passes over a file such as checker.cpp among plain pairs. False
	// makes that an [ErrLooseChecker].
	NoChecker bool
	// CheckerConfig is the base of the sandboxes for checkers, which the Judge
	// makes itself if it needs any. The zero value is the default sandbox, with
	// 2 GiB of Disk beside the test's files.
	CheckerConfig nsjail.Config
	// CheckerLimits bound each run of a checker, an interactor or the problem's
	// validator. Zero CPUTime, Memory and Output mean the problem's, or 60 seconds,
	// 2 GiB and 64 MiB. Zero WallTime means CPUTime and a second; an interactor's
	// counts from when the solution has ended. Zero CPUWait is as in Limits.
	CheckerLimits nsjail.Limits
	// CheckerCompileLimits bound their compilers. Zero fields are the language's own.
	CheckerCompileLimits nsjail.Limits
	// FirstSolution is one that [Judge.Run] is about to be given. If the problem has
	// programs of its own, New reads and compiles it beside them, and the first Run of
	// an equal Source takes the outcome. The caller must not change its Data meanwhile.
	// With no Files, every solution is compiled by Run.
	FirstSolution runner.Source
	// CompileInTurn runs one compiler at a time, for a caller that shares out the host's
	// memory. False runs those of the checker, the interactor and FirstSolution at once,
	// if each can have the memory of CheckerCompileLimits, or 1 GiB.
	CompileInTurn bool

	// Jobs is how many tests of a solution run at once, given a runner with as
	// much Concurrency. Zero means one for each of JobCPUs, or 1.
	Jobs int
	// JobCPUs gives each running test one of these CPUs to itself, for its solution
	// and for a checker or interactor with no CPUSet of its own. There must be as many
	// as Jobs, or more, which concurrent calls of [Judge.Run] then use. Nil leaves the
	// tests to share Limits.CPUSet.
	JobCPUs []int
	// FailFast ends a solution's result with its first failed test. False runs all.
	FailFast bool
	// OmitTests leaves [Result.Tests] empty in what [Judge.Run] returns, for a caller
	// that takes them from Progress and has too many to hold. False keeps them.
	OmitTests bool
	// Progress is called for each test, in order, on the goroutine that called the
	// Judge. Nil reports nothing.
	Progress func(Progress)
}

// Progress says that one more test has been judged.
type Progress struct {
	// Solution is the result's, and may be empty.
	Solution string
	// Done counts the solution's tests so far, this one included, and Total the
	// problem's. Neither is zero.
	Done, Total int
	// Test is the one that has just been judged, and never zero.
	Test TestResult
}

// applyOptions replaces j.problem with a copy that has what the options say of it.
func (j *Judge) applyOptions() (err error) {
	o, p := j.options, *j.problem
	p.OutputOnly = p.OutputOnly || o.OutputOnly
	p.InputFile, p.OutputFile = cmp.Or(o.InputFile, p.InputFile), cmp.Or(o.OutputFile, p.OutputFile)
	for _, name := range []*string{&p.InputFile, &p.OutputFile} {
		if *name == "" {
			continue
		} else if strings.Contains(*name, "/") {
			return fmt.Errorf("the file %.100q must have a plain name such as sum.in, with no folder", *name)
		} else if *name, err = transfer.CheckName(*name); err != nil {
			return err
		}
	}
	if dir := j.pathWithTests(runner.Source{Files: o.Graders}); dir != "" {
		return fmt.Errorf(graderLeaks, dir)
	} else if len(o.Graders) > 0 {
		if p.Graders, err = j.runner.ReadFiles(o.Graders); err != nil {
			return fmt.Errorf("the grader: %w", err)
		}
	}
	j.problem = &p
	if len(o.Points) > 0 && p.Count() > 0 {
		j.problem, err = p.WithPoints(o.Points)
	}
	return err
}

func (j *Judge) validate() error {
	o, p := j.options, j.problem
	hasInteractor := len(o.Interactor.Files) > 0 || p.Interactor.Files != nil
	hasChecker := len(o.Checker.Files) > 0 || p.Validators != nil || p.Checker.Files != nil
	switch {
	case p.Count() == 0:
		return errors.New("the problem has no tests")
	case o.Jobs < 1 || o.Jobs > maxJobs:
		return fmt.Errorf("the number of jobs must be between 1 and %d", maxJobs)
	case !(o.Tolerance >= 0) || math.IsInf(o.Tolerance, 0):
		return fmt.Errorf("the tolerance is %v: it must be a small positive number, such as 1e-6", o.Tolerance)
	case o.Tolerance > 0 && (hasInteractor || hasChecker):
		return errors.New("a tolerance does not apply to a problem with a checker, which decides for itself")
	case o.NoChecker && hasChecker:
		return errors.New("only a checker that lies unnamed among plain pairs can be passed over")
	case p.LooseChecker != "" && len(o.Checker.Files) == 0 && !o.NoChecker && o.Tolerance == 0:
		return fmt.Errorf("problem %s: %s %w", p.Path, p.LooseChecker, ErrLooseChecker)
	case p.Interactive && len(o.Checker.Files) > 0 && !hasInteractor:
		return errors.New("the problem's interactive validator leaves no output for a checker")
	case (hasInteractor || p.Interactive) && (p.OutputOnly || p.InputFile != "" || p.OutputFile != ""):
		return errors.New("an interactive problem can have no named input or output file, nor outputs as its solutions")
	case p.Passes > 0 && (p.OutputOnly || hasInteractor || len(o.Checker.Files) > 0):
		return errors.New("a multi-pass problem needs its own validator, and a solution that can be run again")
	case !(o.CheckerPoints >= 0) || math.IsInf(o.CheckerPoints, 0):
		return fmt.Errorf("the checker's full points are %v: they must be above 0", o.CheckerPoints)
	}
	if err := cmp.Or(o.checkJobCPUs(), o.checkTimeFactors()); err != nil {
		return err
	}
	for i := range p.Count() {
		if t := p.Test(i); t.Answer.Missing && !hasInteractor {
			return fmt.Errorf("problem %s: the input %s has no answer", p.Path, t.Input.Path)
		}
	}
	return j.checkNotMounted()
}

func (j *Judge) limitsFor(cpuTime time.Duration) nsjail.Limits {
	l := j.options.Limits
	l.CPUTime = cpuTime
	l.Memory = cmp.Or(l.Memory, j.problem.Limits.Memory, j.problem.DefaultMemory, defaultMemory)
	l.Output = cmp.Or(l.Output, j.problem.Limits.Output)
	if l.Output == 0 {
		l.Output = defaultOutput
		for i := range j.problem.Count() {
			l.Output = max(l.Output, 2*j.problem.Test(i).Answer.Size)
		}
	}
	if l.Stack == 0 && l.Memory > defaults.Stack(l.Memory) {
		l.Stack = min(l.Memory, hardlimit.Of(unix.RLIMIT_STACK))
	}
	if l.WallTime == 0 && cpuTime > 0 {
		l.WallTime = 2*cpuTime + time.Second
	}
	return j.withCPUWait(l.WithDefaults())
}

// withCPUWait gives l the usual allowance for waiting, unless it has one. That is
// multiplied by the tests that may share a CPU.
func (j *Judge) withCPUWait(l nsjail.Limits) nsjail.Limits {
	const longest = 365 * 24 * time.Hour // Stretching stops here, before it can overflow.
	if l.CPUWait != 0 {
		return l
	}
	l.CPUWait = defaults.CPUWait(l.WallTime)
	if j.freeCPUs == nil {
		sharing := (j.options.Jobs-1)/runtime.GOMAXPROCS(0) + 1
		l.CPUWait = min(l.CPUWait, longest/time.Duration(sharing)) * time.Duration(sharing)
	}
	return l
}
