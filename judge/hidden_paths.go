package judge

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/hostpath"
	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// checkers returns where the testlib programs are on the host.
func (j *Judge) checkers() (paths []string) {
	for _, source := range []runner.Source{j.options.Checker, j.options.Interactor} {
		// Headers are shared between checkers and solutions, and give nothing away.
		paths = append(paths, hostPaths(slices.DeleteFunc(slices.Clone(source.Files), func(f nsjail.File) bool {
			return filepath.Ext(f.Host) == ".h"
		}))...)
	}
	return paths
}

// hostPaths leaves out what cannot be followed, which the runner reports.
func hostPaths(files []nsjail.File) (paths []string) {
	for _, f := range files {
		if f.Host == "" {
			continue
		} else if name, err := hostpath.Resolve(f.Host, nil); err == nil {
			paths = append(paths, name)
		}
	}
	return paths
}

// secrets returns the host's paths that a solution must not see.
func (j *Judge) secrets() []string {
	if j.problem.Path == "" {
		return j.checkers()
	}
	return append(j.checkers(), j.problem.Path)
}

// checkHidden refuses a problem that lies in a directory that every sandbox has.
func (j *Judge) checkHidden() error {
	secrets := j.secrets()
	if secrets == nil {
		return nil
	}
	root, err := mount.NewPlan(mount.Spec{Disk: 1 << 20})
	if err != nil {
		return err
	}
	for _, entry := range root {
		for _, secret := range secrets {
			if entry.Kind == mount.KindBind && fspath.Within(secret, entry.Source) {
				return fmt.Errorf("%s is in %s, which solutions can read: move it elsewhere", secret, entry.Source)
			}
		}
	}
	return nil
}

// checkApart refuses a solution whose directory would bring tests or the checker
// into its sandbox.
func (j *Judge) checkApart(solution runner.Source) error {
	for _, dir := range hostPaths(solution.Files) {
		held := func(secret string) bool { return fspath.Within(secret, dir) }
		leaks := slices.ContainsFunc(j.checkers(), held)
		if root := j.problem.Path; root != "" && !leaks {
			leaks = held(root) || fspath.Within(dir, root) && j.problem.Last(func(t problem.Test) bool {
				return held(filepath.Join(root, t.Input.Path)) || held(filepath.Join(root, t.Answer.Path))
			}) >= 0
		}
		if leaks {
			return fmt.Errorf("the solution %s holds tests or the checker, and could read them: name its source file alone, or move them apart", dir)
		}
	}
	return nil
}

// sizeOf adds up a source's files. What cannot be read is the runner's to report.
func sizeOf(source runner.Source) (size int64) {
	for _, f := range source.Files {
		size += int64(len(f.Data))
	}
	for _, name := range hostPaths(source.Files) {
		_ = filepath.WalkDir(name, func(_ string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			info, err := entry.Info()
			if err == nil {
				size += info.Size()
			}
			return err
		})
	}
	return size
}
