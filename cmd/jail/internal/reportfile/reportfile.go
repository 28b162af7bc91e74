// Package reportfile writes the files in which jail reports: those of --report, --save-profile,
// --diff, --csv and --html. It sees to it that no program can forge one, and that no input is lost by it.
package reportfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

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
	return open(flag, name, config, cmd, applying, os.O_APPEND|os.O_TRUNC)
}

// OpenToReplace is like OpenFor, but the file stays as it is until it is written, and [Finish]
// is called. One that exists must be empty or begin with start, as an earlier one of its kind
// does. That saves a script whose name has become the flag's value by mistake.
func OpenToReplace(flag, name, start string, config nsjail.Config, cmd nsjail.Cmd, applying bool) (*os.File, error) {
	file, err := open(flag, name, config, cmd, applying, 0)
	if file == nil || isShared(name) {
		return file, err
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !beginsWith(name, start) {
		file.Close()
		return nil, fmt.Errorf("%s %q would overwrite a file that %s has not written: remove it, or choose another", flag, name, flag)
	}
	return file, nil
}

func beginsWith(name, start string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	first, _ := bufio.NewReader(file).Peek(len(start)) // A shorter file gives less.
	return string(first) == start
}

// Finish closes a file, and drops what it held beyond the end of what has been written.
func Finish(file *os.File) error {
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() && !isShared(file.Name()) {
		var end int64
		if end, err = file.Seek(0, io.SeekCurrent); err == nil {
			err = file.Truncate(end)
		}
	}
	return errors.Join(err, file.Close())
}

func open(flag, name string, config nsjail.Config, cmd nsjail.Cmd, applying bool, mode int) (*os.File, error) {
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
	var report *os.File
	if isShared(name) {
		report, err = openShared(name)
	} else {
		report, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return report, nil
}

// openShared copies jail's own descriptor if that is the file, since two with an offset each
// would overwrite each other's text.
func openShared(name string) (*os.File, error) {
	for fd, own := range []string{1: "/dev/stdout", 2: "/dev/stderr"} {
		if isAmong(name, []string{own}) {
			copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
			return os.NewFile(uintptr(copied), name), err
		}
	}
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
}

// isShared reports whether a name, such as /dev/stderr, may lead to a file that others
// write to as well.
func isShared(name string) bool {
	return strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "/dev/shm/") || strings.HasPrefix(name, "/proc/self/fd/")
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
