package runner

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/sandbox/grants"
	"github.com/jail/jail/internal/sandbox/transfer"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
)

const (
	maxSourceFiles = 10_000
	maxSourceSize  = defaults.MaxSource
)

// ErrBadSource means that a [Source] was refused as it stands, and nothing ran: its
// files cannot be read or are past a limit, their names clash, or the main one is unclear.
var ErrBadSource = errors.New("bad source")

func badSource(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrBadSource, &toolchain.SourceError{Err: fmt.Errorf(format, args...)})
}

// A Source is a program's text.
type Source struct {
	// Language is a profile's name or path, so it must be trusted or checked
	// against profiles.List. Empty goes by the files' extensions. "executable" runs a
	// file that is a program already, and is never chosen unless it is named here.
	Language string
	// Files are in memory or on the host, where they may be directories: at least one,
	// and at most 10,000 with 256 MiB in all. They are read once, by Compile. One in
	// memory that has no Name gets the language's usual one.
	Files []nsjail.File
	// Included are a problem's own files, such as a grader or a library. They replace
	// those of Files that have the same names, and play no part in finding the language.
	// One that has the language's usual name, or that starts the program, is the main
	// file, whichever of Files the Entry names. If they import "solution", a lone source
	// file gets that name. Nil adds none.
	Included []nsjail.File
	// Entry is the main file's name, or in Java also a class such as pkg.Main. Empty
	// means the only source file, or else the one with the language's usual name, such
	// as main.py, or else the only one that can be the main file.
	Entry string
	// CompilerFlags are added to the compiler's arguments, never through a shell.
	// Nil adds none.
	CompilerFlags []string
	// Hidden lists host paths that the code must not read, such as a problem's
	// answers. Compile refuses if one lies in, or holds, what the language or the
	// Runner's Config grants. The system directories are not checked. Nil checks nothing.
	Hidden []string
	// LiveOutput has the program write each line as it is printed, so that none is late
	// or lost in a kill. False leaves its buffers alone, which is faster.
	LiveOutput bool
}

// A sourceReader brings a Source's files into memory.
type sourceReader struct {
	paths *grants.Checker
	files []nsjail.File
	size  int64
	// lean leaves out the directories of editors and build tools.
	lean bool
}

// readFiles reads a Source's Files.
func readFiles(files []nsjail.File, config nsjail.Config) ([]nsjail.File, error) {
	paths, err := grants.NewChecker(config.Binds, config.AllowSensitive)
	if err != nil {
		return nil, err
	}
	read, err := (&sourceReader{paths: paths}).read(files)
	if err == nil {
		return read, nil
	}
	// A virtualenv has links to the outside, and .git or target can be past the limits.
	if read, leanErr := (&sourceReader{paths: paths, lean: true}).read(files); leanErr == nil {
		return read, nil
	}
	return nil, badSource("%w", err)
}

// readIncluded reads a Source's Included. A fault in them is no [ErrBadSource], because
// it is not the fault of the source's author.
func readIncluded(files []nsjail.File, config nsjail.Config) ([]nsjail.File, error) {
	if len(files) == 0 {
		return nil, nil
	}
	paths, err := grants.NewChecker(config.Binds, config.AllowSensitive)
	if err == nil {
		files, err = (&sourceReader{paths: paths}).read(files)
	}
	if err == nil && hasFile(files, "") {
		err = errors.New("one has no name")
	}
	if err != nil {
		return nil, fmt.Errorf("the included files: %w", err)
	}
	return files, nil
}

func (r *sourceReader) read(files []nsjail.File) ([]nsjail.File, error) {
	for _, f := range files {
		var err error
		switch {
		case f.Host == "":
			f.Data = bytes.Clone(f.Data)
			err = r.add(f)
		case f.Data != nil:
			err = fmt.Errorf("file %q has both Host and Data", f.Name)
		default:
			err = r.addHost(f)
		}
		if err != nil {
			return nil, err
		}
	}
	if r.files == nil {
		return nil, errors.New("there are no files")
	}
	return r.files, nil
}

func (r *sourceReader) add(f nsjail.File) (err error) {
	r.size += int64(len(f.Data))
	if r.size > maxSourceSize || len(r.files) == maxSourceFiles {
		return fmt.Errorf("it is past the limit of %d files or %s", maxSourceFiles, units.FormatSize(maxSourceSize))
	}
	if f.Name != "" {
		f.Name, err = transfer.CheckName(f.Name)
	}
	r.files = append(r.files, f)
	return err
}

// addHost reads a file or directory of the host, under the rules that nsjail has for Cmd.In.
func (r *sourceReader) addHost(f nsjail.File) error {
	host, err := r.paths.ResolveVisible(f.Host)
	if err != nil {
		return err
	}
	info, err := os.Stat(host)
	if err != nil {
		return err
	}
	name := cmp.Or(f.Name, filepath.Base(f.Host))
	dir := host
	if !info.IsDir() {
		dir = filepath.Dir(host)
	}
	// A Root follows no link out of the directory.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if !info.IsDir() {
		return r.addFile(root, filepath.Base(host), name, f.Mode)
	}
	return fs.WalkDir(root.FS(), ".", func(within string, entry fs.DirEntry, err error) error {
		if err == nil && r.lean && entry.IsDir() && within != "." && isDispensableDir(entry.Name()) {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() || isClutter(entry.Name()) {
			return err
		}
		return r.addFile(root, within, path.Join(name, within), 0)
	})
}

// isClutter reports whether a file is one that macOS or Emacs keeps beside another.
// ._main.c would pass for source, and .#main.c is a link to nowhere.
func isClutter(name string) bool {
	return name == ".DS_Store" || strings.HasPrefix(name, "._") || strings.HasPrefix(name, ".#")
}

func (r *sourceReader) addFile(root *os.Root, within, name string, mode fs.FileMode) error {
	file, err := root.OpenFile(within, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return fmt.Errorf("in %q: %w", root.Name(), err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%q is not a regular file", file.Name())
	} else if r.size+info.Size() > maxSourceSize {
		return fmt.Errorf("%q takes it past the limit of %s", file.Name(), units.FormatSize(maxSourceSize))
	}
	data, err := io.ReadAll(io.LimitReader(file, info.Size()))
	if err != nil {
		return err
	}
	return r.add(nsjail.File{Name: name, Data: data, Mode: cmp.Or(mode, info.Mode().Perm())})
}
