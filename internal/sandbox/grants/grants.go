// Package grants checks host paths against what a sandbox has been granted. The
// library, the runner and the CLI all ask it, so that they refuse the same paths.
package grants

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/hostpath"
	"github.com/jail/jail/mount"
)

// ErrSensitive is what package nsjail exports under the same name.
var ErrSensitive = errors.New("is sensitive")

// A Checker knows which host paths a sandbox's programs can change.
type Checker struct {
	writable, copyOnWrite []string // without links
	allowSensitive        bool
	sensitive             func() *hostpath.Sensitive
}

// NewChecker resolves the writable and the copy-on-write ones among binds.
func NewChecker(binds []mount.Bind, allowSensitive bool) (*Checker, error) {
	c := &Checker{allowSensitive: allowSensitive, sensitive: sync.OnceValue(hostpath.FindSensitive)}
	for _, b := range binds {
		if !b.Writable && !b.CopyOnWrite {
			continue
		}
		source, err := hostpath.Resolve(b.Source, nil)
		if err != nil {
			return nil, fmt.Errorf("grant: %w", err)
		}
		if b.CopyOnWrite {
			c.copyOnWrite = append(c.copyOnWrite, source)
		} else {
			c.writable = append(c.writable, source)
		}
	}
	return c, nil
}

// Resolve returns the absolute, link-free form of a path that need not exist. It
// refuses a link in a writable grant, because a program may have made it.
func (c *Checker) Resolve(name string) (string, error) {
	return hostpath.Resolve(name, c.Writable())
}

// ResolveVisible is Resolve for a path that a program is to see. The path must
// exist, and may be sensitive only if that is allowed.
func (c *Checker) ResolveVisible(name string) (string, error) {
	resolved, err := c.Resolve(name)
	if err != nil {
		return "", err
	}
	if err := unix.Access(resolved, unix.F_OK); err != nil {
		return "", fmt.Errorf("%q: %w", name, err)
	}
	if !c.allowSensitive {
		if what := c.sensitive().Holds(resolved); what != "" {
			return "", fmt.Errorf("%q %w: it holds %s", name, ErrSensitive, what)
		}
	}
	return resolved, nil
}

// Writable returns the writable grants, without links. The copy-on-write ones count too,
// since their changes may be applied.
func (c *Checker) Writable() []string { return slices.Concat(c.writable, c.copyOnWrite) }

// WritableGrant returns the grant through which a program writes to a resolved path at once, or "".
func (c *Checker) WritableGrant(resolved string) string { return holder(c.writable, resolved) }

// CopyOnWriteGrant returns the copy-on-write grant that holds a resolved path, or "".
func (c *Checker) CopyOnWriteGrant(resolved string) string { return holder(c.copyOnWrite, resolved) }

func holder(dirs []string, resolved string) string {
	for _, dir := range dirs {
		if fspath.Within(resolved, dir) {
			return dir
		}
	}
	return ""
}
