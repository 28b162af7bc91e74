package explain

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/imagestore"
	"github.com/jail/jail/internal/sandbox/grants"
	"github.com/jail/jail/mount"
)

// maxSearched bounds the files that are examined in one directory that might be proposed.
const maxSearched = 5000

const (
	oddName   = "its name cannot be pasted safely"
	sensitive = "it is sensitive"
)

// A host decides which of its paths may be proposed. The program chooses them, so it
// is stricter than the check of a grant that the user has typed.
type host struct {
	paths    *grants.Checker // nil if the grants can no longer be resolved
	searched map[string]bool
}

func newHost(plan mount.Plan) *host {
	var binds []mount.Bind
	for _, e := range plan {
		if e.Granted {
			binds = append(binds, mount.Bind{Source: e.Source, Writable: e.Writable})
		}
	}
	paths, _ := grants.NewChecker(binds, false) // Without it, nothing is proposed.
	return &host{paths: paths, searched: map[string]bool{}}
}

// objection says why a path must not be proposed, or returns "".
func (h *host) objection(untrustedPath string, write bool) string {
	if !isPlain(untrustedPath) {
		return oddName
	} else if h.paths == nil {
		return "a grant has changed"
	}
	resolved, err := h.paths.ResolveVisible(untrustedPath)
	if errors.Is(err, grants.ErrSensitive) {
		return sensitive
	}
	info, statErr := os.Lstat(resolved)
	if err != nil || statErr != nil {
		return "it lies behind a link that jail does not follow"
	}
	shared := []string{"/var", "/var/lib", "/var/log", "/var/tmp", "/var/cache", "/opt", "/srv", "/mnt", "/media", "/boot", "/tmp"}
	hiddenIn, isWhole := hiddenInHome(resolved)
	_, store := imagestore.Overlap([]string{resolved})
	switch {
	case store != "":
		return sensitive
	case !info.IsDir() && !info.Mode().IsRegular():
		return "it is a device, a socket or a pipe"
	case slices.Contains(shared, resolved):
		return "it holds too much"
	case write && withinAny(resolved, "/usr", "/etc", "/opt", "/boot", "/bin", "/sbin", "/lib", "/lib64", "/var/lib", "/var/spool"):
		return "it belongs to the system"
	case write && overlapsPATH(resolved):
		return "programs are run from it"
	case isPrivate(info) || isSecretName(info.Name()) || withinAny(resolved, "/dev", "/run") || hiddenIn && (write || isWhole):
		return sensitive
	case info.IsDir() && h.holdsSecret(resolved):
		return "it may hold something sensitive"
	}
	return ""
}

// overlapsPATH reports whether a path is a directory on PATH, lies in one or holds one.
func overlapsPATH(resolved string) bool {
	return slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		if target, err := filepath.EvalSymlinks(dir); err == nil {
			dir = target
		}
		dir = filepath.Clean(dir)
		return filepath.IsAbs(dir) && (fspath.Within(resolved, dir) || fspath.Within(dir, resolved))
	})
}

// isPlain reports whether a name means the same to every shell, terminal, flag and profile.
func isPlain(name string) bool {
	return utf8.ValidString(name) && !strings.ContainsAny(name, `:\`) && !strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) })
}

func isPrivate(info fs.FileInfo) bool { return info.Mode().IsRegular() && info.Mode()&0o004 == 0 }

func isSecretName(name string) bool {
	return slices.Contains([]string{".env", ".pypirc", "credentials", "credentials.toml", "machine-id", "settings.xml"}, name) || strings.HasPrefix(name, ".env.")
}

// hiddenInHome reports whether a path lies in one of a home's hidden files or directories,
// where settings, histories and tokens are, and whether it is the whole of one.
func hiddenInHome(resolved string) (within, whole bool) {
	own, _ := filepath.EvalSymlinks(os.Getenv("HOME")) // Without one, the usual places are left.
	for name := resolved; name != "/"; name = filepath.Dir(name) {
		dir := filepath.Dir(name)
		if strings.HasPrefix(filepath.Base(name), ".") && (dir == own || dir == "/root" || filepath.Dir(dir) == "/home") {
			return true, name == resolved || fspath.Within(resolved, dir+"/.config") || resolved == dir+"/.local/share"
		}
	}
	return false, false
}

func (h *host) isSensitive(name string) bool {
	_, err := h.paths.ResolveVisible(name)
	return errors.Is(err, grants.ErrSensitive)
}

// holdsSecret searches a directory for credentials, and for files that are not for all to
// read. Among the system's settings and data, a directory too large to search counts too.
func (h *host) holdsSecret(dir string) (found bool) {
	if found, known := h.searched[dir]; known {
		return found
	}
	isSystem, left := withinAny(dir, "/etc", "/var") && !fspath.Within(dir, "/var/tmp"), maxSearched
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error { // It returns no error.
		left--
		switch {
		case err != nil || left < 0:
			found = isSystem
		case strings.HasPrefix(entry.Name(), ".") && h.isSensitive(name):
			found = true
		default:
			info, err := entry.Info()
			found = err != nil || isPrivate(info) || isSecretName(entry.Name())
		}
		if found || left < 0 {
			return fs.SkipAll
		}
		return nil
	})
	h.searched[dir] = found
	return found
}
