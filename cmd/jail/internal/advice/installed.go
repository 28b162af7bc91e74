package advice

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/internal/sandbox/grants"
	"github.com/jail/jail/internal/toolchain"
)

// Installed returns the path by which a sandbox can run a program of the host, and the
// flags that grant its installation and that of its interpreter. It sees through version
// managers. There are no flags if it knows of none, or if one would be sensitive.
func Installed(program string) (path string, pairs []string) {
	place := program
	if strings.Contains(program, "/") {
		place, _ = filepath.Abs(program) // Without a working directory, nothing is found.
	}
	path, needs, found := toolchain.Locate(place)
	paths, err := grants.NewChecker(nil, false)
	if !found || err != nil {
		return "", nil
	}
	if command, isScript := strings.CutPrefix(firstLine(path), "#!"); isScript {
		if words := strings.Fields(command); len(words) > 0 && filepath.IsAbs(words[0]) {
			if interpreter, more, _ := toolchain.Locate(words[0]); interpreter != words[0] && more != nil {
				needs = slices.Concat(needs, more, words[:1]) // The script names a link.
			} else {
				needs = append(needs, more...)
			}
		}
	}
	for _, need := range outermost(needs) {
		if _, err := paths.ResolveVisible(need); err != nil || flags.Printable(need) != need {
			return "", nil
		}
		pairs = append(pairs, "--ro", need)
	}
	if pairs != nil && place == program && !filepath.IsAbs(place) {
		// A program that was named without a path finds its companions in the same way.
		pairs = append(pairs, "--env", "PATH="+toolchain.PathWith(filepath.Dir(path)))
	}
	return path, pairs
}

// outermost drops the paths that lie within another.
func outermost(paths []string) []string {
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	return slices.DeleteFunc(slices.Clone(paths), func(p string) bool {
		return slices.ContainsFunc(paths, func(dir string) bool { return strings.HasPrefix(p, dir+"/") })
	})
}

// Environment returns a hint if a program that was copied into /box belongs to a
// virtualenv or to conda, and so has left its packages behind. Otherwise it returns "".
func Environment(copied string, line Line) string {
	prefix := filepath.Join(filepath.Dir(copied), "..")
	if !flags.Exists(prefix+"/pyvenv.cfg") && !flags.Exists(prefix+"/conda-meta") {
		return ""
	}
	path, pairs := Installed(copied)
	if pairs == nil {
		return ""
	}
	return Words(copied) + " was copied without its environment; try: " + line.With(pairs...).Renamed(copied, path).String()
}
