package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/jail/internal/sources"
	"github.com/jail/jail/internal/units"
)

// problemFlags are those that say what a package would say of itself.
func (j *judging) problemFlags() []cli.Flag {
	const limits, checking, tests = "Limits", "Checking", "Tests"
	o := &j.options
	return []cli.Flag{
		flags.Value(limits, "time-factor", "multiply the time of one language: `LANG=FACTOR`, such as python=3", numberByName(&o.TimeFactors, "python=3")),

		flags.Value(tests, "input-file", "solutions read the file `NAME`, and not stdin", flags.Text(&o.InputFile)),
		flags.Value(tests, "output-file", "solutions write the file `NAME`, and not stdout", flags.Text(&o.OutputFile)),
		flags.Value(tests, "grader", "compile this `FILE` with each solution in its language", j.addGrader),
		flags.Switch(tests, "output-only", "take each solution as the outputs themselves: a file, a directory or a zip", &o.OutputOnly),
		flags.Value(tests, "points", "give a directory of tests points if all pass: `DIR=POINTS`, such as small=30", numberByName(&o.Points, "small=30")),
		flags.Value(tests, "testset", "the `NAME` of a Polygon package's test set (default: tests)", flags.Text(&j.testSet)),

		flags.Value(checking, "checker-points", "the `NUMBER` that the checker gives as full points (default: 1)", flags.Parsed(&o.CheckerPoints, parseFullPoints)),
		flags.Value(checking, "tolerance", "accept numbers within this absolute or relative `ERROR`, such as 1e-6", flags.Parsed(&o.Tolerance, parseTolerance)),
		flags.Value(checking, "checker", "a testlib checker's source or executable `FILE`", flags.Parsed(&o.Checker, sources.WithHeaders)),
		flags.Switch(checking, "no-checker", "pass over a checker.cpp that lies among plain pairs", &o.NoChecker),
		flags.Value(checking, "interactor", "a testlib interactor's source or executable `FILE`", flags.Parsed(&o.Interactor, sources.WithHeaders)),
	}
}

func parseTolerance(text string) (float64, error) {
	value, ok := units.Decimal([]byte(strings.TrimSpace(text)))
	if !ok || value <= 0 {
		return 0, errors.New("write a number above 0, such as 1e-6")
	}
	return value, nil
}

func parseFullPoints(text string) (float64, error) {
	value, err := parseTolerance(text)
	if err != nil {
		return 0, errors.New("write a number above 0, such as 100")
	}
	return value, nil
}

// numberByName reads a flag such as python=3 into a map.
func numberByName(to *map[string]float64, example string) flags.Setter {
	return func(text string) error {
		i := strings.LastIndex(text, "=")
		name := strings.TrimSpace(text[:max(i, 0)])
		value, ok := units.Decimal([]byte(strings.TrimSpace(text[i+1:])))
		if _, seen := (*to)[name]; seen {
			return fmt.Errorf("%q is given twice", name)
		} else if !ok || name == "" {
			return errors.New("write a name and a number, such as " + example)
		}
		if *to == nil {
			*to = map[string]float64{}
		}
		(*to)[name] = value
		return nil
	}
}

func (j *judging) addGrader(host string) error {
	grader, err := sources.WithHeaders(host)
	j.options.Graders = append(j.options.Graders, grader.Files...)
	return err
}
