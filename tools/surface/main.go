// Command surface compares what the project offers its users with the record in
// api/, one fact to a line. Run it in the checkout.
//
// A recorded line that no longer holds is an incompatible change, and always fails.
// A line that is not yet recorded fails until -record adds it.
//
// JSON objects are recorded under their Go names. To rename or move one that is not
// exported, add a line "NEW OLD" to api/moved, with two such names or two packages.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	record := flag.Bool("record", false, "add the new lines to the record")
	flag.Parse()
	now, err := gather(".")
	if err == nil {
		err = now.check("api", *record)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "surface:", err)
		os.Exit(1)
	}
}

// The parts of the surface, each of which has a file.
const (
	goPart      = "go"
	cliPart     = "cli"
	envPart     = "env"
	jsonPart    = "json"
	httpPart    = "http"
	mcpPart     = "mcp"
	profilePart = "profiles"
)

var parts = []string{goPart, cliPart, envPart, jsonPart, httpPart, mcpPart, profilePart}

// A surface is a set of lines for each part.
type surface map[string]map[string]bool

func (s surface) add(part, format string, args ...any) {
	if s[part] == nil {
		s[part] = map[string]bool{}
	}
	s[part][fmt.Sprintf(format, args...)] = true
}

func gather(dir string) (surface, error) {
	m, err := loadModule(dir)
	if err != nil {
		return nil, err
	}
	s := surface{}
	s.addGo(m)
	s.addJSON(m)
	s.addLiterals(m)
	if err := errors.Join(s.addCommands(m), s.addProfiles(m)); err != nil {
		return nil, err
	}
	for _, part := range parts {
		if len(s[part]) == 0 {
			return nil, fmt.Errorf("found nothing for %s.txt: the code no longer has the shape that this tool looks for", part)
		}
	}
	return s, nil
}

// check writes nothing unless every recorded line holds.
func (s surface) check(dir string, record bool) error {
	var gone, added []string
	for _, part := range parts {
		recorded, err := readLines(filepath.Join(dir, part+".txt"))
		if err != nil {
			return err
		}
		for _, line := range recorded {
			if !s[part][line] {
				gone = append(gone, fmt.Sprintf("- %s: %s\n", part, line))
			}
		}
		for _, line := range slices.Sorted(maps.Keys(s[part])) {
			if !slices.Contains(recorded, line) {
				added = append(added, fmt.Sprintf("+ %s: %s\n", part, line))
			}
		}
	}
	difference := strings.TrimSpace(strings.Join(append(gone, added...), ""))
	switch {
	case gone != nil:
		return fmt.Errorf("users rely on the lines marked -, so restore them (for an unexported Go name, see `go doc ./integration/surface`):\n%s", difference)
	case added != nil && !record:
		return fmt.Errorf("these are new; if they are to stay for good, run `make surface`:\n%s", difference)
	case added != nil:
		return s.write(dir)
	}
	return nil
}

func (s surface) write(dir string) error {
	err := os.MkdirAll(dir, 0o755)
	for _, part := range parts {
		text := strings.Join(slices.Sorted(maps.Keys(s[part])), "\n") + "\n"
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, part+".txt"), []byte(text), 0o644))
	}
	return err
}

// readLines finds none in a file that does not exist.
func readLines(file string) (lines []string, err error) {
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines, nil
}
