package judge

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/headers"
	"github.com/jail/jail/internal/hostpath"
	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// checkerPaths returns where the testlib programs are on the host.
func (j *Judge) checkerPaths() (paths []string) {
	for _, source := range []runner.Source{j.options.Checker, j.options.Interactor} {
		// Headers are shared between checkers and solutions, and give nothing away.
		paths = append(paths, hostPaths(slices.DeleteFunc(slices.Clone(source.Files), func(f nsjail.File) bool {
			return headers.IsHeader(f.Host)
		}))...)
	}
	return paths
}

// hostPaths resolves the files that are on the host. It skips those that cannot be
// resolved, which the runner reports.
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

// hiddenPaths returns the host's paths that a solution must not see.
func (j *Judge) hiddenPaths() []string {
	if j.problem.Path == "" {
		return j.checkerPaths()
	}
	return append(j.checkerPaths(), j.problem.Path)
}

// checkNotMounted refuses a problem that lies in a directory that every sandbox has.
func (j *Judge) checkNotMounted() error {
	hiddenPaths := j.hiddenPaths()
	if hiddenPaths == nil {
		return nil
	}
	root, err := mount.NewPlan(mount.Spec{Disk: 1 << 20})
	if err != nil {
		return err
	}
	for _, entry := range root {
		for _, hidden := range hiddenPaths {
			if entry.Kind == mount.KindBind && fspath.Within(hidden, entry.Source) {
				return fmt.Errorf("%s is in %s, which solutions can read: move it elsewhere", hidden, entry.Source)
			}
		}
	}
	return nil
}

// checkNoTestsWithin refuses a solution whose directory would bring tests or the checker
// into its sandbox.
func (j *Judge) checkNoTestsWithin(solution runner.Source) error {
	if dir := j.pathWithTests(solution); dir != "" {
		return fmt.Errorf("the solution %s holds tests or the checker, and could read them: name its source file alone, or move them apart", dir)
	}
	return nil
}

// pathWithTests returns one of a source's host paths that holds tests or the checker, or "".
func (j *Judge) pathWithTests(solution runner.Source) string {
	for _, dir := range hostPaths(solution.Files) {
		within := func(hidden string) bool { return fspath.Within(hidden, dir) }
		leaks := slices.ContainsFunc(j.checkerPaths(), within) && !j.isNamedAsChecker(solution)
		if root := j.problem.Path; root != "" && !leaks {
			leaks = within(root) || fspath.Within(dir, root) && j.problem.LastIndex(func(t problem.Test) bool {
				return within(filepath.Join(root, t.Input.Path)) || within(filepath.Join(root, t.Answer.Path))
			}) >= 0
		}
		if leaks {
			return dir
		}
	}
	return ""
}

// isNamedAsChecker reports whether the caller gave one file as both the solution and a
// testlib program. A link to such a program does not count: a contestant may have made it.
func (j *Judge) isNamedAsChecker(solution runner.Source) bool {
	if len(solution.Files) != 1 {
		return false
	}
	name := solution.Files[0].Host
	info, err := os.Stat(name)
	named := func(f nsjail.File) bool { return f.Host == name }
	return err == nil && !info.IsDir() && slices.ContainsFunc(slices.Concat(j.options.Checker.Files, j.options.Interactor.Files), named)
}
