// Package cow tests copy-on-write grants and writable roots.
package cow

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestMain(m *testing.M) { harness.Main(m) }

// project returns a directory that script has filled.
func project(t *testing.T, script string) string {
	t.Helper()
	harness.NeedOverlays(t)
	dir := t.TempDir()
	t.Cleanup(func() { onHost(t, dir, "chmod -R u+rwX .") })
	onHost(t, dir, script)
	return dir
}

func onHost(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", "umask 022; "+script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

func cowConfig(dir string) nsjail.Config {
	return nsjail.Config{Binds: []nsjail.Bind{{Source: dir, Target: "/work", CopyOnWrite: true}}}
}

// inWork runs a script in /work, which must pass.
func inWork(t *testing.T, runner harness.Runner, script string) nsjail.Result {
	t.Helper()
	cmd := harness.Shell("set -e; " + script)
	cmd.Dir = "/work"
	result := harness.RunIn(t, runner, cmd)
	harness.WantVerdict(t, result.Report(), "ok")
	return result
}

// changed returns a sandbox in which script has run on a copy-on-write dir.
func changed(t *testing.T, dir, script string) *nsjail.Sandbox {
	t.Helper()
	sandbox := harness.NewSandbox(t, cowConfig(dir))
	inWork(t, sandbox, script)
	return sandbox
}

func apply(t *testing.T, sandbox *nsjail.Sandbox) {
	t.Helper()
	_, err := sandbox.Apply(t.Context())
	harness.NoError(t, err)
}

// wantRefusal wants Apply to fail with all of words, and to leave dir as it is.
func wantRefusal(t *testing.T, sandbox *nsjail.Sandbox, dir string, kind error, words ...string) {
	t.Helper()
	before := treeOf(t, dir)
	_, err := sandbox.Apply(t.Context())
	if err == nil || kind != nil && !errors.Is(err, kind) || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
		t.Errorf("got the error %v, want %v with %q", err, kind, words)
	}
	wantTree(t, treeOf(t, dir), before)
}

func wantChanges(t *testing.T, changes []nsjail.Change, want ...string) {
	t.Helper()
	var got []string
	for _, c := range changes {
		got = append(got, string(c.Kind)+" "+c.Path)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the changes %q, want %q", got, want)
	}
}

// An entry is all that the tests compare of a file.
type entry struct {
	mode     fs.FileMode
	uid, gid uint32
	content  string // a hash, or a link's text
}

func treeOf(t *testing.T, dir string) map[string]entry {
	t.Helper()
	tree := map[string]entry{}
	harness.NoError(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		st := info.Sys().(*syscall.Stat_t)
		e := entry{mode: info.Mode(), uid: st.Uid, gid: st.Gid}
		if info.Mode().IsRegular() {
			e.content = fmt.Sprintf("%.8x", sha256.Sum256([]byte(harness.ReadFile(t, name))))
		} else if info.Mode().Type() == fs.ModeSymlink {
			e.content, err = os.Readlink(name)
		}
		tree[strings.TrimPrefix(name, dir)] = e
		return err
	}))
	return tree
}

func wantTree(t *testing.T, got, want map[string]entry) {
	t.Helper()
	all := maps.Clone(got)
	maps.Copy(all, want)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if got[name] != want[name] {
			t.Errorf("%q is %+v, want %+v", name, got[name], want[name])
		}
	}
}
