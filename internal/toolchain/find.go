package toolchain

// Toolchains are found by reading files. A version manager's shim is never run:
// it would run unconfined, and takes longer than the program that it stands for.

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/jail/jail/internal/fspath"
)

// A tool is a program, with what a sandbox must be granted to run it.
type tool struct {
	path   string
	grants []string
}

// findTool takes the first place that holds a program. A place is a name on
// PATH, or a path that may have wildcards.
func findTool(places []string) (tool, bool) {
	for _, place := range places {
		for _, candidate := range candidatesAt(place, os.Getenv("PATH"), newestFirst) {
			// A relative entry of PATH would find what lies beside the untrusted source.
			if !filepath.IsAbs(candidate) || !isProgram(candidate) {
				continue
			}
			if found, ok := toolAt(behindManager(candidate)); ok {
				return found, true
			}
		}
	}
	return tool{}, false
}

func candidatesAt(place, searchPath string, glob func(string) []string) (paths []string) {
	if !strings.Contains(place, "/") {
		for _, dir := range filepath.SplitList(searchPath + ":" + systemPath) {
			paths = append(paths, filepath.Join(dir, place))
		}
		return paths
	}
	if matches := glob(place); matches != nil {
		return matches
	}
	return []string{place} // what looks like a wildcard may be part of the name
}

func isProgram(name string) bool {
	info, err := os.Stat(name)
	return err == nil && isExecutable(info)
}

func isExecutable(info os.FileInfo) bool { return info.Mode().IsRegular() && info.Mode()&0o111 != 0 }

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// newestFirst returns the paths that match pattern, with the highest version numbers first.
func newestFirst(pattern string) []string {
	matches, _ := filepath.Glob(pattern) // a bad pattern matches nothing
	return sortNewestFirst(matches)
}

func sortNewestFirst(matches []string) []string {
	numbers := func(text string) (list []int) {
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < '0' || r > '9' }) {
			n, _ := strconv.Atoi(word) // too long a number sorts as the largest
			list = append(list, n)
		}
		return list
	}
	slices.SortStableFunc(matches, func(a, b string) int { return slices.Compare(numbers(b), numbers(a)) })
	return matches
}

// behindManager returns the program that a version manager's shim or proxy would
// run, or "" if there is none. Any other program is returned unchanged.
func behindManager(program string) string {
	dir, name := filepath.Dir(program), filepath.Base(program)
	if filepath.Base(dir) == "shims" {
		return behindShim(filepath.Dir(dir), name)
	}
	if rustup, err := os.Stat(filepath.Join(dir, "rustup")); err == nil {
		if info, err := os.Stat(program); err == nil && os.SameFile(info, rustup) {
			return behindRustup(name)
		}
	}
	return program
}

// behindShim chooses a version as pyenv, rbenv and nodenv do: by a variable, then by
// a file in the working directory or above it, then by the global setting.
func behindShim(root, name string) string {
	variable, file := "PYENV_VERSION", ".python-version"
	switch manager := filepath.Base(root); {
	case strings.Contains(manager, "rbenv"):
		variable, file = "RBENV_VERSION", ".ruby-version"
	case strings.Contains(manager, "nodenv"):
		variable, file = "NODENV_VERSION", ".node-version"
	}
	chosen := os.Getenv(variable)
	for dir, err := os.Getwd(); chosen == "" && err == nil; dir = filepath.Dir(dir) {
		chosen = readSetting(filepath.Join(dir, file))
		if dir == "/" {
			break
		}
	}
	if chosen == "" {
		chosen = readSetting(filepath.Join(root, "version"))
	}
	for version := range strings.FieldsSeq(strings.ReplaceAll(chosen, ":", " ")) {
		// The file may have come with the untrusted source, so it must not lead out of versions/.
		if !filepath.IsLocal(version) {
			continue
		}
		exact := filepath.Join(root, "versions", version)
		for _, prefix := range append([]string{exact}, newestFirst(exact+".*")...) {
			if program := filepath.Join(prefix, "bin", name); isProgram(program) {
				return program
			}
		}
	}
	return ""
}

func behindRustup(name string) string {
	root := cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup"))
	var settings struct {
		Default string `toml:"default_toolchain"`
	}
	// If the file cannot be parsed, there is no default toolchain.
	_ = toml.Unmarshal([]byte(readSetting(filepath.Join(root, "settings.toml"))), &settings)
	exact := filepath.Join(root, "toolchains", cmp.Or(os.Getenv("RUSTUP_TOOLCHAIN"), settings.Default))
	// A channel's directory has the host's triple after its name.
	for _, prefix := range append([]string{exact}, newestFirst(exact+"-[a-z]*")...) {
		if program := filepath.Join(prefix, "bin", name); filepath.IsAbs(program) && isProgram(program) {
			return program
		}
	}
	return ""
}

// readSetting returns a small file's text, or "".
func readSetting(name string) string {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return "" // a FIFO would block
	}
	text, _ := readSmall(name)
	return strings.TrimPrefix(string(text), "\uFEFF")
}

func toolAt(program string) (tool, bool) {
	real, err := filepath.EvalSymlinks(program)
	if program == "" || err != nil || filepath.Base(real) == "snap" { // a snap cannot start in a sandbox
		return tool{}, false
	}
	if venv := filepath.Dir(filepath.Dir(program)); exists(filepath.Join(venv, "pyvenv.cfg")) {
		return inVirtualenv(venv, program, real), true
	}
	// A link is kept where possible, because a program such as clang++ acts on its own name.
	if inSystem(program) && inSystem(real) {
		return tool{path: program}, true
	}
	return tool{real, installation(real)}, true
}

// inVirtualenv keeps the program's own path, by which Python finds the environment.
func inVirtualenv(venv, program, real string) tool {
	t := tool{program, installation(real)}
	// The whole directory is not granted, because it may also hold a project.
	for _, name := range []string{"bin", "lib", "lib64", "pyvenv.cfg"} {
		part := filepath.Join(venv, name)
		if exists(part) && !inSystem(part) {
			t.grants = append(t.grants, part)
		}
	}
	// If the program is a copy and no link, only pyvenv.cfg names the installation that it needs.
	for line := range strings.Lines(readSetting(filepath.Join(venv, "pyvenv.cfg"))) {
		if key, home, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "home" {
			if base := filepath.Join(strings.TrimSpace(home), "python3"); filepath.IsAbs(base) && isProgram(base) {
				t.grants = append(t.grants, installation(base)...)
			}
		}
	}
	return t
}

// installation returns the paths that belong to a program and that a sandbox lacks.
func installation(program string) []string {
	if inSystem(program) {
		return nil
	}
	prefix := filepath.Dir(filepath.Dir(program))
	lib := filepath.Join(prefix, "lib")
	switch {
	case filepath.Base(filepath.Dir(program)) != "bin" || prefix == "/" || !exists(lib):
		return []string{program}
	case filepath.Base(prefix) == ".local" || prefix == filepath.Clean(os.Getenv("HOME")):
		return []string{program, lib} // the rest is the user's data
	}
	return []string{prefix}
}

func inSystem(name string) bool {
	return slices.ContainsFunc([]string{"/usr", "/bin", "/sbin", "/lib", "/lib64"}, func(dir string) bool { return fspath.Within(name, dir) })
}
