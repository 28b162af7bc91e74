package engine

import (
	"cmp"
	"path"
	"strings"

	"github.com/jail/jail/internal/sandbox/transfer"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

const (
	// MaxFiles bounds a request's files.
	MaxFiles = 1000

	maxName      = 1024
	maxNamePart  = 255
	maxNameDepth = 32
	maxArgs      = 256
	maxArgBytes  = 32 << 10
)

// A File is a file of /box. It has at most one of Content and ContentBase64.
type File struct {
	Name          string `json:"name"`
	Content       string `json:"content,omitempty"`
	ContentBase64 []byte `json:"content_base64,omitempty"`
	Executable    bool   `json:"executable,omitempty"`
}

// A Source is a program's text: Code, Files or both.
type Source struct {
	Language string `json:"language"`
	// Code is the main file. Entry names it, or else it has the language's usual name.
	Code  string `json:"code,omitempty"`
	Files []File `json:"files,omitempty"`
	// Entry is as in [runner.Source], and so are CompilerFlags.
	Entry         string   `json:"entry,omitempty"`
	CompilerFlags []string `json:"compiler_flags,omitempty"`
}

// textOrBase64 returns the bytes that a request gives under key or under key_base64.
func textOrBase64(key, text string, exact []byte) ([]byte, error) {
	if len(exact) == 0 {
		return []byte(text), nil
	} else if text != "" {
		return nil, Invalidf("give %s or %[1]s_base64, not both", key)
	}
	return exact, nil
}

// convert checks a source and returns it as the runner takes it.
func (s Source) convert(languages Languages) (source runner.Source, err error) {
	language, err := languages.require(s.Language)
	switch {
	case err != nil:
		return source, err
	case s.Code == "" && len(s.Files) == 0:
		return source, Invalid("give code or files")
	case len(s.Files) > MaxFiles:
		return source, Invalidf("there are %d files, and the most is %d", len(s.Files), MaxFiles)
	case len(s.CompilerFlags) > 0 && !language.Compiled:
		return source, Invalidf("%s has no compiler to give compiler_flags to", language.Name)
	}
	source = runner.Source{Language: language.Name, Entry: s.Entry, CompilerFlags: s.CompilerFlags}
	for _, f := range s.Files {
		data, err := textOrBase64("content", f.Content, f.ContentBase64)
		if err != nil {
			return source, err
		}
		file := nsjail.File{Name: f.Name, Data: data}
		if f.Executable {
			file.Mode = 0o755
		}
		source.Files = append(source.Files, file)
	}
	if s.Code != "" {
		source.Files = append(source.Files, nsjail.File{Name: s.Entry, Data: []byte(s.Code)})
	}
	named := source.Files
	if s.Entry == "" {
		named = named[:len(s.Files)] // the runner names the file that holds Code
	}
	return source, cmp.Or(CheckNames(named), CheckArgs("compiler_flags", s.CompilerFlags))
}

// CheckNames refuses files that could not all be written into /box.
func CheckNames(files []nsjail.File) error {
	seenAsDir := map[string]bool{}
	for _, f := range files {
		name, err := transfer.CheckName(f.Name)
		if err != nil || name == "." {
			return Invalidf("the file name %.100q is not a relative path within the working folder", f.Name)
		} else if len(name) > maxName || strings.Count(name, "/") >= maxNameDepth {
			return Invalidf("the file name %.100q is longer than %d bytes or deeper than %d levels", name, maxName, maxNameDepth)
		}
		// Files may share the directories above them, and no other path.
		for at := name; at != "."; at = path.Dir(at) {
			isDir := at != name
			if wasDir, seen := seenAsDir[at]; seen && !(isDir && wasDir) {
				return Invalidf("two files clash at %.100q", at)
			} else if len(path.Base(at)) > maxNamePart {
				return Invalidf("a part of the file name %.100q is longer than %d bytes", at, maxNamePart)
			}
			seenAsDir[at] = isDir
		}
	}
	return nil
}

// CheckArgs refuses arguments that a program could not be given. key names them in the error.
func CheckArgs(key string, args []string) error {
	size := 0
	for _, arg := range args {
		if strings.ContainsRune(arg, 0) {
			return Invalidf("%s holds a NUL character", key)
		}
		size += len(arg)
	}
	if len(args) > maxArgs || size > maxArgBytes {
		return Invalidf("%s is past the limit of %d words or %d bytes", key, maxArgs, maxArgBytes)
	}
	return nil
}
