package judging_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// The compiler of this language gives each build a random id, which it prints as a
// warning and puts in the file id. So an id that is seen twice came from the cache. It also
// runs the source's first line. A program is a shell script.
const (
	stampedCompiler = `#!/bin/sh
eval "$(head -1 "$1")"
tail -n +2 "$1" >script
tee id </proc/sys/kernel/random/uuid >&2
`
	stampedProfile = `
source = { extensions = [".stamped"], run = ["sh", "script"] }
compile = { command = ["{cc}", "{entry}", "{compiler_flags}"], out = ["script", "id"], include_flags = ["-I."] }
`
	// printsID is a checker that accepts, and a solution whose answer is "ok".
	printsID = "true\necho ok; cat id >&2\n"
)

// stamped is an installation of that language, with an empty cache.
type stamped struct{ cache, config, compiler string }

func installStamped(t *testing.T) stamped {
	s := stamped{cache: t.TempDir(), config: t.TempDir(), compiler: harness.WriteProgram(t, t.TempDir(), "bin/cc", stampedCompiler)}
	s.writeProfile(t, "")
	t.Setenv("XDG_CACHE_HOME", s.cache)
	t.Setenv("XDG_CONFIG_HOME", s.config)
	return s
}

func (s stamped) writeProfile(t *testing.T, more string) {
	harness.WriteFile(t, s.config, "jail/profiles/stamped.toml", more+"\ntools.cc = ['"+s.compiler+"']"+stampedProfile)
}

func (s stamped) entries() []string {
	names, _ := filepath.Glob(s.cache + "/jail/programs/*") // the pattern is valid
	return names
}

func stampedSource(code string) runner.Source {
	return runner.Source{Language: "stamped", Files: []nsjail.File{{Name: "main.stamped", Data: []byte(code)}}, Entry: "main.stamped"}
}

// buildID compiles with a new Runner, and checks that the warning is that of the program.
func buildID(t *testing.T, options runner.Options, source runner.Source) string {
	t.Helper()
	options.CachePrograms = true
	r := runner.New(options)
	defer r.Close()
	result, err := r.Exec(t.Context(), source, nsjail.Cmd{})
	if err != nil || result.Status != nsjail.OK || len(result.Stderr) == 0 || !bytes.Equal(result.Stderr, result.CompileOutput) {
		t.Errorf("%v: %s, stderr %q, compiler %q", err, result.Status, result.Stderr, result.CompileOutput)
	}
	return string(result.Stderr)
}

func TestC23AProgramIsCompiledAgainWhenAnythingChanges(t *testing.T) {
	s := installStamped(t)
	granted := tree{"a/b/c/deep.h": "1"}.dir(t)
	options, source := runner.Options{}, stampedSource(printsID)
	seen := map[string]bool{}
	for _, step := range []struct {
		name   string
		change func()
	}{
		{"an empty cache", func() {}},
		{"the code", func() { source = stampedSource(printsID + "\n") }},
		{"a new header", func() { source.Files = append(source.Files, nsjail.File{Name: "a.h", Data: []byte("1")}) }},
		{"its content", func() { source.Files[1].Data = []byte("2") }},
		{"its name", func() { source.Files[1].Name = "b.h" }},
		{"its mode", func() { source.Files[1].Mode = 0o755 }},
		{"the source's flags", func() { source.CompilerFlags = []string{"-a", "-b"} }},
		{"their division", func() { source.CompilerFlags = []string{"-a -b"} }},
		{"the runner's flags", func() { options.CompilerFlags = []string{"-c"} }},
		{"a limit", func() { options.CompileLimits.Memory = 100 << 20 }},
		{"the profile", func() { s.writeProfile(t, "tmpfs = ['/scratch:1m']") }},
		{"the compiler", func() {
			rewriteKeepingSizeAndDate(t, s.compiler, strings.Replace(stampedCompiler, "-n +2", "-n+02", 1))
		}},
		{"a grant", func() { options.Config.Binds = []nsjail.Bind{{Source: granted}} }},
		{"a file deep in it", func() { rewriteKeepingSizeAndDate(t, granted+"/a/b/c/deep.h", "2") }},
		{"a new file in it", func() { harness.WriteFile(t, granted, "a/b/new.h", "") }},
	} {
		step.change()
		id := buildID(t, options, source)
		if seen[id] {
			t.Errorf("%s: an old program was used", step.name)
		}
		seen[id] = true
		if buildID(t, options, source) != id {
			t.Errorf("%s: the new program was not cached", step.name)
		}
	}
}

func rewriteKeepingSizeAndDate(t *testing.T, name, content string) {
	before, err := os.Stat(name)
	harness.NoError(t, err)
	harness.NoError(t, os.WriteFile(name, []byte(content), 0))
	harness.NoError(t, os.Chtimes(name, time.Time{}, before.ModTime()))
}

func TestALongLivedRunnerSeesAGrantThatWasReplaced(t *testing.T) {
	installStamped(t)
	granted := filepath.Join(t.TempDir(), "include")
	r := runner.New(runner.Options{CachePrograms: true, Config: nsjail.Config{Binds: []nsjail.Bind{{Source: granted, Target: "/include"}}}})
	defer r.Close()
	for _, version := range []string{"one", "two", "three"} {
		harness.WriteFile(t, granted, "a.h", version)
		program, err := r.Compile(t.Context(), stampedSource("cat /include/a.h\n"))
		harness.NoError(t, err)
		if !bytes.HasPrefix(program.CompileOutput(), []byte(version)) {
			t.Errorf("want %s, got %q", version, program.CompileOutput())
		}
		harness.NoError(t, os.Rename(granted, granted+"-"+version))
	}
}

func TestSomeBuildsAreNeverCached(t *testing.T) {
	s := installStamped(t)
	for name, c := range map[string]struct {
		code  string
		binds []nsjail.Bind
	}{
		"it asks for the time":        {code: printsID + "# __TIME__"},
		"it can write to the host":    {printsID, []nsjail.Bind{{Source: t.TempDir(), Writable: true}}},
		"its program is large":        {code: "head -c 17M /dev/zero | tr '\\0' '#' >>\"$1\"\ncat id >&2; exit\n"},
		"it could write to the cache": {printsID, []nsjail.Bind{{Source: s.cache, Writable: true}}},
	} {
		buildID(t, runner.Options{Config: nsjail.Config{Binds: c.binds}}, stampedSource(c.code))
		if s.entries() != nil {
			t.Fatalf("a build was cached although %s", name)
		}
	}
	r := runner.New(runner.Options{CachePrograms: true})
	defer r.Close()
	_, err := r.Compile(t.Context(), stampedSource("echo wrong; exit 1"))
	if failed, ok := errors.AsType[*runner.CompileError](err); !ok || string(failed.Output) != "wrong\n" || s.entries() != nil {
		t.Errorf("a failed build gave %v, and left %q", err, s.entries())
	}
}

func TestABuildInAnotherRootIsNotCached(t *testing.T) {
	root := os.Getenv("JAIL_TEST_ROOTFS")
	if root == "" {
		t.Skip("JAIL_TEST_ROOTFS names no root file system")
	}
	s := installStamped(t)
	source := stampedSource(printsID)
	source.Language = harness.WriteFile(t, t.TempDir(), "own.toml", strings.Replace(stampedProfile, `"{cc}"`, `"sh", "-c", '''`+stampedCompiler+`''', "cc"`, 1))
	onHost := buildID(t, runner.Options{}, source)
	if buildID(t, runner.Options{Config: nsjail.Config{RootFS: root}}, source) == onHost || len(s.entries()) != 1 {
		t.Errorf("the host's program was used, or the other was kept: %q", s.entries())
	}
}

func TestACachedProgramDoesNotEscapeATighterLimit(t *testing.T) {
	installStamped(t)
	source := stampedSource("head -c 32M /dev/zero >big\ncat id >&2")
	buildID(t, runner.Options{}, source)
	r := runner.New(runner.Options{CachePrograms: true, CompileLimits: nsjail.Limits{Memory: 16 << 20}})
	defer r.Close()
	_, err := r.Compile(t.Context(), source)
	if failed, ok := errors.AsType[*runner.CompileError](err); !ok || failed.Result.Status != nsjail.MemoryLimit {
		t.Errorf("want the memory limit, got %v", err)
	}
}

func TestADamagedProgramIsReplaced(t *testing.T) {
	s := installStamped(t)
	buildID(t, runner.Options{}, stampedSource(printsID+"# another"))
	other := s.entries()[0]
	foreign := harness.ReadFile(t, other)
	harness.NoError(t, os.Remove(other))
	source := stampedSource(printsID)
	id := buildID(t, runner.Options{}, source)
	entry := s.entries()[0]
	for name, damage := range map[string]func(string) string{
		"emptied":   func(string) string { return "" },
		"cut short": func(data string) string { return data[:len(data)-9] },
		"changed":   func(data string) string { return data[:len(data)-9] + "12345" + data[len(data)-4:] },
		"swapped":   func(string) string { return foreign },
	} {
		harness.NoError(t, os.WriteFile(entry, []byte(damage(harness.ReadFile(t, entry))), 0o600))
		rebuilt := buildID(t, runner.Options{}, source)
		if rebuilt == id || buildID(t, runner.Options{}, source) != rebuilt {
			t.Errorf("an entry that was %s was not replaced", name)
		}
		id = rebuilt
	}
}

// Otherwise a solution that was granted the user's cache directory could read the checker.
func TestTheCacheDoesNotRevealAProgram(t *testing.T) {
	s := installStamped(t)
	id := buildID(t, runner.Options{}, stampedSource(printsID+"# the secret"))
	if entry := harness.ReadFile(t, s.entries()[0]); strings.Contains(entry, "the secret") || strings.Contains(entry, id) {
		t.Errorf("%q", entry)
	}
}

// checkerID judges a solution with the CLI, and returns the checker's message.
func checkerID(t *testing.T, args ...string) string {
	t.Helper()
	r := judged(t, 0, append(args, shell(t, "echo ok"))...)[0]
	if len(r.Tests) != 1 || r.Tests[0].Message == "" {
		t.Fatalf("%+v", r)
	}
	return r.Tests[0].Message
}

func TestEachKindOfCheckerIsCached(t *testing.T) {
	installStamped(t)
	const validator = "cat id >&2; exit 42"
	pairs, kattis := cases("", "").dir(t), cases("data/secret/", "").with(tree{"problem.yaml": format2025})
	testlib := tree{"check.stamped": printsID, "testlib.h": "1"}.dir(t)
	checker := []string{"--checker", testlib + "/check.stamped", pairs}
	for name, args := range map[string][]string{
		"checker":    checker,
		"interactor": {"--interactor", source(t, "talk.stamped", printsID), pairs},
		"validator":  {kattis.with(tree{"output_validator/v.stamped": "true\n" + validator}).dir(t)},
		"build script": {kattis.with(tree{
			"output_validator/build": "cat /proc/sys/kernel/random/uuid >id; echo '" + validator + "' >run; chmod +x run",
		}).zip(t)},
	} {
		if first := checkerID(t, args...); checkerID(t, args...) != first {
			t.Errorf("the %s was compiled twice", name)
		}
	}
	before := checkerID(t, checker...)
	rewriteKeepingSizeAndDate(t, testlib+"/testlib.h", "2")
	if checkerID(t, checker...) == before {
		t.Error("a change of testlib.h went unnoticed")
	}
}

func TestC23SolutionsAreCachedOnlyOnRequest(t *testing.T) {
	s := installStamped(t)
	problem, solution := cases("", "").dir(t), source(t, "a.stamped", printsID)
	build := func(flags ...string) string {
		return judged(t, 0, append(flags, problem, solution)...)[0].CompileOutput
	}
	build()
	if s.entries() != nil {
		t.Errorf("a solution was kept: %q", s.entries())
	}
	kept := build("--cache-solutions")
	if kept == "" || build("--cache-solutions") != kept || build() == kept {
		t.Error("the cached solution is not used exactly when that is asked for")
	}
}

func TestJudgingGoesOnWithoutAUsableCache(t *testing.T) {
	s := installStamped(t)
	args := []string{"--checker", source(t, "check.stamped", printsID), cases("", "").dir(t)}
	for name, setting := range map[string][2]string{
		"full":         {"JAIL_CACHE_SIZE", "1k"},
		"switched off": {"JAIL_CACHE_SIZE", "0"},
		"a file":       {"XDG_CACHE_HOME", s.compiler},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(setting[0], setting[1])
			if first := checkerID(t, args...); checkerID(t, args...) == first || s.entries() != nil {
				t.Errorf("something was kept: %q", s.entries())
			}
		})
	}
}

func TestAReadOnlyCacheStillServesItsPrograms(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make a read-only mount")
	}
	s := installStamped(t)
	problem, known := cases("", "").dir(t), source(t, "check.stamped", printsID)
	id := checkerID(t, "--checker", known, problem)
	for checker, want := range map[string]string{known: id, source(t, "new.stamped", printsID): `"verdict":"AC"`} {
		outcome := harness.Finish(t, exec.Command(harness.Need(t, "unshare"), "--mount", "sh", "-ec", `mount -o bind,ro "$0" "$0"; exec "$@"`, s.cache,
			harness.Binary(t, "jail"), "judge", "--json", longTimeout, "--checker", checker, problem, shell(t, "echo ok")))
		if outcome.Exit != 0 || !strings.Contains(outcome.Stdout, want) || len(s.entries()) != 1 {
			t.Errorf("want %s, got %+v and %q", want, outcome, s.entries())
		}
	}
}

func TestProcessesMayCacheOneCheckerAtOnce(t *testing.T) {
	s := installStamped(t)
	args := []string{"--checker", source(t, "check.stamped", "sleep 0.2\ncat id >&2"), cases("", "").dir(t)}
	outcomes, solution := make([]harness.Outcome, 4), shell(t, "echo ok")
	var processes sync.WaitGroup
	for i := range outcomes {
		processes.Go(func() {
			outcomes[i] = harness.Jail(t, "judge", "--json", longTimeout, args[0], args[1], args[2], solution)
		})
	}
	processes.Wait()
	kept, builtByOne := checkerID(t, args...), false
	for _, outcome := range outcomes {
		builtByOne = builtByOne || strings.Contains(outcome.Stdout, kept)
		if outcome.Exit != 0 {
			t.Errorf("%+v", outcome)
		}
	}
	if !builtByOne || len(s.entries()) != 1 {
		t.Errorf("want one entry, from one of the processes, got %q", s.entries())
	}
}

// sleepers counts the processes that sleep for so many seconds, which no other test does.
func sleepers(seconds string) int {
	return len(harness.PIDsWhere(func(pid int) bool { return harness.ProcFile(pid, "cmdline") == "sleep\x00"+seconds+"\x00" }))
}

func TestWhoeverWaitsForAnEqualBuildOutlivesIt(t *testing.T) {
	installStamped(t)
	source := stampedSource("sleep 1.0001\ncat id >&2")
	r := runner.New(runner.Options{CachePrograms: true})
	defer r.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var callers sync.WaitGroup
	defer callers.Wait()
	callers.Go(func() { _, _ = r.Compile(ctx, source) }) // it is canceled, unless the host is very slow
	harness.Eventually(t, "the compiler runs", func() bool { return sleepers("1.0001") > 0 })
	time.AfterFunc(200*time.Millisecond, cancel)
	buildID(t, runner.Options{}, source)
}

func TestTheProblemsProgramsCompileBesideTheSolution(t *testing.T) {
	installStamped(t)
	r := runner.New(runner.Options{})
	defer r.Close()
	endless := func(role string) runner.Source { return stampedSource("sleep 600.0001 # " + role) }
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := judge.New(ctx, r, judge.NewProblem([]judge.Test{{}}), judge.Options{
			Checker: endless("checker"), Interactor: endless("interactor"), FirstSolution: endless("solution"),
			CheckerCompileLimits: nsjail.Limits{Memory: 32 << 20},
		})
		ended <- err
	}()
	harness.Eventually(t, "three compilers run", func() bool { return sleepers("600.0001") == 3 })
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) || sleepers("600.0001") > 0 {
		t.Errorf("%v, with %d compilers left", err, sleepers("600.0001"))
	}
}

func TestTheFirstSolutionsBuildIsUsedOnce(t *testing.T) {
	installStamped(t)
	r := runner.New(runner.Options{})
	defer r.Close()
	file := source(t, "a.stamped", "echo old\necho ok")
	solution := runner.Source{Files: []nsjail.File{{Host: file}}}
	j, err := judge.New(t.Context(), r, judge.NewProblem([]judge.Test{{}}), judge.Options{
		Checker: stampedSource(printsID), FirstSolution: solution, CheckerCompileLimits: nsjail.Limits{Memory: 32 << 20},
	})
	harness.NoError(t, err)
	defer j.Close()
	harness.NoError(t, os.WriteFile(file, []byte("echo new\necho ok"), 0o644))
	for _, c := range []struct {
		source runner.Source
		want   string
	}{{stampedSource("echo other\necho ok"), "other"}, {solution, "old"}, {solution, "new"}} {
		result, err := j.Run(t.Context(), "", c.source)
		if err != nil || result.Verdict != judge.Accepted || !strings.HasPrefix(result.CompileOutput, c.want) {
			t.Errorf("want %s, got %+v, %v", c.want, result, err)
		}
	}
}
