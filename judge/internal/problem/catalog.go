package problem

import (
	"encoding/binary"
	"io/fs"
	"iter"
	"path"
	"strings"
)

// An entry is a file or directory of the problem. The zero value is none.
type entry struct {
	path  string
	isDir bool
	mode  fs.FileMode
	size  int64
	ref   ref
}

func (e entry) name() string { return path.Base(e.path) }

// unusable is true of a link that leads nowhere or outside, and of a special file.
func (e entry) unusable() bool { return e.mode&fs.ModeIrregular != 0 }

// A catalog holds every entry that has been listed, each as its path and some
// four bytes. A problem may have a hundred thousand tests, and their files are
// most of what is kept while they run.
type catalog struct {
	pages []*strings.Builder // each is filled and never moved
	count int
}

// A ref is an entry's place in the catalog. Zero is no entry.
type ref uint32

// A page has room for the longest path.
const (
	maxPath  = maxDepth * 256
	pageSize = 16 << 10
)

// An entry is stored as two varints and its path. The first holds its permissions,
// these bits and its size, and the second the length of the path.
const (
	dirBit      = 1 << 9 // above the permissions
	unusableBit = 1 << 10
	sizeShift   = 11
	maxSize     = 1<<(63-sizeShift) - 1
)

// add takes nil for an entry that cannot be examined.
func (c *catalog) add(name string, info fs.FileInfo) ref {
	var facts uint64
	switch {
	case info != nil && info.IsDir():
		facts = dirBit
	case info != nil && info.Mode().IsRegular():
		facts = uint64(min(info.Size(), maxSize))<<sizeShift | uint64(info.Mode().Perm())
	default:
		facts = unusableBit
	}
	var room [2 * binary.MaxVarintLen64]byte
	head := binary.AppendUvarint(binary.AppendUvarint(room[:0], facts), uint64(len(name)))
	if len(c.pages) == 0 || c.pages[len(c.pages)-1].Len()+len(head)+len(name) >= pageSize {
		c.pages = append(c.pages, new(strings.Builder))
		c.pages[len(c.pages)-1].Grow(pageSize)
	}
	page := c.pages[len(c.pages)-1]
	place := ref(len(c.pages)*pageSize + page.Len())
	page.Write(head)
	page.WriteString(name)
	c.count++
	return place
}

// entry allocates nothing, so sorting may call it freely.
func (c *catalog) entry(r ref) entry {
	if r == 0 {
		return entry{}
	}
	record := c.pages[r/pageSize-1].String()[r%pageSize:]
	var head [2 * binary.MaxVarintLen64]byte
	copy(head[:], record)
	facts, m := binary.Uvarint(head[:])
	length, n := binary.Uvarint(head[m:])
	mode := fs.FileMode(facts).Perm()
	if facts&unusableBit != 0 {
		mode = fs.ModeIrregular
	}
	return entry{record[m+n:][:length], facts&dirBit != 0, mode, int64(facts >> sizeShift), r}
}

// A listing is the content of a directory.
type listing struct {
	catalog *catalog
	refs    []ref
}

func (l listing) at(i int) entry { return l.catalog.entry(l.refs[i]) }

func (l listing) all() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for i := range l.refs {
			if !yield(l.at(i)) {
				return
			}
		}
	}
}

// find returns the entry with one of the names, in any case.
func (l listing) find(names ...string) (entry, bool) {
	for _, name := range names {
		for e := range l.all() {
			if strings.EqualFold(e.name(), name) {
				return e, true
			}
		}
	}
	return entry{}, false
}
