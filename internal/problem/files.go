package problem

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
)

// maxProgram bounds the files of one program, which are held in memory.
const maxProgram = 256 << 20

type entry struct {
	path   string
	folder bool
	mode   fs.FileMode
	size   int64
}

func (e entry) name() string { return path.Base(e.path) }

type listing []entry

// find returns the entry with one of the names, in any case.
func (l listing) find(names ...string) (entry, bool) {
	for _, name := range names {
		if i := slices.IndexFunc(l, func(e entry) bool { return strings.EqualFold(e.name(), name) }); i >= 0 {
			return l[i], true
		}
	}
	return entry{}, false
}

// litter is what file managers, editors and interpreters leave behind.
func litter(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") ||
		slices.Contains([]string{"__macosx", "__pycache__", "thumbs.db", "desktop.ini"}, strings.ToLower(name))
}

// list returns a folder's files and folders, sorted by name, with links followed.
func (p *Problem) list(dir string) (listing, error) {
	if strings.Count(dir, "/") >= maxDepth {
		return nil, fmt.Errorf("%.100s is more than %d folders deep", dir, maxDepth)
	}
	children, err := fs.ReadDir(p.files, dir)
	if err != nil {
		return nil, err
	}
	entries := make(listing, 0, len(children))
	for _, child := range children {
		if litter(child.Name()) {
			continue
		}
		name := path.Join(dir, child.Name())
		info, err := child.Info()
		if child.Type() == fs.ModeSymlink {
			info, err = fs.Stat(p.files, name)
		}
		if err != nil {
			return nil, fmt.Errorf("%s must be a file or folder within the problem: %w", name, err)
		} else if !info.IsDir() && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is neither a file nor a folder", name)
		}
		// Links between folders can multiply them without end.
		if p.listed++; p.listed > maxEntries {
			return nil, fmt.Errorf("it has more than %d files and folders", maxEntries)
		}
		entries = append(entries, entry{name, info.IsDir(), info.Mode().Perm(), info.Size()})
	}
	return entries, nil
}

// walk visits e and all beneath it. visit may return fs.SkipDir.
func (p *Problem) walk(e entry, visit func(entry) error) error {
	if err := visit(e); err == fs.SkipDir {
		return nil
	} else if err != nil || !e.folder {
		return err
	}
	children, err := p.list(e.path)
	for _, child := range children {
		if err == nil {
			err = p.walk(child, visit)
		}
	}
	return err
}

// collect lists a file, or the files of a folder, for [Problem.Read].
func (p *Problem) collect(top entry) (files []File, err error) {
	var total int64
	err = p.walk(top, func(e entry) error {
		if e.folder {
			return nil
		} else if total += e.size; total > maxProgram {
			return fmt.Errorf("%s is larger than %s", top.path, units.FormatSize(maxProgram))
		}
		name := e.name()
		if top.folder {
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
			// A zip from Windows has no execute bits, and a shell trips over CRLF.
			source[i].Data, source[i].Mode = tidy(f.Data), 0o755
		}
		if p.constants != nil && !bytes.Contains(f.Data, []byte{0}) {
			source[i].Data = []byte(p.constants.Replace(string(source[i].Data)))
		}
	}
	return source, err
}
