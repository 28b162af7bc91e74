package cgroup

import (
	"cmp"
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// removeIfDead removes a directory of ours whose maker has died and that has no tasks.
func removeIfDead(dir string) bool {
	fd, err := lock(unix.AT_FDCWD, dir)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return unix.Rmdir(dir) == nil
}

// removeDead is the quick clean-up of every start. It passes over a directory whose pid
// is in use, and looks into the other v1 trees only if it finds something in the
// memory controller's, where a leaf is made first and removed last.
func (p *Parent) removeDead() {
	withDeadPID := func(dir string) []string {
		names, _ := subdirectories(dir) // Prune reports errors
		return slices.DeleteFunc(names, func(name string) bool {
			pid := ownerOf(name)
			return pid == 0 || !errors.Is(unix.Kill(pid, 0), unix.ESRCH)
		})
	}
	if len(withDeadPID(p.dirs[memory])) == 0 {
		return
	}
	for dir := range p.distinctDirs {
		for _, name := range withDeadPID(dir) {
			removeIfDead(path.Join(dir, name))
		}
	}
}

// Prune removes the cgroups that dead processes have left beneath the named
// parent, or anywhere if the name is empty, and returns their directories. With
// labels, it removes only those that had them all.
func Prune(name string, labels ...string) (removed []string, err error) {
	at, err := locationOf("self")
	if err != nil {
		return nil, err
	}
	if at, err = at.outsideSelfChild().at(cmp.Or(name, "/")); err != nil {
		return nil, err
	}
	var walk func(dir string) error
	walk = func(dir string) error {
		names, err := subdirectories(dir)
		for _, name := range names {
			child := path.Join(dir, name)
			if ownerOf(name) == 0 {
				_ = walk(child) // it may be gone, or somebody else's
			} else if tagged(name, labels) && removeIfDead(child) {
				removed = append(removed, child)
			}
		}
		return err
	}
	for dir := range at.distinctDirs {
		if err := walk(dir); err != nil && dir == at.dirs[memory] {
			return removed, err
		}
	}
	return removed, nil
}

// distinctDirs yields each directory once, the memory controller's last.
func (loc location) distinctDirs(yield func(string) bool) {
	for c, dir := range slices.Backward(loc.dirs[:]) {
		if dir != "" && slices.Index(loc.dirs[:], dir) == c && !yield(dir) {
			return
		}
	}
}

func tagged(name string, labels []string) bool {
	return !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(name, tag(label)) })
}

func subdirectories(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
