package toolchain

// This file finds a profile's tools in an image. A version manager's shim is left as it is
// there, since it runs confined.

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/jail/jail/internal/hostpath"
	"github.com/jail/jail/internal/imagestore"
)

// imageFiles is the tree of an image as a program sees it: no link leads to the host's files.
type imageFiles struct{ *imagestore.Image }

func (i imageFiles) Open(name string) (fs.File, error) {
	resolved, err := hostpath.ResolveIn(i.Root, name)
	if err != nil {
		return nil, err
	}
	return os.Open(i.Root + resolved)
}

// searchPath returns the PATH that programs get in the image.
func (i imageFiles) searchPath() string { return pathIn(i.Env) }

// newestFirst is like the function of that name.
func (i imageFiles) newestFirst(pattern string) []string {
	matches, _ := fs.Glob(i, strings.TrimPrefix(path.Clean(pattern), "/")) // a bad pattern matches nothing
	for n := range matches {
		matches[n] = "/" + matches[n]
	}
	return sortNewestFirst(matches)
}

// findTool is like the function of that name. The tool needs no grant.
func (i imageFiles) findTool(places []string) (tool, bool) {
	for _, place := range places {
		for _, candidate := range candidatesAt(place, i.searchPath(), i.newestFirst) {
			if info, err := fs.Stat(i, candidate); err == nil && filepath.IsAbs(candidate) && isExecutable(info) {
				return tool{path: candidate}, true
			}
		}
	}
	return tool{}, false
}

func (d *document) imageName(name string) (string, error) {
	for _, kind := range []imagestore.Kind{imagestore.Layout, imagestore.Archive} {
		if file, ok := strings.CutPrefix(name, string(kind)+":"); ok {
			file, err := d.hostPath(file)
			return string(kind) + ":" + file, err
		}
	}
	_, err := imagestore.Parse(name)
	return name, err
}
