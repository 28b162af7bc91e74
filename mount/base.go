package mount

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
)

// baseOf returns the root before any grant.
func baseOf(spec Spec) (plan Plan, err error) {
	switch {
	case spec.WritableRoot && spec.RootFS == "":
		err = errors.New("the host's system directories cannot be made writable: name an image or a root file system")
	case spec.WritableRoot:
		plan = Plan{copyOnWrite(Entry{Source: spec.RootFS, Target: "/"}, spec.Disk)}
	case spec.RootFS != "":
		plan, err = treeOf(Entry{Source: spec.RootFS})
	default:
		plan, err = hostSystem()
	}
	if err != nil {
		return nil, err
	}
	file := func(target, content string) Entry { return Entry{Kind: KindFile, Target: target, Source: content} }
	link := func(target, text string) Entry { return Entry{Kind: KindLink, Target: target, Source: text} }
	device := func(target string) Entry { return Entry{Kind: KindDevice, Target: target, Source: target} }

	hosts := "127.0.0.1 localhost " + Hostname + "\n::1 localhost\n" + spec.Hosts
	if spec.Resolver {
		for _, name := range []string{"/etc/resolv.conf", "/etc/hosts"} {
			content, err := os.ReadFile(name)
			switch {
			case errors.Is(err, unix.ENOENT):
			case err != nil:
				return nil, fspath.Error("read", name, errors.Unwrap(err))
			case name == "/etc/hosts":
				hosts += string(content)
			default:
				plan = append(plan, file(name, string(content)))
			}
		}
	}
	user, home := cmp.Or(spec.User, "jail"), cmp.Or(spec.Home, Box)
	if strings.ContainsAny(user+home, ":\n\x00") || !path.IsAbs(home) {
		return nil, fmt.Errorf("the user %q with the home %q: a home is an absolute path, and neither has a colon or a line break", user, home)
	}
	tmp, shm := tmpfs("/tmp", 0), tmpfs("/dev/shm", 0)
	tmp.NoExec, shm.NoExec = true, true
	plan = append(plan,
		file("/etc/passwd", "root:x:0:0::/root:/bin/false\n"+user+":x:1000:1000::"+home+":/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"),
		file("/etc/group", "root:x:0:\n"+user+":x:1000:\nnogroup:x:65534:\n"),
		file("/etc/hosts", hosts),
		device("/dev/null"), device("/dev/zero"), device("/dev/full"), device("/dev/random"), device("/dev/urandom"),
		link("/dev/fd", "/proc/self/fd"),
		link("/dev/stdin", "/proc/self/fd/0"), link("/dev/stdout", "/proc/self/fd/1"), link("/dev/stderr", "/proc/self/fd/2"),
		Entry{Kind: KindDevpts, Target: "/dev/pts"}, link("/dev/ptmx", "pts/ptmx"),
		tmpfs(Box, spec.Disk), tmp, shm,
	)
	if spec.Terminals {
		// /dev/tty is the opener's own terminal, and the program has left the caller's session.
		// It is not there by default, because every run would see in its times when another used it.
		plan = append(plan, device("/dev/tty"))
	}
	return plan, nil
}

// treeOf spreads a tree over the root, one entry for each top-level name, so
// that the tree itself needs no mount points.
func treeOf(tree Entry) (Plan, error) {
	files, err := os.ReadDir(tree.Source)
	if err != nil {
		return nil, fspath.Error("list", tree.Source, errors.Unwrap(err))
	}
	var plan Plan
	for _, file := range files {
		name := file.Name()
		if slices.Contains(fspath.OwnNames[:], name) {
			continue
		}
		entry := tree
		entry.Source, entry.Target = path.Join(tree.Source, name), "/"+name
		if entry, err = keepLink(entry); err != nil {
			return nil, err
		}
		plan = append(plan, entry)
	}
	if len(plan) > maxGrants {
		return nil, fspath.Error("use as a root", tree.Source, errors.New("it has too many top-level entries"))
	}
	return plan, nil
}

// keepLink turns a bind of a symbolic link into a copy of the link, which then
// resolves inside the sandbox.
func keepLink(e Entry) (Entry, error) {
	text, err := os.Readlink(e.Source)
	switch {
	case err == nil:
		return Entry{Kind: KindLink, Target: e.Target, Source: text}, nil
	case errors.Is(err, unix.EINVAL):
		return e, nil
	}
	return e, fspath.Error("examine", e.Source, errors.Unwrap(err))
}
