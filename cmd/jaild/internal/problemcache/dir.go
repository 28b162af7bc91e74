package problemcache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
)

// The names within an entry.
const (
	zipFile      = "zip"
	filesDir     = "files"
	checksumFile = "checksum"
)

// entryName matches what this package has made. Nothing else is ever removed.
var entryName = regexp.MustCompile(`^([0-9a-f]{64})\.[0-9]+$`)

// open takes a directory for this process, with what an earlier one left in it.
func (c *Cache) open() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dir != nil {
		if _, err := os.Lstat(c.dir.Name()); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// Someone has cleared the cache. Its entries are found damaged one by one.
		c.dir.Close()
		c.dir = nil
	}
	dir, err := lockFreeDir(c.options.Dir)
	if err != nil {
		return err
	}
	children, err := dir.ReadDir(-1)
	if err != nil {
		dir.Close()
		return err
	}
	c.dir = dir
	for _, child := range children {
		if match := entryName.FindStringSubmatch(child.Name()); match != nil {
			c.adopt(&entry{hash: match[1], dir: filepath.Join(dir.Name(), child.Name())})
		}
	}
	return nil
}

// adopt keeps an earlier process's entry, or removes it if it is unfinished or past the
// limit. The caller holds mu.
func (c *Cache) adopt(e *entry) {
	info, errDir := os.Lstat(e.dir)
	_, errChecksum := os.Lstat(filepath.Join(e.dir, checksumFile))
	size, errFiles := sizeOf(os.DirFS(filepath.Join(e.dir, filesDir)))
	if errors.Join(errDir, errChecksum, errFiles) != nil || c.entries[e.hash] != nil || c.Size()+size > c.options.Limit {
		c.remove(e)
		return
	}
	e.size, e.lastUsed = size, info.ModTime()
	c.size.Add(size)
	c.entries[e.hash] = e
}

// lockFreeDir locks the first numbered directory in parent that no other process has.
func lockFreeDir(parent string) (*os.File, error) {
	const maxProcesses = 1000
	for n := range maxProcesses {
		name := filepath.Join(parent, strconv.Itoa(n))
		if err := os.MkdirAll(name, 0o700); err != nil {
			return nil, err
		}
		dir, err := os.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
		if err != nil {
			return nil, err
		}
		err = checkPrivate(dir)
		if err == nil {
			err = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		}
		if err == nil {
			return dir, nil
		}
		dir.Close()
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%d other processes use %s", maxProcesses, parent)
}

// checkPrivate fails if another user could read the answers in dir, or change them.
func checkPrivate(dir *os.File) error {
	info, err := dir.Stat()
	if err != nil {
		return err
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("%s must belong to this user, and be closed to all others: remove it", dir.Name())
	}
	return nil
}
