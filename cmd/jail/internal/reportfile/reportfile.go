// Package reportfile writes the files in which jail reports: those of --report, --save-profile,
// --diff, --csv and --html. It sees to it that no program can forge one, and that no input is lost by it.
package reportfile

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jail/jail/internal/sandbox/grants"
	"github.com/jail/jail/nsjail"
)

// Open opens the file of --report. It is called before the run, so that a bad path costs
// no run. The file is nil for an empty name.
func Open(name string, config nsjail.Config, cmd nsjail.Cmd) (*os.File, error) {
	return OpenFor("--report", name, config, cmd, false)
}

// OpenFor is Open for the file of any flag. With applying, the program's changes to
// a copy-on-write grant will reach the host.
func OpenFor(flag, name string, config nsjail.Config, cmd nsjail.Cmd, applying bool) (*os.File, error) {
	if name == "" {
		return nil, nil
	}
	paths, err := grants.NewChecker(config.Binds, config.AllowSensitive)
	if err != nil {
		return nil, err
	}
	resolved, err := paths.Resolve(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if dir := paths.CopyOnWriteGrant(resolved); dir != "" && applying {
		return nil, fmt.Errorf("%s %q lies in %q, where the program could forge it through --apply: choose a path outside --cow", flag, name, dir)
	} else if dir := paths.WritableGrant(resolved); dir != "" {
		return nil, fmt.Errorf("%s %q lies in %q, where the program could forge it: choose a path outside --rw", flag, name, dir)
	}
	if isAmong(name, possibleInputs(flag, config, cmd)) {
		return nil, fmt.Errorf("%s %q would overwrite an input of this run: choose another file", flag, name)
	}
	mode := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !isShared(name) {
		mode |= os.O_TRUNC
	}
	report, err := os.OpenFile(name, mode, 0o666)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return report, nil
}

// isShared reports whether a name, such as /dev/stderr, may lead to a file that others
// write to as well.
func isShared(name string) bool {
	return strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "/dev/shm/")
}

// possibleInputs lists stdin, the copies, the grants, and every word of the command
// line but the value of flag.
func possibleInputs(flag string, config nsjail.Config, cmd nsjail.Cmd) []string {
	inputs := []string{"/dev/stdin"}
	for i, arg := range os.Args[1:] {
		if previous := os.Args[i]; strings.TrimLeft(previous, "-") != strings.TrimLeft(flag, "-") {
			inputs = append(inputs, strings.TrimPrefix(arg, "@"))
		}
	}
	for _, f := range cmd.In {
		inputs = append(inputs, f.Host)
	}
	for _, b := range config.Binds {
		inputs = append(inputs, b.Source)
	}
	return inputs
}

// isAmong reports whether name is a regular file to which one of others leads too.
func isAmong(name string, others []string) bool {
	file, err := os.Stat(name)
	if err != nil || !file.Mode().IsRegular() {
		return false
	}
	return slices.ContainsFunc(others, func(other string) bool {
		info, err := os.Stat(other)
		return err == nil && os.SameFile(info, file)
	})
}
