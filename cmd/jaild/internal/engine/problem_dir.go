package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/jail/jail/cmd/jaild/internal/problemcache"
	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/hostpath"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
)

// ProblemOptions say where stored problems come from, and where this machine keeps them.
type ProblemOptions struct {
	// Store is nil if there are none.
	Store ProblemStore
	// Dir and CacheSize are as in [problemcache.Options]. An empty Dir refuses all problems.
	Dir       string
	CacheSize int64
	// StoreDir holds the store's own files, and is empty if they are on another machine.
	StoreDir string
	// OtherToolchains are those of this process's other sandboxes, which must not see the problems either.
	OtherToolchains []*toolchain.Resolved
}

// openProblems prepares the cache of problems. If a sandbox could read them, it refuses
// only the problems, so that a service which stores none needs no flag. Once there are
// problems to read, it fails.
func (e *Engine) openProblems(toolchains []*toolchain.Resolved) error {
	o := e.options.Problems
	if o.Store == nil || o.Dir == "" {
		e.problemsRefused = errors.New("there is no directory for problems: name one with --problem-dir")
		return nil
	}
	toolchains = slices.Concat(toolchains, o.OtherToolchains)
	dir, err := hostpath.Resolve(o.Dir, nil)
	if err == nil {
		err = cmp.Or(checkUnseen("--problem-dir", dir, toolchains), checkUnseen("--data", o.StoreDir, toolchains))
	}
	if err != nil {
		e.problemsRefused = err
		if held, _ := os.ReadDir(o.Dir); len(held) > 0 {
			return err
		}
		return nil
	}
	e.problems = problemcache.New(problemcache.Options{Dir: dir, Limit: o.CacheSize, Download: o.Store.Download})
	return nil
}

// checkUnseen fails if a sandbox of any language gets a part of dir. The judge checks the
// problem that it judges, but any other request could read it too.
func checkUnseen(flag, dir string, toolchains []*toolchain.Resolved) error {
	if dir == "" {
		return nil
	}
	dir, err := hostpath.Resolve(dir, nil)
	if err != nil {
		return err
	}
	granted, err := grantedPaths(toolchains)
	if err != nil {
		return err
	}
	for _, source := range granted {
		source, err := hostpath.Resolve(source, nil)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if fspath.Within(dir, source) || fspath.Within(source, dir) {
			return fmt.Errorf("programs can read %s, and with it the answers of problems in %s: choose another %s", source, dir, flag)
		}
	}
	return nil
}

// grantedPaths returns what every sandbox has of the host, and what the languages add.
func grantedPaths(toolchains []*toolchain.Resolved) (paths []string, _ error) {
	root, err := mount.NewPlan(mount.Spec{Disk: 1 << 20})
	if err != nil {
		return nil, err
	}
	for _, entry := range root {
		if entry.Kind == mount.KindBind {
			paths = append(paths, entry.Source)
		}
	}
	for _, t := range toolchains {
		for _, step := range []*toolchain.Step{t.Command, t.Run, t.Compile} {
			if step == nil {
				continue
			}
			for _, bind := range step.Config(nsjail.Config{}).Binds {
				paths = append(paths, bind.Source)
			}
		}
	}
	return paths, nil
}

// ProblemCacheSize returns the bytes that problems take on this machine's disk.
func (e *Engine) ProblemCacheSize() int64 {
	if e.problems == nil {
		return 0
	}
	return e.problems.Size()
}
