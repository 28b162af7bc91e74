// Package toolchain reads the TOML format of profiles, finds their toolchains on
// this host, and works out each of their commands. Package profiles is the part
// of it that is public; package runner uses the rest.
package toolchain

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/xrash/smetrics"
)

const (
	suffix     = ".toml"
	maxSize    = 64 << 10
	maxExtends = 16
)

var (
	// ErrUnknown means that no profile has the name.
	ErrUnknown = errors.New("unknown profile")
	// ErrNotInstalled means that this host lacks a program that the profile needs.
	ErrNotInstalled = errors.New("is not installed")
)

// A Profile is a language, a tool or a set of grants, merged with those that it
// extends. Its fields are for reading.
type Profile struct {
	// Name is its file's, less the extension.
	Name string
	// File is where it was read from. It is empty for a built-in one.
	File string
	// Description is one line, and may be empty.
	Description string
	// Extensions are those of the language's source files, each with its dot. They
	// are nil if the profile is no language.
	Extensions []string
	// Entries holds the usual names of the main file, best first. It is nil if the
	// profile is no language.
	Entries []string
	// Binary is true if source files are not text.
	Binary bool
	// PassEnv names the host's variables that the program gets. Nil is none.
	PassEnv []string

	spec
	claimed []string
}

// Compiled reports whether the language has a compiler.
func (p *Profile) Compiled() bool { return p.compile != nil }

// Claims reports whether files with the extension are in this language unless
// another is named. A variant of a language, which inherits its extensions under
// another name, claims none.
func (p *Profile) Claims(extension string) bool { return slices.Contains(p.claimed, extension) }

// LanguageOf returns the one among known that claims the extension, or nil. It
// prefers a user's profile to a built-in one. The extension is tried as it is
// written, since .C is C++, and then in lower case.
func LanguageOf(extension string, known []*Profile) (language *Profile) {
	for _, spelling := range []string{extension, strings.ToLower(extension)} {
		for _, p := range known {
			if p.Claims(spelling) && (language == nil || p.File != "") {
				language = p
			}
		}
		if language != nil {
			break
		}
	}
	return language
}

// Load reads a profile. A name is looked up in $XDG_CONFIG_HOME/jail/profiles,
// then among the built-in ones. Whatever has a slash or ends in .toml is a path.
func Load(nameOrPath string) (*Profile, error) {
	doc, err := open(nameOrPath, nil)
	if err != nil {
		return nil, err
	}
	return merge(doc)
}

// merge makes one profile of a document and those that it extends.
func merge(doc *document) (*Profile, error) {
	chain := []*document{doc}
	for chain[len(chain)-1].values["extends"] != nil {
		parent, err := parentOf(chain)
		if err != nil {
			return nil, err
		}
		chain = append(chain, parent)
	}
	p := &Profile{Name: chain[0].name, File: chain[0].file}
	for _, doc := range slices.Backward(chain) {
		if err := p.apply(doc); err != nil {
			return nil, err
		}
		if doc.file == "" && p.File != "" {
			p.matched = matched{} // a user's file does not inherit these from a built-in one
		}
		source, _ := doc.values["source"].(map[string]any)
		if source["extensions"] != nil && doc.name == p.Name {
			p.claimed = p.Extensions
		}
	}
	if err := p.check(chain[0]); err != nil {
		return nil, err
	}
	return p, nil
}

// List returns the built-in profiles and the user's, by name. Those that could
// be read are returned beside the error for the others.
func List() ([]*Profile, error) {
	all, err := names()
	var list []*Profile
	for _, name := range all {
		p, failed := Load(name)
		if failed == nil {
			list = append(list, p)
		}
		err = errors.Join(err, failed)
	}
	return list, err
}

// parentOf opens what the last document of chain extends.
func parentOf(chain []*document) (*document, error) {
	child := chain[len(chain)-1]
	name, err := asString(child.values["extends"])
	var parent *document
	if err == nil {
		parent, err = open(name, child)
	}
	if _, placed := errors.AsType[*lineError](err); placed {
		return nil, err
	}
	switch {
	case err != nil:
	case slices.ContainsFunc(chain, func(d *document) bool { return d.label() == parent.label() }):
		err = fmt.Errorf("%q leads back to this profile", name)
	case len(chain) > maxExtends:
		err = fmt.Errorf("profiles extend one another more than %d deep", maxExtends)
	default:
		return parent, nil
	}
	return nil, child.errorAt([]string{"extends"}, err)
}

// open finds a profile, for the document that extends it if there is one.
func open(name string, child *document) (*document, error) {
	if strings.Contains(name, "/") || strings.HasSuffix(name, suffix) {
		if child == nil {
			return readFile(name)
		}
		file, err := child.hostPath(name)
		if err != nil {
			return nil, err
		}
		return readFile(file)
	}
	// A built-in profile means the same on every host, and one that takes a
	// built-in one's name may extend it.
	if dir := userDir(); dir != "" && (child == nil || child.file != "" && child.name != name) {
		doc, err := readFile(filepath.Join(dir, name+suffix))
		if !absent(err) {
			return doc, err
		}
	}
	doc, err := openBuiltin(name)
	if errors.Is(err, fs.ErrNotExist) {
		known, _ := names() // only for the hint
		return nil, fmt.Errorf("%w %.80q: the nearest is %q", ErrUnknown, name, nearest(name, known))
	}
	return doc, err
}

// absent counts a directory that cannot be entered, as after su with another user's HOME.
func absent(err error) bool {
	if errors.Is(err, fs.ErrPermission) {
		_, err = os.Stat(userDir())
		return err != nil
	}
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) ||
		errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.EINVAL)
}

func readFile(name string) (*document, error) {
	file, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	text, err := readSmall(file)
	if err != nil {
		return nil, fmt.Errorf("profile: %w", err)
	}
	return parse(strings.TrimSuffix(filepath.Base(file), suffix), file, text)
}

func readSmall(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if len(text) > maxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB", name, maxSize>>10)
	}
	return text, err
}

// userDir is empty for a user who has no home.
func userDir() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "jail", "profiles")
}

func names() (all []string, err error) {
	entries, _ := builtinFiles.ReadDir("builtin") // an embedded directory is always readable
	if dir := userDir(); dir != "" {
		var own []fs.DirEntry
		if own, err = os.ReadDir(dir); absent(err) {
			err = nil
		}
		entries = append(entries, own...)
	}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), suffix); ok && !strings.HasPrefix(entry.Name(), ".") {
			all = append(all, name)
		}
	}
	slices.Sort(all)
	return slices.Compact(all), err
}

func nearest(name string, known []string) string {
	name = strings.ToLower(name[:min(len(name), 80)])
	distance := func(to string) int { return smetrics.WagnerFischer(name, to, 1, 1, 2) }
	return slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
}
