package problem

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/jail/jail/internal/plaintext"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
)

// maxProgram bounds the files of one program, which are held in memory.
const maxProgram = 256 << 20

// isJunk is true of what file managers, editors and interpreters leave behind.
func isJunk(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") ||
		slices.Contains([]string{"__macosx", "__pycache__", "thumbs.db", "desktop.ini"}, strings.ToLower(name))
}

// list returns a directory's files and directories, sorted by name, with links followed.
func (p *Problem) list(dir string) (listing, error) {
	l := listing{catalog: p.catalog}
	if strings.Count(dir, "/") >= maxDepth {
		return l, fmt.Errorf("%.100s is more than %d folders deep", dir, maxDepth)
	}
	file, err := p.openFile(dir)
	if err != nil {
		return l, err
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
			if isJunk(child.Name()) {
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

func (p *Problem) addEntry(name string, child fs.DirEntry) (ref, error) {
	info, err := child.Info()
	if child.Type() == fs.ModeSymlink {
		info, err = fs.Stat(p.files, name)
	}
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s must be a file or folder within the problem: %w", name, err)
	case !info.IsDir() && !info.Mode().IsRegular():
		return 0, fmt.Errorf("%s is neither a file nor a folder", name)
	case p.catalog.count == maxEntries: // links between directories can multiply them without end
		return 0, fmt.Errorf("it has more than %d files and folders", maxEntries)
	}
	return p.catalog.add(name, info), nil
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

// collect lists a file, or the files of a directory, for [Problem.Read].
func (p *Problem) collect(top entry) (files []File, err error) {
	var total int64
	err = p.walk(top, func(e entry) error {
		if e.isDir {
			return nil
		}
		total += e.size
		if total > maxProgram {
			return fmt.Errorf("%s is larger than %s", top.path, units.FormatSize(maxProgram))
		}
		name := e.name()
		if top.isDir {
			name = strings.TrimPrefix(e.path, top.path+"/")
		}
		files = append(files, File{name, e})
		return nil
	})
	return files, err
}

// A File is a file of the problem that a sandbox gets as it is.
type File struct {
	name string
	entry
}

// Read brings files into memory.
func (p *Problem) Read(files []File) ([]nsjail.File, error) {
	var read []nsjail.File
	for _, f := range files {
		data, err := fs.ReadFile(p.files, f.path)
		if err != nil {
			return nil, err
		}
		read = append(read, nsjail.File{Name: f.name, Data: data, Mode: 0o644 | f.mode&0o111})
	}
	return read, nil
}

// program reads the source of a validator or a solution, and fills in constants.
func (p *Problem) program(e entry) ([]nsjail.File, error) {
	files, err := p.collect(e)
	if err != nil {
		return nil, err
	}
	source, err := p.Read(files)
	for i, f := range source {
		if f.Name == "build" || f.Name == "run" {
			// A zip from Windows has no execute bits, and a shell cannot read CRLF.
			source[i].Data, source[i].Mode = plaintext.Normalize(f.Data), 0o755
		}
		if p.constants != nil && !bytes.Contains(f.Data, []byte{0}) {
			source[i].Data = []byte(p.constants.Replace(string(source[i].Data)))
		}
	}
	return source, err
}
