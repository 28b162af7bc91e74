package explain

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/mount"
)

// maxSteps bounds the names that are looked up for one path, with those of its links.
const maxSteps = 128

// A view looks at a sandbox's files from outside. The kernel follows no link for it.
type view struct {
	Sandbox
	root int
}

func openView(s Sandbox) (view, error) {
	root, err := unix.Openat(s.Box, "..", unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return view{s, root}, err
}

// Close releases the sandbox's root.
func (v view) Close() { unix.Close(v.root) }

func (v view) open(untrustedPath string, flags uint64) (int, error) {
	how := unix.OpenHow{Flags: flags | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(v.root, untrustedPath, &how)
}

// readLink returns a link's text, and "" for any other file.
func (v view) readLink(untrustedPath string) (string, error) {
	fd, err := v.open(untrustedPath, unix.O_PATH)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	var text [maxPath]byte
	n, _ := unix.Readlinkat(fd, "", text[:]) // It fails for what is no link.
	return string(text[:max(n, 0)]), nil
}

// resolve follows a path as the program would. It returns where that leads, and how
// many of the last names do not exist. The path is "" if it cannot be followed.
func (v view) resolve(untrustedPath string, followLast bool) (resolved string, missing int) {
	done, rest := "/", untrustedPath
	for step := 0; rest != ""; step++ {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		rest = strings.TrimLeft(rest, "/")
		next := path.Join(done, name)
		if step == maxSteps || next == "/proc" {
			return "", 0
		}
		switch link, err := v.readLink(next); {
		case errors.Is(err, unix.ENOENT):
			resolved = path.Join(next, rest)
			if !fspath.Within(resolved, next) || len(resolved) > maxPath {
				return "", 0
			}
			return resolved, 1 + strings.Count(resolved[len(next):], "/")
		case err != nil:
			return "", 0
		case link == "" || rest == "" && !followLast:
			done = next
		case path.IsAbs(link):
			done, rest = "/", link+"/"+rest
		default:
			rest = link + "/" + rest
		}
	}
	return done, 0
}

// mountOf returns the entry that holds a resolved path. The root itself is a
// read-only tmpfs with no target.
func (s Sandbox) mountOf(resolved string) mount.Entry {
	found := mount.Entry{Kind: mount.KindTmpfs}
	for _, e := range s.Plan { // Parents come before their children.
		if e.Kind != mount.KindLink && fspath.Within(resolved, e.Target) {
			found = e
		}
	}
	return found
}
