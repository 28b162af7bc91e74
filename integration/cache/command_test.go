package cache_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestWarmListAndPrune(t *testing.T) {
	u := newUser(t, true)
	harness.WantOutput(t, u.jail("cache", "list", "--json"), "")
	harness.WantOutput(t, u.jail("cache", "warm", "word", "bash"), "word\n")
	u.Hold("usual") // a second fill would now never end
	harness.WantOutput(t, u.jail("cache", "warm", "word"), "word\n")
	if u.compiles("usual") == "" {
		t.Error("the warm layer was not used")
	}

	old := filepath.Dir(harness.WriteFile(t, u.cache, "jail/compile/0123/lock", ""))
	foreign := harness.WriteFile(t, u.cache, "jail/tools/linter", "")
	entries := u.entries()
	own := slices.IndexFunc(entries, func(e entry) bool { return e.Kind == "toolchain" && e.Profile == "word" })
	if len(entries) != 2 || own < 0 || entries[own].SizeBytes < 100_000 || entries[1-own].Kind != "leftover" {
		t.Fatalf("got %+v", entries)
	}
	if got := u.jail("cache", "list"); !strings.Contains(got.Stdout, "word") || !strings.Contains(got.Stdout, "its limit is 2 GiB") {
		t.Errorf("got %+v", got)
	}
	harness.WantOutput(t, u.jail("cache", "prune"), old+"\n")
	harness.WantOutput(t, u.jail("cache", "prune", "--all"), entries[own].Path+"\n")
	u.wantLayers(0)
	if _, err := os.Stat(foreign); err != nil {
		t.Errorf("prune has removed what is no entry: %v", err)
	}
}

func TestBadInput(t *testing.T) {
	u := newUser(t, true)
	harness.WantMessage(t, u.jail("cache", "clear"), 125, "jail cache prune")
	harness.WantMessage(t, u.jail("cache", "prune", "word"), 125, "jail cache prune")
	harness.WantMessage(t, u.jail("cache", "warm", "wort"), 125, "wort")
	usual := u.env
	for _, name := range []string{"JAIL_CACHE_SIZE", "JAIL_CACHE_FILL"} {
		u.env = append(slices.Clip(usual), name+"=lots")
		harness.WantMessage(t, u.jail("cache", "warm", "word"), 125, name)
		harness.WantMessage(t, u.jail("exec", "--lang", "word", "-c", "a"), 125, name)
	}
	u.env = append(slices.Clip(usual), "JAIL_CACHE_SIZE=64k")
	harness.WantMessage(t, u.jail("cache", "warm", "word"), 125, "no room", "JAIL_CACHE_SIZE")
}

func TestTheLeastRecentlyUsedEntryMakesRoom(t *testing.T) {
	u := newUser(t, true)
	u.env = append(u.env, "JAIL_CACHE_SIZE=300k") // two toolchains fit
	// Each copy of the language has a toolchain, and so an entry, of its own.
	for _, name := range []string{"one", "two", "three"} {
		harness.WriteFile(t, u.dir, "jail/profiles/"+name+".toml", harness.NewCachedLanguage(t, true).Profile)
	}
	for _, name := range []string{"one", "two", "one", "three"} {
		harness.WantOutput(t, u.jail("cache", "warm", name), name+"\n")
	}
	entries := u.entries()
	if len(entries) != 2 || entries[0].Profile != "one" || entries[1].Profile != "three" {
		t.Fatalf("got %+v", entries)
	}
	u.env = append(u.env, "JAIL_CACHE_SIZE=200k")
	harness.WantOutput(t, u.jail("cache", "prune"), entries[0].Path+"\n")
}

func TestPruneLeavesWhatIsInUse(t *testing.T) {
	withBothKinds(t, func(u *user) {
		release := u.Hold("a")
		_, wait := u.start("a")
		harness.AwaitFill(u.T, u.cache)
		harness.WantOutput(u.T, u.jail("cache", "prune", "--all"), "")
		release()
		wait()
		u.wantLayers(1)
	})
}

func TestCompilesRaceWithPrune(t *testing.T) {
	harness.SkipInVM(t)
	u := newUser(t, false)
	for range 10 {
		_, awaitFirst := u.start("a")
		_, awaitSecond := u.start("b")
		for range 5 {
			if got := u.jail("cache", "prune", "--all"); got.Exit != 0 {
				t.Errorf("got %+v", got)
			}
		}
		awaitFirst()
		awaitSecond()
	}
}

// The other tests show that a pipe is told nothing.
func TestATerminalIsToldOfAFillOnce(t *testing.T) {
	commands := [][]string{{"exec", "a.word"}, {"judge", "problem", "a.word"}, {"cache", "warm", "word"}}
	for _, args := range commands {
		u := newUser(t, true)
		harness.WriteFile(t, u.dir, "a.word", "usual")
		harness.WriteFile(t, u.dir, "problem/1.in", "")
		harness.WriteFile(t, u.dir, "problem/1.out", "v1 usual\n")
		for _, told := range []int{1, 0} {
			got := u.onTerminal(args...)
			if got.Exit != 0 || strings.Count(got.Stdout, "jail: filling the cache of word (usual)") != told {
				t.Errorf("%q: want %d messages, got %#v", args, told, got)
			}
		}
	}
}
