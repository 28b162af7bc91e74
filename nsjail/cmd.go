package nsjail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/sandbox/transfer"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/seccomp"
)

const maxExtraFiles = 200

// A Cmd is one program to run. Only Args is required. With a [Config.Image], the
// image's command, environment and working directory are the defaults.
type Cmd struct {
	// Args holds the program and its arguments. The program is a path inside the
	// sandbox, or a name on its PATH.
	Args []string
	// Env adds K=V entries to PATH, HOME and LANG, or replaces those. Nothing
	// comes from the host, so nil means just these three, and LSAN_OPTIONS under
	// a built-in filter that forbids ptrace.
	Env []string
	// Dir is the working directory inside, absolute or relative to /box. Empty
	// means /box.
	Dir string

	// Stdin is the program's input. Nil is empty. A regular file, bytes.Reader,
	// bytes.Buffer or strings.Reader is copied into memory, where the program can seek
	// in it and map it, unless it would take over half of the free memory. All else
	// comes through a pipe, and may be read further than the program reads. A Read
	// that blocks does not hold up the result.
	Stdin io.Reader
	// Stdout and Stderr receive output as it comes. Nil captures it in the
	// Result. If both are the same writer or file, they are one stream, in order.
	// A writer that blocks past the wall time limit loses the rest.
	Stdout, Stderr io.Writer
	// ExtraFiles become file descriptors 3 and up. Nil is none. A socket or unnamed
	// pipe is handed over as it is. Any other file is streamed: to the program if
	// it is open read-only, and otherwise from it.
	ExtraFiles []*os.File
	// Terminal runs the program on a terminal of its own, of this size, joined to
	// Stdin and Stdout. It needs [Config.Terminals]. Nil uses pipes.
	Terminal *WindowSize

	// In is copied into /box before the program starts. Nil is nothing.
	In []File
	// Out is copied out of /box after it ends. Nil is nothing. A missing file is
	// an error only if the status is OK.
	Out []File
	// Collect chooses files of /box to read after it ends, however it ends. The zero
	// value chooses none.
	Collect Collection

	// Peer is a running program that this one talks to, as through a [Pipe]. While
	// it waits for a CPU, so does this one: see [Limits.CPUWait]. Nil is none.
	Peer *Process

	// Limits bounds the run. The zero value has a default for each.
	Limits Limits
}

// A WindowSize is a terminal's, in characters. Zero means unknown.
type WindowSize struct{ Rows, Columns uint16 }

var baseEnv = []string{
	"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
	"HOME=" + mount.Box,
	"LANG=C.UTF-8",
}

// A checkedCmd is a valid Cmd with its defaults filled in.
type checkedCmd struct {
	Cmd
	limits    Limits
	patterns  transfer.Patterns // of Collect
	singleUse bool              // the sandbox is closed after this command
}

func checkCmd(cmd Cmd) (*checkedCmd, error) {
	c := &checkedCmd{Cmd: cmd, limits: cmd.Limits.WithDefaults()}
	if len(cmd.Args) == 0 || cmd.Args[0] == "" {
		return nil, errors.New("no program to run")
	}
	if !path.IsAbs(c.Dir) {
		c.Dir = path.Join(mount.Box, c.Dir)
	}
	for _, texts := range [][]string{cmd.Args, cmd.Env, {cmd.Dir}} {
		if i := slices.IndexFunc(texts, func(s string) bool { return strings.ContainsRune(s, 0) }); i >= 0 {
			return nil, fmt.Errorf("%.100q holds a NUL byte, which a program cannot be given", texts[i])
		}
	}
	var err error
	if c.Env, err = environment(cmd.Env); err != nil {
		return nil, err
	}
	if len(cmd.ExtraFiles) > maxExtraFiles || slices.Contains(cmd.ExtraFiles, nil) {
		return nil, fmt.Errorf("ExtraFiles must be at most %d open files", maxExtraFiles)
	}
	if c.In, err = checkFiles(cmd.In); err != nil {
		return nil, err
	}
	if c.Out, err = checkFiles(cmd.Out); err != nil {
		return nil, err
	}
	if c.patterns, err = cmd.Collect.parse(); err != nil {
		return nil, err
	}
	return c, c.limits.check()
}

// environment merges extra into the base. Of two values for a name, the later wins.
func environment(extra []string) ([]string, error) {
	if len(extra) == 0 {
		return baseEnv, nil
	}
	var env []string
	index := map[string]int{}
	for _, entry := range slices.Concat(baseEnv, extra) {
		name, _, ok := strings.Cut(entry, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("environment entry %.100q must be NAME=VALUE", entry)
		}
		if i, seen := index[name]; seen {
			env[i] = entry
		} else {
			index[name] = len(env)
			env = append(env, entry)
		}
	}
	return env, nil
}

// withoutLeakCheck turns LeakSanitizer off where the filter would end the run for its
// ptrace, unless env has settings for it. AddressSanitizer reads this variable too.
func withoutLeakCheck(env []string, filter seccomp.Filter) []string {
	const prefix = "LSAN_OPTIONS="
	forbidsPtrace := filter == seccomp.Filter{} || filter == seccomp.Default() || filter == seccomp.Strict()
	if !forbidsPtrace || slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, prefix) }) {
		return env
	}
	return append(slices.Clip(env), prefix+"detect_leaks=0")
}
