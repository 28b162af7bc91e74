package livefs

// A snapshot is a tar archive. It opens with a global header whose comment is
// snapshotFormat and a version. Its entries are directories, regular files and links,
// parents first, each named by its path in the sandbox without the first slash. An empty
// file with the record deletedKey stands for the removal of whatever has that name.

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	snapshotFormat  = "jail snapshot "
	snapshotVersion = "1"
	deletedKey      = "JAIL.deleted"

	maxEntries   = 1_000_000
	maxNameBytes = 128 << 20 // of all entries together
	// maxContent bounds the content from a Tree of no given size.
	maxContent = 16 << 30
)

// A Tree is a mount whose files belong to the sandbox alone: a tmpfs or an overlay.
type Tree struct {
	Path string
	Size int64 // negative for no bound
	// Upper is the upper layer of an overlay, or -1. It only tells which names to look at.
	Upper int
	// Owner is the host's id for the program, or -1 if that is the caller's own.
	Owner int
}

// A budget bounds a snapshot, on the way out and on the way in. Holes would otherwise
// let a small sandbox fill the host.
type budget struct {
	limit, content     int64
	entries, nameBytes int
}

func budgetFor(trees []Tree) (b budget) {
	for _, tree := range trees {
		if tree.Size < 0 {
			tree.Size = maxContent
		}
		b.limit = min(b.limit+tree.Size, 1<<62-1)
	}
	return b
}

func (b *budget) spend(name string, size int64) error {
	b.entries++
	b.nameBytes += len(name)
	switch {
	case b.entries > maxEntries || b.nameBytes > maxNameBytes:
		return fmt.Errorf("a snapshot holds at most %d files, with names of %d bytes together", maxEntries, maxNameBytes)
	case len(name) >= unix.PathMax-len("/."):
		return unix.ENAMETOOLONG
	case strings.Count(name, "/") > maxDepth:
		return errDeep
	case size < 0: // Package tar allows that for an entry without content.
		return errors.New("its size is negative")
	case size > b.limit-b.content:
		return fmt.Errorf("its %d bytes take the snapshot past the %d that the workspace can hold", size, b.limit)
	}
	b.content += size
	return nil
}
