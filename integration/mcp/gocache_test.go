package mcp_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestGoTestTakesTheLibraryFromTheCache(t *testing.T) {
	harness.Need(t, "go")
	if os.Getenv("JAIL_TEST_ALL") == "" {
		t.Skip("JAIL_TEST_ALL is not set: `make test-all` runs this")
	}
	dir, profiles := t.TempDir(), t.TempDir()
	harness.WriteFile(t, dir, "go.mod", "module example\n")
	harness.WriteFile(t, dir, "one_test.go", `package example; import "testing"; func TestOne(*testing.T) {}`)
	// All of the standard library would take minutes.
	harness.WriteFile(t, profiles, "go.toml", "extends = 'go'\ncache.warm = ['testing']")
	profile := filepath.Join(profiles, "go.toml")
	project := []string{"--profile", profile, "--timeout", "5m", "--ro", dir + ":/project", "--workdir", "/project"}
	run := func(line string, flags ...string) string {
		t.Helper()
		args := append(append([]string{"run"}, project...), flags...)
		got := harness.Finish(t, harness.Command(t, append(args, "--", "sh", "-c", line)...))
		return got.Stdout + got.Stderr
	}

	harness.WantOutput(t, harness.Finish(t, harness.Command(t, "cache", "warm", profile)), "go\n")
	// -x shows each run of a tool. Only the library is compiled with -std and vetted with -unsafeptr.
	const countBuilds = `go test -x >/tmp/log 2>&1; grep -c '^PASS' /tmp/log; grep -cE ' -std | -unsafeptr=' /tmp/log; true`
	if got := run(countBuilds); got != "1\n0\n" {
		t.Errorf("jail run: want one pass and no build of the library, got %q", got)
	}
	connect(t, project...).prints("1\n0\n", countBuilds)

	if got := run(`touch /.cache/go/warm/bin/go`); !strings.Contains(got, "Read-only") {
		t.Errorf("the cache is not read-only: %q", got)
	}
	// Links into the cache would lead nowhere on the host.
	kept := t.TempDir()
	if got := run(`go list errors; find /.go -type l`, "--rw", kept+":/.go"); got != "errors\n" {
		t.Errorf("with a build cache on the host: got %q", got)
	}
	const ownGo = `printf '#!/bin/sh\necho mine\n' >/box/go; chmod +x /box/go; go`
	if got := run(ownGo, "--env", "PATH=/box:/usr/bin:/bin"); got != "mine\n" {
		t.Errorf("the user's PATH does not choose the go command: %q", got)
	}
}

func TestAWorkspaceOutlivesItsCache(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", cache)
	// Its programs read a file of the cache if they are given one, as Node.js does.
	profile := harness.WriteFile(t, t.TempDir(), "reader.toml", `tmpfs = ["/scratch:1m"]
source = { extensions = [".reader"], run = ["cat", "{cache}/warm/file", "{entry}"] }
cache = { warm = ["file"], optional = true, for_programs = true, fill = ["sh", "-c", "mkdir layer; echo cached >layer/file"] }`)
	warm := func() {
		harness.WantOutput(t, harness.Finish(t, harness.Command(t, "cache", "warm", profile)), "reader\n")
	}
	warm()
	c := connect(t, "--lang", profile)
	codePrints := func(want, workspace string) {
		t.Helper()
		r := c.call("run_code", args{"language": "reader", "code": "own", "workspace": workspace})
		if r.Status != nsjail.OK || r.Stdout != want {
			t.Errorf("got %+v, want %q", r, want)
		}
	}
	codePrints("cached\nown", "default")
	c.prints("", "ln -s /.cache/reader/warm/file /scratch/entry; ln -s /nowhere /scratch/mine")
	harness.WantOutput(t, harness.Finish(t, harness.Command(t, "cache", "prune", "--all")), "")
	c.prints("cached\n", "cat /scratch/entry")

	harness.NoError(t, os.RemoveAll(filepath.Join(cache, "jail")))
	warm()
	c.prints("entry\nmine\n", "echo built >/scratch/entry && ls /scratch")
	codePrints("own", "default")
	codePrints("cached\nown", "new")
}
