package mcp

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// unlisted are directories whose content would crowd out a project's own files.
var unlisted = []string{".git", "node_modules", "__pycache__", ".venv", ".cache"}

func isUnlisted(name string) bool {
	return slices.ContainsFunc(unlisted, func(dir string) bool { return strings.Contains("/"+name, "/"+dir+"/") })
}

type listInput struct {
	Path  string `json:"path,omitempty" jsonschema:"a folder: absolute, or relative to where commands start, which is the default"`
	Depth uint   `json:"depth,omitempty" jsonschema:"how many levels; 2 by default"`
	workspaceInput
}

type listOutput struct {
	Listing   string `json:"listing" jsonschema:"a line for each entry, relative to path: folder/, file (size in bytes), or link -> target"`
	Truncated bool   `json:"truncated,omitempty" jsonschema:"there was no room for the deepest entries"`
	workspaceOutput
}

func (s *server) listFiles(ctx context.Context, in listInput) (out listOutput, err error) {
	var lines []string
	out.workspaceOutput, err = s.withPath(ctx, fileInput{cmp.Or(in.Path, "."), in.workspaceInput}, func(w *workspace, root string) error {
		room := maxText
		// It goes level by level, so that one large directory cannot hide its siblings.
		for dirs := []string{""}; len(dirs) > 0 && ctx.Err() == nil; dirs = dirs[1:] {
			entries, err := w.ReadDir(root + "/" + dirs[0])
			if err != nil && dirs[0] == "" {
				return err
			} else if err != nil {
				lines = append(lines, oneLine(dirs[0])+" cannot be listed\n")
			}
			for _, entry := range entries {
				name := dirs[0] + entry.Name()
				line := oneLine(name+w.aboutEntry(root+"/"+name, entry)) + "\n"
				if room -= len(line); room < 0 {
					out.Truncated = true
					return nil
				}
				lines = append(lines, line)
				if entry.IsDir() && uint(strings.Count(name, "/"))+1 < cmp.Or(in.Depth, 2) && !slices.Contains(unlisted, entry.Name()) {
					dirs = append(dirs, name+"/")
				}
			}
		}
		return ctx.Err()
	})
	slices.Sort(lines)
	out.Listing = strings.Join(lines, "")
	return out, err
}

// aboutEntry returns what follows a name in a listing.
func (w *workspace) aboutEntry(name string, entry fs.FileInfo) string {
	switch entry.Mode().Type() {
	case 0:
		return fmt.Sprintf(" (%d)", entry.Size())
	case fs.ModeDir:
		return "/"
	case fs.ModeSymlink:
		target, _ := w.Readlink(name) // It may have gone.
		return " -> " + target
	}
	return " (special)"
}
