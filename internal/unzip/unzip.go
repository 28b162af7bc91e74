// Package unzip reads zip archives that are not trusted. It writes nothing
// to disk.
package unzip

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/jail/jail/internal/units"
)

const (
	maxName  = 1024
	maxDepth = 32

	// What an entry may take of the archive's index, on average, and what finding
	// the index may take.
	indexPerEntry = 512
	indexSlack    = 256 << 10
)

// Limits bound an archive. Zero allows nothing.
type Limits struct {
	// Bytes is for all files together, unpacked.
	Bytes int64
	// Entries counts files and directories.
	Entries int
	// Links allows symbolic links, as `zip -y` stores them. They behave as in an
	// [os.Root]: each is listed as a link, and is followed if it stays within the
	// archive. Any other fails when it is opened.
	Links bool
}

// Open checks an archive's index and returns its content: only files,
// directories and the links that limits allow, each named once and beneath the root. A
// file that turns out longer than the index says fails when it is read.
func Open(r io.ReaderAt, size int64, limits Limits) (fs.FS, error) {
	tooMany := fmt.Errorf("the zip has more than %d entries", limits.Entries)
	// The library holds the whole index in memory before anything can be counted.
	limited := &limitedReaderAt{ReaderAt: r, left: int64(limits.Entries)*indexPerEntry + indexSlack, errExceeded: tooMany}
	archive, err := zip.NewReader(limited, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, err
	}
	limited.errExceeded = nil
	if len(archive.File) > limits.Entries {
		return nil, tooMany
	}
	left, isDir := uint64(max(limits.Bytes, 0)), map[string]bool{}
	for _, f := range archive.File {
		if err := checkEntry(f, isDir, limits.Links); err != nil {
			return nil, fmt.Errorf("the zip's entry %.100q %w", f.Name, err)
		} else if len(isDir) > limits.Entries {
			return nil, tooMany
		} else if f.UncompressedSize64 > left {
			return nil, fmt.Errorf("the zip unpacks to more than %s", units.FormatSize(limits.Bytes))
		}
		left -= f.UncompressedSize64
	}
	return withLinks(archive), nil
}

// checkEntry checks an entry against those before it, and records it with the
// directories that it implies.
func checkEntry(f *zip.File, isDir map[string]bool, allowLinks bool) error {
	// Some Windows tools write backslashes, and names in a code page.
	f.Name = strings.ToValidUTF8(strings.ReplaceAll(f.Name, `\`, "/"), "_")
	name, dir := strings.CutSuffix(strings.TrimPrefix(f.Name, "./"), "/")
	switch {
	case f.Name == "./":
		return nil
	case len(name) > maxName || strings.Count(name, "/") >= maxDepth:
		return fmt.Errorf("is longer than %d bytes or deeper than %d levels", maxName, maxDepth)
	case !fs.ValidPath(name) || name == "." || strings.ContainsRune(name, 0):
		return errors.New("is not a path within the archive")
	case f.Mode().Type()&^fs.ModeDir != 0 && !(allowLinks && isLink(f)):
		return errors.New("is a link or a special file")
	case f.Flags&1 != 0:
		return errors.New("is encrypted")
	}
	for {
		if wasDir, seen := isDir[name]; seen && !(dir && wasDir) {
			return fmt.Errorf("clashes with another at %.100q", name)
		}
		isDir[name] = dir
		slash := strings.LastIndexByte(name, '/')
		if slash < 0 {
			return nil
		}
		name, dir = name[:slash], true
	}
}

// A limitedReaderAt fails with errExceeded once too much has been read. If that is
// nil, there is no limit.
type limitedReaderAt struct {
	io.ReaderAt
	left        int64
	errExceeded error
}

func (l *limitedReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	if l.errExceeded != nil {
		l.left -= int64(len(p))
		if l.left < 0 {
			return 0, l.errExceeded
		}
	}
	return l.ReaderAt.ReadAt(p, offset)
}
