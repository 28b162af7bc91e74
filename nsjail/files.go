package nsjail

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/jail/jail/internal/sandbox/transfer"
)

// A File is a file or directory that is copied into or out of /box. No link that
// the program made is followed. Only regular files come out: at most
// [Config.Disk] bytes, 100,000 files and 64 levels. If a directory holds anything
// else, its regular files still come out, and the error names the rest.
type File struct {
	// Name is its path within /box. Empty means the last part of Host.
	Name string
	// Host is its path on the host. Empty means that the content is in memory: in
	// Data on the way in, and in [Result.Files] on the way out.
	Host string
	// Data is the content of a file that has no Host. Nil is an empty file.
	Data []byte
	// Mode holds the permissions of a file on the way in. Zero means those of
	// Host, or 0644.
	Mode fs.FileMode
	// Optional lets a file be missing on the way out. False makes that an error.
	Optional bool
	// Glob makes Name a pattern on the way out, as those of a [Collection] are. What
	// it matches keeps its path beneath Host. If a file has that very name, only
	// that one comes out. False takes Name as it is.
	Glob bool
}

// checkFiles returns files with clean names.
func checkFiles(files []File) (_ []File, err error) {
	files = slices.Clone(files)
	for i, f := range files {
		if f.Host != "" && f.Data != nil {
			return nil, fmt.Errorf("file %q has both Host and Data", f.Name)
		}
		if f.Name == "" && f.Host != "" {
			f.Name = filepath.Base(f.Host)
		}
		if files[i].Name, err = transfer.CheckName(f.Name); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (inst *instance) boxFiles() transfer.Box {
	return transfer.Box{FD: inst.boxDir, Owner: inst.programUID, Size: inst.Disk}
}

func (inst *instance) copyIn(files []File) error {
	for _, f := range files {
		var err error
		if f.Host == "" {
			err = inst.boxFiles().Write(f.Name, f.Data, cmp.Or(f.Mode, 0o644))
		} else if f.Host, err = inst.paths.ResolveVisible(f.Host); err == nil {
			err = inst.boxFiles().CopyIn(f.Name, f.Host, f.Mode)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", transfer.ErrIn, err)
		}
	}
	return nil
}

// copyOut goes on after a failure, so that one bad file does not lose the others.
func (inst *instance) copyOut(files []File, required bool) (read []File, first error) {
	if len(files) == 0 {
		return nil, nil
	}
	out := inst.boxFiles().NewExport()
	for _, f := range files {
		if f.Glob && out.Has(f.Name) {
			f = asLiteral(f)
		}
		choice, err := choiceOf(f)
		if err == nil && f.Host == "" {
			err = out.Read(choice, func(name string, data []byte, mode fs.FileMode) {
				read = append(read, File{Name: name, Data: data, Mode: mode})
			})
		} else if err == nil {
			if f.Host, err = inst.destination(f.Host); err == nil {
				err = out.Save(choice, f.Host)
			}
		}
		if err != nil && first == nil && (required && !f.Optional || !errors.Is(err, fs.ErrNotExist)) {
			first = fmt.Errorf("copy out: %w", err)
		}
	}
	if skipped := out.Skipped(); skipped != nil && first == nil {
		first = fmt.Errorf("copy out: %w", skipped)
	}
	return read, first
}

// asLiteral is for a file whose own name looks like a pattern, such as [id].js.
func asLiteral(f File) File {
	f.Glob = false
	if f.Host == "." {
		f.Host = f.Name
	}
	return f
}

func choiceOf(f File) (transfer.Choice, error) {
	if !f.Glob {
		return transfer.Choice{Name: f.Name}, nil
	}
	patterns, err := transfer.ParsePatterns([]string{f.Name})
	return transfer.Choice{Name: f.Name, Patterns: &patterns}, err
}

// destination resolves all but the last part of a host path, which an earlier
// run may have left as a link.
func (c *checkedConfig) destination(host string) (string, error) {
	dir, name := filepath.Split(host)
	dir, err := c.paths.Resolve(cmp.Or(dir, "."))
	return filepath.Join(dir, name), err
}
