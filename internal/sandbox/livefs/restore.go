package livefs

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
)

type restorer struct {
	*Helper
	budget
	tops    map[string]*handle // each Tree, by its path
	filling []*tar.Header      // the directories that are being filled, outermost first
}

// Restore unpacks an untrusted snapshot. It writes only in the trees, through no link and
// into no other mount. No program may be running.
func (h *Helper) Restore(from io.Reader, trees []Tree) error {
	archive := tar.NewReader(wholeArchive{from})
	if err := checkVersion(archive); err != nil {
		return err
	}
	r := restorer{Helper: h, budget: budgetFor(trees), tops: map[string]*handle{}}
	// All are opened first, so that the snapshot cannot divert the path to one.
	for _, tree := range trees {
		top, err := h.open(unix.AT_FDCWD, tree.Path, unix.O_PATH|unix.O_DIRECTORY, 0, 0)
		if err != nil {
			return fspath.Error("open", tree.Path, err)
		}
		defer top.release()
		r.tops[tree.Path] = top
	}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return r.finishDirs("")
		} else if err != nil {
			return err
		}
		header.Name = strings.TrimSuffix(header.Name, "/")
		if err := r.finishDirs(header.Name); err != nil {
			return err
		}
		if err = r.spend(header.Name, header.Size); err == nil {
			err = r.inParentOf(header.Name, func(dir int, base string) error { return r.create(dir, base, header, archive) })
		}
		if err != nil {
			return fspath.Error("restore", fmt.Sprintf("/%.300s", header.Name), err)
		}
	}
}

// A wholeArchive fails at the end of its input. Package tar stops reading at an archive's
// end marker, but also accepts one that is cut off between two entries.
type wholeArchive struct{ io.Reader }

func (a wholeArchive) Read(data []byte) (int, error) {
	n, err := a.Reader.Read(data)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func checkVersion(archive *tar.Reader) error {
	header, err := archive.Next()
	if err != nil {
		return fmt.Errorf("it is no snapshot: %w", err)
	}
	version, ours := strings.CutPrefix(header.PAXRecords["comment"], snapshotFormat)
	if !ours || header.Typeflag != tar.TypeXGlobalHeader {
		return errors.New("it is a tar archive, but no snapshot")
	} else if version != snapshotVersion {
		return fmt.Errorf("its version is %.20q, and this jail reads only %s", version, snapshotVersion)
	}
	return nil
}

// inParentOf is inParent for a name in the archive, within the innermost tree that holds it.
func (r *restorer) inParentOf(untrustedName string, use func(dir int, base string) error) error {
	name := "/" + untrustedName
	if path.Clean(name) != name {
		return errors.New("its path is not plain")
	}
	for top := name; top != "/"; {
		if top = path.Dir(top); r.tops[top] != nil {
			return r.inParent(r.tops[top].remote, strings.TrimPrefix(name[len(top):], "/"), confined, use)
		}
	}
	return errors.New("this workspace has no tmpfs, copy-on-write grant or writable root there")
}

// create makes one entry, in place of whatever has its name. Directories are merged.
func (r *restorer) create(dir int, name string, header *tar.Header, content io.Reader) error {
	if header.PAXRecords[deletedKey] != "" {
		if err := r.remove(dir, name, true, 0); !errors.Is(err, unix.EBUSY) { // The mounts in it stay.
			return ignoreMissing(err)
		}
		return nil
	}
	err := r.createNew(dir, name, header, content)
	if errors.Is(err, unix.EEXIST) {
		if err = r.remove(dir, name, true, 0); err == nil {
			err = r.createNew(dir, name, header, content)
		}
	}
	return err
}

func (r *restorer) createNew(dir int, name string, header *tar.Header, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir:
		err := r.do(unix.SYS_MKDIRAT, dir, name, 0o700)
		if errors.Is(err, unix.EEXIST) {
			err = r.reopenDir(dir, name)
		}
		if err == nil {
			r.filling = append(r.filling, &tar.Header{Name: header.Name, Mode: header.Mode, ModTime: header.ModTime})
		}
		return err
	case tar.TypeSymlink:
		return r.do(unix.SYS_SYMLINKAT, header.Linkname, dir, name)
	case tar.TypeLink:
		return r.inParentOf(header.Linkname, func(oldDir int, old string) error { return r.do(unix.SYS_LINKAT, oldDir, old, dir, name, 0) })
	case tar.TypeReg:
		file, err := r.openRegular(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600, confined)
		if err != nil {
			return err
		} else if err := file.fill(content); err != nil {
			return err
		}
		return file.finish(header)
	}
	return errors.New("it is no directory, regular file or link")
}

// reopenDir makes a directory writable until it is full. It returns EEXIST for another kind of file.
func (r *restorer) reopenDir(parent int, name string) error {
	dir, err := r.openDir(parent, name, confined)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return unix.EEXIST
	} else if err != nil {
		return err
	}
	defer dir.release()
	return ignoreForeign(r.do(unix.SYS_FCHMOD, dir.remote, 0o700))
}

// ignoreForeign is for a directory that is not the program's, and lies on the way to one that is.
func ignoreForeign(err error) error {
	if errors.Is(err, unix.EPERM) {
		return nil
	}
	return err
}

// finishDirs gives their modes and times to the directories that next does not lie in.
func (r *restorer) finishDirs(next string) error {
	for i, header := range slices.Backward(r.filling) {
		if strings.HasPrefix(next, header.Name+"/") {
			break
		}
		r.filling = r.filling[:i]
		if err := r.inParentOf(header.Name, func(parent int, name string) error {
			dir, err := r.openDir(parent, name, confined)
			if err != nil {
				return err
			}
			return ignoreForeign(dir.finish(header))
		}); err != nil {
			return fspath.Error("restore", "/"+header.Name, err)
		}
	}
	return nil
}

// finish sets the file's permissions and time, and closes it.
func (f *handle) finish(header *tar.Header) error {
	seconds, nanoseconds := uint64(header.ModTime.Unix()), uint64(header.ModTime.Nanosecond())
	return errors.Join(
		f.helper.do(unix.SYS_FCHMOD, f.remote, int(header.Mode&0o777)),
		f.helper.do(unix.SYS_UTIMENSAT, f.remote, 0, words(seconds, nanoseconds, seconds, nanoseconds), 0),
		f.close(),
	)
}
