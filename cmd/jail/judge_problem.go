package main

import (
	"errors"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/jail/internal/sources"
	"github.com/jail/jail/internal/units"
)

// problemFlags are those that say what a package would say of itself.
func (j *judging) problemFlags() []cli.Flag {
	const checking = "Checking"
	o := &j.options
	return []cli.Flag{
		flags.Value(checking, "tolerance", "accept numbers within this absolute or relative `ERROR`, such as 1e-6", flags.Parsed(&o.Tolerance, parseTolerance)),
		flags.Value(checking, "checker", "a testlib checker's source `FILE`", flags.Parsed(&o.Checker, sources.Testlib)),
		flags.Switch(checking, "no-checker", "pass over a checker.cpp that lies among plain pairs", &o.NoChecker),
		flags.Value(checking, "interactor", "a testlib interactor's source `FILE`", flags.Parsed(&o.Interactor, sources.Testlib)),
	}
}

func parseTolerance(text string) (float64, error) {
	value, ok := units.Decimal([]byte(strings.TrimSpace(text)))
	if !ok || value <= 0 {
		return 0, errors.New("write a number above 0, such as 1e-6")
	}
	return value, nil
}
