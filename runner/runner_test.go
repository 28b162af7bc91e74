package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/profiles"
	"github.com/jail/jail/runner"
	"github.com/jail/jail/seccomp"
)

func openRunner(t *testing.T, options runner.Options) *runner.Runner {
	r := runner.New(options)
	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

// sourceOf takes names and texts in turn.
func sourceOf(pairs ...string) (source runner.Source) {
	for i := 0; i < len(pairs); i += 2 {
		source.Files = append(source.Files, nsjail.File{Name: pairs[i], Data: []byte(pairs[i+1])})
	}
	return source
}

func saveAs(t *testing.T, name, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
	return name
}

func wantPrinted(t *testing.T, r *runner.Runner, source runner.Source, want string) {
	t.Helper()
	res, err := r.Exec(t.Context(), source, nsjail.Cmd{})
	if err != nil || res.Status != nsjail.OK || string(res.Stdout) != want {
		t.Errorf("got %s %q, %v; want %q\n%s%s", res.Status, res.Stdout, err, want, res.CompileOutput, res.Stderr)
	}
}

func TestEachRunOfAProgramIsFresh(t *testing.T) {
	r := openRunner(t, runner.Options{Concurrency: 3})
	program, err := r.Compile(t.Context(), sourceOf("data", "kept", "a.c", `#include <stdio.h>
#include <unistd.h>
#warning careful
int main(int n, char **args) {
	printf("%s %d %d %d", args[1], unlink("a.out"), unlink("data"), access("a.c", F_OK));
	return !fopen("mark", "wx");
}`))
	if err != nil {
		t.Fatal(err)
	} else if !strings.Contains(string(program.CompileOutput()), "careful") {
		t.Errorf("the warning is lost: %q", program.CompileOutput())
	}
	var group sync.WaitGroup
	for i := range 24 {
		group.Go(func() {
			process, err := program.Start(t.Context(), nsjail.Cmd{Args: []string{fmt.Sprint(i)}})
			if err != nil {
				t.Error(err)
			} else if res, err := process.Wait(); err != nil || res.Status != nsjail.OK || string(res.Stdout) != fmt.Sprint(i, " 0 0 -1") {
				t.Errorf("run %d: %s %q, %v", i, res.Status, res.Stdout, err)
			}
		})
	}
	group.Wait()
}

func TestHowFilesAreNamedAndSaved(t *testing.T) {
	r := openRunner(t, runner.Options{})
	wantPrinted(t, r, sourceOf("lib/main.py", "x = 5", "main.py", "from lib.main import x; print(x)"), "5\n")
	wantPrinted(t, r, sourceOf("OLD.SH", "# a comment\recho a\r"), "a\n")
	source := sourceOf("a.sh", "echo a", "b.py", "print('b')")
	source.Entry = "./b.py"
	wantPrinted(t, r, source, "b\n")
	source = sourceOf("-a.c", "int f(void); int main(void) { return f(); }", "@b.c", "#include <stdio.h>\nint f(void) { return puts(WORD) < 0; }")
	source.CompilerFlags = []string{`-DWORD="$(a); b"`}
	wantPrinted(t, r, source, "$(a); b\n")
	source = sourceOf("solution.txt", "int main(void) {}")
	source.Language = "c"
	wantPrinted(t, r, source, "")
}

func TestHostFilesAreReadOnce(t *testing.T) {
	r, dir := openRunner(t, runner.Options{}), t.TempDir()
	saveAs(t, dir+"/app/main.sh", ". app/sub/word.sh\r\necho $word\r\n")
	saveAs(t, dir+"/app/sub/word.sh", "\uFEFFword=hello\r\n")
	program, err := r.Compile(t.Context(), runner.Source{Files: []nsjail.File{{Host: dir + "/app"}}})
	if err = errors.Join(err, os.RemoveAll(dir+"/app")); err != nil {
		t.Fatal(err)
	}
	if res, err := program.Run(t.Context(), nsjail.Cmd{}); err != nil || string(res.Stdout) != "hello\n" {
		t.Errorf("got %q %q, %v", res.Stdout, res.Stderr, err)
	}
}

func TestWhatEditorsLeaveInADirectoryIsNoSource(t *testing.T) {
	dir := t.TempDir()
	saveAs(t, dir+"/A.SH", "echo a")
	saveAs(t, dir+"/._A.sh", "\x00\x05")
	saveAs(t, dir+"/.DS_Store", "\x00")
	if err := os.Symlink("user@host.123", dir+"/.#A.sh"); err != nil {
		t.Fatal(err)
	}
	wantPrinted(t, openRunner(t, runner.Options{}), runner.Source{Files: []nsjail.File{{Host: dir}}}, "a\n")
}

func TestBadSourcesAreRefused(t *testing.T) {
	r, dir := openRunner(t, runner.Options{}), t.TempDir()
	onHost := func(name string) runner.Source { return runner.Source{Files: []nsjail.File{{Host: name}}} }
	in := func(language string, source runner.Source) runner.Source {
		source.Language = language
		return source
	}
	saveAs(t, dir+"/linked/main.py", "")
	if err := errors.Join(os.Symlink(saveAs(t, dir+"/canary", ""), dir+"/linked/out"), syscall.Mkfifo(dir+"/fifo.py", 0o600),
		os.Truncate(saveAs(t, dir+"/huge.py", ""), 1<<30)); err != nil {
		t.Fatal(err)
	}
	absent := saveAs(t, dir+"/absent.toml", "extends = 'c'\ntools.cc = ['no-such-cc']")
	for _, c := range []struct {
		source runner.Source
		is     error
		text   string
	}{
		{runner.Source{}, runner.ErrBadSource, "no files"},
		{sourceOf("a.txt", ""), profiles.ErrUnknown, "a.txt"},
		{sourceOf("a.c", "", "b.py", ""), profiles.ErrUnknown, "c and python"},
		{in("pyton", sourceOf("a", "")), profiles.ErrUnknown, `"python"`},
		{in(absent, sourceOf("a", "")), profiles.ErrNotInstalled, "apt install gcc"},
		{sourceOf("a.py", "", "b.py", ""), runner.ErrBadSource, "no main.py"},
		{sourceOf("a.py", "", "./a.py", ""), runner.ErrBadSource, "two files"},
		{sourceOf("a.py", "", "a.py/b", ""), runner.ErrBadSource, "both a file and a folder"},
		{sourceOf("../a.py", ""), runner.ErrBadSource, "within /box"},
		{sourceOf("a.py", "\xff\xfep\x00"), runner.ErrBadSource, "UTF-16"},
		{runner.Source{Files: sourceOf("a.py", "").Files, Entry: "b.py"}, runner.ErrBadSource, "not among"},
		{runner.Source{Files: sourceOf("a.py", "").Files, CompilerFlags: []string{"-O"}}, runner.ErrBadSource, "no compiler"},
		{runner.Source{Files: make([]nsjail.File, 10_001)}, runner.ErrBadSource, "10000 files"},
		{onHost(dir + "/none.py"), os.ErrNotExist, "none.py"},
		{onHost(dir + "/linked"), runner.ErrBadSource, "escapes"},
		{onHost(dir + "/fifo.py"), runner.ErrBadSource, "not a regular file"},
		{onHost(dir + "/huge.py"), runner.ErrBadSource, "256 MiB"},
		{onHost(saveAs(t, dir+"/home/.ssh/a.py", "")), nsjail.ErrSensitive, "credentials"},
	} {
		_, err := r.Compile(t.Context(), c.source)
		if err == nil || !errors.Is(err, c.is) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("got %v, want %q", err, c.text)
		}
	}
}

func TestTheCompilerIsConfined(t *testing.T) {
	canary := saveAs(t, t.TempDir()+"/canary.h", "int main(void) {}")
	source := sourceOf("a.c", fmt.Sprintf("#include %q", canary))
	res, err := openRunner(t, runner.Options{}).Exec(t.Context(), source, nsjail.Cmd{})
	object, _ := json.Marshal(res)
	if err != nil || !strings.HasPrefix(string(object), `{"status":"compile_error","exit_code":1,`) || !strings.Contains(string(object), `"compile_output":"a.c:1`) {
		t.Errorf("got %s, %v", object, err)
	}
	// The program's filter and disk would stop a compiler.
	config := nsjail.Config{Binds: []nsjail.Bind{{Source: canary}}, Seccomp: seccomp.Strict(), Disk: 64 << 10}
	wantPrinted(t, openRunner(t, runner.Options{Config: config}), source, "")
}

func TestALibraryIsNoProgram(t *testing.T) {
	object := sourceOf("a.c", "int main(void) {}")
	object.CompilerFlags = []string{"-c"}
	_, err := openRunner(t, runner.Options{}).Compile(t.Context(), object)
	if failure, ok := errors.AsType[*runner.CompileError](err); !ok || !strings.Contains(string(failure.Output), "left no program") {
		t.Errorf("got %v", err)
	}
}

func TestL6CompilersAreBounded(t *testing.T) {
	for want, c := range map[string]struct {
		text   string
		limits nsjail.Limits
	}{
		"output limit of 1 MiB":    {strings.Repeat("#error "+strings.Repeat("x", 1000)+"\n", 1200), nsjail.Limits{}},
		"memory limit of 32 MiB":   {`#include "/dev/zero"`, nsjail.Limits{Memory: 32 << 20}},
		"wall time limit of 1ms":   {"int main(void) {}", nsjail.Limits{WallTime: time.Millisecond}},
		"No space left on device":  {`__asm__(".data; .fill 300000000, 1, 1"); int main(void) {}`, nsjail.Limits{WallTime: 5 * time.Minute}},
		"undefined reference to `": {"", nsjail.Limits{}},
	} {
		_, err := openRunner(t, runner.Options{CompileLimits: c.limits, Cold: true}).Compile(t.Context(), sourceOf("a.c", c.text))
		failure, ok := errors.AsType[*runner.CompileError](err)
		if !ok || !strings.Contains(string(failure.Output), want) || len(failure.Output) > 1<<20+100 {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestCloseEndsRunsAndRefusesMore(t *testing.T) {
	for _, cold := range []bool{false, true} {
		r := openRunner(t, runner.Options{Cold: cold})
		program, err := r.Compile(t.Context(), sourceOf("a.sh", "echo; sleep 100"))
		if err != nil {
			t.Fatal(err)
		}
		ended := make(chan nsjail.Status)
		started := make(signalWriter, 1)
		go func() {
			res, _ := program.Run(t.Context(), nsjail.Cmd{Stdout: started})
			ended <- res.Status
		}()
		select {
		case <-started:
		case status := <-ended:
			t.Fatalf("it ended early, as %q", status)
		}
		if err := r.Close(); err != nil || <-ended != nsjail.Canceled {
			t.Errorf("cold %v: Close did not cancel the run: %v", cold, err)
		}
		_, again := program.Run(t.Context(), nsjail.Cmd{})
		if _, err := r.Compile(t.Context(), sourceOf("a.sh", "")); !errors.Is(err, nsjail.ErrClosed) || !errors.Is(again, nsjail.ErrClosed) {
			t.Errorf("cold %v: after Close: %v, %v", cold, err, again)
		}
	}
}

type signalWriter chan struct{}

func (w signalWriter) Write(data []byte) (int, error) {
	w <- struct{}{}
	return len(data), nil
}

func TestACanceledCompileIsNotTheSourcesFault(t *testing.T) {
	slow := saveAs(t, t.TempDir()+"/slow.toml", "extends = 'c'\ncompile.command = ['sleep', '100']")
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := openRunner(t, runner.Options{}).Compile(ctx, runner.Source{Language: slow, Files: make([]nsjail.File, 1)})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

// In this language the source is a script that the compiler runs, as if it had taken it over.
const hostileLanguage = `source = { extensions = [".x"], run = ["sh", "-c", "cat out; ls /cache 2>/dev/null || :"] }
compile = { command = ["sh", "{entry}", "compile"], out = ["out"] }
[cache]
missing = ["sh", "{entry}", "missing"]
fill = ["sh", "-c", 'seen=$(ls /box); mkdir layer; echo "$seen" "$@" >layer/made', "sh", "{missing}"]`

func TestC23NoSourceCanPoisonTheCache(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	source := sourceOf("a.x", `for f in /cache/*/made /cache/new; do (echo poison >$f) 2>/dev/null; done
case $1 in
missing) [ -e /cache/*/made ] || echo 'a/b -flag ../up /root $(x) c' ;;
compile) cat /cache/*/made >out ;;
esac`)
	source.Language = saveAs(t, t.TempDir()+"/x.toml", hostileLanguage)
	var group sync.WaitGroup
	for range 3 {
		// One layer between them, made from the plain names alone, and no cache for the program.
		group.Go(func() { wantPrinted(t, openRunner(t, runner.Options{}), source, " a/b c\n") })
	}
	group.Wait()
}
