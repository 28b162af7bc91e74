// Package problemcache keeps stored problems unpacked on a worker's disk, by the hash of
// their zip and within a limit. The least recently used give way.
//
//	DIR/N/               belongs to one process, which holds a lock on it
//	  HASH.RANDOM/       one problem
//	    zip              only while it is unpacked
//	    files/           what the zip held
//	    checksum         of all in files. It is written last
//
// A problem is checked before each use, and fetched again if it has changed.
package problemcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Zip is a problem as it was uploaded. Its JSON is stored.
type Zip struct {
	// Upload says where the store has it.
	Upload string `json:"upload"`
	// SHA256 is in hexadecimal.
	SHA256 string `json:"sha256"`
	Bytes  int64  `json:"bytes"`
}

// An Unusable error says what is wrong with a zip. It names nothing of the host.
type Unusable string

func (e Unusable) Error() string { return string(e) }

var (
	// ErrDamaged means that the store gave something other than the zip.
	ErrDamaged = errors.New("the stored zip is damaged")
	// ErrChanged means that the files changed while they were in use. The next use fetches them again.
	ErrChanged = errors.New("a cached problem changed while it was in use")
	// ErrDiskFull means that the disk lacks room although the limit does not.
	ErrDiskFull = errors.New("the disk of --problem-dir has no room for the problem")
)

// Options configure a [Cache]. All are required.
type Options struct {
	// Dir may be shared by any number of processes.
	Dir string
	// Limit is the most bytes that this process keeps there, a zip that is being unpacked included.
	Limit int64
	// Download copies a zip from the store.
	Download func(context.Context, Zip, io.Writer) error
}

// A Cache is safe for concurrent use.
type Cache struct {
	options Options
	// fetching has a value while a problem is fetched. They take turns, since two could
	// each hold a part of the room and wait for the rest.
	fetching chan struct{}
	released chan struct{} // has a value if room may have become free
	size     atomic.Int64  // of all entries, also those that are unfinished or dropped

	mu      sync.Mutex
	dir     *os.File          // this process's own, and nil until it is needed
	entries map[string]*entry // by their hash
}

type entry struct {
	hash, dir string
	size      int64

	// The cache's mu guards these.
	users    int
	lastUsed time.Time

	checking sync.Mutex
	// stamp is that of the files when their content was last found right.
	stamp string
}

// New touches no file.
func New(options Options) *Cache {
	return &Cache{options: options, fetching: make(chan struct{}, 1), released: make(chan struct{}, 1), entries: map[string]*entry{}}
}

// Size returns the bytes that the cache takes on the disk.
func (c *Cache) Size() int64 { return c.size.Load() }

// Close leaves the problems for the next process.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dir != nil {
		c.dir.Close()
	}
}

// Use calls use with the directory of an unpacked zip, which stays until use returns. If
// the files changed meanwhile, the result is an error whatever use made of them.
func (c *Cache) Use(ctx context.Context, zip Zip, use func(dir string) error) error {
	e, err := c.findOrFetch(ctx, zip)
	if err != nil {
		return err
	}
	defer c.release(e)
	err = use(filepath.Join(e.dir, filesDir))
	if damage := e.check(); damage != nil {
		c.drop(e)
		return fmt.Errorf("%w: %s: %w", ErrChanged, e.dir, damage)
	}
	return err
}

func (c *Cache) findOrFetch(ctx context.Context, zip Zip) (*entry, error) {
	if err := c.open(); err != nil {
		return nil, fmt.Errorf("--problem-dir: %w", err)
	}
	if e := c.find(zip.SHA256); e != nil {
		return e, nil
	}
	select {
	case c.fetching <- struct{}{}:
		defer func() { <-c.fetching }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if e := c.find(zip.SHA256); e != nil { // another job has just fetched it
		return e, nil
	}
	return c.fetch(ctx, zip)
}

// find returns an entry that is whole, for the caller to release, or else nil.
func (c *Cache) find(hash string) *entry {
	c.mu.Lock()
	e := c.entries[hash]
	if e != nil {
		e.users++
	}
	c.mu.Unlock()
	if e == nil {
		return nil
	}
	if damage := e.check(); damage != nil {
		slog.Warn("a cached problem is damaged, and is fetched again", "directory", e.dir, "error", damage)
		c.drop(e)
		c.release(e)
		return nil
	}
	// The time tells the next process which to keep. Without it, that only guesses worse.
	_ = os.Chtimes(e.dir, time.Time{}, time.Now())
	return e
}

// drop keeps an entry from being found. It is removed when its last user releases it.
func (c *Cache) drop(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[e.hash] == e {
		delete(c.entries, e.hash)
	}
}

func (c *Cache) release(e *entry) {
	c.mu.Lock()
	e.users--
	e.lastUsed = time.Now()
	unwanted := e.users == 0 && c.entries[e.hash] != e
	c.mu.Unlock()
	if unwanted {
		c.remove(e)
	}
	select {
	case c.released <- struct{}{}:
	default:
	}
}

func (c *Cache) remove(e *entry) {
	if err := os.RemoveAll(e.dir); err != nil {
		slog.Warn("a cached problem cannot be removed", "error", err)
	}
	c.size.Add(-e.size)
}

// removeOldest removes the least recently used entry that is not in use, if there is one.
func (c *Cache) removeOldest() (removed bool) {
	c.mu.Lock()
	var unused []*entry
	for _, e := range c.entries {
		if e.users == 0 {
			unused = append(unused, e)
		}
	}
	if unused == nil {
		c.mu.Unlock()
		return false
	}
	oldest := slices.MinFunc(unused, func(a, b *entry) int { return a.lastUsed.Compare(b.lastUsed) })
	delete(c.entries, oldest.hash)
	c.mu.Unlock()
	c.remove(oldest)
	return true
}
