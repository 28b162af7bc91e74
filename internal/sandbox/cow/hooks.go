package cow

// This file finds the hooks of the host's git repositories, which may lie outside .git.

import (
	"cmp"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
)

// findHooks returns the hooks and hook directories within the grant, of every repository
// that holds an edit. Such a repository may lie in the grant or around it.
func (s *Scan) findHooks() (hooks []string) {
	seen := map[string]bool{}
	for _, e := range s.edits {
		for top := filepath.Dir(filepath.Join(s.Dir, e.path)); !seen[top]; top = filepath.Dir(top) {
			seen[top] = true
			for _, dir := range hookDirs(top) {
				hooks = append(hooks, s.hooksIn(dir)...)
			}
		}
	}
	return hooks
}

// hooksIn follows links, and returns those of dir and its files that lie in the grant.
func (s *Scan) hooksIn(dir string) (hooks []string) {
	names, _ := rawfs.List(unix.AT_FDCWD, dir) // It need not exist yet.
	for _, name := range append(names, ".") {
		hook := filepath.Join(dir, name)
		if target, err := filepath.EvalSymlinks(hook); err == nil {
			hook = target
		}
		if relative, inside := strings.CutPrefix(hook+"/", s.Dir+"/"); inside {
			hooks = append(hooks, filepath.Clean(relative))
		}
	}
	return hooks
}

// hookDirs returns where a repository keeps its hooks, or nil if top is not the top of one.
func hookDirs(top string) []string {
	gitDir := filepath.Join(top, ".git")
	if unix.Access(gitDir, unix.F_OK) != nil {
		return nil
	}
	// A worktree or a submodule has a file that names its directory, which may name a shared one.
	if named, ok := strings.CutPrefix(readText(gitDir), "gitdir: "); ok {
		gitDir = relativeTo(top, named)
		gitDir = relativeTo(gitDir, cmp.Or(readText(gitDir+"/commondir"), "."))
	}
	dirs := []string{gitDir + "/hooks"}
	for line := range strings.Lines(readText(gitDir + "/config")) {
		key, value, _ := strings.Cut(line, "=")
		if dir := strings.Trim(value, " \t\r\n\""); dir != "" && strings.EqualFold(strings.TrimSpace(key), "hooksPath") {
			dirs = append(dirs, relativeTo(top, dir))
		}
	}
	return dirs
}

func relativeTo(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// readText returns the start of a regular file without the space around it, and "" for anything else.
func readText(name string) string {
	handle, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(handle)
	file, err := reopenRegular(handle, name)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 1<<20)) // What was read is searched.
	return strings.TrimSpace(string(text))
}
