package mcp

// The tools for a copy-on-write grant, and what keeps its changes from being lost.

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jail/jail/nsjail"
)

type changesInput struct {
	Path   string `json:"path,omitempty" jsonschema:"limit the diff to paths that start with this, as they are listed; by default it leaves out node_modules and the like"`
	Offset uint64 `json:"offset,omitempty" jsonschema:"how many bytes of the diff to skip"`
	workspaceInput
}

type changesOutput struct {
	Paths string `json:"paths" jsonschema:"a line for each path that is added, modified or deleted"`
	Count int    `json:"count" jsonschema:"how many there are, also if the list is cut short"`
	workspaceOutput
}

type diffOutput struct {
	changesOutput
	Diff       string `json:"diff,omitempty" jsonschema:"up to 20,000 bytes of the patch; absent if there are several such folders"`
	NextOffset uint64 `json:"next_offset,omitempty" jsonschema:"where to go on; absent at the end of the diff"`
	Conflict   string `json:"conflict,omitempty" jsonschema:"on the last page: the files that the user has changed too"`
}

func (s *setup) copyOnWriteGrants() (count int) {
	for _, b := range s.config.Binds {
		if b.CopyOnWrite {
			count++
		}
	}
	return count
}

func (s *server) listChanges(ctx context.Context, in changesInput) (out diffOutput, err error) {
	var diff []byte
	in.Path = s.asListed(in.Path)
	out.changesOutput, err = s.withChanges(ctx, in.workspaceInput, func(w *workspace) (changes []nsjail.Change, err error) {
		err = w.inTurn(ctx, func() error {
			if changes, err = w.Changes(ctx); err != nil || s.copyOnWriteGrants() > 1 {
				return err
			}
			patch, to := io.Pipe()
			defer patch.Close()
			go func() { to.CloseWithError(w.Diff(ctx, to)) }()
			diff, err = in.readDiff(bufio.NewReader(patch))
			if errors.Is(err, nsjail.ErrConflict) { // The patch is complete.
				out.Conflict, err = oneLine(err.Error()), nil
			}
			return err
		})
		return changes, err
	})
	if in.Offset > 0 {
		out.Paths = "as on the first page"
	}
	data, next := page(diff, in.Offset)
	out.Diff, out.NextOffset = escapeControls(data), next
	return out, err
}

// asListed makes a path relative to the copy-on-write grant, as a model may give any of its forms.
func (s *setup) asListed(name string) string {
	for _, b := range s.config.Binds {
		dir, _ := filepath.Abs(cmp.Or(b.Target, b.Source)) // The sandbox has done the same.
		if rest, isInside := strings.CutPrefix(name+"/", dir+"/"); b.CopyOnWrite && isInside {
			return strings.TrimSuffix(rest, "/")
		}
	}
	if name == "." {
		return ""
	}
	return strings.TrimPrefix(name, "./")
}

// discardChanges does not wait for its turn, since it ends the call that has it.
func (s *server) discardChanges(ctx context.Context, in workspaceInput) (changesOutput, error) {
	return s.withChanges(ctx, in, func(w *workspace) ([]nsjail.Change, error) {
		changes, err := w.Changes(ctx)
		if err != nil { // Changes that cannot be listed can still be discarded.
			slog.Warn("cannot list the changes that are discarded", "error", err)
		}
		return changes, w.Discard(ctx)
	})
}

func (s *server) applyChanges(ctx context.Context, in workspaceInput) (changesOutput, error) {
	return s.withChanges(ctx, in, func(w *workspace) (changes []nsjail.Change, err error) {
		err = w.inTurn(ctx, func() error {
			changes, err = w.Apply(ctx)
			return err
		})
		return changes, err
	})
}

func (s *server) withChanges(ctx context.Context, in workspaceInput, work func(*workspace) ([]nsjail.Change, error)) (out changesOutput, err error) {
	var changes []nsjail.Change
	out.workspaceOutput, err = s.workspaces.use(ctx, in, func(w *workspace) (err error) {
		changes, err = work(w)
		return err
	})
	out.Paths, out.Count = s.describeChanges(changes), len(changes)
	return out, err
}

// describeChanges puts those last that would crowd out the others.
func (s *setup) describeChanges(changes []nsjail.Change) string {
	var first, last []nsjail.Change
	for _, c := range changes {
		if isUnlisted(c.Path) && !c.Sensitive {
			last = append(last, c)
		} else {
			first = append(first, c)
		}
	}
	var text strings.Builder
	for i, c := range slices.Concat(first, last) {
		line := string(c.Kind) + " " + c.Path
		if s.copyOnWriteGrants() > 1 {
			line += " in " + c.Dir
		}
		if c.Sensitive {
			line += " (sensitive: it could run code on the host)"
		}
		line = oneLine(line) + "\n"
		if text.Len()+len(line) > maxText/2 {
			return fmt.Sprintf("%sand %d more\n", &text, len(changes)-i)
		}
		text.WriteString(line)
	}
	return text.String()
}

// readDiff returns a page of the chosen files' part of a patch, and a byte to show that there is more.
func (in changesInput) readDiff(patch *bufio.Reader) (diff []byte, err error) {
	skip, isChosen, atLineStart := in.Offset, false, true
	for len(diff) <= maxText {
		piece, err := patch.ReadSlice('\n')
		if names, isHeader := bytes.CutPrefix(piece, []byte("diff --git ")); isHeader && atLineStart {
			isChosen = in.chooses(string(names))
		}
		if isChosen {
			skipped := min(skip, uint64(len(piece)))
			diff, skip = append(diff, piece[skipped:]...), skip-skipped
		}
		atLineStart = err == nil
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return diff, err
		}
	}
	return diff, nil
}

// chooses takes the rest of a file's header, such as "a/name b/name".
func (in changesInput) chooses(names string) bool {
	if quoted, err := strconv.QuotedPrefix(names); err == nil {
		names, _ = strconv.Unquote(quoted) // It is known to be quoted.
	}
	name := strings.TrimPrefix(names, "a/")
	if in.Path == "" {
		return !isUnlisted(name)
	}
	return strings.HasPrefix(name, in.Path)
}

// hasChanges is true also if a live workspace cannot tell.
func (w *workspace) hasChanges() bool {
	changes, err := w.Changes(context.Background())
	return len(changes) > 0 || err != nil && w.Err() == nil
}

// saveChanges writes a patch for the user, as the server ends.
func (s *setup) saveChanges(name string, w *workspace) {
	if s.copyOnWriteGrants() == 0 {
		return
	}
	w.stopAll()
	if !w.hasChanges() {
		return
	}
	file, err := s.writePatch(w)
	if err == nil {
		slog.Warn("changes were not applied, and are saved for git apply", "workspace", name, "patch", file)
		return
	}
	changes, _ := w.Changes(context.Background()) // The error above is the one that matters.
	slog.Error("changes were not applied, and cannot be saved", "workspace", name, "error", err, "changes", s.describeChanges(changes))
}

func (s *setup) writePatch(w *workspace) (string, error) {
	dir := s.patchDir
	if dir == "" {
		home, err := os.UserHomeDir()
		state := os.Getenv("XDG_STATE_HOME")
		if err != nil && state == "" {
			return "", err
		}
		dir = filepath.Join(cmp.Or(state, filepath.Join(home, ".local/state")), "jail/changes")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, time.Now().Format("2006-01-02T150405")+"-*.patch")
	if err != nil {
		return "", err
	}
	err = w.Diff(context.Background(), file)
	if errors.Is(err, nsjail.ErrConflict) { // The patch is complete.
		slog.Warn("the host has changed some of the same files", "conflict", err)
		err = nil
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
