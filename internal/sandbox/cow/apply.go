package cow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/sandbox/early/rawfs"
)

// A Staging holds the new files of a scan in a hidden directory of the grant. All are written
// before any is put in place, so a full disk or a cancellation leaves the host as it was.
type Staging struct {
	*Scan
	name  string
	dir   int
	owner file              // the top of the grant
	modes map[string]uint32 // those that directories get in the end
}

// Stage copies the new files to the host. No program may be running. The caller must
// Commit or Abort the result.
func (s *Scan) Stage(ctx context.Context) (_ *Staging, err error) {
	st := &Staging{Scan: s, dir: -1, modes: map[string]uint32{}}
	if len(s.edits) == 0 {
		return st, nil
	}
	if err := s.checkGrowth(false); err != nil {
		return nil, err
	}
	if st.owner, err = examine(s.Host, "."); err != nil {
		return nil, err
	}
	st.name = ".jail-apply-" + strconv.FormatUint(rand.Uint64(), 36)
	if err := unix.Mkdirat(s.Host, st.name, 0o700); err != nil {
		return nil, fspath.Error("write to", s.Dir, err)
	}
	if st.dir, err = openBeneath(s.Host, st.name, dirFlags); err != nil {
		return nil, fspath.Error("open", st.name, err)
	}
	firstNames := map[[2]uint64]string{}
	for i, e := range s.edits {
		name := strconv.Itoa(i)
		first, seen := firstNames[e.now.id]
		switch {
		case e.now.isLink():
			if err = unix.Symlinkat(e.now.target, st.dir, name); err == nil {
				err = st.chown(st.dir, name, e.now)
			}
		case e.now.isRegular() && e.now.linked && seen:
			err = unix.Linkat(st.dir, first, st.dir, name, 0)
		case e.now.isRegular():
			firstNames[e.now.id] = name
			err = st.copyFile(e, name)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, errors.Join(fspath.Error("write", e.path, err), st.Abort())
		}
	}
	return st, nil
}

func (st *Staging) copyFile(e edit, name string) error {
	from, err := openRegular(st.Layers.Merged, e.path)
	if err != nil {
		return err
	}
	defer from.Close()
	fd, err := unix.Openat(st.dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	to := os.NewFile(uintptr(fd), e.path)
	_, err = io.CopyN(to, from, e.now.size)
	return cmp.Or(err, unix.Fchmod(fd, e.now.perm()), st.chown(fd, "", e.now), to.Close(),
		unix.UtimesNanoAt(st.dir, name, []unix.Timespec{e.now.mtime, e.now.mtime}, unix.AT_SYMLINK_NOFOLLOW))
}

// chown gives a new file the owner that it would have through a writable grant. For a root
// caller the program stands in for the owner of the grant.
func (st *Staging) chown(dir int, name string, now file) error {
	if st.ProgramUID < 0 {
		return nil
	}
	onHost := func(id, owner uint32) int {
		if int(id) == st.ProgramUID {
			return int(owner)
		}
		return int(id)
	}
	return unix.Fchownat(dir, name, onHost(now.uid, st.owner.uid), onHost(now.gid, st.owner.gid), unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH)
}

// Conflicts returns the paths that the host has changed since the scan.
func (st *Staging) Conflicts() (paths []string) {
	for _, e := range st.edits {
		if now := lookUp(st.Host, e.path); now.id != e.old.id || now.ctime != e.old.ctime {
			paths = append(paths, e.path)
		}
	}
	return paths
}

// Abort removes the staged files.
func (st *Staging) Abort() error {
	if st.dir < 0 {
		return nil
	}
	defer unix.Close(st.dir)
	names, err := rawfs.List(st.dir, ".")
	for _, name := range names {
		err = cmp.Or(err, unix.Unlinkat(st.dir, name, 0))
	}
	if err = cmp.Or(err, unix.Unlinkat(st.Host, st.name, unix.AT_REMOVEDIR)); err != nil {
		return fspath.Error("remove", path.Join(st.Dir, st.name), err)
	}
	return nil
}

// Commit puts each staged file in place with one rename. Deletions come last, so that an
// interruption leaves a moved file twice rather than not at all. It goes on after a failure.
func (st *Staging) Commit() error {
	var first error
	inParent := func(e edit, change func(dir int, name string) error) {
		if err := st.inParent(e.path, change); err != nil {
			first = cmp.Or(first, fspath.Error("change", e.path, err))
		}
	}
	removeAll := func(inTheWay bool) {
		for _, e := range slices.Backward(st.edits) {
			if e.inTheWay == inTheWay && e.old.exists() && (inTheWay || !e.now.exists()) {
				inParent(e, func(dir int, name string) error { return st.remove(e, dir, name) })
			}
		}
	}
	removeAll(true)
	for i, e := range st.edits {
		if e.now.isDir() {
			inParent(e, func(dir int, name string) error { return st.makeDir(e, dir, name) })
		} else if e.now.exists() {
			inParent(e, func(dir int, name string) error { return unix.Renameat(st.dir, strconv.Itoa(i), dir, name) })
		}
	}
	if first == nil {
		removeAll(false)
	}
	first = cmp.Or(first, st.setModes())
	if first != nil && unix.Unlinkat(st.Host, st.name, unix.AT_REMOVEDIR) != nil {
		// They may hold the only copy of a file that was moved.
		first = fmt.Errorf("%w; the files that are not in place are in %q", first, path.Join(st.Dir, st.name))
	}
	if first != nil {
		unix.Close(st.dir)
		return fmt.Errorf("only some changes were applied: %w", first)
	}
	return st.Abort()
}

// inParent calls change in the directory that holds a path. An ordinary user has to make
// a read-only directory writable for that, as the program did.
func (st *Staging) inParent(untrustedPath string, change func(dir int, name string) error) error {
	parent := path.Dir(untrustedPath)
	dir, err := openBeneath(st.Host, parent, dirFlags)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	err = change(dir, path.Base(untrustedPath))
	var stat unix.Stat_t
	if !errors.Is(err, unix.EACCES) || unix.Fstat(dir, &stat) != nil || unix.Chmod(pathOf(dir), stat.Mode|0o700) != nil {
		return err
	}
	if _, known := st.modes[parent]; !known {
		st.modes[parent] = stat.Mode & 0o7777
	}
	return change(dir, path.Base(untrustedPath))
}

func (st *Staging) remove(e edit, dir int, name string) error {
	if !e.old.isDir() {
		return unix.Unlinkat(dir, name, 0)
	}
	err := unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	if err == nil {
		delete(st.modes, e.path)
	}
	return err
}

// makeDir makes a directory unless the host has it, and leaves its mode to setModes.
func (st *Staging) makeDir(e edit, dir int, name string) error {
	if !e.old.isDir() {
		if err := unix.Mkdirat(dir, name, 0o700); err != nil {
			return err
		}
		if err := st.chown(dir, name, e.now); err != nil {
			return err
		}
	}
	made, err := examine(dir, name)
	// The setgid bit comes from the host: it was there, or has been inherited.
	st.modes[e.path] = made.mode&unix.S_ISGID | e.now.mode&unix.S_ISVTX | e.now.perm()
	return err
}

// setModes starts with the deepest directories, since a mode may lock their parent.
func (st *Staging) setModes() (first error) {
	for _, name := range slices.SortedFunc(maps.Keys(st.modes), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		handle, err := openBeneath(st.Host, name, dirFlags)
		if err == nil {
			err = unix.Chmod(pathOf(handle), st.modes[name])
			unix.Close(handle)
		}
		if err != nil {
			first = cmp.Or(first, fspath.Error("set the mode of", name, err))
		}
	}
	return first
}
