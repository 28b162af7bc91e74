// Package cache_test shows that the state of the cache never changes a result.
package cache_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A user has one language, named word, and an empty cache.
type user struct {
	*testing.T
	*harness.CachedLanguage
	optional        bool
	dir, cache, tmp string
	version         string
	env             []string
	wrapper         []string // the command that jail runs under
}

func newUser(t *testing.T, optional bool) *user {
	u := &user{T: t, CachedLanguage: harness.NewCachedLanguage(t, optional), optional: optional, version: "v1"}
	u.dir, u.cache, u.tmp = t.TempDir(), t.TempDir(), t.TempDir()
	harness.WriteFile(t, u.dir, "jail/profiles/word.toml", u.Profile)
	u.env = append(os.Environ(), "XDG_CONFIG_HOME="+u.dir, "XDG_CACHE_HOME="+u.cache, "TMPDIR="+u.tmp, "JAIL_CACHE_FILL=all")
	return u
}

// withBothKinds runs test with a cache that the compiler needs, and with one that it does not.
func withBothKinds(t *testing.T, test func(*user)) {
	t.Run("required", func(t *testing.T) { test(newUser(t, false)) })
	t.Run("optional", func(t *testing.T) { test(newUser(t, true)) })
}

func (u *user) command(args ...string) *exec.Cmd {
	cmd := harness.Command(u, args...)
	if u.wrapper != nil {
		cmd = exec.CommandContext(u.Context(), u.wrapper[0], append(u.wrapper[1:], cmd.Args...)...)
	}
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

func (u *user) jail(args ...string) harness.Outcome {
	u.Helper()
	return harness.Finish(u, u.command(args...))
}

// onTerminal returns both streams as Stdout. The arguments must need no quoting.
func (u *user) onTerminal(args ...string) harness.Outcome {
	u.Helper()
	cmd := exec.CommandContext(u.Context(), harness.Need(u, "script"), "-qec", `"$JAIL" `+strings.Join(args, " "), os.DevNull)
	cmd.Dir, cmd.Env = u.dir, append(slices.Clip(u.env), "JAIL="+harness.Binary(u, "jail"))
	return harness.Finish(u, cmd)
}

func (u *user) execCommand(name string, flags ...string) *exec.Cmd {
	return u.command(append(append([]string{"exec", "--json", "--timeout", "1m"}, flags...), "--lang", "word", "-c", name)...)
}

// compiles wants the right result, and returns the number of the fill that was used, if any.
func (u *user) compiles(name string, flags ...string) (fill string) {
	u.Helper()
	return u.check(name, harness.Finish(u, u.execCommand(name, flags...)))
}

func (u *user) check(name string, got harness.Outcome) (fill string) {
	u.Helper()
	var result struct {
		Stdout        string
		CompileOutput string `json:"compile_output"`
	}
	err := json.Unmarshal([]byte(got.Stdout), &result)
	if err != nil || got.Exit != 0 || got.Stderr != "" || result.Stdout != u.version+" "+name+"\n" {
		u.Fatalf("%s in %s: got %+v", name, u.version, got)
	}
	return strings.TrimSpace(result.CompileOutput)
}

// start begins a compile, for which wait does the same as compiles.
func (u *user) start(name string) (cmd *exec.Cmd, wait func() (fill string)) {
	u.Helper()
	var stdout, stderr strings.Builder
	cmd = u.execCommand(name)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	harness.NoError(u, cmd.Start())
	return cmd, func() string {
		u.Helper()
		_ = cmd.Wait() // check sees the exit status
		return u.check(name, harness.Outcome{Exit: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()})
	}
}

// compilesWithoutStore wants the right result from a temporary cache, or from none.
func (u *user) compilesWithoutStore(name string, flags ...string) (fill string) {
	u.Helper()
	fill = u.compiles(name, flags...)
	if (fill == "") != u.optional {
		u.Errorf("the compile used the fill %q", fill)
	}
	if left, _ := os.ReadDir(u.tmp); len(left) > 0 {
		u.Errorf("%s is left in TMPDIR", left[0].Name())
	}
	return fill
}

func (u *user) wantLayers(count int) []string {
	u.Helper()
	layers := harness.Layers(u.cache)
	if len(layers) != count {
		u.Fatalf("want %d layers, got %q", count, layers)
	}
	return layers
}

type entry struct {
	Kind, Profile, Path string
	SizeBytes           int64 `json:"size_bytes"`
}

func (u *user) entries() (all []entry) {
	u.Helper()
	got := u.jail("cache", "list", "--json")
	if got.Exit != 0 {
		u.Fatalf("%+v", got)
	}
	for line := range strings.Lines(got.Stdout) {
		var e entry
		harness.NoError(u, json.Unmarshal([]byte(line), &e))
		all = append(all, e)
	}
	return all
}

func manifestOf(layer string) string {
	return filepath.Join(layer, "../../manifests", filepath.Base(layer))
}
