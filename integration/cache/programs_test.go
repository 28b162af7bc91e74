package cache_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

func TestOnlyASlowCommandLeadsToAFill(t *testing.T) {
	u := newUser(t, false)
	harness.WriteFile(t, u.dir, "jail/profiles/tool.toml", "extends = 'word'\ncache.for_commands = true")
	run := func(line string) harness.Outcome {
		return u.jail("run", "--profile", "tool", "--timeout", "5m", "--cpu-time", "2100ms", "--", "sh", "-c", line)
	}
	const look = "ls /.cache/tool 2>/dev/null; true"
	harness.WantOutput(t, run(look), "")
	u.wantLayers(0)
	if got := run(look + "; while :; do :; done"); got.Stdout != "" || got.Exit == 0 {
		t.Errorf("want the command to go first and keep its status, got %+v", got)
	}
	harness.WantOutput(t, run(look), "warm\n")
}

// A program that is given the cache prints a line, and fails once the file "usual" is gone from it.
const readerProfile = `extends = "word"
cache.for_programs = true
source.run = ["sh", "-c", '[ -z "$1" ] || { echo begun; while [ -e "$1" ]; do sleep 0.01; done; false; }', "sh", "{cache}/warm/usual"]
`

// onWrite calls itself for each write.
type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestDamageAfterTheCompileIsNotTheProgramsFault(t *testing.T) {
	u := newUser(t, true)
	t.Setenv("XDG_CONFIG_HOME", u.dir)
	t.Setenv("XDG_CACHE_HOME", u.cache)
	t.Setenv("JAIL_CACHE_FILL", "all")
	harness.WriteFile(t, u.dir, "jail/profiles/reader.toml", readerProfile)
	r := runner.New(runner.Options{})
	defer r.Close()
	program, err := r.Compile(t.Context(), runner.Source{Language: "reader", Files: []nsjail.File{{Name: "a.word", Data: []byte("usual")}}})
	harness.NoError(t, err)
	file := filepath.Join(u.wantLayers(1)[0], "usual")

	result, err := program.Run(t.Context(), nsjail.Cmd{Stdout: onWrite(func() { _ = os.Remove(file) })})
	if !errors.Is(err, nsjail.ErrOverloaded) {
		t.Errorf("damage during a run: want an error of the host's, got %+v and %v", result, err)
	}
	result, err = program.Run(t.Context(), nsjail.Cmd{})
	if err != nil || result.Status != nsjail.OK {
		t.Errorf("damage before a run: want it to go without the cache, got %+v and %v", result, err)
	}
}

func TestDamageDuringACompileIsNoCompileError(t *testing.T) {
	u := newUser(t, false)
	// The compiler waits for as long as it sees the first fill.
	first := u.compiles("usual")
	const pause = "name=$(cat \"$1\")\nfor file"
	waiting := "while grep -qs " + first + " /cache/warm/usual; do sleep 0.01; done\n" + pause
	harness.WriteFile(t, u.dir, "jail/profiles/word.toml", strings.Replace(u.Profile, pause, waiting, 1))
	cmd, wait := u.start("usual")
	harness.Eventually(t, "the compiler waits", func() bool { return hasDescendant(cmd.Process.Pid, "sleep") })
	harness.NoError(t, os.Remove(filepath.Join(u.wantLayers(1)[0], "usual")))
	if wait() == first {
		t.Error("the cache was not filled again")
	}
}

// hasDescendant reports whether a process with that name runs beneath pid.
func hasDescendant(pid int, name string) bool {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid)) // the pattern is valid
	for _, list := range lists {
		children, _ := os.ReadFile(list) // the thread may have ended
		for child := range strings.FieldsSeq(string(children)) {
			comm, _ := os.ReadFile("/proc/" + child + "/comm")
			if id, _ := strconv.Atoi(child); string(comm) == name+"\n" || hasDescendant(id, name) {
				return true
			}
		}
	}
	return false
}
