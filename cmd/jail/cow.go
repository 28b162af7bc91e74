package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/jail/internal/advice"
	"github.com/jail/jail/cmd/jail/internal/reportfile"
	"github.com/jail/jail/internal/sandbox/cow"
	"github.com/jail/jail/nsjail"
)

// keeping holds what the flags say about the changes to a --cow grant.
type keeping struct {
	diff  string
	apply bool
	patch *os.File // the file of --diff, once it is open
}

func (k *keeping) flags() []cli.Flag {
	return []cli.Flag{
		flags.Value(outputCategory, "diff", "write the changes to the --cow grant to `FILE`, as a patch for git apply", flags.Text(&k.diff)),
		flags.Switch(outputCategory, "apply", "write the changes to the --cow grants to the host, if the status is ok", &k.apply),
	}
}

func (k *keeping) wanted() bool { return k.diff != "" || k.apply }

// open checks the flags and opens the patch. It is called before the run.
func (k *keeping) open(config nsjail.Config, cmd nsjail.Cmd) (err error) {
	grants := len(slices.DeleteFunc(slices.Clone(config.Binds), func(b nsjail.Bind) bool { return !b.CopyOnWrite }))
	if k.wanted() && grants == 0 {
		return errors.New("--diff and --apply need a copy-on-write grant: add --cow DIR")
	} else if k.diff != "" && grants > 1 {
		return errors.New("a patch is for one directory: give --cow once, for a directory that holds them all")
	}
	k.patch, err = reportfile.OpenToReplace("--diff", k.diff, "diff --git ", config, cmd, k.apply)
	return err
}

// keep writes the patch and applies the changes, as far as the flags and the result ask.
// It reports whether it has applied them.
func (k *keeping) keep(ctx context.Context, sandbox *nsjail.Sandbox, result nsjail.Result, runErr error) (applied bool, err error) {
	if result.Changes == nil {
		return false, nil
	}
	if result.Status == nsjail.Canceled {
		ctx = context.WithoutCancel(ctx) // The signal was for the program, whose work is still wanted.
	}
	if k.patch != nil {
		if err := writePatch(ctx, sandbox, k.patch, result.Changes); err != nil {
			return false, fmt.Errorf("--diff: the patch was not written: %w", err)
		}
	}
	if !k.apply || result.Status != nsjail.OK {
		return false, nil
	}
	if runErr == nil {
		if _, err = sandbox.Apply(ctx); err == nil {
			return true, nil
		}
		// It is no longer an ErrSensitive, for which main would advise a smaller grant.
		text := "--apply: " + err.Error()
		if errors.Is(err, nsjail.ErrSensitive) {
			text += "; to apply it, add --allow-sensitive"
		}
		err = errors.New(text)
	}
	if k.patch == nil && ctx.Err() == nil {
		rescue(ctx, sandbox, result.Changes)
	}
	return false, err
}

// rescue saves changes that could not be applied, and says where. They would go with the sandbox.
func rescue(ctx context.Context, sandbox *nsjail.Sandbox, changes []nsjail.Change) {
	if !slices.ContainsFunc(changes, func(c nsjail.Change) bool { return cow.InPatch(c.Path) }) {
		return
	}
	patch, err := os.CreateTemp("", "jail-*.patch")
	if err == nil {
		if err = writePatch(ctx, sandbox, patch, changes); err != nil {
			_ = os.Remove(patch.Name()) // It is empty.
		}
	}
	if err != nil {
		say("the changes could not be saved as a patch: %v", err)
	} else {
		say("the changes are saved in %s", advice.Words(patch.Name()))
	}
}

// writePatch closes patch, and says what its reader has to know.
func writePatch(ctx context.Context, sandbox *nsjail.Sandbox, patch *os.File, changes []nsjail.Change) error {
	if err := sandbox.Diff(ctx, patch); errors.Is(err, nsjail.ErrConflict) {
		say("%v", err)
	} else if err != nil {
		_ = patch.Truncate(0) // git would take half a patch. This fails only on what is no regular file.
		return errors.Join(err, patch.Close())
	}
	if paths := pathsOf(changes, func(c nsjail.Change) bool { return !cow.InPatch(c.Path) }); paths != "" {
		say("the patch leaves out what lies in .git, commits included: %s", paths)
	}
	if len(changes) > 0 {
		if top := repositoryAround(changes[0].Dir); top != "" {
			name, _ := filepath.Abs(patch.Name()) // It has been opened by that name.
			dir := filepath.Join(".", strings.TrimPrefix(changes[0].Dir, top))
			say("the grant lies inside a repository, so use: %s", advice.Words("git", "-C", top, "apply", "--directory", dir, name))
		}
	}
	return reportfile.Finish(patch)
}

// repositoryAround returns the top of dir's git repository, or "" if that is dir itself or there is none.
func repositoryAround(dir string) string {
	top := dir
	for top != "/" && !flags.Exists(filepath.Join(top, ".git")) {
		top = filepath.Dir(top)
	}
	if top == dir || top == "/" {
		return ""
	}
	return top
}

// summarise says what has changed and what became of it.
func (k *keeping) summarise(changes []nsjail.Change, status nsjail.Status, applied bool) {
	if changes == nil {
		return
	} else if len(changes) == 0 {
		say("no changes")
		return
	}
	var parts []string
	for _, kind := range []nsjail.ChangeKind{nsjail.Added, nsjail.Modified, nsjail.Deleted} {
		if paths := pathsOf(changes, func(c nsjail.Change) bool { return c.Kind == kind }); paths != "" {
			parts = append(parts, string(kind)+" "+paths)
		}
	}
	switch {
	case applied:
		parts = append(parts, "applied")
	case k.apply && status != nsjail.OK:
		parts = append(parts, "not applied, since the status is "+string(status))
	case k.wanted():
		parts = append(parts, "not applied")
	default:
		parts = append(parts, "discarded (--apply or --diff FILE keeps changes)")
	}
	say("%s", strings.Join(parts, "; "))
	if paths := pathsOf(changes, func(c nsjail.Change) bool { return c.Sensitive }); paths != "" {
		say("these changes could run code on the host later: %s", paths)
	}
}

// pathsOf names the first few changes that match, and counts the rest.
func pathsOf(changes []nsjail.Change, matches func(nsjail.Change) bool) string {
	const most = 3
	var words []string
	count := 0
	for _, c := range changes {
		if !matches(c) {
			continue
		}
		count++
		if count <= most {
			words = append(words, advice.Words(c.Path))
		}
	}
	if count > most {
		return fmt.Sprintf("%s and %d more", strings.Join(words, ", "), count-most)
	}
	return strings.Join(words, ", ")
}
