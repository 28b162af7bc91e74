package main

// This file judges the solutions that are named on the command line.

import (
	"context"
	"errors"
	"os"

	"github.com/jail/jail/cmd/jail/internal/sources"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/profiles"
	"github.com/jail/jail/runner"
)

// openSolution reads a zip, and leaves other files for the runner to read.
func (j *judging) openSolution(name string) (runner.Source, error) {
	// The judge cannot tell that files in memory came from the problem's own zip.
	if isSameFile(name, j.class.Problem) {
		return runner.Source{}, errors.New("it is the problem itself, and so holds tests")
	}
	return sources.Solution(name, j.language, j.entry, j.problem.Tests)
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// judgeClass gives every solution a row, whatever is wrong with it.
func (j *judging) judgeClass(ctx context.Context, prepared *judge.Judge, names []string) error {
	j.board.Status("compiling " + names[0])
	done := 0
	for result, err := range prepared.RunAll(ctx, names, j.openSolution) {
		j.board.Clear()
		if err != nil && (ctx.Err() != nil || j.isBadLanguageFlag(err)) {
			return err
		}
		if err != nil {
			result = unjudged(result.Solution, err)
		} else if severalMains(result, j.language) {
			say("%s: it has several main functions; %s", result.Solution, eachFileAdvice(result.Solution))
		}
		if err := j.print(result); err != nil {
			return err
		}
		done++
		if done < len(names) {
			j.board.Status("compiling " + names[done])
		}
	}
	return nil
}

// isBadLanguageFlag reports whether err is about --lang, and so about no one solution.
func (j *judging) isBadLanguageFlag(err error) bool {
	_, unclear := errors.AsType[*toolchain.UnclearError](err)
	return j.language != "" && errors.Is(err, profiles.ErrUnknown) && !unclear
}

// printUnjudged gives each solution the row for one cause, where the problem was not prepared.
func (j *judging) printUnjudged(names []string, cause error) error {
	j.board.Clear()
	for _, name := range names {
		if err := j.print(unjudged(name, cause)); err != nil {
			return err
		}
	}
	return nil
}

func (j *judging) print(result judge.Result) error {
	j.record(result, result.Verdict == judge.Accepted)
	if j.json {
		return writeObject(os.Stdout, result, nil)
	}
	return j.board.Table(result)
}
