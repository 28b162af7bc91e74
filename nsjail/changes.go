package nsjail

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/jail/jail/internal/sandbox/cow"
)

// ErrConflict means that the host has changed a file that the program has changed too.
var ErrConflict = errors.New("changed on the host meanwhile")

// A ChangeKind says what has happened to a path.
type ChangeKind string

// The kinds of Change. A renamed file is deleted and added.
const (
	Added    ChangeKind = "added"
	Modified ChangeKind = "modified" // its content, its permissions, or a link's text
	Deleted  ChangeKind = "deleted"
)

// A Change is a difference between a copy-on-write grant and the host's directory.
type Change struct {
	// Path is relative to Dir, and never empty. A directory's ends in a slash, and is listed
	// only if the directory is empty or its permissions have changed.
	Path string `json:"path"`
	// PathBase64 holds the bytes of Path for JSON. It is nil if Path is UTF-8.
	PathBase64 []byte `json:"path_base64,omitempty"`
	// Kind is never empty.
	Kind ChangeKind `json:"kind"`
	// Dir is the grant's directory on the host, without links. It is never empty.
	Dir string `json:"dir"`
	// Sensitive marks what could run code on the host later, such as a git hook. Applying
	// it needs [Config.AllowSensitive]. False does not mean that a change is harmless.
	Sensitive bool `json:"sensitive,omitempty"`
}

// Changes lists how the copy-on-write grants differ from the host, by grant and path.
func (s *Sandbox) Changes(ctx context.Context) (changes []Change, err error) {
	err = s.withInstance(ctx, func(inst *instance) (err error) {
		changes, err = inst.changes(ctx)
		return err
	})
	return changes, err
}

// Diff writes the changes as a patch that `git apply` takes, with paths relative to the
// grant. The sandbox must have exactly one copy-on-write grant. A patch cannot hold an empty
// directory, any permission but the one to execute, or what lies in .git.
//
// With [ErrConflict] the patch is complete. It leaves each file that the host has changed
// too, and adds the program's version as NAME.sandbox. It does the same for a file in the
// place of what git cannot remove: a FIFO, a socket, or a directory that holds an empty one.
func (s *Sandbox) Diff(ctx context.Context, to io.Writer) error {
	return s.withInstance(ctx, func(inst *instance) error { return inst.diff(ctx, to) })
}

// Apply writes the changes to the host and returns them. Later ones count from here.
//
// It writes nothing if the error is [ErrConflict] or [ErrSensitive], if the disk is full, or
// if ctx ends. Each file is replaced whole. Sockets, FIFOs and setuid bits are left out.
func (s *Sandbox) Apply(ctx context.Context) (applied []Change, err error) {
	err = s.withInstance(ctx, func(inst *instance) (err error) {
		if applied, err = inst.apply(ctx); err != nil || !inst.alive() {
			return err
		}
		return inst.replaceOverlays(inst.requestOverlays)
	})
	return applied, err
}

// Discard drops the changes, so that each copy-on-write grant shows the host's directory as
// it is now. The sandbox's other files stay.
func (s *Sandbox) Discard(ctx context.Context) error {
	return s.withInstance(ctx, func(inst *instance) error { return inst.replaceOverlays(inst.requestOverlays) })
}

// changes returns nil only without a copy-on-write grant, or beside an error.
func (inst *instance) changes(ctx context.Context) (changes []Change, err error) {
	if len(inst.overlays) == 0 {
		return nil, nil
	}
	changes = []Change{}
	for _, g := range inst.overlays {
		scan, err := g.Scan(ctx)
		if err != nil {
			return nil, err
		}
		changes = append(changes, changesOf(scan)...)
		scan.Close()
	}
	return changes, nil
}

func changesOf(scan *cow.Scan) (changes []Change) {
	for _, c := range scan.Changes() {
		changes = append(changes, Change{Path: c.Path, PathBase64: unlessText([]byte(c.Path)), Kind: ChangeKind(c.Kind), Dir: scan.Dir, Sensitive: c.Sensitive})
	}
	return changes
}

func (inst *instance) diff(ctx context.Context, to io.Writer) error {
	if len(inst.overlays) != 1 {
		return fmt.Errorf("a patch is for one copy-on-write grant, and there are %d", len(inst.overlays))
	}
	scan, err := inst.overlays[0].Scan(ctx)
	if err != nil {
		return err
	}
	defer scan.Close()
	if err := scan.WritePatch(ctx, to); err != nil {
		return err
	}
	const aside = ", so the patch leaves the host's version, and adds the program's with " + cow.AsideSuffix + " after its name"
	if paths := scan.Conflicts(); paths != nil {
		err = fmt.Errorf("%s %w"+aside, someOf(paths), ErrConflict)
	}
	if paths := scan.Blocked(); paths != nil {
		err = errors.Join(err, blockedError("git cannot remove "+someOf(paths)+aside))
	}
	return err
}

// A blockedError is an ErrConflict for which the host need not have changed anything.
type blockedError string

func (e blockedError) Error() string { return string(e) }
func (e blockedError) Unwrap() error { return ErrConflict }

// scanToApply scans every grant, and fails unless its changes may be applied. The caller
// closes the scans in both cases.
func (inst *instance) scanToApply(ctx context.Context) (scans []*cow.Scan, changes []Change, err error) {
	for _, g := range inst.overlays {
		scan, err := g.Scan(ctx)
		if err != nil {
			return scans, nil, err
		}
		scans, changes = append(scans, scan), append(changes, changesOf(scan)...)
		if err := conflictError(scan.Dir, scan.Conflicts()); err != nil {
			return scans, nil, err
		}
	}
	return scans, changes, inst.checkSensitive(changes)
}

func closeScans(scans []*cow.Scan) {
	for _, scan := range scans {
		scan.Close()
	}
}

// apply checks and stages every grant before it changes any. No program may be running.
func (inst *instance) apply(ctx context.Context) ([]Change, error) {
	scans, changes, err := inst.scanToApply(ctx)
	defer closeScans(scans)
	if err != nil {
		return nil, err
	}
	var staged []*cow.Staging
	for _, scan := range scans {
		var staging *cow.Staging
		if staging, err = scan.Stage(ctx); err != nil {
			break
		}
		staged = append(staged, staging)
	}
	for _, staging := range staged {
		err = errors.Join(err, conflictError(staging.Dir, staging.Conflicts()))
	}
	finish := (*cow.Staging).Commit
	if err != nil {
		finish, changes, err = (*cow.Staging).Abort, nil, fmt.Errorf("nothing was applied: %w", err)
	}
	for _, staging := range staged {
		err = errors.Join(err, finish(staging))
	}
	return changes, err
}

func (inst *instance) checkSensitive(changes []Change) error {
	var paths []string
	for _, c := range changes {
		if c.Sensitive && !inst.AllowSensitive {
			paths = append(paths, path.Join(c.Dir, c.Path))
		}
	}
	if paths == nil {
		return nil
	}
	return fmt.Errorf("nothing was applied: a change to %s %w, as it could run code on the host later", someOf(paths), ErrSensitive)
}

func conflictError(dir string, paths []string) error {
	if paths == nil {
		return nil
	}
	return fmt.Errorf("the changes to %q cannot be applied: %s %w", dir, someOf(paths), ErrConflict)
}

// someOf quotes the first few paths, and counts the rest.
func someOf(paths []string) string {
	const most = 5
	var words []string
	for _, name := range paths[:min(len(paths), most)] {
		words = append(words, strconv.Quote(name))
	}
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(words, ", "), len(paths)-most)
	}
	return strings.Join(words, ", ")
}
