package explain

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/mount"
)

// maxNotes is how many of the latest paths are sure to be kept.
const maxNotes = 2048

// A pathNote is a path at which a call failed in the sandbox.
type pathNote struct {
	path  string // resolved
	write bool
	inDir bool // the write adds or removes a name
}

// pathNotes holds when each was last seen.
type pathNotes struct {
	seen  map[pathNote]int
	clock int
}

func (p *pathNotes) add(note pathNote) {
	if p.seen == nil {
		p.seen = map[pathNote]int{}
	}
	p.clock++
	p.seen[note] = p.clock
	if len(p.seen) == 2*maxNotes {
		for _, old := range p.latestFirst()[maxNotes:] {
			delete(p.seen, old)
		}
	}
}

// latestFirst has the likeliest first, since a program tends to stop soon after what it needed has failed.
func (p *pathNotes) latestFirst() []pathNote {
	return slices.SortedFunc(maps.Keys(p.seen), func(a, b pathNote) int { return cmp.Compare(p.seen[b], p.seen[a]) })
}

func (w *Watcher) notePath(c caller, call watchedCall) {
	name := c.path(call)
	if name == "" {
		return
	}
	resolved, missing := w.resolve(name, call.use != creates && call.use != removes)
	if resolved == "" {
		return
	}
	use := call.use
	if use == opens {
		use = useOfOpen(c.arg(call.arg+1), missing > 0)
	}
	on := w.mountOf(resolved)
	if call.use == opens && c.arg(call.arg+1)&unix.O_DIRECTORY != 0 && missing == 0 && isBox(on) {
		w.noteListing(resolved)
	}
	switch isMkdir := call.nr == unix.SYS_MKDIRAT || c.Syscall() == "mkdir"; {
	case on.Kind == mount.KindDevice || on.Kind == mount.KindDevpts:
	case use == creates && on.Writable && missing <= 1:
		// The program makes the file itself, so it has not missed the host's.
		delete(w.paths.seen, pathNote{path: resolved})
	case use == creates && isMkdir && missing == 0: // It fails outside too.
	case use == creates && (!on.Writable || on.Kind != mount.KindBind):
		w.paths.add(pathNote{path: resolved, write: true, inDir: true})
	case missing > 0 && on.Kind == mount.KindBind: // The host lacks it too.
	case missing > 0 && use == removes && on.Writable: // It is gone, as the program wants.
	case missing > 0 || !on.Writable && (use == removes || use == changes):
		w.paths.add(pathNote{path: resolved, write: use == removes || use == changes, inDir: use == removes})
	case use == runs:
		w.noteExecution(resolved)
	}
}

func useOfOpen(flags uint64, missing bool) use {
	switch {
	case missing && flags&unix.O_CREAT != 0:
		return creates
	case flags&unix.O_ACCMODE != unix.O_RDONLY:
		return changes
	}
	return looks
}

// isRoutine reports whether programs try a path in passing, and do without it.
func isRoutine(name string) bool {
	routine := []string{
		"/etc/nsswitch.conf", "/etc/resolv.conf", "/etc/host.conf", "/etc/gai.conf", "/etc/hostname", "/etc/machine-id",
		"/etc/localtime", "/etc/timezone", "/etc/locale.alias", "/etc/default/locale", "/etc/ld.so.preload", "/etc/selinux",
		"/etc/gitconfig", "/etc/gitattributes", "/etc/inputrc", "/etc/terminfo", "/etc/bash.bashrc", "/etc/profile",
		"/etc/mtab", "/etc/gnutls", "/etc/gcrypt", "/etc/krb5.conf", "/etc/gss", "/var/cache/fontconfig", "/run/systemd",
		"/sys", "/dev/tty",
	}
	for ; name != "/"; name = path.Dir(name) {
		if slices.Contains(routine, name) || path.Base(name) == "__pycache__" {
			return true
		}
	}
	return false
}
