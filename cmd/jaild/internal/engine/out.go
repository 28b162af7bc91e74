package engine

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/jail/jail/internal/sandbox/transfer"
	"github.com/jail/jail/nsjail"
)

// Every file of /box may be matched against every pattern, outside the sandbox's limits.
const (
	maxPatterns     = 32
	maxPatternBytes = 2 << 10
)

// An OutFile is a file that a program left in /box. It has either Content or
// ContentBase64, and can be sent back as a [File].
type OutFile struct {
	Name          string  `json:"name"`
	Content       *string `json:"content,omitempty"`
	ContentBase64 []byte  `json:"content_base64,omitempty"`
	Executable    bool    `json:"executable,omitempty"`
}

func outFiles(files []nsjail.File) []OutFile {
	out := make([]OutFile, len(files))
	for i, f := range files {
		out[i] = OutFile{Name: f.Name, Executable: f.Mode&0o100 != 0}
		if utf8.Valid(f.Data) && bytes.IndexByte(f.Data, 0) < 0 {
			out[i].Content = new(string(f.Data))
		} else {
			out[i].ContentBase64 = f.Data
		}
	}
	return out
}

func checkPatterns(patterns []string) error {
	if len(patterns) > maxPatterns || len(strings.Join(patterns, "")) > maxPatternBytes {
		return Invalidf("out is past the limit of %d patterns or %d bytes", maxPatterns, maxPatternBytes)
	} else if _, err := transfer.ParsePatterns(patterns); err != nil {
		return Invalidf("out: %.300v", err)
	}
	return nil
}
