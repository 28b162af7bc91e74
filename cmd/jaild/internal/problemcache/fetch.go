package problemcache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/internal/unzip"
)

// zipLimits have the judge's own bound on the bytes. The index of a zip is held in memory,
// so there may be fewer entries.
var zipLimits = unzip.Limits{Bytes: 4 << 30, Entries: 50_000, Links: true}

// fetch makes a new entry, for the caller to release. The caller has the turn to fetch.
func (c *Cache) fetch(ctx context.Context, zip Zip) (_ *entry, err error) {
	c.mu.Lock()
	parent := c.dir.Name()
	c.mu.Unlock()
	if !entryName.MatchString(zip.SHA256 + ".0") {
		return nil, ErrDamaged
	}
	dir, err := os.MkdirTemp(parent, zip.SHA256+".")
	if err != nil {
		return nil, asDiskFull(err)
	}
	e := &entry{hash: zip.SHA256, dir: dir, users: 1}
	if err := c.fill(ctx, e, zip); err != nil {
		c.remove(e)
		return nil, asDiskFull(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries[e.hash] = e
	return e, nil
}

func asDiskFull(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return ErrDiskFull
	}
	return err
}

func (c *Cache) fill(ctx context.Context, e *entry, zip Zip) error {
	if err := c.grow(ctx, e, inBlocks(zip.Bytes)); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(e.dir, zipFile))
	if err != nil {
		return err
	}
	defer file.Close()
	digest := sha256.New()
	if err := c.options.Download(ctx, zip, io.MultiWriter(file, digest)); err != nil {
		return err
	} else if hex.EncodeToString(digest.Sum(nil)) != zip.SHA256 {
		return ErrDamaged
	}
	files, err := unzip.Open(file, zip.Bytes, zipLimits)
	if err != nil {
		return Unusable("it is not a usable zip: " + err.Error())
	}
	size, err := sizeOf(files)
	if err != nil {
		return Unusable("it is not a usable zip: " + err.Error())
	}
	if err := c.grow(ctx, e, size); err != nil {
		return err
	}
	if err := unpack(ctx, files, filepath.Join(e.dir, filesDir)); err != nil {
		return err
	}
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	c.size.Add(size - e.size)
	e.size = size
	return e.seal()
}

// grow counts more bytes for a new entry. It makes room by removing others, and waits
// for those that are in use.
func (c *Cache) grow(ctx context.Context, e *entry, bytes int64) error {
	if needed := e.size + bytes; needed > c.options.Limit {
		return Unusable(fmt.Sprintf("the zip and its files need at least %d bytes of a worker's disk, and may take %s (--problem-cache)",
			needed, units.FormatSize(c.options.Limit)))
	}
	for c.Size()+bytes > c.options.Limit {
		if c.removeOldest() {
			continue
		}
		select {
		case <-c.released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for !diskHasRoom(e.dir, bytes) {
		if !c.removeOldest() {
			return ErrDiskFull
		}
	}
	e.size += bytes
	c.size.Add(bytes)
	return nil
}

// diskHasRoom keeps a margin, since the queue may be on the same disk. If the disk does
// not tell, a write will.
func diskHasRoom(dir string, bytes int64) bool {
	const margin = 16 << 20
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return true
	}
	return disk.Bavail*uint64(disk.Bsize) >= uint64(bytes+margin)
}
