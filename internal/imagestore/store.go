// Package imagestore keeps unpacked images, in $XDG_DATA_HOME/jail/images/v1:
//
//	ID/root/        an image's files. ID is the SHA-256 of its configuration
//	ID/image.json   its defaults. Whoever uses the image holds a shared lock on this file
//	names/HASH      one name, and the ID that it stands for. HASH is the name's SHA-256
//	tmp/            what is being unpacked or deleted
//
// Whoever changes the store holds a lock on its directory. An image is put together in tmp
// and then renamed, so it is there whole or not at all. Looking one up waits for nobody.
//
// Every start of jail pays for this package's imports, so package image does the unpacking.
package imagestore

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/hostpath"
)

const (
	// format changes with the layout, so that releases do not read each other's files wrongly.
	format = "v1"

	rootDir    = "root"
	recordFile = "image.json"
	namesDir   = "names"
	tmpDir     = "tmp"
)

// ErrNotFound is what package image exports under the same name.
var ErrNotFound = errors.New("is not in the image store")

var trust = hostpath.Trust{What: "the image store", Variable: "XDG_DATA_HOME"}

// A Store is that of the user who runs this process. It holds nothing open.
type Store struct {
	// Dir is its absolute path, without links. It may not exist yet.
	Dir string
}

// Find returns the store, and creates nothing. It fails if another user could change it.
func Find() (Store, error) {
	s, err := locate()
	if err != nil {
		return s, err
	}
	return s, trust.CheckPath(s.Dir, s.Dir)
}

func locate() (Store, error) {
	base := os.Getenv(trust.Variable)
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return Store{}, fmt.Errorf("%w, so there is no image store: set %s to a writable directory", err, trust.Variable)
		}
		base = filepath.Join(home, ".local/share")
	}
	dir, err := hostpath.Resolve(filepath.Join(base, "jail/images", format), nil)
	return Store{dir}, err
}

// Overlap returns the first of dirs through which the store could be changed, and the
// store's path. Both are empty if there is none, or no store. dirs have no links.
func Overlap(dirs []string) (dir, store string) {
	if len(dirs) == 0 {
		return "", ""
	}
	s, err := locate()
	if err != nil {
		return "", "" // Then no image can be opened either.
	}
	i := slices.IndexFunc(dirs, func(dir string) bool { return fspath.Within(s.Dir, dir) || fspath.Within(dir, s.Dir) })
	if i < 0 {
		return "", ""
	} else if _, err := os.Lstat(s.Dir); errors.Is(err, fs.ErrNotExist) {
		return "", ""
	}
	return dirs[i], s.Dir
}

// A Record is what image.json holds.
type Record struct {
	// Size is the sum of the sizes of its files, in bytes.
	Size int64 `json:"size_bytes"`
	// Env, Dir, Entrypoint and Cmd are the image's defaults. Each may be empty.
	Env        []string `json:"env,omitempty"`
	Dir        string   `json:"workdir,omitempty"`
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
}

// A label is what a file in names holds.
type label struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Stamp is what [Ref.Stamp] returned before the image was read.
	Stamp string `json:"stamp,omitempty"`
}

func (s Store) path(names ...string) string { return filepath.Join(s.Dir, filepath.Join(names...)) }

func (s Store) imageDir(id string) string { return s.path(strings.TrimPrefix(id, idPrefix)) }

func (s Store) labelFile(name string) string {
	return s.path(namesDir, fmt.Sprintf("%x", sha256.Sum256([]byte(name))))
}

func readJSON(name string, to any) error {
	data, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, to); err != nil {
		return fmt.Errorf("%s %w: %v", name, errDamaged, err)
	}
	return nil
}

var errDamaged = errors.New("is damaged, so pull the image again")

func readLabel(name string) (l label, err error) {
	if err = readJSON(name, &l); err == nil && !IsID(l.ID) {
		err = fmt.Errorf("%s %w", name, errDamaged)
	}
	return l, err
}

// namesIn lists a directory that need not exist.
func namesIn(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

// ids lists the images, sorted.
func (s Store) ids() (ids []string, err error) {
	names, err := namesIn(s.Dir)
	for _, name := range names {
		if IsID(idPrefix + name) {
			ids = append(ids, idPrefix+name)
		}
	}
	return ids, err
}

// names returns the sorted names of each image, by its ID. A damaged file names nothing.
func (s Store) names() (map[string][]string, error) {
	files, err := namesIn(s.path(namesDir))
	byID := map[string][]string{}
	for _, file := range files {
		switch l, errRead := readLabel(s.path(namesDir, file)); {
		case errRead == nil:
			byID[l.ID] = append(byID[l.ID], l.Name)
			slices.Sort(byID[l.ID])
		case !errors.Is(errRead, errDamaged) && !errors.Is(errRead, fs.ErrNotExist):
			return nil, errRead
		}
	}
	return byID, err
}

// An Entry describes one image in the store.
type Entry struct {
	ID string `json:"id"`
	// Names is empty if they have all moved on to other images while this one was in use.
	Names []string `json:"names"`
	Record
}

// List returns the images, by name. Those that could be read are returned beside the
// error for the others.
func (s Store) List() (list []Entry, err error) {
	ids, errIDs := s.ids()
	names, errNames := s.names()
	err = errors.Join(errIDs, errNames)
	for _, id := range ids {
		entry := Entry{ID: id, Names: append([]string{}, names[id]...)}
		if errRead := readJSON(filepath.Join(s.imageDir(id), recordFile), &entry.Record); errRead == nil {
			list = append(list, entry)
		} else if !errors.Is(errRead, fs.ErrNotExist) {
			err = errors.Join(err, errRead)
		}
	}
	slices.SortStableFunc(list, func(a, b Entry) int { return slices.Compare(a.Names, b.Names) })
	return list, err
}

// lookUp returns the ID that ref stands for, and the stamp that was stored with it.
func (s Store) lookUp(ref Ref) (label, error) {
	if ref.Kind != ByID {
		l, err := readLabel(s.labelFile(ref.Name))
		if errors.Is(err, fs.ErrNotExist) {
			err = ErrNotFound
		}
		return l, err
	} else if IsID(ref.Name) {
		return label{ID: ref.Name}, nil
	}
	ids, err := s.ids()
	ids = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, ref.Name) })
	switch {
	case err != nil:
		return label{}, err
	case len(ids) == 0:
		return label{}, ErrNotFound
	case len(ids) > 1:
		return label{}, fmt.Errorf("%d images start with %s: give more of the ID", len(ids), ref.Name)
	}
	return label{ID: ids[0]}, nil
}
