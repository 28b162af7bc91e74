package reportfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/toolchain"
)

// A Replacement is a file that is written after long work. The file of that name
// stays as it was until the new one is whole.
type Replacement struct {
	flag, name string // as the user wrote them
	target     string // absolute, and without links unless it is a stream
	isStream   bool   // such as /dev/stdout or a FIFO, which is written in place
}

// Plan checks that the file of a flag such as --csv can be written, and that none of the
// inputs, which are files and directories, would be lost by it. It changes nothing.
func Plan(flag, name string, inputs []string) (*Replacement, error) {
	r := &Replacement{flag: flag, name: name, target: name}
	if err := r.check(inputs); err != nil {
		return nil, r.failure(err)
	}
	return r, nil
}

// Clashes reports whether one of the two would replace the other.
func (r *Replacement) Clashes(other *Replacement) bool {
	return !r.isStream && r.target == other.target
}

func (r *Replacement) check(inputs []string) error {
	info, err := os.Stat(r.name)
	exists := err == nil
	switch {
	case !exists && !errors.Is(err, fs.ErrNotExist):
		return err
	case exists && info.IsDir(), strings.HasSuffix(r.name, "/"):
		return unix.EISDIR
	case exists:
		if err := unix.Access(r.name, unix.W_OK); err != nil {
			return err
		}
		r.isStream = !info.Mode().IsRegular() || isShared(r.name)
	}
	if r.isStream {
		return nil
	}
	r.target, err = withoutLinks(r.name)
	if err != nil {
		return err
	}
	if exists && r.mayBeInput(inputs) {
		return errors.New("that would overwrite what may be a solution or a part of the problem: choose another file")
	}
	draft, err := r.createDraft()
	if err != nil {
		return err
	}
	return errors.Join(draft.Close(), os.Remove(draft.Name()))
}

// withoutLinks returns the absolute path of a file, of which only the directory need exist.
func withoutLinks(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved, nil
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(name))
	return filepath.Join(dir, filepath.Base(name)), err
}

// mayBeInput reports whether the file that is there now is anything but an earlier report.
func (r *Replacement) mayBeInput(inputs []string) bool {
	extension := filepath.Ext(r.target)
	if isAmong(r.target, inputs) {
		return true
	} else if strings.EqualFold(extension, "."+strings.TrimLeft(r.flag, "-")) {
		return false
	}
	for _, input := range inputs {
		if dir, err := withoutLinks(input); err == nil && fspath.Within(r.target, dir) {
			return true
		}
	}
	// `--csv class/*`, with the name forgotten, makes the first solution the flag's value.
	languages, _ := toolchain.ListFor(extension) // A broken profile is reported when it is used.
	return strings.EqualFold(extension, ".zip") || toolchain.LanguageOf(extension, languages) != nil
}

// createDraft makes an empty file beside the target, with the mode of any new file.
func (r *Replacement) createDraft() (*os.File, error) {
	name := filepath.Join(filepath.Dir(r.target), ".jail-"+rand.Text())
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// Write replaces the file with what write produces.
func (r *Replacement) Write(write func(io.Writer) error) error {
	put := r.replace
	if r.isStream {
		put = r.append
	}
	if err := put(write); err != nil {
		return r.failure(err)
	}
	return nil
}

func (r *Replacement) append(write func(io.Writer) error) error {
	stream, err := openShared(r.target)
	if err != nil {
		return err
	}
	return errors.Join(writeBuffered(stream, write), stream.Close())
}

func (r *Replacement) replace(write func(io.Writer) error) error {
	draft, err := r.createDraft()
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name()) // It is gone already if all went well.
	defer draft.Close()
	// Marks are often private, so the new file is no more readable than the old one.
	if old, err := os.Stat(r.target); err == nil {
		if err := draft.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if err := writeBuffered(draft, write); err != nil {
		return err
	}
	if err := draft.Sync(); err != nil {
		return err
	}
	return os.Rename(draft.Name(), r.target)
}

func writeBuffered(file *os.File, write func(io.Writer) error) error {
	buffer := bufio.NewWriter(file)
	if err := write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

// failure names the user's file in place of the draft.
func (r *Replacement) failure(err error) error {
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = inPath.Err
	}
	return fmt.Errorf("%s %q: %w", r.flag, r.name, err)
}
