package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/internal/shellquote"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
)

// loadProblem opens the first argument, and says what may be amiss with it.
func loadProblem(args []string, testSet string) (*judge.Problem, error) {
	p, err := judge.LoadWith(args[0], judge.LoadOptions{TestSet: testSet})
	var layout interface{ PlainPairs() bool }
	switch {
	case errors.As(err, &layout) && layout.PlainPairs():
		return nil, fmt.Errorf("%w: remove it, and set limits with --cpu-time and --memory, or put the seconds in .timelimit", err)
	case err != nil && argsSwapped(args):
		return nil, fmt.Errorf("%w; the problem comes first: `jail judge PROBLEM SOLUTION...`", err)
	case err != nil:
		return nil, err
	}
	for _, warning := range p.Warnings() {
		say("%s", warning)
	}
	if first, count := p.PassedOver(); count > 0 {
		say("passed over %s: a test is a pair of files such as 3.in and 3.ans", listFirst(first, count))
	}
	return p, nil
}

// listFirst quotes the first few names, and says how many more of count there are.
func listFirst(first []string, count int) string {
	quoted := make([]string, len(first))
	for i, name := range first {
		quoted[i] = fmt.Sprintf("%.100q", name)
	}
	list := strings.Join(quoted, ", ")
	if more := count - len(first); more > 0 {
		return fmt.Sprintf("%s and %d more", list, more)
	}
	return list
}

// argsSwapped reports whether the first argument, which failed to load as a
// problem, may be a solution.
func argsSwapped(args []string) bool {
	if info, err := os.Stat(args[0]); err != nil {
		return false
	} else if info.Mode().IsRegular() {
		return !strings.EqualFold(filepath.Ext(args[0]), ".zip")
	}
	last, err := judge.Load(args[len(args)-1])
	if err == nil {
		last.Close()
	}
	return err == nil
}

// unjudged returns the row of a solution that err kept from being run. It is CE if the
// source is at fault. Otherwise it is JE, which is no mark: someone must see to it, so
// stderr says so too, with any flag that would help.
func unjudged(name string, err error) judge.Result {
	result := judge.Result{Solution: name, Verdict: judge.JudgeError, Message: err.Error(), Tests: []judge.TestResult{}}
	if errors.Is(err, nsjail.ErrOverloaded) {
		result.Message += "; judge it again when the host is less busy"
		return result
	}
	if unclear, ok := errors.AsType[*toolchain.UnclearError](err); ok {
		result.Message = flagsFor(unclear)
		if flags.IsDir(name) && unclear.Entry {
			result.Message += "; " + eachFileAdvice(name)
		}
	} else if message, ok := toolchain.UnusableSource(err); ok {
		result.Verdict, result.Message = judge.CompileError, message
		return result
	}
	say("%s: %s", name, result.Message)
	return result
}

// warnOfTolerance speaks up from the point at which half the answer passes for the answer.
func warnOfTolerance(tolerance float64) {
	if tolerance >= 0.5 {
		say("--tolerance %g accepts nearly any number, since it is a relative error too; a usual one is 1e-6", tolerance)
	}
}

// severalMains reports whether a directory of separate solutions was compiled as one program.
func severalMains(r judge.Result, language string) bool {
	return r.Verdict == judge.CompileError && flags.IsDir(r.Solution) && toolchain.SeveralMains(language, r.CompileOutput)
}

func eachFileAdvice(dir string) string {
	return "a folder is one solution, and `" + shellquote.Word(filepath.Clean(dir)) + "/*` judges each file in it"
}
