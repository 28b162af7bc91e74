package mcp

// The workspace resolves each path inside the sandbox, with a program's rights. A path or
// link then means what it does to the model's own programs, and reaches no further.

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/jail/jail/nsjail"
)

const (
	maxLinks    = 40
	readTimeout = 30 * time.Second
)

var errNotRegular = errors.New("not a regular file")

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
	Offset    uint64 `json:"offset,omitempty" jsonschema:"how many bytes to skip"`
	AsPicture bool   `json:"as_picture,omitempty" jsonschema:"show a PNG, JPEG or GIF file in place of its bytes"`
}

type readOutput struct {
	Content       string `json:"content" jsonschema:"the text, with control characters and bytes that are not UTF-8 spelled as escapes"`
	ContentBase64 []byte `json:"content_base64,omitempty" jsonschema:"the exact bytes, if content has such escapes"`
	NextOffset    uint64 `json:"next_offset,omitempty" jsonschema:"where to go on; absent at the end of the file"`
	workspaceOutput
	pictureOutput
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
	out.workspaceOutput, err = s.withFile(ctx, in.fileInput, func(w *workspace, name string) error { return w.save(name, data) })
	out.SizeBytes = len(data)
	return out, err
}

func (s *server) readFile(ctx context.Context, in readInput) (out readOutput, err error) {
	var data []byte
	out.workspaceOutput, err = s.withFile(ctx, in.fileInput, func(w *workspace, name string) (err error) {
		if !in.AsPicture {
			data, err = w.load(name, int64(min(in.Offset, math.MaxInt64/2)), maxText+1)
			if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ELOOP) { // as for /proc and its links
				if read, ok := s.readByCommand(ctx, w, name, in.Offset); ok {
					data, err = read, nil
				}
			}
			return err
		}
		picture, err := w.load(name, 0, maxPictureBytes+1)
		if err != nil {
			return err
		}
		return out.show(picture)
	})
	data, out.NextOffset = page(data, in.Offset)
	out.Content = escapeControls(data)
	if out.Content != string(data) {
		out.ContentBase64 = data
	}
	return out, err
}

// readByCommand returns a page of a file and a byte more. Only a command can read in /proc.
func (s *server) readByCommand(ctx context.Context, w *workspace, name string, offset uint64) (data []byte, ok bool) {
	const script = `test -f "$0" && exec dd if="$0" skip="$1" count="$2" bs=64K iflag=skip_bytes,count_bytes`
	job, err := w.Start(ctx, nsjail.Command{
		Args: []string{s.shell, "-c", script, name, fmt.Sprint(offset), fmt.Sprint(maxText + 1)}, Dir: s.cmd.Dir, Timeout: readTimeout,
	})
	if err != nil {
		return nil, false
	}
	result, err := job.Wait(ctx)
	return result.Stdout, err == nil && result.Status == nsjail.OK
}

// page cuts data, which starts at offset, to at most maxText bytes. If it does, next is where the rest starts.
func page(data []byte, offset uint64) (_ []byte, next uint64) {
	if len(data) <= maxText {
		return data, 0
	}
	end := maxText
	for end > maxText-(utf8.UTFMax-1) && !utf8.RuneStart(data[end]) {
		end--
	}
	if data[end-1] == '\r' { // keep CRLF together, since a lone CR is escaped
		end--
	}
	return data[:end], offset + uint64(end)
}

func (s *server) withFile(ctx context.Context, in fileInput, work func(w *workspace, name string) error) (workspaceOutput, error) {
	if in.Path == "" || strings.HasSuffix(in.Path, "/") {
		return workspaceOutput{}, fmt.Errorf("the path %.200q names no file", in.Path)
	}
	return s.withPath(ctx, in, work)
}

// withPath calls work with the absolute path. Its error names the path as the model gave it.
func (s *server) withPath(ctx context.Context, in fileInput, work func(w *workspace, name string) error) (workspaceOutput, error) {
	if strings.HasPrefix(in.Path, "~/") { // it would make a directory named ~, which is dangerous to remove
		return workspaceOutput{}, errors.New("~ is not expanded here: write the home folder out, such as /box")
	}
	return s.workspaces.useInTurn(ctx, in.workspaceInput, func(w *workspace) error {
		err := work(w, resolve(s.workdir()+"/", in.Path))
		if err == nil {
			return nil
		} else if failure, ok := errors.AsType[*fs.PathError](err); ok {
			err = failure.Err
		}
		if errno, ok := errors.AsType[syscall.Errno](err); ok && errno.Error() == err.Error() { // in the words of the model's own commands
			err = errors.New(strings.ToUpper(err.Error()[:1]) + err.Error()[1:])
		}
		return fmt.Errorf("%.1000s: %w", in.Path, err)
	})
}

// resolve puts dir, which ends in a slash, before a relative name. It does not clean the
// path, since ".." may follow a link.
func resolve(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return dir + name
}

// load returns up to size bytes of a file.
func (w *workspace) load(name string, offset, size int64) ([]byte, error) {
	file, err := w.Open(name)
	if errors.Is(err, syscall.EISDIR) {
		return nil, errNotRegular
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, offset, size))
}

// save leaves no partial file if it fails.
func (w *workspace) save(name string, data []byte) error {
	old, err := w.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		dir, _ := path.Split(name)
		if err := w.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		old, err = w.Stat(name) // A path such as new/../old leads somewhere only now.
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err := w.WriteFile(name, bytes.NewReader(data), 0o644); err != nil {
			_ = w.RemoveAll(w.followLinks(name)) // It may not have been made.
			return err
		}
		return nil
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		return errNotRegular
	case old.Mode()&0o222 == 0:
		return syscall.EACCES
	}
	return w.replace(w.followLinks(name), data, old)
}

// replace puts a complete copy in a file's place. Where it cannot, it writes to the file
// itself, once the copy has shown that there is room.
func (w *workspace) replace(name string, data []byte, old fs.FileInfo) error {
	dir, _ := path.Split(name)
	perm := old.Mode().Perm()
	draft := dir + ".jail-" + rand.Text()
	err := w.WriteFile(draft, bytes.NewReader(data), perm)
	// Renaming fails if the file is a mount point.
	if err == nil && w.canStandIn(draft, old) && w.Rename(draft, name) == nil {
		return nil
	}
	_ = w.RemoveAll(draft) // It may not have been made.
	if errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission) {
		err = nil // Only the file itself may be granted.
	}
	if err != nil {
		return err
	}
	return w.WriteFile(name, bytes.NewReader(data), perm)
}

// canStandIn reports whether renaming a draft over a file has the effect of writing to it. It
// would otherwise change the file's owner or mode, or part it from its other names.
func (w *workspace) canStandIn(draft string, old fs.FileInfo) bool {
	info, err := w.Stat(draft)
	if err != nil {
		return false
	}
	a, b := info.Sys().(*syscall.Stat_t), old.Sys().(*syscall.Stat_t)
	return a.Uid == b.Uid && a.Gid == b.Gid && a.Mode == b.Mode && b.Mode&0o200 != 0 && b.Nlink == 1
}

// followLinks returns a path of the same file whose last part is no link.
func (w *workspace) followLinks(name string) string {
	for range maxLinks {
		target, err := w.Readlink(name)
		if err != nil {
			break
		}
		dir, _ := path.Split(name)
		name = resolve(dir, target)
	}
	return name
}
