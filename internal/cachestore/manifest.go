package cachestore

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// A manifest describes each file and directory of a layer, by its path within the layer.
type manifest map[string]record

type record struct {
	content content
	stamp   stamp
}

// content is what must stay the same. The checksum only has to notice accidents, since
// whoever can write to a layer can write to its manifest too.
type content struct {
	size     int64 // -1 for a directory
	access   fs.FileMode
	checksum uint32
}

// A stamp changes whenever its file is written or replaced, or its directory gains or loses
// a file, as no call can set a ctime. While it stays the same, neither need be read.
type stamp struct {
	inode uint64
	ctime int64
}

// untouched reports whether everything in the layer at root still has its stamp. It takes
// a third of the time of scan.
func (m manifest) untouched(root string) bool {
	var stat syscall.Stat_t
	for name, r := range m {
		if syscall.Lstat(root+name, &stat) != nil || r.stamp != stampOf(&stat) {
			return false
		}
	}
	return true
}

func stampOf(stat *syscall.Stat_t) stamp { return stamp{stat.Ino, stat.Ctim.Nano()} }

// scan describes the layer at root as it is now. It reads only the files whose stamps
// differ from those in known.
func scan(root string, known manifest) (manifest, error) {
	found := make(manifest, len(known))
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		key := strings.TrimPrefix(name, root)
		found[key], err = describe(name, info, known[key])
		return err
	})
	return found, err
}

func describe(name string, info fs.FileInfo, known record) (r record, err error) {
	if err := trust.CheckFile(name, info, false); err != nil {
		return r, err
	}
	// The permission to write is left out, so that `chmod -R a-w` damages nothing.
	r.content.access = info.Mode() & 0o555
	r.stamp = stampOf(info.Sys().(*syscall.Stat_t))
	if info.IsDir() {
		r.content.size = -1
		return r, nil
	} else if !info.Mode().IsRegular() {
		return r, fmt.Errorf("%s is not a regular file", name)
	}
	r.content.size, r.content.checksum = info.Size(), known.content.checksum
	if r.stamp != known.stamp {
		r.content.checksum, err = checksumOf(name)
	}
	return r, err
}

func checksumOf(name string) (uint32, error) {
	file, err := os.Open(name)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	hash := crc32.NewIEEE()
	_, err = io.Copy(hash, file)
	return hash.Sum32(), err
}

func (m manifest) sameContent(other manifest) bool {
	return maps.EqualFunc(m, other, func(a, b record) bool { return a.content == b.content })
}

// lastLine shows that a manifest has not been cut short.
const lastLine = "end\n"

// encode gives a line to each record: five numbers and the quoted path.
func (m manifest) encode() (text []byte) {
	for name, r := range m {
		text = fmt.Appendf(text, "%d %d %d %d %d %q\n", r.content.size, r.content.access, r.content.checksum, r.stamp.inode, r.stamp.ctime, name)
	}
	return append(text, lastLine...)
}

func readManifest(name string) (manifest, error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	records, whole := strings.CutSuffix(string(text), "\n"+lastLine)
	if !whole {
		return nil, fmt.Errorf("%s is incomplete", name)
	}
	m := make(manifest, strings.Count(records, "\n"))
	for line := range strings.Lines(records) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 6)
		if len(fields) < 6 {
			return nil, fmt.Errorf("%s has an incomplete line", name)
		}
		size, errSize := strconv.ParseInt(fields[0], 10, 64)
		access, errAccess := strconv.ParseUint(fields[1], 10, 32)
		checksum, errChecksum := strconv.ParseUint(fields[2], 10, 32)
		inode, errInode := strconv.ParseUint(fields[3], 10, 64)
		ctime, errCtime := strconv.ParseInt(fields[4], 10, 64)
		path, errPath := strconv.Unquote(fields[5])
		if err := errors.Join(errSize, errAccess, errChecksum, errInode, errCtime, errPath); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		m[path] = record{content{size, fs.FileMode(access), uint32(checksum)}, stamp{inode, ctime}}
	}
	return m, nil
}

// seal makes a draft readable by any sandbox, whatever the umask was, and writes it to
// the disk. Otherwise a power cut could leave a file with its stamp but without its data.
func seal(root string) error {
	return filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o644)
		if info.Mode()&0o100 != 0 {
			mode = 0o755
		}
		return errors.Join(file.Chmod(mode), file.Sync())
	})
}
