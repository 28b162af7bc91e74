package transfer

import (
	"cmp"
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
	skipped      SkippedError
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

// A Choice is the file or directory Name, or with Patterns what they choose in all of /box.
type Choice struct {
	Name     string
	Patterns *Patterns
}

// A walk is the copying of one Choice.
type walk struct {
	*Export
	visit   func(fullName string, n node) error
	matched bool
	failed  error // for the first file that could not be copied
}

// walk visits what is chosen, parents first. It goes on past a file that it cannot copy.
func (e *Export) walk(c Choice, visit func(fullName string, n node) error) error {
	w := walk{Export: e, visit: visit}
	start, patterns := c.Name, Patterns{include: matcher{nil}}
	if c.Patterns != nil {
		start, patterns = ".", *c.Patterns
	}
	n, err := openNode(e.box.FD, start)
	if err != nil {
		return withName(start, err)
	}
	if err = w.enter(n, start, patterns); err == nil && !w.matched {
		err = withName(c.Name, unix.ENOENT)
	}
	return cmp.Or(w.failed, err)
}

// enter closes n. An error ends the walk.
func (w *walk) enter(n node, fullName string, patterns Patterns) error {
	defer n.Close()
	if !n.info.IsDir() && !patterns.chosen() {
		return nil
	}
	if err := w.count(fullName, n); err != nil {
		return withName(fullName, err)
	}
	if patterns.chosen() {
		w.matched = true
		if err := w.visit(fullName, n); err != nil {
			w.failed = cmp.Or(w.failed, withName(fullName, err))
			return nil
		}
	}
	if !n.info.IsDir() {
		return nil
	}
	children, err := n.Readdirnames(maxFiles + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return withName(fullName, err)
	}
	slices.Sort(children)
	for _, child := range children {
		if err := w.enterChild(n, path.Join(fullName, child), patterns.within(child)); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) enterChild(dir node, fullName string, patterns Patterns) error {
	if !patterns.mayChoose() {
		return nil
	}
	n, err := openNode(dir.fd(), path.Base(fullName))
	switch {
	case err == nil:
		return w.enter(n, fullName, patterns)
	case !isUncopyable(err):
		return withName(fullName, err)
	case patterns.chosen():
		w.matched = true
		w.skipped.add(withName(fullName, err))
	}
	return withName(fullName, w.countName())
}

func (e *Export) countName() error {
	e.files++
	if e.files > maxFiles {
		return fmt.Errorf("more than %d files to copy out", maxFiles)
	}
	return nil
}

// Skipped returns a [SkippedError] if anything within a directory was passed over, and otherwise nil.
func (e *Export) Skipped() error {
	if e.skipped.count == 0 {
		return nil
	}
	return &e.skipped
}

// Has reports whether /box has a file of exactly this name.
func (e *Export) Has(name string) bool {
	n, err := openNode(e.box.FD, name)
	if err == nil {
		n.Close()
	}
	return !errors.Is(err, fs.ErrNotExist)
}

func (e *Export) count(name string, n node) error {
	if err := e.countName(); err != nil {
		return err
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

// Read hands over each file that is chosen.
func (e *Export) Read(c Choice, take func(name string, data []byte, mode fs.FileMode)) error {
	return e.walk(c, func(name string, n node) error {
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
// a directory that is there, and a directory is merged with one. What patterns choose
// keeps its path beneath host.
func (e *Export) Save(c Choice, host string) error {
	name := c.Name
	if c.Patterns != nil {
		name = "."
	}
	root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(root)
	return e.walk(c, func(fullName string, n node) error {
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
