package mount

import (
	"errors"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
)

var (
	systemDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

	// What toolchains look for in /etc. None of it says anything about the
	// host's users, network or secrets.
	etcPatterns = []string{
		"alternatives", "ld.so.cache", "ld-musl-*.path", // commands and libraries
		"java", "java-*", "java[0-9]*-*", "python3*", "php", "php.d", "php.ini", "fonts", // /usr links into these
		"crypto-policies", "mime.types", "protocols", "services",
	}
	etcNested = []string{
		"/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/ssl/cert.pem", "/etc/ca-certificates/extracted",
		"/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf", "/etc/pki/ca-trust/extracted",
	}

	// Top-level names that never come from a whole tree.
	ownNames = []string{"box", "dev", "proc", "sys", "tmp"}
)

// baseOf returns the root before any grant.
func baseOf(spec Spec) (plan Plan, err error) {
	if spec.RootFS != "" {
		plan, err = treeOf(Entry{Source: spec.RootFS})
	} else {
		plan, err = hostSystem()
	}
	if err != nil {
		return nil, err
	}
	file := func(target, content string) Entry { return Entry{Kind: KindFile, Target: target, Source: content} }
	link := func(target, text string) Entry { return Entry{Kind: KindLink, Target: target, Source: text} }
	device := func(target string) Entry { return Entry{Kind: KindDevice, Target: target, Source: target} }

	hosts := "127.0.0.1 localhost " + Hostname + "\n::1 localhost\n"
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
	tmp, shm := tmpfs("/tmp", 0), tmpfs("/dev/shm", 0)
	tmp.NoExec, shm.NoExec = true, true
	plan = append(plan,
		file("/etc/passwd", "root:x:0:0::/root:/bin/false\njail:x:1000:1000::/box:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"),
		file("/etc/group", "root:x:0:\njail:x:1000:\nnogroup:x:65534:\n"),
		file("/etc/hosts", hosts),
		device("/dev/null"), device("/dev/zero"), device("/dev/full"), device("/dev/random"), device("/dev/urandom"),
		link("/dev/fd", "/proc/self/fd"),
		link("/dev/stdin", "/proc/self/fd/0"), link("/dev/stdout", "/proc/self/fd/1"), link("/dev/stderr", "/proc/self/fd/2"),
		tmpfs(Box, spec.Disk), tmp, shm,
	)
	if spec.Terminals {
		// /dev/tty is the opener's own terminal, and the program has left the caller's session.
		plan = append(plan, Entry{Kind: KindDevpts, Target: "/dev/pts"}, link("/dev/ptmx", "pts/ptmx"), device("/dev/tty"))
	}
	return plan, nil
}

// hostSystem returns those of the host's system paths that exist.
func hostSystem() (Plan, error) {
	files, err := os.ReadDir("/etc")
	if err != nil {
		return nil, fspath.Error("list", "/etc", errors.Unwrap(err))
	}
	paths := slices.Concat(systemDirs, etcNested)
	for _, file := range files {
		name := file.Name()
		for _, pattern := range etcPatterns {
			if name[0] != pattern[0] {
				continue
			}
			if ok, _ := path.Match(pattern, name); ok {
				paths = append(paths, "/etc/"+name)
				break
			}
		}
	}
	var plan Plan
	for _, p := range paths {
		entry, err := keepLink(Entry{Source: p, Target: p})
		if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
			continue
		} else if err != nil {
			return nil, err
		}
		plan = append(plan, entry)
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
		if slices.Contains(ownNames, name) {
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
