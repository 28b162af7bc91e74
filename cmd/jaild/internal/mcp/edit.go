package mcp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jail/jail/internal/units"
)

const maxEdited = 16 << 20

type editInput struct {
	fileInput
	OldText    string `json:"old_text" jsonschema:"exactly as it is in the file, with enough around it to occur only once"`
	NewText    string `json:"new_text"`
	ReplaceAll bool   `json:"replace_all,omitempty" jsonschema:"replace every occurrence"`
}

type editOutput struct {
	Replacements int `json:"replacements"`
	workspaceOutput
}

func (s *server) editFile(ctx context.Context, in editInput) (out editOutput, err error) {
	if in.OldText == "" {
		return out, errors.New("old_text is empty: make a new file with write_file")
	}
	out.workspaceOutput, err = s.withFile(ctx, in.fileInput, func(w *workspace, name string) error {
		data, err := w.load(name, 0, maxEdited+1)
		if err != nil {
			return err
		}
		var edited string
		if edited, out.Replacements, err = in.applyTo(string(data)); err != nil {
			return err
		}
		return w.save(name, []byte(edited))
	})
	return out, err
}

// applyTo lets an LF stand for either line ending, unless the edit names a CR itself. A model
// writes LF, whatever the file has. New lines get the ending that most of the file's have.
func (in editInput) applyTo(text string) (edited string, count int, err error) {
	searched, from, to := text, in.OldText, in.NewText
	isLiteral := strings.Contains(from+to, "\r")
	if !isLiteral {
		searched = strings.ReplaceAll(text, "\r\n", "\n")
		if 2*strings.Count(text, "\r\n") > strings.Count(text, "\n") {
			to = strings.ReplaceAll(to, "\n", "\r\n")
		}
	}
	count = strings.Count(searched, from)
	switch {
	case max(len(text), len(text)+count*(len(to)-len(from))) > maxEdited:
		return "", 0, fmt.Errorf("it is or would become larger than %s: edit it with a command", units.FormatSize(maxEdited))
	case count == 0:
		return "", 0, errors.New("old_text does not occur in it: read the file, and mind the white space")
	case strings.Index(searched, from) != strings.LastIndex(searched, from) && !in.ReplaceAll: // Count misses those that overlap.
		return "", 0, fmt.Errorf("old_text occurs %d times: add the lines around it, or set replace_all", max(count, 2))
	case isLiteral:
		return strings.ReplaceAll(text, from, to), count, nil
	}
	var out strings.Builder
	for range count {
		at := strings.Index(searched, from)
		start := offsetIn(text, at)
		out.WriteString(text[:start])
		out.WriteString(to)
		end := start + offsetIn(text[start:], len(from))
		text, searched = text[end:], searched[at+len(from):]
	}
	return out.String() + text, count, nil
}

// offsetIn returns where in text the byte is that would be at n if each CRLF were one byte.
func offsetIn(text string, n int) (offset int) {
	for range n {
		if strings.HasPrefix(text[offset:], "\r\n") {
			offset++
		}
		offset++
	}
	return offset
}
