package programcache

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/jail/jail/internal/imagestore"
	"github.com/jail/jail/nsjail"
)

const (
	// keyFormat must change whenever an entry, or the sandbox that a build sees, does.
	keyFormat = "jail program 1"

	// maxExamined bounds the files that are looked at for one key. With more, a lookup
	// could take longer than the build.
	maxExamined = 20_000

	wholeTree = math.MaxInt
	// toolchainDepth reaches the places where an installer adds a toolchain's components.
	toolchainDepth = 2
)

// systemPaths stand for the host's system directories, which are too large to examine.
// Each is examined down to its depth.
var systemPaths = []struct {
	path  string
	depth int
}{
	// A package manager rewrites one of these with every change that it makes.
	{"/var/lib/dpkg/status", 0},
	{"/var/lib/rpm/Packages", 0},
	{"/var/lib/rpm/rpmdb.sqlite", 0},
	{"/usr/lib/sysimage/rpm/Packages.db", 0},
	{"/usr/lib/sysimage/rpm/rpmdb.sqlite", 0},
	{"/var/lib/pacman/local", 0},
	{"/lib/apk/db/installed", 0},
	{"/etc/alternatives", 0},
	{"/etc/ld.so.cache", 0},
	// These are where people install things by hand.
	{"/usr/bin", 0},
	{"/usr/lib", 0},
	{"/usr/include", 1},
	{"/usr/local/bin", 1},
	{"/usr/local/lib", 1},
	{"/usr/local/include", wholeTree},
}

// A key is the SHA-256 of all that decides what a build makes.
type key [sha256.Size]byte

// key reports false if it cannot tell whether what the build sees has changed.
func (b Build) key() (_ key, cacheable bool) {
	if !b.repeatable() {
		return key{}, false
	}
	config, cmd := b.Config, b.Cmd
	// These have no effect on a build that succeeds. The other limits could have refused it.
	config.Labels, config.CgroupParent, cmd.Limits.CPUWait = nil, "", 0

	hash := sha256.New()
	fmt.Fprintf(hash, "%s\n%q\n%#v\n", keyFormat, cpuFeatures(), config)
	fmt.Fprintf(hash, "%q %q %q %#v %#v\n", cmd.Args, cmd.Env, cmd.Dir, cmd.Limits, cmd.Out)
	for _, f := range cmd.In {
		fmt.Fprintf(hash, "file %q %o %d\n", f.Name, f.Mode, len(f.Data))
		hash.Write(f.Data)
	}
	var toolBinds []nsjail.Bind
	if t := b.Toolchain; t != nil {
		toolBinds = t.ToolBinds
		fmt.Fprintf(hash, "toolchain %q\n", t.Identity())
		if t.Cache != nil {
			fmt.Fprintf(hash, "layers %s\n", t.CacheKey(config.RootFS))
		}
	}
	host := examiner{to: hash}
	for _, system := range systemPaths {
		host.examine(system.path, system.depth)
	}
	for _, grant := range config.Binds {
		if slices.Contains(toolBinds, grant) {
			host.examine(grant.Source, toolchainDepth)
		} else {
			host.examine(grant.Source, wholeTree)
		}
	}
	if host.incomplete {
		return key{}, false
	}
	return key(hash.Sum(nil)), true
}

// repeatable is false if the build has a root file system or a network, which cannot be
// examined, if it can leave something behind on the host, or if it asks for the time.
func (b Build) repeatable() bool {
	if b.Config.Image != "" && !imagestore.IsID(b.Config.Image) {
		return false // Its name may come to mean another image.
	}
	if b.Config.RootFS != "" || b.Config.HostNetwork || len(b.Config.AllowHosts) > 0 {
		return false
	}
	return !slices.ContainsFunc(b.Config.Binds, func(grant nsjail.Bind) bool { return grant.Writable }) &&
		!slices.ContainsFunc(b.Cmd.Args, func(arg string) bool { return namesClock([]byte(arg)) }) &&
		!slices.ContainsFunc(b.Cmd.In, func(f nsjail.File) bool { return f.Host != "" || namesClock(f.Data) })
}

// namesClock looks for the macros with which C and C++ read the time of the compile.
func namesClock(text []byte) bool {
	return slices.ContainsFunc([]string{"__DATE__", "__TIME__", "__TIMESTAMP__"}, func(macro string) bool {
		return bytes.Contains(text, []byte(macro))
	})
}

// An examiner describes files of the host, in words that change when the files do.
type examiner struct {
	to         io.Writer
	count      int
	incomplete bool
}

// examine describes a file, or a directory and so many levels within it.
func (e *examiner) examine(path string, depth int) {
	e.count++
	if e.count > maxExamined {
		e.incomplete = true
		return
	}
	info, err := os.Stat(path)
	if err != nil {
		fmt.Fprintf(e.to, "%q absent\n", path)
		return
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		e.incomplete = true // a socket or a pipe could say anything
	}
	// The change time also tells of a file that was replaced by one with the same size and date.
	stat := info.Sys().(*syscall.Stat_t)
	fmt.Fprintf(e.to, "%q %d %d %d %d\n", path, stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano())
	if depth == 0 || !info.IsDir() {
		return
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		e.incomplete = true // a build could still open what it knows by name
	}
	for _, entry := range entries {
		if entry.IsDir() {
			e.examine(filepath.Join(path, entry.Name()), depth-1)
		} else {
			e.examine(filepath.Join(path, entry.Name()), 0) // a link may lead in a circle
		}
	}
}

// cpuFeatures is for a build that targets its own machine, with a cache that several share.
var cpuFeatures = sync.OnceValue(func() string {
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return ""
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if line := lines.Text(); strings.HasPrefix(line, "flags") || strings.HasPrefix(line, "Features") {
			return line
		}
	}
	return ""
})
