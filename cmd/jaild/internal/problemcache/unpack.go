package problemcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/jail/jail/internal/fspath"
)

// unpack writes the problem in a zip to a new directory.
func unpack(ctx context.Context, zip fs.FS, dir string) error {
	files, err := fs.Sub(zip, topOf(zip))
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	// A zip has nothing beneath a link. The Root holds even if that check should fail.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return walk(files, func(name string, info fs.FileInfo) (err error) {
		switch {
		case name == "." || ctx.Err() != nil:
			return ctx.Err()
		case info.IsDir():
			err = root.Mkdir(name, 0o700)
		case info.Mode().Type() == fs.ModeSymlink:
			err = root.Symlink(linkTarget(files, name), name)
		default:
			err = copyFile(files, root, name, 0o600|info.Mode()&0o111)
		}
		if errors.Is(err, syscall.ENAMETOOLONG) {
			return Unusable(fmt.Sprintf("the zip's entry %.100q has too long a name for a file", name))
		}
		return err
	})
}

// topOf returns the directory of a zip that is the problem. As for `jail judge`, that is
// the only one in a zip that has nothing else but what file managers leave behind.
func topOf(zip fs.FS) string {
	children, _ := fs.ReadDir(zip, ".") // unpacking reports an error
	children = slices.DeleteFunc(children, func(child fs.DirEntry) bool {
		return fspath.IsJunk(child.Name()) && !strings.EqualFold(child.Name(), ".timelimit")
	})
	if len(children) == 1 && children[0].IsDir() {
		return children[0].Name()
	}
	return "."
}

// linkTarget gives a link that leads to nothing in the zip a target that cannot exist. It
// then fails if the judge needs it, and no link on the disk names a file of the host.
func linkTarget(files fs.FS, name string) string {
	_, errStat := fs.Stat(files, name)
	target, err := fs.ReadLink(files, name)
	if errStat != nil || err != nil {
		return "/dev/null/outside"
	}
	return target
}

func copyFile(files fs.FS, root *os.Root, name string, mode fs.FileMode) error {
	from, err := files.Open(name)
	if err != nil {
		return unreadable(name, err)
	}
	defer from.Close()
	to, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, entryReader{from, name})
	return errors.Join(err, to.Close())
}

// An entryReader's errors are the zip's fault, and not the disk's.
type entryReader struct {
	from io.Reader
	name string
}

func (r entryReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if err != nil && err != io.EOF {
		err = unreadable(r.name, err)
	}
	return n, err
}

func unreadable(name string, cause error) error {
	return Unusable(fmt.Sprintf("the zip's entry %.100q is damaged: %v", name, cause))
}
