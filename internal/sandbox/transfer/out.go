package transfer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// holeAllowance is how far the files of an unbounded /box may exceed what is stored.
const holeAllowance = 256 << 20

// An Export copies files out of /box, within a budget. Holes and hard links would
// otherwise let a small /box fill the host.
type Export struct {
	box          Box
	limit, bytes int64
	files        int
}

// NewExport starts an Export that is bounded by the size of /box.
func (b Box) NewExport() *Export {
	e := &Export{box: b, limit: b.Size}
	if b.Size < 0 {
		// Such a tmpfs does not count its blocks: add up what is stored as we go.
		e.limit = holeAllowance
	}
	return e
}

// walk visits name and everything beneath it, parents first.
func (e *Export) walk(dir int, name, fullName string, visit func(fullName string, n node) error) error {
	n, err := openNode(dir, name)
	if err != nil {
		return withName(fullName, err)
	}
	defer n.Close()
	if err = e.count(fullName, n); err == nil {
		err = visit(fullName, n)
	}
	if err != nil || !n.info.IsDir() {
		return withName(fullName, err)
	}
	children, err := n.Readdirnames(maxFiles + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return withName(fullName, err)
	}
	slices.Sort(children)
	for _, child := range children {
		if err := e.walk(n.fd(), child, path.Join(fullName, child), visit); err != nil {
			return err
		}
	}
	return nil
}

func (e *Export) count(name string, n node) error {
	e.files++
	if e.files > maxFiles {
		return fmt.Errorf("more than %d files to copy out", maxFiles)
	}
	if strings.Count(name, "/") >= maxDepth {
		return errDeep
	}
	if n.info.IsDir() {
		return nil
	}
	if e.box.Size < 0 {
		var st unix.Stat_t
		if err := unix.Fstat(n.fd(), &st); err != nil {
			return err
		}
		e.limit += st.Blocks * 512 / max(int64(st.Nlink), 1) //nolint:unconvert // Nlink is narrower on arm64
	}
	if n.info.Size() > e.limit-e.bytes {
		return fmt.Errorf("its %d bytes take the copy past the disk limit of %d", n.info.Size(), e.limit)
	}
	e.bytes += n.info.Size()
	return nil
}

// Read hands over the file name, or every file in the directory name.
func (e *Export) Read(name string, take func(name string, data []byte, mode fs.FileMode)) error {
	return e.walk(e.box.FD, name, name, func(name string, n node) error {
		if n.info.IsDir() {
			return nil
		}
		data := make([]byte, n.info.Size())
		if _, err := io.ReadFull(n, data); err != nil {
			return err
		}
		take(name, data, n.info.Mode().Perm())
		return nil
	})
}

// Save copies the file or directory name to a resolved host path. A file goes into
// a directory that is there, and a directory is merged with one.
func (e *Export) Save(name, host string) error {
	root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(root)
	return e.walk(e.box.FD, name, name, func(fullName string, n node) error {
		target := path.Join(host, fullName)
		if name != "." {
			target = path.Join(host, strings.TrimPrefix(fullName, name))
		}
		if info, err := os.Lstat(target); err == nil && info.IsDir() && fullName == name && !n.info.IsDir() {
			target = path.Join(target, path.Base(name))
		}
		dirPath := target
		if !n.info.IsDir() {
			dirPath = path.Dir(target)
		}
		dir, err := openOrCreateDir(root, path.Clean("."+dirPath), func(parent int, name string) error { return unix.Mkdirat(parent, name, 0o777) })
		if err == nil {
			defer unix.Close(dir)
			if !n.info.IsDir() {
				err = saveFile(n, dir, path.Base(target))
			}
		}
		if err != nil {
			return fmt.Errorf("write %q: %w", target, err)
		}
		return nil
	})
}

// saveFile replaces a file only with a whole copy.
func saveFile(n node, dir int, name string) error {
	var st unix.Stat_t
	if unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
		return errors.New("it is there already, and is not a regular file")
	}
	mode := uint32(0o666)
	if n.info.Mode()&0o100 != 0 {
		mode = 0o777
	}
	temporary := fmt.Sprintf(".jail-%016x", rand.Uint64())
	fd, err := unix.Openat(dir, temporary, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	_, err = io.CopyN(file, n.File, n.info.Size())
	if err = errors.Join(err, file.Close()); err == nil {
		err = unix.Renameat(dir, temporary, dir, name)
	}
	if err != nil {
		_ = unix.Unlinkat(dir, temporary, 0) // the first error is the cause
	}
	return err
}
