package livefs

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/rootfs"
)

type saver struct {
	budget
	helper  *Helper
	archive *tar.Writer
	tree    Tree
	linked  map[[2]uint64]string // the first name of each file of tree that has several, by device and inode
}

// Save writes a snapshot of all that is in a tmpfs, and of what has changed in an overlay.
// It leaves out other mounts and special files. An unreadable file is an error.
func (h *Helper) Save(to io.Writer, trees []Tree) error {
	s := saver{budget: budgetFor(trees), helper: h, archive: tar.NewWriter(to)}
	comment := map[string]string{"comment": snapshotFormat + snapshotVersion}
	if err := s.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: comment}); err != nil {
		return err
	}
	for _, s.tree = range trees {
		s.linked = map[[2]uint64]string{}
		dir, err := h.openDir(unix.AT_FDCWD, s.tree.Path, 0)
		if err != nil {
			return fspath.Error("read", s.tree.Path, err)
		}
		err = s.saveChildren(dir, s.tree.Upper, s.tree.Path)
		dir.release()
		if err != nil {
			return err
		}
	}
	return s.archive.Close()
}

// saveChildren saves the entries that upper names, or all of them if that is -1.
func (s *saver) saveChildren(dir *handle, upper int, dirName string) error {
	listed := upper
	if upper < 0 {
		listed = int(dir.Fd())
	}
	names, err := rawfs.List(listed, ".")
	if ignoreMissing(err) != nil {
		return fspath.Error("list", dirName, err)
	}
	for _, base := range names {
		if dirName == "/" && slices.Contains(fspath.OwnNames[:], base) {
			continue
		}
		name := path.Join(dirName, base)
		info, err := dir.lstat(base)
		switch {
		case errors.Is(err, unix.ENOENT) && upper >= 0:
			err = s.saveDeletion(name)
		case err == nil && info.IsDir():
			if err := s.saveDir(dir, upper, name, info); err != nil {
				return err
			}
		case err == nil:
			err = s.saveFile(dir, name, info)
		}
		if err := unlessChanged(name, err); err != nil {
			return err
		}
	}
	return nil
}

// unlessChanged names the file in err. It drops the error of another mount, and of a
// file that a program has just removed or replaced.
func unlessChanged(name string, err error) error {
	if _, inArchive := errors.AsType[writeError](err); err == nil || !inArchive && isElsewhere(err) {
		return nil
	}
	return fspath.Error("save", name, err)
}

// A writeError is about the archive, whatever its errno.
type writeError struct{ error }

func (e writeError) Unwrap() error { return e.error }

func (s *saver) write(header *tar.Header, content io.Reader) error {
	err := s.spend(header.Name, header.Size)
	if err == nil {
		err = s.archive.WriteHeader(header)
	}
	if err == nil && header.Size > 0 {
		if _, err = io.CopyN(s.archive, content, header.Size); errors.Is(err, io.EOF) {
			err = errors.New("it shrank while it was read")
		}
	}
	if err != nil {
		return writeError{err}
	}
	return nil
}

func headerOf(kind byte, name string, info fs.FileInfo) *tar.Header {
	return &tar.Header{Typeflag: kind, Name: name[1:], Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
}

func (s *saver) saveDeletion(name string) error {
	return s.write(&tar.Header{Typeflag: tar.TypeReg, Name: name[1:], PAXRecords: map[string]string{deletedKey: "1"}}, nil)
}

func (s *saver) saveDir(parent *handle, parentUpper int, name string, info fs.FileInfo) error {
	dir, err := s.helper.openDir(parent.remote, info.Name(), confined)
	if err != nil {
		return unlessChanged(name, err)
	}
	defer dir.release()
	upper := -1
	if parentUpper >= 0 {
		if upper, err = unix.Openat(parentUpper, info.Name(), unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err != nil {
			return unlessChanged(name, err)
		}
		defer unix.Close(upper)
		if s.hidesLower(upper) {
			upper, err = -1, s.saveDeletion(name)
		}
	}
	if err == nil {
		err = s.write(headerOf(tar.TypeDir, name+"/", info), nil)
	}
	if err != nil {
		return fspath.Error("save", name, err)
	}
	return s.saveChildren(dir, upper, name)
}

// hidesLower reports whether a directory of the upper layer was made anew by the program,
// or renamed into place. The init makes those that lead to a mount.
func (s *saver) hidesLower(upper int) bool {
	byRoot := s.tree.Owner >= 0
	if st := (unix.Stat_t{}); byRoot && unix.Fstat(upper, &st) == nil && int(st.Uid) != s.tree.Owner {
		return false
	}
	return slices.ContainsFunc([]string{"opaque", "redirect"}, func(mark string) bool {
		_, err := unix.Fgetxattr(upper, rootfs.XattrPrefix(byRoot)+mark, nil)
		return err == nil
	})
}

func (s *saver) saveFile(parent *handle, name string, info fs.FileInfo) (err error) {
	if info.Mode().Type() == fs.ModeSymlink {
		header := headerOf(tar.TypeSymlink, name, info)
		if header.Linkname, err = rawfs.Readlink(int(parent.Fd()), info.Name()); err != nil {
			return err
		}
		return s.write(header, nil)
	} else if !info.Mode().IsRegular() {
		return nil
	}
	file, err := s.helper.openRegular(parent.remote, info.Name(), unix.O_RDONLY, 0, confined)
	if err != nil {
		return err
	}
	defer file.release()
	header := headerOf(tar.TypeReg, name, file.info)
	if st, _ := file.info.Sys().(*syscall.Stat_t); st.Nlink > 1 {
		inode := [2]uint64{st.Dev, st.Ino}
		if header.Linkname = s.linked[inode]; header.Linkname != "" {
			header.Typeflag = tar.TypeLink
			return s.write(header, nil)
		}
		s.linked[inode] = header.Name
	}
	header.Size = file.info.Size()
	return s.write(header, file.File)
}
