package problem

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/jail/jail/internal/headers"
	"github.com/jail/jail/internal/plaintext"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
)

const (
	usualProgramBytes = 256 << 20
	maxHeader         = 16 << 20
)

// A Program is the source of a checker or a solution. With no Files there is none.
type Program struct {
	Name            string
	Files           []nsjail.File
	Language, Entry string
	CompilerFlags   []string
}

// A File is a file of the problem that a sandbox gets as it is.
type File struct {
	name string
	entry
}

// collect lists a file, or the files of a directory, for [Problem.Read].
func (p *Problem) collect(top entry) (files []File, err error) {
	var total int64
	err = p.walk(top, func(e entry) error {
		if e.isDir || e.unusable() {
			return p.checkUsable(e)
		}
		total += e.size
		if total > p.maxProgramBytes {
			return fmt.Errorf("%s is larger than %s", top.path, units.FormatSize(p.maxProgramBytes))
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

// readSource is Read for source code, in which it fills in constants.
func (p *Problem) readSource(files []File) ([]nsjail.File, error) {
	source, err := p.Read(files)
	for i, f := range source {
		if (f.Name == "build" || f.Name == "run") && !isExecutable(f.Data) {
			source[i].Data = plaintext.Normalize(f.Data) // a shell cannot read CRLF
		}
		if f.Name == "build" || f.Name == "run" {
			source[i].Mode = 0o755 // a zip from Windows has no execute bits
		}
		if p.constants != nil && !bytes.Contains(f.Data, []byte{0}) {
			source[i].Data = []byte(p.constants.Replace(string(source[i].Data)))
		}
	}
	return source, err
}

func isExecutable(data []byte) bool { return bytes.HasPrefix(data, []byte("\x7fELF")) }

// program reads a file or a directory.
func (p *Problem) program(e entry) (Program, error) {
	files, err := p.collect(e)
	program := Program{Name: e.name()}
	var size int64
	for _, f := range files {
		size += f.size
	}
	if err = cmp.Or(err, p.reserve(e.path, size)); err == nil {
		program.Files, err = p.readSource(files)
	}
	return program, err
}

// reserve counts the bytes of a program before it is kept in memory.
func (p *Problem) reserve(name string, bytes int64) error {
	if p.programBytes+bytes > p.maxProgramBytes {
		return fmt.Errorf("%s takes the problem's programs past %s", name, units.FormatSize(p.maxProgramBytes))
	}
	p.programBytes += bytes
	return nil
}

// programWithHeaders is program, with the headers that a single file includes.
func (p *Problem) programWithHeaders(name string) (Program, error) {
	e, err := p.lookUp(name)
	if err != nil {
		return Program{}, err
	}
	program, err := p.program(e)
	if err != nil || e.isDir {
		return program, err
	}
	read := func(name string) []byte {
		text, _ := p.smallFile(name, maxHeader) // the compiler names a header that is missing
		return text
	}
	found := headers.Find(e.path, read)
	if len(found) == 1 {
		return program, nil
	}
	program.Files[0].Name, program.Entry = found[0].Name, found[0].Name
	program.CompilerFlags = toolchain.IncludeFlags(path.Ext(name))
	for _, header := range found[1:] {
		text := read(header.Path)
		if err := p.reserve(header.Path, int64(len(text))); err != nil {
			return Program{}, err
		}
		program.Files = append(program.Files, nsjail.File{Name: header.Name, Data: text})
	}
	return program, nil
}

// ProgramAt reads a program at a path within the problem, with the headers that it includes.
func (p *Problem) ProgramAt(name string) (Program, error) {
	return p.withOwnCatalog().programWithHeaders(name)
}

// withOwnCatalog returns a copy of p that can list files after loading, and concurrently.
func (p *Problem) withOwnCatalog() *Problem {
	loader := *p
	loader.catalog = new(catalog)
	return &loader
}
