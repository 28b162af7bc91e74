package cache_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
)

func TestAFillIsUsedAgainUntilAnUpgrade(t *testing.T) {
	withBothKinds(t, func(u *user) {
		first := u.compiles("a")
		if again := u.compiles("a"); first == "" || again != first {
			u.Errorf("the fills %q and %q were used", first, again)
		}
		u.version = "v2"
		u.Upgrade(u.version)
		if upgraded := u.compiles("a"); upgraded == "" || upgraded == first {
			u.Errorf("the fill %q was used after %q", upgraded, first)
		}
	})
}

// flipByte leaves the file's size and modification time as they were.
func flipByte(name string) error {
	info, errStat := os.Stat(name)
	data, errRead := os.ReadFile(name)
	if err := errors.Join(errStat, errRead); err != nil {
		return err
	}
	data[0] ^= 1
	return errors.Join(os.WriteFile(name, data, 0o644), os.Chtimes(name, time.Time{}, info.ModTime()))
}

func TestADamagedLayerIsReplaced(t *testing.T) {
	damages := map[string]func(layer string) error{
		"truncated":          func(layer string) error { return os.Truncate(layer+"/a", 2) },
		"flipped byte":       func(layer string) error { return flipByte(layer + "/a") },
		"deleted file":       func(layer string) error { return os.Remove(layer + "/ballast") },
		"added file":         func(layer string) error { return os.WriteFile(layer+"/b", nil, 0o644) },
		"unreadable file":    func(layer string) error { return os.Chmod(layer+"/a", 0) },
		"writable by others": func(layer string) error { return os.Chmod(layer+"/a", 0o666) },
		"deleted manifest":   func(layer string) error { return os.Remove(manifestOf(layer)) },
		"truncated manifest": func(layer string) error { return os.Truncate(manifestOf(layer), 5) },
		"empty manifest":     func(layer string) error { return os.Truncate(manifestOf(layer), 0) },
		"deleted layers":     func(layer string) error { return os.RemoveAll(filepath.Dir(layer)) },
	}
	withBothKinds(t, func(u *user) {
		before := u.compiles("a")
		for name, damage := range damages {
			harness.NoError(u, damage(u.wantLayers(1)[0]))
			after := u.compiles("a")
			if after == "" || after == before {
				u.Errorf("%s: the fill %q was used after %q", name, after, before)
			}
			before = after
		}
	})
}

func TestACopiedCacheIsUsed(t *testing.T) {
	u := newUser(t, false)
	fill, moved := u.compiles("a"), t.TempDir()
	harness.NoError(t, os.CopyFS(moved, os.DirFS(u.cache)))
	u.env = append(u.env, "XDG_CACHE_HOME="+moved)
	if got := u.compiles("a"); got != fill {
		t.Errorf("the fill %q was used, and not %q", got, fill)
	}
}

func TestAStoreThatCannotBeUsedChangesNoResult(t *testing.T) {
	settings := map[string][]string{
		"no home":             {"HOME=", "XDG_CACHE_HOME="},
		"a home that is file": {"HOME=/dev/null", "XDG_CACHE_HOME="},
		"turned off":          {"JAIL_CACHE_SIZE=0"},
		"too small":           {"JAIL_CACHE_SIZE=64k"},
	}
	for name, env := range settings {
		t.Run(name, func(t *testing.T) {
			withBothKinds(t, func(u *user) {
				u.env = append(u.env, env...)
				u.compilesWithoutStore("a")
				u.wantLayers(0)
			})
		})
	}
}

// mountFirst has each later jail start in a mount namespace of its own, after a script
// whose $0 is the cache.
func (u *user) mountFirst(script string) {
	if os.Geteuid() != 0 {
		u.Skip("only root can mount")
	}
	u.wrapper = []string{harness.Need(u, "unshare"), "--mount", "--propagation", "private", "sh", "-ec", script + `; exec "$@"`, u.cache}
}

func TestAFullDiskChangesNoResult(t *testing.T) {
	withBothKinds(t, func(u *user) {
		for _, room := range []string{"size=64k", "nr_inodes=3"} {
			u.mountFirst(`mount -t tmpfs -o mode=755,` + room + ` none "$0"`)
			u.compilesWithoutStore("a")
		}
	})
}

func TestAReadOnlyCacheIsUsedAsFarAsItGoes(t *testing.T) {
	withBothKinds(t, func(u *user) {
		fill := u.compiles("a")
		u.mountFirst(`mount --bind -o ro "$0" "$0"`)
		if got := u.compiles("a"); got != fill {
			u.Errorf("the fill %q was used, and not %q", got, fill)
		}
		u.compilesWithoutStore("b")
		harness.NoError(u, flipByte(u.wantLayers(1)[0]+"/a"))
		u.compilesWithoutStore("a")
	})
}

func TestC23ACacheThatOthersCanWriteIsNotUsed(t *testing.T) {
	withBothKinds(t, func(u *user) {
		fill := u.compiles("a")
		for _, granted := range []string{u.cache, u.wantLayers(1)[0]} {
			if u.compilesWithoutStore("a", "--rw", granted) == fill {
				u.Errorf("the cache was used although the program can write to %s", granted)
			}
		}
		harness.NoError(u, os.Chmod(u.cache, 0o777))
		if u.compilesWithoutStore("a") == fill {
			u.Error("the cache was used although other users can write to it")
		}
		harness.NoError(u, os.Chmod(u.cache, 0o755))
		if u.compiles("a", "--ro", u.cache) != fill {
			u.Error("control: the cache was not used")
		}
	})
}

func TestTwoProcessesFillOnce(t *testing.T) {
	withBothKinds(t, func(u *user) {
		release := u.Hold("a")
		_, awaitFirst := u.start("a")
		harness.AwaitFill(u.T, u.cache)
		_, awaitSecond := u.start("a")
		if u.optional {
			if fill := awaitSecond(); fill != "" {
				u.Errorf("the fill %q was used before the first had ended", fill)
			}
		}
		release()
		first := awaitFirst()
		if !u.optional && awaitSecond() != first {
			u.Error("the second process used a fill of its own")
		}
		u.wantLayers(1)
	})
}

func TestACompileDoesNotWaitForTheWarmNames(t *testing.T) {
	u := newUser(t, false)
	release := u.Hold("usual")
	_, wait := u.start("usual")
	harness.AwaitFill(t, u.cache)
	u.compiles("a")
	release()
	wait()
	u.wantLayers(2)
}

func TestAKilledFillLeavesNothingInTheWay(t *testing.T) {
	withBothKinds(t, func(u *user) {
		release := u.Hold("a")
		cmd, _ := u.start("a")
		harness.AwaitFill(u.T, u.cache)
		harness.KillSupervisor(u.T, cmd)
		release()
		u.wantLayers(0)
		if u.compiles("a") == "" {
			u.Error("the fill was not repeated")
		}
		if drafts, _ := filepath.Glob(u.cache + "/jail/toolchains/*/draft-*"); drafts != nil {
			u.Errorf("%q is left", drafts)
		}
	})
}

func TestAKilledProcessesTemporaryCacheIsRemoved(t *testing.T) {
	u := newUser(t, false)
	u.env = append(u.env, "JAIL_CACHE_SIZE=0")
	u.Hold("a")
	cmd, _ := u.start("a")
	var drafts []string
	harness.Eventually(t, "a fill begins", func() bool {
		drafts, _ = filepath.Glob(u.tmp + "/*/toolchains/*/draft-*")
		return drafts != nil
	})
	harness.NoError(t, os.Chtimes(filepath.Join(drafts[0], "../../.."), time.Time{}, time.Now().Add(-time.Hour)))
	u.compiles("b")
	if _, err := os.Stat(drafts[0]); err != nil {
		t.Errorf("the cache of a live process was removed: %v", err)
	}
	harness.KillSupervisor(t, cmd)
	u.compilesWithoutStore("b")
}

func TestAFailedFill(t *testing.T) {
	required := newUser(t, false)
	if got := harness.Finish(t, required.execCommand("unbuildable")); got.Exit != 125 || !strings.Contains(got.Stderr, "no such thing") {
		t.Errorf("got %+v", got)
	}
	optional := newUser(t, true)
	optional.compilesWithoutStore("unbuildable")
	optional.Hold("unbuildable") // a second attempt would now never end
	optional.compilesWithoutStore("unbuildable")
	if optional.compiles("a") == "" {
		t.Error("one failure keeps other names from being filled")
	}
}

func TestOptionalFillsCanBeTurnedOff(t *testing.T) {
	withBothKinds(t, func(u *user) {
		fill := u.compiles("a")
		u.env = append(u.env, harness.OnlyRequiredFills)
		if got := u.compiles("a"); got != fill {
			u.Errorf("the fill %q was used, and not %q", got, fill)
		}
		if got := u.compiles("b"); (got == "") != u.optional {
			u.Errorf("the fill %q was used", got)
		}
	})
}
