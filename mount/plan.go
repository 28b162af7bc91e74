// Package mount describes a sandbox's file system and checks the description.
//
//	plan, err := mount.NewPlan(mount.Spec{Binds: []mount.Bind{{Source: "/srv/data", Target: "/data"}}})
//
// A [Plan] lists all that a program will see on this host, but for its /proc.
// Package nsjail makes one from its Config, and has the sandbox's init build it.
// NewPlan does not refuse sensitive grants: nsjail does.
package mount

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/fspath"
)

const (
	// Box is the program's working directory and home.
	Box = "/box"
	// UID is the program's user and group id inside the sandbox.
	UID = 1000
	// Hostname is the sandbox's host name, which its /etc/hosts resolves.
	Hostname = "jail"

	maxGrants = 200
)

// A Bind grants a file or directory of the host.
type Bind struct {
	// Source is the path on the host. It is required.
	Source string
	// Target is the absolute path inside. Empty means the absolute form of Source.
	Target string
	// Writable lets the program change it. False is read-only, submounts included.
	Writable bool
	// CopyOnWrite lets the program change a directory, whatever Writable says, and keeps
	// the changes in memory and away from the host. False leaves it to Writable.
	CopyOnWrite bool
}

// A Tmpfs is an empty, writable directory in memory.
type Tmpfs struct {
	// Target is the absolute path inside. It is required.
	Target string
	// Size bounds it, in bytes. Zero means 64 MiB, and a negative size no bound.
	Size int64
}

// A Spec says how a root differs from the default one. Its host paths are
// absolute and free of symbolic links. The zero value is the default root, with
// 64 MiB in /box.
type Spec struct {
	// RootFS replaces the host's system directories. Empty keeps them.
	RootFS string
	// WritableRoot makes RootFS copy-on-write. False keeps it read-only.
	WritableRoot bool
	// Binds and Tmpfs are added to the root, and replace what it has at their
	// targets. Nil adds none.
	Binds []Bind
	Tmpfs []Tmpfs
	// Disk bounds /box and the changes to each copy-on-write directory, as Tmpfs.Size does.
	Disk int64
	// Resolver adds the host's name resolution. False knows only localhost.
	Resolver bool
	// Hosts holds further lines for /etc/hosts. Empty adds none.
	Hosts string
	// Terminals adds /dev/tty. False leaves it out. /dev/pts is there in both cases.
	Terminals bool
	// User and Home are what /etc/passwd says of [UID]. Empty means "jail" and [Box].
	User, Home string
}

// A Kind is what an Entry puts at its target.
type Kind uint8

// The kinds of Entry, and what Source holds for each.
const (
	KindBind   Kind = iota // a path on the host
	KindDevice             // a device node on the host
	KindTmpfs              // nothing
	KindLink               // the link's text
	KindFile               // the file's content
	KindDevpts             // nothing
)

// An Entry is one step of a [Plan].
type Entry struct {
	// Kind says what goes at Target. The zero value is a bind.
	Kind Kind
	// Target is the absolute path inside.
	Target string
	// Source depends on Kind, and is empty for those that have none.
	Source string
	// Size bounds a tmpfs or the changes to a copy-on-write bind, in bytes, unless it is
	// negative. It is zero for the rest.
	Size int64
	// Writable lets the program change it. False is read-only.
	Writable bool
	// NoExec keeps files in a tmpfs from being executed. False allows that.
	NoExec bool
	// Granted marks an entry of [Spec.Binds]. False marks every other.
	Granted bool
	// CopyOnWrite marks a writable bind whose changes stay in memory. False writes to the host.
	CopyOnWrite bool
}

// A Plan lists a root's entries, parents before children.
type Plan []Entry

// NewPlan checks spec and returns the root that it describes on this host.
func NewPlan(spec Spec) (Plan, error) {
	grants, err := grantsOf(spec)
	if err != nil {
		return nil, err
	}
	plan, err := baseOf(spec)
	if err != nil {
		return nil, err
	}
	plan = slices.DeleteFunc(plan, func(base Entry) bool {
		return slices.ContainsFunc(grants, func(grant Entry) bool { return fspath.Within(base.Target, grant.Target) })
	})
	plan = append(plan, grants...)
	slices.SortStableFunc(plan, func(a, b Entry) int {
		return strings.Count(a.Target, "/") - strings.Count(b.Target, "/")
	})
	return plan, nil
}

func grantsOf(spec Spec) (Plan, error) {
	var grants Plan
	for _, b := range spec.Binds {
		grant := Entry{Kind: KindBind, Source: b.Source, Target: cmp.Or(b.Target, b.Source), Writable: b.Writable, Granted: true}
		if b.CopyOnWrite {
			grant = copyOnWrite(grant, spec.Disk)
		}
		if path.Clean(grant.Target) != "/" || b.CopyOnWrite {
			grants = append(grants, grant)
			continue
		}
		tree, err := treeOf(grant)
		if err != nil {
			return nil, err
		}
		grants = append(grants, tree...)
	}
	for _, t := range spec.Tmpfs {
		grants = append(grants, tmpfs(t.Target, t.Size))
	}
	if len(grants) > maxGrants {
		return nil, fmt.Errorf("%d mounts are more than the limit of %d: grant a folder that holds several of them", len(grants), maxGrants)
	}
	for i := range grants {
		if err := checkTarget(grants[i].Target); err != nil {
			return nil, fspath.Error("mount at", grants[i].Target, err)
		}
		grants[i].Target = path.Clean(grants[i].Target)
		if slices.ContainsFunc(grants[:i], func(e Entry) bool { return e.Target == grants[i].Target }) {
			return nil, fspath.Error("mount at", grants[i].Target, errors.New("two mounts have this path: drop or move one"))
		}
	}
	for _, inner := range grants {
		holds := func(e Entry) bool {
			return e.CopyOnWrite && e != inner && (fspath.Within(inner.Target, e.Target) || fspath.Within(inner.Source, e.Source))
		}
		if inner.CopyOnWrite && slices.ContainsFunc(grants, holds) {
			return nil, fspath.Error("mount at", inner.Target, errors.New("one copy-on-write grant lies in another: drop or move one"))
		}
	}
	return grants, nil
}

func copyOnWrite(bind Entry, size int64) Entry {
	bind.CopyOnWrite, bind.Writable, bind.Size = true, true, cmp.Or(size, defaults.Tmpfs)
	return bind
}

func checkTarget(target string) error {
	switch clean := path.Clean(target); {
	case strings.ContainsRune(target, 0):
		return errors.New("the path holds a NUL byte")
	case !path.IsAbs(target):
		return errors.New("a path inside the sandbox must start with /")
	case clean == "/" || clean == "/dev" || fspath.Within(clean, "/proc"):
		return errors.New("the sandbox needs its own: choose another path")
	}
	return nil
}

func tmpfs(target string, size int64) Entry {
	return Entry{Kind: KindTmpfs, Target: target, Size: cmp.Or(size, defaults.Tmpfs), Writable: true}
}
