package problem

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/units"
)

// list returns a directory's files and directories, sorted by name, with links followed.
func (p *Problem) list(dir string) (listing, error) {
	l := listing{catalog: p.catalog}
	if strings.Count(dir, "/") >= maxDepth {
		return l, fmt.Errorf("%.100s is more than %d folders deep", dir, maxDepth)
	}
	file, err := p.openFile(dir)
	if err != nil {
		return l, fmt.Errorf("%s must be a readable folder within the problem: %w", dir, err)
	}
	defer file.Close()
	lister, ok := file.(fs.ReadDirFile)
	if !ok {
		return l, fmt.Errorf("%s must be a folder", dir)
	}
	// Entries are read in batches, since each holds some hundreds of bytes from stat.
	for err == nil {
		var children []fs.DirEntry
		children, err = lister.ReadDir(256)
		for _, child := range children {
			if fspath.IsJunk(child.Name()) {
				continue
			}
			r, err := p.addEntry(path.Join(dir, child.Name()), child)
			if err != nil {
				return l, err
			}
			l.refs = append(l.refs, r)
		}
	}
	if err != io.EOF {
		return l, err
	}
	slices.SortFunc(l.refs, func(a, b ref) int { return strings.Compare(p.catalog.entry(a).path, p.catalog.entry(b).path) })
	return l, nil
}

// addEntry also takes a link that leads nowhere or outside, and a special file. They
// stop the judging only if it needs them.
func (p *Problem) addEntry(name string, child fs.DirEntry) (ref, error) {
	if p.catalog.count == maxEntries { // links between directories can multiply them without end
		return 0, fmt.Errorf("it has more than %d files and folders", maxEntries)
	}
	info, err := child.Info()
	if child.Type() == fs.ModeSymlink {
		info, err = fs.Stat(p.files, name)
	}
	if err != nil {
		info = nil
	}
	return p.catalog.add(name, info), nil
}

// checkUsable returns why e cannot be read, if it cannot.
func (p *Problem) checkUsable(e entry) error {
	if !e.unusable() {
		return nil
	} else if _, err := fs.Stat(p.files, e.path); err != nil {
		return fmt.Errorf("%s must be a file or folder within the problem: %w", e.path, err)
	}
	return fmt.Errorf("%s is neither a file nor a folder", e.path)
}

// lookUp returns the entry at a path that somebody wrote.
func (p *Problem) lookUp(name string) (entry, error) {
	name = path.Clean(strings.ReplaceAll(name, `\`, "/"))
	if p.files == nil || !fs.ValidPath(name) || name == "." || len(name) > maxPath {
		return entry{}, fmt.Errorf("%.100q is not a path within the problem", name)
	}
	info, err := fs.Stat(p.files, name)
	if errors.Is(err, fs.ErrNotExist) {
		return entry{}, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	} else if err != nil {
		info = nil
	}
	e := p.catalog.entry(p.catalog.add(name, info))
	return e, p.checkUsable(e)
}

// smallFile reads a file by name, which may be one that listings leave out.
func (p *Problem) smallFile(name string, limit int64) ([]byte, error) {
	info, err := fs.Stat(p.files, name)
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s must be a file of at most %s", name, units.FormatSize(limit))
	}
	return p.Bytes(Data{Path: name, Size: info.Size()})
}

// openFile goes through the Root itself, since its fs.FS refuses a name that is not
// UTF-8. O_NONBLOCK keeps a FIFO that has taken a file's place from blocking the open.
func (p *Problem) openFile(name string) (fs.File, error) {
	if p.root == nil {
		return p.files.Open(name)
	}
	return p.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// walk visits e and all beneath it. visit may return fs.SkipDir.
func (p *Problem) walk(e entry, visit func(entry) error) error {
	if err := visit(e); err == fs.SkipDir {
		return nil
	} else if err != nil || !e.isDir {
		return err
	}
	children, err := p.list(e.path)
	if err != nil {
		return err
	}
	return p.walkAll(children, visit)
}

func (p *Problem) walkAll(l listing, visit func(entry) error) error {
	for e := range l.all() {
		if err := p.walk(e, visit); err != nil {
			return err
		}
	}
	return nil
}
