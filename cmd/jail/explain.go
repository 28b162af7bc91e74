package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/jail/internal/advice"
	"github.com/jail/jail/cmd/jail/internal/reportfile"
	denials "github.com/jail/jail/internal/sandbox/explain"
	"github.com/jail/jail/nsjail"
)

// explaining is what it takes to say why a run of `jail run` or `jail exec` has failed.
type explaining struct {
	asked       bool
	profileFile string
	parsed      *cli.Context   // the command line
	copied      string         // the program, if it was copied from the host
	image       string         // what --image says, which a profile may have replaced with an ID since
	glanced     denials.Denial // what was cheap to see after a failure
}

func (e *explaining) flags() []cli.Flag {
	return []cli.Flag{
		flags.Switch(outputCategory, "explain", "list what the sandbox denied, with a command that grants it", &e.asked),
		flags.Value(outputCategory, "save-profile", "explain, and write the grants to `FILE` as a profile", flags.Text(&e.profileFile)),
	}
}

func (e *explaining) wanted() bool { return e.asked || e.profileFile != "" }

// printDenials prints the list of --explain, and writes the profile unless that is nil.
func (o *options) printDenials(result nsjail.Result, profile *os.File) error {
	if profile != nil {
		_, err := profile.WriteString(advice.Profile(result.Explain, o.profile, o.why.image))
		if err = errors.Join(err, reportfile.Finish(profile)); err != nil {
			return fmt.Errorf("--save-profile: %w", err)
		}
	}
	writeStderr(advice.List(result.Explain, advice.LineOf(o.why.parsed), o.why.profileFile), 10*time.Second)
	return nil
}

// sayCause writes at most one line about a program that has failed by itself.
func (o *options) sayCause(result nsjail.Result) {
	failed := result.Status == nsjail.NonzeroExit || result.Status == nsjail.Signaled
	if !failed || len(result.RefusedHosts) > 0 || explain(result, o.cmd.Limits.WithDefaults()) != "" {
		return
	}
	line := advice.LineOf(o.why.parsed)
	hint := advice.Worktree(o.config, result.ExitCode, line)
	if hint == "" && o.why.copied != "" {
		hint = advice.Environment(o.why.copied, line)
	}
	switch cause := o.why.glanced; {
	case hint != "":
		say("%s", hint)
	case cause.Text != "":
		say("%s; try: %s", cause.Text, line.With(cause.Flags...))
	case !o.why.wanted() && term.IsTerminal(syscall.Stderr):
		say("the program failed; if it works outside, --explain says what to grant")
	}
}
