package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/hostpath"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"

	maxEntries = 2_000_000
	// maxDepth keeps a tree within what the calls that walk or delete it can open.
	maxDepth = 256
)

// A tree is a directory that layers are applied to. Links are resolved as the program will
// see them, so an absolute one stays inside. Every change then goes through an [os.Root],
// which would refuse a path that led out.
//
// All is the caller's own. A program may run under another id, so any user can read each
// file. Only the owner can write, and no set-id bit, extended attribute, device or FIFO is kept.
type tree struct {
	dir     string
	root    *os.Root
	written *budget
	entries int
	buffer  []byte

	current  *directory           // the last one entered; nil after a deletion, which may change what its name means
	inLayer  map[string]bool      // what this layer has added, and the directories above that
	dirTimes map[string]time.Time // to be set last, since each new entry changes them
	skipped  map[string]bool      // devices and FIFOs, whose hard links are skipped too
}

// A directory is an open one of a tree.
type directory struct {
	*os.Root
	name     string // as the layer has it
	resolved string // absolute within the tree, and without links
}

func openTree(dir string, written *budget) (*tree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &tree{
		dir: dir, root: root, written: written, buffer: make([]byte, 256<<10),
		inLayer: map[string]bool{}, dirTimes: map[string]time.Time{}, skipped: map[string]bool{},
	}, nil
}

func (t *tree) close() {
	t.leave()
	t.root.Close()
}

func (t *tree) leave() {
	if t.current != nil {
		t.current.Close()
		t.current = nil
	}
}

// apply reads one layer.
func (t *tree) apply(layer io.Reader) error {
	clear(t.inLayer)
	for reader := tar.NewReader(layer); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) { // inside judges the path
			return err
		}
		if err := t.add(header, reader); err != nil {
			if inner, ok := errors.AsType[*fs.PathError](err); ok {
				err = inner.Err
			}
			return fmt.Errorf("%.200q: %w", header.Name, err)
		}
	}
}

// inside returns the absolute form of a layer's path within the tree.
func inside(untrustedName string) (string, error) {
	name := path.Clean(strings.TrimLeft(untrustedName, "/"))
	if !filepath.IsLocal(name) {
		return "", errors.New("the path leaves the image's root")
	}
	return path.Join("/", name), nil
}

func (t *tree) count() error {
	t.entries++
	if t.entries > maxEntries {
		return fmt.Errorf("the image has more than the limit of %d files", maxEntries)
	}
	return nil
}

func (t *tree) add(header *tar.Header, content io.Reader) error {
	if err := t.count(); err != nil || header.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	name, err := inside(header.Name)
	if err != nil || name == "/" {
		return err
	}
	base := path.Base(name)
	if hidden, ok := strings.CutPrefix(base, whiteoutPrefix); ok {
		return t.whiteOut(path.Dir(name), hidden, base == opaqueMarker)
	}
	dir, err := t.enter(path.Dir(name))
	if err != nil {
		return err
	}
	name = path.Join(dir.resolved, base)
	t.mark(name)
	delete(t.skipped, name)
	if header.Typeflag == tar.TypeDir {
		t.dirTimes[name] = header.ModTime
	}
	if old, err := dir.Lstat(base); err == nil {
		// GNU tar writes a hard link to itself for a file that it is given twice.
		again := header.Typeflag == tar.TypeLink && header.Linkname == header.Name
		if again || old.IsDir() && header.Typeflag == tar.TypeDir {
			return nil
		}
		defer t.leave()
		if err := dir.RemoveAll(base); err != nil {
			return err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return dir.Mkdir(base, 0o755)
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		return t.writeFile(dir, base, header, content)
	case tar.TypeSymlink:
		return dir.Symlink(header.Linkname, base)
	case tar.TypeLink:
		return t.link(header.Linkname, name)
	}
	t.skipped[name] = true
	return nil
}

func (t *tree) mark(name string) {
	for ; name != "/" && !t.inLayer[name]; name = path.Dir(name) {
		t.inLayer[name] = true
	}
}

// enter opens a directory, after making whatever is missing on the way to it.
func (t *tree) enter(name string) (*directory, error) {
	if t.current != nil && t.current.name == name {
		return t.current, nil
	}
	t.leave()
	resolved, err := hostpath.ResolveIn(t.dir, name)
	if err != nil {
		return nil, err
	} else if strings.Count(resolved, "/") > maxDepth {
		return nil, fmt.Errorf("directories are nested more than %d deep", maxDepth)
	}
	root, err := t.root.OpenRoot("." + resolved)
	if errors.Is(err, fs.ErrNotExist) {
		t.entries += strings.Count(resolved, "/") // At most so many are made.
		if err = t.root.MkdirAll("."+resolved, 0o755); err == nil {
			root, err = t.root.OpenRoot("." + resolved)
		}
	}
	if err != nil {
		return nil, err
	}
	t.current = &directory{root, name, resolved}
	return t.current, nil
}

func (t *tree) writeFile(dir *directory, name string, header *tar.Header, content io.Reader) error {
	if err := t.written.spend(header.Size); err != nil {
		return err
	}
	mode := 0o444 | fs.FileMode(header.Mode&0o200)
	if header.Mode&0o111 != 0 {
		mode |= 0o111
	}
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// The struct hides ReadFrom, which would allocate a buffer for each file.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, watchedReader{content, func(int64) error { return t.written.ctx.Err() }}, t.buffer)
	if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	// Python, for one, trusts its compiled files only if their sources have kept their times.
	return dir.Chtimes(name, header.ModTime, header.ModTime)
}

func (t *tree) link(untrustedTarget, name string) error {
	target, err := inside(untrustedTarget)
	if err != nil {
		return fmt.Errorf("a hard link to %.200q: %w", untrustedTarget, err)
	}
	dir, err := hostpath.ResolveIn(t.dir, path.Dir(target))
	if err != nil {
		return err
	}
	if target = path.Join(dir, path.Base(target)); t.skipped[target] {
		t.skipped[name] = true
		return nil
	}
	return t.root.Link("."+target, "."+name)
}

// whiteOut deletes what earlier layers have at a name in dir, or with all, in the whole of dir.
func (t *tree) whiteOut(dir, name string, all bool) error {
	t.leave()
	if t.beneathNewLink(dir) {
		return nil // The whiteout is for the directory that the link has replaced.
	}
	dir, err := hostpath.ResolveIn(t.dir, dir)
	switch {
	case errors.Is(err, syscall.ENOTDIR):
		return nil // This layer has put a file in the directory's place.
	case err != nil:
		return err
	case all:
		t.mark(dir)
		return t.deleteEarlierIn(dir)
	case slices.Contains([]string{"", ".", ".."}, name):
		return errors.New("the whiteout names no file")
	}
	return t.deleteEarlier(path.Join(dir, name))
}

// beneathNewLink reports whether name, or a directory above it, is a link that this layer has made.
func (t *tree) beneathNewLink(name string) bool {
	for ; name != "/"; name = path.Dir(name) {
		dir, err := hostpath.ResolveIn(t.dir, path.Dir(name))
		if own := path.Join(dir, path.Base(name)); err == nil && t.inLayer[own] {
			if _, err := t.root.Readlink("." + own); err == nil {
				return true
			}
		}
	}
	return false
}

// deleteEarlier spares this layer's own files, which may come before its whiteouts.
func (t *tree) deleteEarlier(name string) error {
	if t.inLayer[name] {
		return t.deleteEarlierIn(name)
	}
	if err := t.root.RemoveAll("." + name); !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	return nil
}

func (t *tree) deleteEarlierIn(dir string) error {
	if info, err := t.root.Lstat("." + dir); err != nil || !info.IsDir() {
		return nil // There is nothing in it.
	}
	opened, err := t.root.Open("." + dir)
	if err != nil {
		return err
	}
	names, err := opened.Readdirnames(0)
	opened.Close()
	for i := 0; i < len(names) && err == nil; i++ {
		err = t.deleteEarlier(path.Join(dir, names[i]))
	}
	return err
}

// ensureFile puts an empty file at name, unless a regular one is there.
func (t *tree) ensureFile(name string) error {
	dir, err := t.enter(path.Dir(name))
	if err != nil {
		return err
	} else if info, err := dir.Lstat(path.Base(name)); err == nil && info.Mode().IsRegular() {
		return nil
	}
	return t.add(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, ModTime: time.Unix(0, 0)}, strings.NewReader(""))
}

// seal gives the directories their modes, whatever the umask is, and their times. It
// returns the size of the files.
func (t *tree) seal() (size int64, err error) {
	linked := map[uint64]bool{}
	err = filepath.WalkDir(t.dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fspath.Error("list", strings.TrimPrefix(name, t.dir), errors.Unwrap(err))
		}
		if entry.IsDir() {
			when := t.dirTimes[strings.TrimPrefix(name, t.dir)] // A zero time changes nothing.
			return errors.Join(os.Chmod(name, 0o755), os.Chtimes(name, when, when))
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if stat := info.Sys().(*syscall.Stat_t); !linked[stat.Ino] {
			size += info.Size()
			if stat.Nlink > 1 {
				linked[stat.Ino] = true
			}
		}
		return nil
	})
	return size, err
}
