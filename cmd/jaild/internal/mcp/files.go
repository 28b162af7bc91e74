package mcp

// Files are read and written by commands inside the sandbox. A path or link then
// means what it does to the model's own programs, and reaches no further.

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jail/jail/nsjail"
)

const (
	fileTimeout = 30 * time.Second
	// Reading or writing a FIFO would block.
	requireRegular = `if [[ -e $1 && ! -f $1 ]]; then echo "not a regular file" >&2; exit 1; fi; `
	readScript     = requireRegular + `exec dd if="$1" skip="$2" count="$3" bs=64K iflag=skip_bytes,count_bytes status=none`
	// A write that fails leaves no partial file. An existing file is replaced only by
	// a complete copy, and keeps its permissions and the symbolic links to it.
	writeScript = requireRegular + `set -e
		if [[ ! -e $1 ]]; then
			mkdir -p -- "$2"
			cat >"$1" && exit
			[[ -L $1 ]] || rm -f -- "$1"
			exit 1
		fi
		: >>"$1"
		real=$(realpath -- "$1")
		copy=$(mktemp -- "${real%/*}/.jail-XXXXXX") || exec cat >"$1" # only the file itself is granted
		trap 'rm -f -- "$copy"' EXIT
		cat >"$copy"
		chmod --reference="$real" -- "$copy"
		mv -f -- "$copy" "$real" 2>/dev/null || cat "$copy" >"$1" # it is a mount point`
)

type fileInput struct {
	Path string `json:"path" jsonschema:"in the workspace: absolute, or relative to where commands start"`
	workspaceInput
}

type writeInput struct {
	fileInput
	Content       *string `json:"content,omitempty" jsonschema:"the text"`
	ContentBase64 *string `json:"content_base64,omitempty" jsonschema:"any bytes, in place of content"`
}

type writeOutput struct {
	SizeBytes int `json:"size_bytes"`
	workspaceOutput
}

type readInput struct {
	fileInput
	Offset uint64 `json:"offset,omitempty" jsonschema:"how many bytes to skip"`
}

type readOutput struct {
	Content       string `json:"content" jsonschema:"the text, with control characters and bytes that are not UTF-8 spelled as escapes"`
	ContentBase64 []byte `json:"content_base64,omitempty" jsonschema:"the exact bytes, if content has such escapes"`
	NextOffset    uint64 `json:"next_offset,omitempty" jsonschema:"where to go on; absent at the end of the file"`
	workspaceOutput
}

func (s *server) writeFile(ctx context.Context, in writeInput) (out writeOutput, err error) {
	var data []byte
	if (in.Content == nil) == (in.ContentBase64 == nil) {
		return out, errors.New("give either content or content_base64")
	} else if in.Content != nil {
		data = []byte(*in.Content)
	} else if data, err = base64.StdEncoding.DecodeString(*in.ContentBase64); err != nil {
		return out, fmt.Errorf("content_base64: %w", err)
	}
	dir, _ := path.Split(in.Path)
	_, out.workspaceOutput, err = s.runFileScript(ctx, in.fileInput, data, writeScript, dir+".")
	out.SizeBytes = len(data)
	return out, err
}

func (s *server) readFile(ctx context.Context, in readInput) (out readOutput, err error) {
	var data []byte
	data, out.workspaceOutput, err = s.runFileScript(ctx, in.fileInput, nil, readScript, strconv.FormatUint(in.Offset, 10), strconv.Itoa(maxText+1))
	if len(data) > maxText {
		end := maxText
		for end > maxText-(utf8.UTFMax-1) && !utf8.RuneStart(data[end]) {
			end--
		}
		if data[end-1] == '\r' { // keep CRLF together, since a lone CR is escaped
			end--
		}
		data, out.NextOffset = data[:end], in.Offset+uint64(end)
	}
	out.Content = escapeControls(data)
	if out.Content != string(data) {
		out.ContentBase64 = data
	}
	return out, err
}

// runFileScript runs a script with the path and args as its arguments, and returns its output.
func (s *server) runFileScript(ctx context.Context, f fileInput, stdin []byte, script string, args ...string) (output []byte, used workspaceOutput, err error) {
	if f.Path == "" || strings.HasSuffix(f.Path, "/") {
		return nil, used, fmt.Errorf("the path %.200q names no file", f.Path)
	} else if strings.HasPrefix(f.Path, "~/") { // it would make a directory named ~, which is dangerous to remove
		return nil, used, errors.New("~ is not expanded here: write the home folder out, such as /box")
	}
	used, err = s.workspaces.use(ctx, f.workspaceInput, func(w *workspace) error {
		result, err := w.Run(ctx, nsjail.Cmd{
			Args: append([]string{shell, "-c", script, "jail", f.Path}, args...), Dir: s.cmd.Dir,
			Stdin: bytes.NewReader(stdin), Limits: nsjail.Limits{WallTime: fileTimeout},
		})
		output = result.Stdout
		if err == nil && result.Status != nsjail.OK {
			err = fileError(f.Path, result)
		}
		return err
	})
	return output, used, err
}

// fileError keeps only the cause from a message such as "dd: a.txt: Permission
// denied", because the model did not call dd.
func fileError(name string, result nsjail.Result) error {
	cause := strings.TrimSpace(string(result.Stderr))
	if i := strings.LastIndex(cause, ": "); i >= 0 {
		cause = cause[i+len(": "):]
	}
	if cause == "" || result.Status != nsjail.NonzeroExit {
		cause = "the call ended with " + string(result.Status)
	}
	return fmt.Errorf("%.1000s: %.200s", name, cause)
}
