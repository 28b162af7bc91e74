package cow

import (
	"context"
	"errors"
	"hash/maphash"
	"io"
	"os"
	"path"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// maxNamesAhead bounds the time and memory that reading ahead takes. A directory counts as dirCost names.
const (
	maxNamesAhead = 2_000_000
	dirCost       = 20
)

// A baseline tells what the host has changed since an overlay was mounted.
//
// A file that is still there has its ctime. No time shows that a file was removed, or that one
// directory took the place of another, so each directory's inode and names are recorded. That would
// delay the start, and so it is done in the background, or when a scan first needs it.
type baseline struct {
	since time.Time
	seed  maphash.Seed

	mu   sync.Mutex
	dirs map[string]listing // by path
}

// A listing is a directory of the host as it was first seen.
type listing struct {
	id    [2]uint64
	names []uint64 // hashed and sorted
}

func newBaseline() *baseline {
	return &baseline{since: time.Now(), seed: maphash.MakeSeed(), dirs: map[string]listing{}}
}

func (b *baseline) isRecent(t unix.Timespec) bool { return time.Unix(t.Unix()).After(b.since) }

func (b *baseline) listingOf(dir string) (listing, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	known, ok := b.dirs[dir]
	return known, ok
}

// had reports whether a directory held a name when it was recorded.
func (b *baseline) had(dir, name string) bool {
	known, _ := b.listingOf(dir)
	_, found := slices.BinarySearch(known.names, maphash.String(b.seed, name))
	return found
}

// isOriginal reports whether found is the directory that was at dir at the start.
func (b *baseline) isOriginal(dir string, found file) bool {
	if known, ok := b.listingOf(dir); ok {
		return known.id == found.id
	}
	// A rename changes a directory's ctime alone. A later change of its names hides that.
	return !b.isRecent(found.ctime) || found.ctime == found.mtime
}

// record lists an original directory, and keeps the listing unless there is an earlier one.
// It returns the number of names, and those that are directories.
func (b *baseline) record(ctx context.Context, dir string, fd int) (count int, subdirs []string, err error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return 0, nil, err
	}
	readable, err := unix.Openat(fd, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, nil, err
	}
	opened := os.NewFile(uintptr(readable), pathOf(fd))
	defer opened.Close()
	var names []uint64
	for {
		entries, err := opened.ReadDir(1024)
		if errors.Is(err, io.EOF) {
			break
		} else if err = errors.Join(err, ctx.Err()); err != nil {
			return 0, nil, err
		}
		for _, entry := range entries {
			names = append(names, maphash.String(b.seed, entry.Name()))
			if entry.IsDir() {
				subdirs = append(subdirs, entry.Name())
			}
		}
	}
	slices.Sort(names)
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, ok := b.dirs[dir]; !ok {
		b.dirs[dir] = listing{id: [2]uint64{st.Dev, st.Ino}, names: names}
	}
	return len(names), subdirs, nil
}

// recordTree records an original directory and those beneath it, until budget is spent, and
// returns what is left of that. What it cannot read is left to a scan.
func (b *baseline) recordTree(ctx context.Context, dir string, fd, depth, budget int) int {
	count, subdirs, _ := b.record(ctx, dir, fd)
	budget -= dirCost + count
	for _, name := range subdirs {
		if budget <= 0 || depth == maxDepth || ctx.Err() != nil {
			break
		}
		sub, err := openBeneath(fd, name, dirFlags)
		if err != nil {
			continue
		}
		subdir := path.Join(dir, name)
		if found, err := examine(sub, "."); err == nil && b.isOriginal(subdir, found) {
			budget = b.recordTree(ctx, subdir, sub, depth+1, budget)
		}
		unix.Close(sub)
	}
	return budget
}

// readAhead records the directory top and those beneath it in the background.
// top must stay open until stop has returned.
func (b *baseline) readAhead(top int) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var reader sync.WaitGroup
	reader.Go(func() { b.recordTree(ctx, ".", top, 0, maxNamesAhead) })
	return func() {
		cancel()
		reader.Wait()
	}
}
