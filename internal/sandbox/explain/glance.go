package explain

import (
	"context"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/mount"
)

// maxGlanced bounds the files that a glance examines in one tmpfs.
const maxGlanced = 200

type glanceKey struct{}

// WithGlance returns a context under which a run that fails is followed by a [Glance].
func WithGlance(ctx context.Context, cause *Denial) context.Context {
	return context.WithValue(ctx, glanceKey{}, cause)
}

// WantsGlance reports whether a context comes from [WithGlance].
func WantsGlance(ctx context.Context) bool { return ctx.Value(glanceKey{}) != nil }

// A Failure is what is known of a run that has failed without a [Watcher].
type Failure struct {
	ExitCode    int
	Started     time.Time
	PeakMemory  int64 // of the whole run, with its files in memory
	MaxRSS      int64 // of its largest process
	ProxyUnused bool  // it never connected to its proxy, and a granted host could have a relay
}

// Glance looks in the sandbox's tmpfs mounts for the cause of a failure, if the context
// asks for that, and stores it where the context says.
func Glance(ctx context.Context, s Sandbox, f Failure) {
	cause, asked := ctx.Value(glanceKey{}).(*Denial)
	if !asked {
		return
	}
	v, err := openView(s)
	if err != nil {
		return // The run's result stands without a cause.
	}
	defer v.Close()
	*cause = v.glance(f)
}

func (v view) glance(f Failure) Denial {
	gone := f.PeakMemory // what the run held once, and no file holds now
	for _, e := range v.Plan {
		used, full := v.usage(e)
		if full {
			return v.fullDenial(e, "is full")
		}
		gone -= used
	}
	const shellCannotExecute = 126
	for _, e := range v.Plan {
		if e.Kind != mount.KindTmpfs || !e.NoExec || !v.changedSince(e.Target, f.Started) {
			continue
		}
		if left := maxGlanced; f.ExitCode == shellCannotExecute || v.holdsProgram(e.Target, &left) {
			text := "the program wrote to " + e.Target + ", where nothing can be executed"
			return Denial{Kind: kindNoExec, Subject: e.Target, Text: text, Likely: true, Flags: []string{"--tmpfs", e.Target}}
		}
		// A program that cleans up leaves only this trace: memory that was no process's own.
		if e.Size > 0 && gone >= e.Size-e.Size/8 && gone-f.MaxRSS >= e.Size/2 {
			return v.fullDenial(e, "may have been full")
		}
	}
	if f.ProxyUnused && !v.Relay {
		text := "the program never used the proxy of --allow-host, which the JVM and Node's fetch ignore"
		return Denial{Kind: kindConnection, Subject: "proxy", Text: text, Likely: true, Flags: []string{"--net", "relay"}}
	}
	return Denial{}
}

// changedSince reports whether a directory holds anything, or has lost a name since start.
func (v view) changedSince(dir string, start time.Time) bool {
	fd, err := v.open(dir, unix.O_PATH)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return false
	}
	const emptySize = 40 // of a directory in a tmpfs
	return st.Size > emptySize || time.Unix(st.Mtim.Unix()).After(start)
}

// holdsProgram searches a directory for an executable file, and counts down what it examines.
func (v view) holdsProgram(dir string, left *int) bool {
	fd, err := v.open(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return false
	}
	file := os.NewFile(uintptr(fd), dir)
	defer file.Close()
	names, _ := file.Readdirnames(maxGlanced) // What was read is enough.
	for _, name := range names {
		var st unix.Stat_t
		*left--
		if *left < 0 || unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
			return false
		}
		child, kind := path.Join(dir, name), st.Mode&unix.S_IFMT
		if !v.mountOf(child).NoExec {
			continue // It is a grant.
		}
		if kind == unix.S_IFREG && st.Mode&0o100 != 0 || kind == unix.S_IFDIR && v.holdsProgram(child, left) {
			return true
		}
	}
	return false
}
