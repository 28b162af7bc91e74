package hostpath

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// A Trust checks that no other user can change a directory from which jail runs code.
type Trust struct {
	// What names the directory in errors, and Variable is the one that moves it.
	What, Variable string
}

// CheckPath fails if another user could change name, or put something else in its place.
// name lies in top, and has no links. The parts of it that do not exist yet pass.
func (t Trust) CheckPath(name, top string) error {
	for ; ; name = filepath.Dir(name) {
		info, err := os.Lstat(name)
		if err == nil {
			// In a sticky directory such as /tmp, others cannot replace what is ours.
			shared := info.Mode()&fs.ModeSticky != 0 && len(name) < len(top)
			err = t.CheckFile(name, info, shared)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if name == "/" {
			return nil
		}
	}
}

// CheckFile fails unless only this user and root can write to the file. With mayBeShared,
// it looks only at the owner.
func (t Trust) CheckFile(name string, info fs.FileInfo, mayBeShared bool) error {
	stat, user := info.Sys().(*syscall.Stat_t), os.Geteuid()
	others := fs.FileMode(0o022)
	if int(stat.Gid) == user && os.Getegid() == user {
		others = 0o002 // by convention, the group with a user's own number has no other member
	}
	switch {
	case stat.Uid != 0 && int(stat.Uid) != user:
		return fmt.Errorf("%s belongs to another user, so %s is not trusted: set %s to a directory of your own", name, t.What, t.Variable)
	case info.Mode()&others != 0 && !mayBeShared:
		return fmt.Errorf("other users can write to %s, so %s is not trusted: run `chmod go-w` on it, or set %s to another directory", name, t.What, t.Variable)
	}
	return nil
}
