package cachestore

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

// The contents of a toolchain's directory. Sandboxes see only the first, so they can
// take none of the locks.
const (
	layersDir    = "layers"
	manifestsDir = "manifests" // a file for each layer, with the layer's name
	labelFile    = "label"

	// Each Writer's name follows these.
	lockPrefix  = "lock-"
	draftPrefix = "draft-"
	// An empty file stands for each fill that has failed recently. It needs no block, so
	// it can usually be made on a full disk.
	failurePrefix = "failed-"
)

// Layers are those of one toolchain: directories or files that never change once they
// are added. They are not pruned while any process has them open. They are safe for
// concurrent use.
type Layers struct {
	store   *Store
	dir     string
	inUse   *os.File    // dir, with a shared lock
	mounted fs.FileInfo // of Dir, when it was opened

	mu sync.Mutex
	// checked has the newest manifest of each layer. A read-only store cannot save new stamps.
	checked map[string]manifest
}

// LayersDir returns the directory that sandboxes mount for the toolchain with that key.
func (s *Store) LayersDir(key string) string {
	return filepath.Join(s.Dir, toolchainsDir, key, layersDir)
}

// Layers opens the layers with that key, of which there may be none yet. The label
// names them in [Store.List]. The caller must Close them.
func (s *Store) Layers(key, label string) (l *Layers, err error) {
	// Another process may be pruning this very directory, which it first renames.
	for range 100 {
		l, err = s.openLayers(key, label)
		if !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, fs.ErrNotExist) {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return l, err
}

func (s *Store) openLayers(key, label string) (_ *Layers, err error) {
	l := &Layers{store: s, dir: filepath.Dir(s.LayersDir(key)), checked: map[string]manifest{}}
	if err := s.makeDir(l.dir, 0o755); err != nil {
		return nil, err
	}
	l.inUse, err = tryLock(l.dir, os.O_RDONLY, syscall.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	if !isAt(l.inUse, l.dir) {
		return nil, &fs.PathError{Op: "lock", Path: l.dir, Err: fs.ErrNotExist}
	}
	if err := s.makeDir(l.Dir(), 0o755); err != nil {
		return nil, err
	}
	l.mounted, err = os.Lstat(l.Dir())
	if err != nil {
		return nil, err
	}
	if _, err := os.Lstat(filepath.Join(l.dir, labelFile)); err != nil {
		_ = os.WriteFile(filepath.Join(l.dir, labelFile), []byte(label), 0o644) // only List reads it
	}
	return l, nil
}

// isAt reports whether name still leads to an open file.
func isAt(file *os.File, name string) bool {
	opened, errOpened := file.Stat()
	current, errCurrent := os.Lstat(name)
	return errOpened == nil && errCurrent == nil && os.SameFile(opened, current)
}

// Close lets the layers be pruned.
func (l *Layers) Close() { l.inUse.Close() }

// Dir returns the directory that holds the layers, for sandboxes to mount read-only.
func (l *Layers) Dir() string { return filepath.Join(l.dir, layersDir) }

// Removed reports whether somebody has deleted Dir by hand. A sandbox that mounted it
// before then sees no layer that is added later.
func (l *Layers) Removed() bool {
	current, err := os.Lstat(l.Dir())
	return err != nil || !os.SameFile(current, l.mounted) || !isAt(l.inUse, l.dir)
}

// Check compares each layer with its manifest, and returns their names. Dir may be
// shown to a sandbox only if none is damaged. A layer that another process is
// replacing may seem damaged.
func (l *Layers) Check() (sound, damaged []string, err error) {
	if err := l.store.checkTrusted(l.Dir()); err != nil {
		return nil, nil, err
	}
	entries, err := os.ReadDir(l.Dir())
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		err := l.checkLayer(entry.Name())
		switch {
		case err == nil:
			sound = append(sound, entry.Name())
		case errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM):
			return nil, nil, err // this says nothing about the layer
		default:
			damaged = append(damaged, entry.Name())
		}
	}
	markUsed(l.dir)
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.checked, func(name string, _ manifest) bool { return !slices.Contains(sound, name) })
	return sound, damaged, nil
}

// Watch returns a function that reports whether the layers which [Layers.Check] has found
// sound so far are still as they were then.
func (l *Layers) Watch() (untouched func() bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	checked := maps.Clone(l.checked)
	return func() bool {
		for name, known := range checked {
			if !known.untouched(filepath.Join(l.Dir(), name)) {
				return false
			}
		}
		return true
	}
}

func (l *Layers) checkLayer(name string) error {
	l.mu.Lock()
	known := l.checked[name]
	l.mu.Unlock()
	if known != nil && l.compare(name, known) == nil {
		return nil
	}
	// Another process may have replaced the layer since this one read its manifest.
	if err := l.store.checkTrusted(l.manifestPath(name)); err != nil {
		return err
	}
	known, err := readManifest(l.manifestPath(name))
	if err != nil {
		return err
	}
	return l.compare(name, known)
}

func (l *Layers) compare(name string, known manifest) error {
	root := filepath.Join(l.Dir(), name)
	if !known.untouched(root) {
		found, err := scan(root, known)
		if err != nil {
			return err
		} else if !found.sameContent(known) {
			return fmt.Errorf("the layer %s differs from its manifest", name)
		}
		known = found
		// The new stamps spare other processes the reading of a layer that was copied or
		// touched. If they cannot be saved, those only take longer.
		_ = writeFile(l.manifestPath(name), found.encode(), 0o644)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checked[name] = known
	return nil
}

func (l *Layers) manifestPath(name string) string { return filepath.Join(l.dir, manifestsDir, name) }
