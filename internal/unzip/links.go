package unzip

import (
	"archive/zip"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
)

// maxLinks bounds the links that are followed for one name. It is [os.Root]'s bound.
const maxLinks = 8

var (
	errOutside      = errors.New("a link leads out of the zip")
	errTooManyLinks = errors.New("too many links lead to each other")
)

func isLink(f *zip.File) bool { return f.Mode().Type() == fs.ModeSymlink }

// A linkedFS follows the links of an archive.
type linkedFS struct {
	archive *zip.Reader
	// targets has each link by its path. A target is read when it is first needed.
	targets map[string]func() (string, error)
}

// withLinks returns the archive itself if it has no links.
func withLinks(archive *zip.Reader) fs.FS {
	targets := map[string]func() (string, error){}
	for _, f := range archive.File {
		if isLink(f) {
			targets[path.Clean(f.Name)] = sync.OnceValues(func() (string, error) { return readTarget(f) })
		}
	}
	if len(targets) == 0 {
		return archive
	}
	return linkedFS{archive, targets}
}

func readTarget(link *zip.File) (string, error) {
	if link.UncompressedSize64 == 0 || link.UncompressedSize64 > maxName {
		return "", errors.New("a link's target is empty or too long")
	}
	content, err := link.Open()
	if err != nil {
		return "", err
	}
	defer content.Close()
	target, err := io.ReadAll(content)
	// The names of entries are made valid in the same way.
	return strings.ToValidUTF8(string(target), "_"), err
}

// resolve returns the path that name stands for, with no link in it. Unless followLast
// is set, the last part may be one.
func (l linkedFS) resolve(name string, followLast bool) (string, error) {
	if !fs.ValidPath(name) {
		return "", fs.ErrInvalid
	}
	at, rest := ".", strings.Split(name, "/")
	for followed := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		if next == ".." {
			return "", errOutside
		}
		readLink := l.targets[next]
		if readLink == nil || len(rest) == 0 && !followLast {
			at = next
			continue
		}
		followed++
		switch target, err := readLink(); {
		case err != nil:
			return "", err
		case path.IsAbs(target):
			return "", errOutside
		case followed > maxLinks:
			return "", errTooManyLinks
		default:
			rest = append(strings.Split(target, "/"), rest...)
		}
	}
	return at, nil
}

func (l linkedFS) Open(name string) (fs.File, error) {
	resolved, err := l.resolve(name, true)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return l.archive.Open(resolved)
}

// Stat gives a link's target the name of the link, as a file system does.
func (l linkedFS) Stat(name string) (fs.FileInfo, error) {
	resolved, err := l.resolve(name, true)
	if err != nil {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	info, err := fs.Stat(l.archive, resolved)
	if err != nil {
		return nil, err
	}
	return renamed{info, path.Base(name)}, nil
}

func (l linkedFS) Lstat(name string) (fs.FileInfo, error) {
	resolved, err := l.resolve(name, false)
	if err != nil {
		return nil, &fs.PathError{Op: "lstat", Path: name, Err: err}
	}
	return fs.Stat(l.archive, resolved)
}

func (l linkedFS) ReadLink(name string) (string, error) {
	resolved, err := l.resolve(name, false)
	if err == nil && l.targets[resolved] == nil {
		err = fs.ErrInvalid
	}
	if err != nil {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: err}
	}
	return l.targets[resolved]()
}

type renamed struct {
	fs.FileInfo
	name string
}

func (r renamed) Name() string { return r.name }
