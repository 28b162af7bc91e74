// Package languages_test runs source code through the CLI, on the real toolchains.
package languages_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestMain(m *testing.M) { harness.Main(m) }

func needAll(t *testing.T) {
	t.Helper()
	if os.Getenv("JAIL_TEST_ALL") == "" {
		t.Skip("JAIL_TEST_ALL is not set: `make test-all` runs this")
	}
}

// A workDir is a user's working directory, with profiles of its own.
type workDir struct {
	*testing.T
	dir, xdg string
	env      []string
}

func newWorkDir(t *testing.T) *workDir {
	xdg := t.TempDir()
	return &workDir{t, t.TempDir(), xdg, append(os.Environ(), "XDG_CONFIG_HOME="+xdg)}
}

// withEmptyCache is for a test that is about filling. The cache is then in d.xdg.
func (d *workDir) withEmptyCache() *workDir {
	d.env = append(d.env, "XDG_CACHE_HOME="+d.xdg)
	return d
}

// withoutCache returns the same directory, for a user who has turned the cache off.
func (d *workDir) withoutCache() *workDir {
	return &workDir{d.T, d.dir, d.xdg, append(slices.Clip(d.env), "JAIL_CACHE_SIZE=0")}
}

func (d *workDir) save(name, text string) string {
	d.Helper()
	path := filepath.Join(d.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		d.Fatal(err)
	}
	return name
}

func (d *workDir) install(profile, text string) {
	d.Helper()
	(&workDir{T: d.T, dir: d.xdg}).save("jail/profiles/"+profile+".toml", text)
}

func (d *workDir) jail(args ...string) harness.Outcome {
	d.Helper()
	cmd := harness.Command(d, args...)
	cmd.Dir, cmd.Env, cmd.Stdin = d.dir, d.env, strings.NewReader("input\n")
	return harness.Finish(d, cmd)
}

type result struct {
	nsjail.Report
	CompileOutput string `json:"compile_output"`
}

// exec runs `jail exec` with time limits that a loaded machine does not reach.
func (d *workDir) exec(args ...string) (r result) {
	d.Helper()
	outcome := d.jail(append([]string{"exec", "--json", "--timeout", "5m", "--compile-timeout", "5m"}, args...)...)
	if err := json.Unmarshal([]byte(outcome.Stdout), &r); err != nil {
		d.Fatalf("jail exec %q printed no result object: %+v", args, outcome)
	}
	return r
}

func (d *workDir) prints(want string, args ...string) result {
	d.Helper()
	r := d.exec(args...)
	if r.Status != nsjail.OK || r.Stdout != want {
		d.Errorf("jail exec %q: want %q, got %+v", args, want, r)
	}
	return r
}

// ends wants an exit status, all of stdout, and a part of stderr.
func (d *workDir) ends(exit int, stdout, stderr string, args ...string) {
	d.Helper()
	if got := d.jail(args...); got.Exit != exit || got.Stdout != stdout || !strings.Contains(got.Stderr, stderr) {
		d.Errorf("jail %q: want %d, %q and %q, got %+v", args, exit, stdout, stderr, got)
	}
}
