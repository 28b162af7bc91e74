package engine

import (
	"context"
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
	maxWords     = 256
	maxWordBytes = 32 << 10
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

// either returns bytes that may come as text or as base64.
func either(key, text string, exact []byte) ([]byte, error) {
	if len(exact) == 0 {
		return []byte(text), nil
	} else if text != "" {
		return nil, invalid("give %s or %[1]s_base64, not both", key)
	}
	return exact, nil
}

func (s Source) convert(languages Languages) (source runner.Source, err error) {
	language, err := languages.need(s.Language)
	switch {
	case err != nil:
		return source, err
	case s.Code == "" && len(s.Files) == 0:
		return source, Invalid("give code or files")
	case len(s.Files) > MaxFiles:
		return source, invalid("there are %d files, and the most is %d", len(s.Files), MaxFiles)
	case len(s.CompilerFlags) > 0 && !language.Compiled:
		return source, invalid("%s has no compiler to give compiler_flags to", language.Name)
	}
	source = runner.Source{Language: language.Name, Entry: s.Entry, CompilerFlags: s.CompilerFlags}
	for _, f := range s.Files {
		file := nsjail.File{Name: f.Name}
		if file.Data, err = either("content", f.Content, f.ContentBase64); err != nil {
			return source, err
		} else if f.Executable {
			file.Mode = 0o755
		}
		source.Files = append(source.Files, file)
	}
	named := source.Files
	if s.Code != "" {
		if source.Files = append(source.Files, nsjail.File{Name: s.Entry, Data: []byte(s.Code)}); s.Entry != "" {
			named = source.Files
		}
	}
	if err := CheckNames(named); err != nil {
		return source, err
	}
	return source, CheckWords("compiler_flags", s.CompilerFlags)
}

// CheckNames refuses files that could not all be written into /box.
func CheckNames(files []nsjail.File) error {
	isFolder := map[string]bool{}
	for _, f := range files {
		name, err := transfer.CheckName(f.Name)
		if err != nil || name == "." || f.Name == "" {
			return invalid("the file name %.100q is not a relative path within the working folder", f.Name)
		} else if len(name) > maxName || strings.Count(name, "/") >= maxNameDepth {
			return invalid("the file name %.100q is longer than %d bytes or deeper than %d levels", name, maxName, maxNameDepth)
		}
		for folder := false; name != "."; name, folder = path.Dir(name), true {
			if wasFolder, seen := isFolder[name]; seen && !(folder && wasFolder) {
				return invalid("two files clash at %.100q", name)
			} else if len(path.Base(name)) > maxNamePart {
				return invalid("a part of the file name %.100q is longer than %d bytes", name, maxNamePart)
			}
			isFolder[name] = folder
		}
	}
	return nil
}

// CheckWords refuses arguments that a program could not be given.
func CheckWords(key string, words []string) error {
	size := 0
	for _, word := range words {
		if size += len(word); strings.ContainsRune(word, 0) {
			return invalid("%s holds a NUL character", key)
		}
	}
	if len(words) > maxWords || size > maxWordBytes {
		return invalid("%s is past the limit of %d words or %d bytes", key, maxWords, maxWordBytes)
	}
	return nil
}

// Compile is [runner.Runner.Compile] for a source of which nothing is trusted.
// Blame sorts out its errors.
func (e *Engine) Compile(ctx context.Context, source runner.Source, network bool) (*runner.Program, error) {
	if _, err := e.languages.need(source.Language); err != nil {
		return nil, err
	} else if err := e.options.Policy.checkNetwork(network); err != nil {
		return nil, err
	} else if network {
		return e.online.Compile(ctx, source)
	}
	return e.offline.Compile(ctx, source)
}

func (p Policy) checkNetwork(wanted bool) error {
	if wanted && len(p.AllowHosts) == 0 {
		return Invalid("the network is refused: the operator has granted no hosts")
	}
	return nil
}
