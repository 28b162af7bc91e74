// Package hostpath decides what a path on the host really names, and whether a
// sandbox may be given it.
package hostpath

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
)

const maxLinks = 40

// Resolve returns the absolute, link-free form of name, whose last parts need
// not exist. It refuses a link inside one of the writable directories, because a
// sandboxed program may have made it.
func Resolve(name string, writable []string) (string, error) {
	if name == "" {
		return "", errors.New("a host path is empty")
	}
	rest := name
	if !filepath.IsAbs(name) {
		// Not os.Getwd, which prefers $PWD with its links.
		dir, err := unix.Getwd()
		if err != nil {
			return "", fmt.Errorf("find the working directory for %q: %w", name, err)
		}
		rest = dir + "/" + name
	}
	return follow("", name, rest, writable)
}

// ResolveIn is Resolve for a process whose root directory is root. The result is a path
// as that process sees it, so no link leads out of root.
func ResolveIn(root, name string) (string, error) { return follow(root, name, name, nil) }

// follow walks rest from the root. name is for errors.
func follow(root, name, rest string, writable []string) (string, error) {
	done := "/"
	for links := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(done, part)
		text, err := os.Readlink(root + next)
		switch {
		case errors.Is(err, unix.EINVAL) || errors.Is(err, fs.ErrNotExist):
			done = next
			continue
		case err != nil:
			return "", fmt.Errorf("%q: %w", name, errors.Unwrap(err))
		case slices.ContainsFunc(writable, func(dir string) bool { return fspath.Within(next, dir) }):
			return "", fmt.Errorf("%q is a link in a folder that the sandbox can write to, so it is not followed", next)
		}
		links++
		if links > maxLinks {
			return "", fmt.Errorf("%q: %w", name, unix.ELOOP)
		}
		if filepath.IsAbs(text) {
			done = "/"
		}
		rest = text + "/" + rest
	}
	return done, nil
}
