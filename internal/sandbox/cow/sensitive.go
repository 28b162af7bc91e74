package cow

import (
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/fspath"
)

// Files and directories, at any depth, whose content a tool on the host runs when nobody has
// asked it to run the project: on entering the directory, opening it or committing.
var runsUnasked = []string{
	".gitmodules", ".gitconfig", ".githooks", ".husky", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", ".hg",
	".envrc", "mise.toml", ".mise.toml", ".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile",
	".vscode", ".idea", ".devcontainer", ".devcontainer.json", ".exrc", ".nvim.lua", ".dir-locals.el", ".gdbinit",
	".mcp.json", ".claude", ".cursor",
}

// What git only reads as data, at the top of its directory. So do all names that end in _head.
var gitData = []string{
	"objects", "refs", "reftable", "logs", "lfs", "index", "head", "packed-refs", "shallow",
	"commit_editmsg", "merge_msg", "merge_mode", "squash_msg", "auto_merge", "merge_rr", "rr-cache",
}

// A sensitiveSet knows which edits could run code on the host later.
type sensitiveSet struct {
	scan    *Scan
	hooks   []string        // where the host's repositories keep hooks
	gitDirs map[string]bool // directories that gain or change a HEAD, and so may be bare repositories
}

func (s *Scan) findSensitive() sensitiveSet {
	set := sensitiveSet{scan: s, hooks: s.findHooks(), gitDirs: map[string]bool{}}
	for _, e := range s.edits {
		if name := path.Base(e.path); name == "HEAD" && e.now.exists() {
			set.gitDirs[path.Dir(e.path)] = true
		} else if name == "config" && s.hostHas(path.Join(path.Dir(e.path), "HEAD")) {
			set.gitDirs[path.Dir(e.path)] = true
		}
	}
	return set
}

func (s *Scan) hostHas(name string) bool {
	f, err := openRegular(s.Host, name)
	if err == nil {
		f.Close()
	}
	return err == nil
}

func (set sensitiveSet) holds(e edit) bool {
	// A link in place of a directory would lead a hook's path to other files.
	leadsToHook := func(hook string) bool {
		return hook == "." || fspath.Within(e.path, hook) || e.now.isLink() && fspath.Within(hook, e.path)
	}
	if slices.ContainsFunc(set.hooks, leadsToHook) {
		return true
	}
	names := strings.Split(strings.ToLower(e.path), "/")
	if slices.Contains(names, "node_modules") && !slices.Contains(names, ".git") {
		return false // Packages carry their authors' editor settings, which no tool reads there.
	}
	for i, name := range names {
		if name == ".git" {
			return e.now.isLink() || !isGitData(names[set.innermostGitDir(e.path, i)+1:])
		} else if slices.Contains(runsUnasked, name) {
			return true
		}
	}
	for name := e.path; name != "."; name = path.Dir(name) {
		if set.gitDirs[path.Dir(name)] && slices.Contains([]string{"config", "hooks", "commondir"}, path.Base(name)) {
			return true
		}
	}
	return false
}

// innermostGitDir returns which name of a path is its git directory. That is the one at top, or
// beneath it that of a submodule or a worktree which the host has.
func (set sensitiveSet) innermostGitDir(name string, top int) int {
	names := strings.Split(name, "/")
	for i := top + 2; i < len(names)-1 && (names[top+1] == "modules" || names[top+1] == "worktrees"); i++ {
		if set.scan.hostHas(path.Join(path.Join(names[:i+1]...), "HEAD")) {
			return set.innermostGitDir(name, i)
		}
	}
	return top
}

// isGitData reports whether a path within .git is one that an ordinary commit, merge or checkout writes.
func isGitData(names []string) bool {
	if len(names) == 0 || slices.Contains(names, "alternates") {
		return false
	}
	return slices.Contains(gitData, names[0]) || len(names) == 1 && strings.HasSuffix(names[0], "_head") ||
		strings.Join(names, "/") == "info/refs"
}
