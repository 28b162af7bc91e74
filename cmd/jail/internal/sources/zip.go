package sources

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/sandbox/grants"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/internal/unzip"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// A zip may hold as many bytes as a directory. It may have more entries, since most of
// those in a virtualenv or in .git are never unpacked. A virtualenv also has links.
var zipLimits = unzip.Limits{Bytes: defaults.MaxSource, Entries: 50_000, Links: true}

func isZip(name string) bool { return strings.EqualFold(path.Ext(name), ".zip") }

// withZip adds the files of a zip to source, in memory.
func withZip(source runner.Source, host string, tests []string) (runner.Source, error) {
	file, size, err := openZip(host)
	if err != nil {
		return runner.Source{}, err
	}
	defer file.Close()
	source.Files, err = unpack(file, size)
	if errors.Is(err, zip.ErrFormat) {
		err = errors.New("the zip is damaged, or is another kind of file under that name")
	}
	if err != nil {
		return runner.Source{}, &toolchain.SourceError{Err: err}
	}
	return withoutTopDir(source, tests), nil
}

// openZip refuses the paths that the runner would refuse for a file of source code.
func openZip(host string) (file *os.File, size int64, err error) {
	paths, err := grants.NewChecker(nil, false)
	if err != nil {
		return nil, 0, err
	}
	resolved, err := paths.ResolveVisible(host)
	if err != nil {
		return nil, 0, err
	}
	file, err = os.OpenFile(resolved, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// unpack returns all but what tools have left in a zip. The rest need not be source
// code: it may be data for the program, or the answers themselves.
func unpack(from io.ReaderAt, size int64) (files []nsjail.File, err error) {
	archive, err := unzip.Open(from, size, zipLimits)
	if err != nil {
		return nil, err
	}
	room := zipLimits.Bytes
	err = fs.WalkDir(archive, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && isToolDir(archive, name):
			return fs.SkipDir
		case entry.IsDir() || isLitter(entry.Name()):
			return nil
		}
		f, err := unpackFile(archive, name, room)
		if inPath, ok := errors.AsType[*fs.PathError](err); ok {
			err = inPath.Err
		}
		if err != nil {
			return fmt.Errorf("the zip's entry %.100q cannot be unpacked: %v", name, err)
		}
		room -= int64(len(f.Data))
		if !isStaleProgram(f) {
			files = append(files, f)
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case files == nil:
		return nil, errors.New("the zip has no files, apart from any that a compiler or another tool made")
	case len(files) == 1 && isZip(files[0].Name):
		return nil, errors.New("the zip holds only another zip")
	}
	return files, nil
}

// unpackFile reads a file of at most room bytes. The zip's index counts a file only once,
// however many links lead to it.
func unpackFile(archive fs.FS, name string, room int64) (nsjail.File, error) {
	info, err := fs.Stat(archive, name)
	if err != nil {
		return nsjail.File{}, err
	} else if info.Size() > room {
		return nsjail.File{}, fmt.Errorf("it takes the files past %s", units.FormatSize(zipLimits.Bytes))
	}
	data, err := fs.ReadFile(archive, name)
	// Many tools record no mode, or one that would keep the program from reading the file.
	return nsjail.File{Name: name, Data: data, Mode: 0o644 | info.Mode()&0o111}, err
}

// isLitter reports whether a name is one that macOS, Windows or an editor adds.
func isLitter(name string) bool {
	names := []string{"__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini"}
	return slices.Contains(names, name) || strings.HasPrefix(name, "._") || strings.HasPrefix(name, ".#")
}

// isToolDir reports whether a directory is a virtualenv, or another tool's such as .git.
func isToolDir(archive fs.FS, dir string) bool {
	name := path.Base(dir)
	if strings.HasPrefix(name, ".") || slices.Contains([]string{"__MACOSX", "__pycache__", "CMakeFiles"}, name) {
		return true
	}
	_, err := fs.Stat(archive, path.Join(dir, "pyvenv.cfg"))
	return err == nil
}

// isStaleProgram reports whether the student's own compiler made a file. It would be
// copied for every test, and count as source code toward a problem's limit.
func isStaleProgram(f nsjail.File) bool {
	if slices.Contains([]string{".class", ".o", ".pyc", ".exe", ".pdb"}, path.Ext(f.Name)) {
		return true
	}
	// The name alone does not tell: a.out may be the answer to a test called a.
	const elf, machO = "\x7fELF", "\xcf\xfa\xed\xfe"
	isProgram := bytes.HasPrefix(f.Data, []byte(elf)) || bytes.HasPrefix(f.Data, []byte(machO))
	return isProgram && (path.Base(f.Name) == "a.out" || path.Ext(f.Name) == "")
}

// withoutTopDir moves the files up if one directory holds them all. The entry may be
// written with that directory or without.
func withoutTopDir(source runner.Source, tests []string) runner.Source {
	top, _, _ := strings.Cut(source.Files[0].Name, "/")
	top += "/"
	if slices.ContainsFunc(source.Files, func(f nsjail.File) bool { return !strings.HasPrefix(f.Name, top) }) {
		return source
	}
	// Among answers, small/1.out must not become 1.out, which would answer large/1 too.
	if slices.ContainsFunc(tests, func(test string) bool { return strings.Contains("/"+test, "/"+top) }) {
		return source
	}
	for i := range source.Files {
		source.Files[i].Name = strings.TrimPrefix(source.Files[i].Name, top)
	}
	if !slices.ContainsFunc(source.Files, func(f nsjail.File) bool { return f.Name == source.Entry }) {
		source.Entry = strings.TrimPrefix(source.Entry, top)
	}
	return source
}
