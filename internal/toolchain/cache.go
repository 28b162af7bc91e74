package toolchain

import (
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jail/jail/nsjail"
)

// CacheDir is where a compiler or a fill sees the layers of its toolchain's cache.
const CacheDir = "/cache"

// The most that a fill may use.
const (
	FillMemory = 2 << 30
	FillCPUs   = 4
)

// cacheSpec is what the keys under [cache] say.
type cacheSpec struct {
	missing, fill, warm, depends       []string
	optional, forPrograms, forCommands bool
}

// A Cache describes what is built once for a toolchain and then shared. Package
// toolcache does that. The fields are for reading.
type Cache struct {
	// Missing prints the names that a compile lacks. If it is nil, each compile needs Warm.
	Missing *Step
	// Fill builds a layer from names, and is never nil.
	Fill *Step
	// Warm holds the names that are filled ahead of need, and may be nil.
	Warm []string
	// Optional is true if the cache only saves time.
	Optional bool
	// ForPrograms is true if programs see the layers, as compilers do.
	ForPrograms bool
	// ForCommands is true if any command under the profile sees the layers, with the
	// warm layer's bin first on its PATH.
	ForCommands bool
	// ProgramDir is where programs and commands see the layers. It differs between
	// profiles, since a workspace has several.
	ProgramDir string
}

// inheritCache drops the cache of the profile that doc extends, if doc has a whole one of its
// own, or if the cache only speeds up one command, which doc replaces.
// A user's own fill, or own command that reads the cache, makes it required unless doc says otherwise.
func (p *Profile) inheritCache(doc *document) {
	cache, _ := doc.values["cache"].(map[string]any)
	compile, _ := doc.values["compile"].(map[string]any)
	hasOwn := cache["missing"] != nil && cache["fill"] != nil
	source, _ := doc.values["source"].(map[string]any)
	replaced := compile["command"] != nil && !p.cache.forPrograms || source["run"] != nil && p.compile == nil
	unused := cache == nil && p.cache.optional && replaced
	if hasOwn || unused {
		p.cache = cacheSpec{}
	}
	if doc.file != "" && (cache["fill"] != nil || strings.Contains(fmt.Sprint(compile["command"]), CacheDir)) {
		p.cache.optional = false
	}
}

func (p *Profile) resolveCache(tools *foundTools, compiler stage, compilerGrants nsjail.Config) *Cache {
	if p.cache.fill == nil {
		return nil
	}
	filler := stage{env: compiler.env, cacheDir: CacheDir, disk: 1 << 30, limits: nsjail.Limits{WallTime: 10 * time.Minute, Memory: FillMemory, Output: 1 << 20, CPUs: FillCPUs, Pids: 256}}
	return &Cache{
		Missing: tools.step(p.cache.missing, compiler, compilerGrants),
		// It gets only the tools, because a program could have written to any other grant.
		Fill: tools.step(p.cache.fill, filler, nsjail.Config{Binds: tools.binds}),
		Warm: p.cache.warm, Optional: p.cache.optional, ForPrograms: p.cache.forPrograms, ForCommands: p.cache.forCommands,
		ProgramDir: path.Join("/.cache", p.Name),
	}
}

// Identity lists the path, size and time of each tool, and of each file that
// cache.depends names, as they are now. An upgrade of the toolchain changes it. For
// an image, which never changes, it has the ID and the paths.
func (r *Resolved) Identity() string {
	files := slices.Sorted(maps.Values(r.Tools))
	if r.Image != "" {
		return fmt.Sprintf("%s %q\n", r.Image, files)
	}
	for _, pattern := range r.depends {
		if tool, rest, ok := cutTool(pattern); ok {
			// The links are followed first, since /usr/bin/java says nothing of where the JDK is.
			program, _ := filepath.EvalSymlinks(r.Tools[tool])
			pattern = filepath.Join(program, rest)
		}
		matches, _ := filepath.Glob(pattern) // checkDependency has checked the pattern
		files = append(files, matches...)
	}
	var identity strings.Builder
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil {
			continue
		}
		// Some package managers give every file the same time, and switch versions by a link.
		target, _ := filepath.EvalSymlinks(file)
		fmt.Fprintf(&identity, "%q %q %d", file, target, info.ModTime().UnixNano())
		// The size of a directory depends on the file system that it was copied to.
		if !info.IsDir() {
			fmt.Fprintf(&identity, " %d", info.Size())
		}
		identity.WriteString("\n")
	}
	return identity.String()
}

// CacheKey changes with the toolchain, with the way its cache is filled, and with the
// root file system of the fill. The profile must have a cache.
func (r *Resolved) CacheKey(rootFS string) string {
	hash := fnv.New64a()
	fmt.Fprintf(hash, "%q %q %q %q %s", r.Cache.Fill.args, r.Cache.Fill.env, r.Cache.Warm, rootFS, r.Identity())
	return fmt.Sprintf("%016x", hash.Sum64())
}

// IsCacheName reports whether cache.fill may be given name. Such a name is no flag, no
// path that leads upwards, and nothing that a shell would expand.
func IsCacheName(name string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return name != "" && len(name) <= 200 && strings.Contains(alphanumeric, name[:1]) &&
		strings.Trim(name, alphanumeric+"_-./") == "" && !strings.Contains(name, "..")
}

func checkCacheName(name string) error {
	if !IsCacheName(name) {
		return errors.New("a name starts with a letter or digit, and may also hold _, -, / and single dots")
	}
	return nil
}

// cutTool splits a pattern such as {java}/../../lib/modules.
func cutTool(pattern string) (tool, rest string, ok bool) {
	head, rest, closed := strings.Cut(pattern, "}")
	tool, opened := strings.CutPrefix(head, "{")
	return tool, rest, opened && closed
}

func checkDependency(pattern string) error {
	if _, rest, ok := cutTool(pattern); ok {
		return checkPattern(rest)
	}
	return checkPattern(pattern)
}

// namesUnknownTool reports whether a pattern of cache.depends starts with something that is no tool.
func (p *Profile) namesUnknownTool(pattern string) bool {
	tool, _, ok := cutTool(pattern)
	return ok && p.tools[tool] == nil
}
