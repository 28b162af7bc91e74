package problemcache

// This file finds damage. Reading all the files would take longer than many a judging, so
// that is done only at a process's first use, and whenever their times or sizes change.

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// check fails unless the entry's files are as they were unpacked.
func (e *entry) check() error {
	e.checking.Lock()
	defer e.checking.Unlock()
	stamp, err := e.summarize(writeStamp)
	if err != nil || stamp == e.stamp {
		return err
	}
	wanted, errWanted := os.ReadFile(filepath.Join(e.dir, checksumFile))
	found, errFound := e.summarize(writeContentSum)
	if err := errors.Join(errWanted, errFound); err != nil {
		return err
	} else if found != string(wanted) {
		return errors.New("its files have changed")
	}
	e.stamp = stamp
	return nil
}

// seal marks a new entry as whole.
func (e *entry) seal() error {
	stamp, errStamp := e.summarize(writeStamp)
	checksum, errChecksum := e.summarize(writeContentSum)
	if err := errors.Join(errStamp, errChecksum); err != nil {
		return err
	}
	e.stamp = stamp
	return os.WriteFile(filepath.Join(e.dir, checksumFile), []byte(checksum), 0o600)
}

// summarize hashes the name and mode of all in the entry, with what describe writes of each.
func (e *entry) summarize(describe func(to io.Writer, name string, info fs.FileInfo) error) (string, error) {
	sum, top := sha256.New(), filepath.Join(e.dir, filesDir)
	err := walk(os.DirFS(top), func(name string, info fs.FileInfo) error {
		fmt.Fprintf(sum, "%q %d\n", name, info.Mode())
		return describe(sum, filepath.Join(top, name), info)
	})
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// writeStamp writes what the kernel changes with every write to a file.
func writeStamp(to io.Writer, _ string, info fs.FileInfo) error {
	stat := info.Sys().(*syscall.Stat_t)
	_, err := fmt.Fprintln(to, stat.Ino, stat.Size, stat.Ctim.Nano())
	return err
}

// writeContentSum uses a CRC, which is several times as fast as a hash. It has to find
// accidents, since only this user can write the files.
func writeContentSum(to io.Writer, name string, info fs.FileInfo) error {
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := os.Readlink(name)
		fmt.Fprintf(to, "%q\n", target)
		return err
	} else if !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	size, err := io.Copy(sum, file)
	fmt.Fprintln(to, size, sum.Sum32())
	return err
}

// walk visits everything in files, in the order of the names. It follows no link.
func walk(files fs.FS, visit func(name string, info fs.FileInfo) error) error {
	return fs.WalkDir(files, ".", func(name string, child fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := child.Info()
		if err != nil {
			return err
		}
		return visit(name, info)
	})
}

// sizeOf returns what files take on a disk, as an entry.
func sizeOf(files fs.FS) (size int64, err error) {
	err = walk(files, func(_ string, info fs.FileInfo) error {
		if info.Mode().IsRegular() {
			size += inBlocks(info.Size())
		} else {
			size += block
		}
		return nil
	})
	return size + 2*block, err // the entry's own directory, and its checksum
}

const block = 4096

func inBlocks(size int64) int64 { return (max(size, 1) + block - 1) / block * block }
