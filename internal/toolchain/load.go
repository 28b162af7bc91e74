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

// Load reads a profile. A name is looked up in $XDG_CONFIG_HOME/jail/profiles,
// then among the built-in ones. Whatever has a slash or ends in .toml is a path.
func Load(nameOrPath string) (*Profile, error) {
	doc, err := open(nameOrPath, nil)
	if err != nil {
		return nil, err
	}
	return merge(doc)
}

// LoadLanguage is [Load] with a better hint for a name such as py, js or c++, for which
// the nearest spelling would be a wrong one.
func LoadLanguage(nameOrPath string) (*Profile, error) {
	p, err := Load(nameOrPath)
	if errors.Is(err, ErrUnknown) {
		known, _ := List() // only for the hint
		if meant := LanguageOf("."+strings.ReplaceAll(strings.ToLower(nameOrPath), "+", "p"), known); meant != nil {
			err = fmt.Errorf("%w %q: that language is called %q", ErrUnknown, nameOrPath, meant.Name)
		}
	}
	return p, err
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
		p.inheritJudge0(doc)
		p.inheritCache(doc)
		p.inheritSyntax(doc)
		if err := p.apply(doc); err != nil {
			return nil, err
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
func List() ([]*Profile, error) { return loadAll(profileNames()) }

// ListFor is [List] for a caller that needs only the languages of some extensions. It
// saves the time to parse the built-in profiles that cannot claim any of them.
func ListFor(extensions ...string) ([]*Profile, error) {
	names, err := profileNames()
	return loadAll(slices.DeleteFunc(names, func(name string) bool {
		_, statErr := os.Lstat(filepath.Join(userDir(), name+suffix))
		return isAbsent(statErr) && !builtinMentions(name, extensions)
	}), err)
}

// loadAll adds the errors of the profiles to err.
func loadAll(names []string, err error) ([]*Profile, error) {
	var list []*Profile
	for _, name := range names {
		p, loadErr := Load(name)
		if loadErr == nil {
			list = append(list, p)
		}
		err = errors.Join(err, loadErr)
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
	if _, hasLine := errors.AsType[*lineError](err); hasLine {
		return nil, err // it points into the parent's own file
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

// IsPath reports whether [Load] takes a text for a file, and not for a profile's name.
func IsPath(nameOrPath string) bool {
	return strings.Contains(nameOrPath, "/") || strings.HasSuffix(nameOrPath, suffix)
}

// open finds a profile's document. child is the one that extends it, or nil.
func open(name string, child *document) (*document, error) {
	if IsPath(name) {
		if child == nil {
			return readFile(name)
		}
		file, err := child.hostPath(name)
		if err != nil {
			return nil, err
		}
		return readFile(file)
	}
	// The user's directory is skipped for a built-in child, which must mean the same
	// on every host, and for a child of the same name, which would extend itself.
	if dir := userDir(); dir != "" && (child == nil || child.file != "" && child.name != name) {
		doc, err := readFile(filepath.Join(dir, name+suffix))
		if !isAbsent(err) {
			return doc, err
		}
	}
	doc, err := openBuiltin(name)
	if errors.Is(err, fs.ErrNotExist) {
		known, _ := profileNames() // only for the hint
		return nil, fmt.Errorf("%w %.80q: the nearest is %q", ErrUnknown, name, nearest(name, known))
	}
	return doc, err
}

// isAbsent reports whether err means that the user has no such profile. That
// includes a directory that cannot be entered, as after su with another user's HOME.
func isAbsent(err error) bool {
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

// profileNames lists the built-in profiles and the user's, sorted and without repeats.
func profileNames() (all []string, err error) {
	entries, _ := builtinFiles.ReadDir("builtin") // an embedded directory is always readable
	if dir := userDir(); dir != "" {
		var own []fs.DirEntry
		own, err = os.ReadDir(dir)
		if isAbsent(err) {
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

// nearest returns the known name that is spelled most like name.
func nearest(name string, known []string) string {
	name = strings.ToLower(name[:min(len(name), 80)])
	distance := func(to string) int { return smetrics.WagnerFischer(name, to, 1, 1, 2) }
	return slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
}
