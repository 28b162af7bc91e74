package advice

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/sandbox/grants"
	"github.com/jail/jail/nsjail"
)

// gitFatal is the status with which git gives up.
const gitFatal = 128

// Worktree returns a hint if git has given up, and a granted directory is a linked
// worktree whose repository is not granted. Otherwise it returns "".
func Worktree(config nsjail.Config, exitCode int, line Line) string {
	if exitCode != gitFatal {
		return ""
	}
	paths, err := grants.NewChecker(config.Binds, false)
	if err != nil {
		return ""
	}
	for _, b := range config.Binds {
		repository := repositoryOf(b.Source)
		granted := slices.ContainsFunc(config.Binds, func(other nsjail.Bind) bool {
			source, _ := paths.Resolve(other.Source) // The run has resolved it already.
			return other.Target == "" && fspath.Within(repository, source)
		})
		if _, err := paths.ResolveVisible(repository); err != nil || granted {
			continue
		}
		flag := "--ro"
		if b.Writable {
			flag = "--rw"
		} else if b.CopyOnWrite {
			flag = "--cow"
		}
		return Words(b.Source) + " is a git worktree whose repository is not granted; try: " + line.With(flag, repository).String()
	}
	return ""
}

// repositoryOf returns the git directory that a linked worktree shares, or "". The program
// may have written the worktree's .git, so the repository has to point back to it.
func repositoryOf(dir string) string {
	marker := filepath.Join(dir, ".git")
	own, linked := strings.CutPrefix(firstLine(marker), "gitdir: ")
	own = filepath.Clean(own)
	if !linked || !filepath.IsAbs(own) || filepath.Base(filepath.Dir(own)) != "worktrees" || flags.Printable(own) != own || strings.Contains(own, `\`) {
		return ""
	}
	here, errHere := os.Lstat(marker)
	back, errBack := os.Lstat(firstLine(filepath.Join(own, "gitdir")))
	if errHere != nil || errBack != nil || !os.SameFile(here, back) {
		return ""
	}
	return filepath.Dir(filepath.Dir(own))
}

// firstLine returns "" for anything but a regular file.
func firstLine(name string) string {
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.OpenFile(name, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, unix.PathMax)) // A short read fails the checks that follow.
	line, _, _ := strings.Cut(string(text), "\n")
	return line
}
