package toolchain

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// formatVersion is the newest version of the format. A file that names none is version 1.
const formatVersion = 1

// A document is one TOML file, parsed as TOML but not yet checked against the format.
type document struct {
	name, file string // file is empty for a built-in one
	text       []byte
	values     map[string]any
}

// A lineError is an error in a profile, with its file and line.
type lineError struct {
	file string
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("%s:%d: %v", e.file, e.line, e.err) }
func (e *lineError) Unwrap() error { return e.err }

func parse(name, file string, text []byte) (*document, error) {
	d := &document{name: name, file: file, text: bytes.TrimPrefix(text, []byte("\uFEFF"))}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, &lineError{d.label(), 1, errors.New("this is not UTF-8 text: save it as UTF-8")}
	}
	// TOML keeps a CR within a multi-line string, where a shell would trip over it.
	d.text = bytes.ReplaceAll(d.text, []byte("\r\n"), []byte("\n"))
	if err := toml.Unmarshal(d.text, &d.values); err != nil {
		line := 1
		if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = decodeErr.Position()
		}
		return nil, &lineError{d.label(), line, errors.New(strings.TrimPrefix(err.Error(), "toml: "))}
	}
	// The version is checked first, because a later one may have keys that are unknown here.
	if err := checkVersion(d.values["version"]); err != nil {
		return nil, d.errorAt([]string{"version"}, err)
	}
	return d, nil
}

func checkVersion(value any) error {
	version, _ := value.(int64)
	switch {
	case version > formatVersion:
		return fmt.Errorf("the profile is in version %d of the format, and this release of jail reads up to %d: upgrade jail", version, formatVersion)
	case version < 1 && value != nil:
		return fmt.Errorf("write the format's version, not the toolchain's: version = %d, without quotes", formatVersion)
	}
	return nil
}

func (d *document) label() string {
	if d.file == "" {
		return "built-in " + d.name + suffix
	}
	return d.file
}

func (d *document) errorAt(key []string, err error) error {
	return &lineError{d.label(), d.lineOf(key), fmt.Errorf("%.80s: %w", strings.Join(key, "."), err)}
}

// lineOf returns the line that sets key or, failing that, the innermost table around it.
func (d *document) lineOf(key []string) int {
	var parser unstable.Parser
	var table []string
	line, best := 1, 0
	for parser.Reset(d.text); parser.NextExpression(); {
		expression := parser.Expression()
		var here []string
		if expression.Kind == unstable.KeyValue {
			here = slices.Clone(table)
		}
		for parts := expression.Key(); parts.Next(); {
			here = append(here, string(parts.Node().Data))
			if n := len(here); n > best && n <= len(key) && slices.Equal(here, key[:n]) {
				line, best = parser.Shape(parts.Node().Raw).Start.Line, n
			}
		}
		if expression.Kind != unstable.KeyValue {
			table = here
		}
	}
	return line
}

// hostPath makes a path absolute: ~ is the home, and the rest is relative to the file.
func (d *document) hostPath(name string) (string, error) {
	switch {
	case name == "":
		return "", errors.New("the path is empty")
	case name == "~" || strings.HasPrefix(name, "~/"):
		home, err := os.UserHomeDir()
		return filepath.Join(home, name[1:]), err
	case filepath.IsAbs(name):
		return name, nil
	}
	return filepath.Join(filepath.Dir(d.file), name), nil
}
