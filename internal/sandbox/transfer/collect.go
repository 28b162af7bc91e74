package transfer

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
)

// These bound the files that a Collector takes, and apart from them those that it
// names as omitted.
const (
	MaxCollected      = 1000
	MaxCollectedNames = 64 << 10 // bytes, of all the paths together
)

// A Collector reads the files of /box that match, as far as they fit. Unlike an
// [Export], it fails for nothing that a program can leave there.
type Collector struct {
	// Bytes is how much content may still be read.
	Bytes int64
	// Take is given each file, in the order of their names.
	Take func(name string, data []byte, mode fs.FileMode)
	// Omitted names what matched and was not taken.
	Omitted []string

	visited        int
	taken, omitted nameBudget
}

type nameBudget struct{ count, bytes int }

// admit counts a name, unless there is no room for it.
func (b *nameBudget) admit(name string) bool {
	if b.count == MaxCollected || b.bytes+len(name) > MaxCollectedNames {
		return false
	}
	b.count++
	b.bytes += len(name)
	return true
}

// Collect walks the box. An error is the host's.
func (c *Collector) Collect(b Box, patterns Patterns) error {
	return c.visit(b.FD, ".", 0, patterns)
}

// visit takes the file or the directory fullName, whose parent is dir.
func (c *Collector) visit(dir int, fullName string, depth int, patterns Patterns) error {
	if !patterns.mayChoose() {
		return nil
	}
	n, err := openNode(dir, path.Base(fullName))
	if isUncopyable(err) {
		if patterns.chosen() {
			c.omit(fullName)
		}
		return nil
	} else if err != nil {
		return withName(fullName, err)
	}
	defer n.Close()
	if n.info.IsDir() {
		return c.visitChildren(n, fullName, depth, patterns)
	} else if patterns.chosen() {
		return withName(fullName, c.read(n, fullName))
	}
	return nil
}

func (c *Collector) visitChildren(dir node, fullName string, depth int, patterns Patterns) error {
	children, err := dir.Readdirnames(maxFiles + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return withName(fullName, err)
	}
	c.visited += len(children)
	if depth == maxDepth || c.visited > maxFiles {
		c.omit(fullName)
		return nil
	}
	slices.Sort(children)
	for _, child := range children {
		if err := c.visit(dir.fd(), path.Join(fullName, child), depth+1, patterns.within(child)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Collector) read(file node, fullName string) error {
	size := file.info.Size()
	if size > c.Bytes || !c.taken.admit(fullName) {
		c.omit(fullName)
		return nil
	}
	c.Bytes -= size
	data := make([]byte, size)
	if _, err := io.ReadFull(file, data); err != nil {
		return err
	}
	c.Take(fullName, data, file.info.Mode().Perm())
	return nil
}

func (c *Collector) omit(name string) {
	if c.omitted.admit(name) {
		c.Omitted = append(c.Omitted, name)
	}
}
