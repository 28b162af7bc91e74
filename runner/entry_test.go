package runner_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/profiles"
	"github.com/jail/jail/runner"
)

const (
	pythonOK    = "print('ok')\n"
	pythonWrong = "print('wrong')\n"
	cOK         = "#include <stdio.h>\nint main(void) { return puts(\"ok\") < 0; }\n"
	cWrong      = "int main(void) { return 1; }\n"
)

func including(source runner.Source, pairs ...string) runner.Source {
	source.Included = sourceOf(pairs...).Files
	return source
}

func TestLanguageIsKnownBeforeCompiling(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	r := openRunner(t, runner.Options{})
	const old = "#!/usr/bin/env python2.7\r\n"
	for want, sources := range map[string][]runner.Source{
		"cpp": {
			sourceOf("a.c++", ""),
			sourceOf("a.cc", "", "run.sh", "", "test_a.py", "", "gen2.py", "", "Makefile", "", "README.md", ""),
			sourceOf("a.cc", "", "cmake-build-debug/CMakeFiles/id.c", "", ".vscode/task.js", ""),
			sourceOf("main.cc", "", "plot.py", ""),
			including(sourceOf("a.cc", ""), "main.py", ""),
		},
		"python": {
			sourceOf("a.py3", old), sourceOf("a.py", "\n"+old), sourceOf("a.py", "#!/usr/bin/python3\n# not python2"),
			sourceOf("main.py", "", "lib.py", old), sourceOf("test.py", ""),
		},
		"python2":    {sourceOf("a.py2", ""), sourceOf("a.py", old), sourceOf("a.py", "\uFEFF"+old, "b.py", "")},
		"typescript": {sourceOf("a.ts", "", "a.js", "", "node_modules/x/index.js", "")},
		"java":       {{Files: sourceOf("C.java", "").Files, Entry: "pkg.C"}},
		"named":      {{Language: "named"}},
	} {
		for _, source := range sources {
			if got, err := r.Language(source); got != want || err != nil {
				t.Errorf("%v: got %q, %v; want %s", source.Files, got, err, want)
			}
		}
	}
	for _, source := range []runner.Source{sourceOf("alice.c", "", "bob.py", ""), sourceOf("a.out", "\x7fELF"), sourceOf("main", "\x7fELF")} {
		if got, err := r.Language(source); !errors.Is(err, profiles.ErrUnknown) {
			t.Errorf("%v: got %q, %v", source.Files, got, err)
		}
	}
	wantPrinted(t, r, sourceOf("a.py", old+"print(1 / 2)"), "0.5\n") // Compile goes by the extension alone
}

func TestTheMainFileIsTheOnlyOneThatCanBe(t *testing.T) {
	r := openRunner(t, runner.Options{})
	for name, source := range map[string]runner.Source{
		"imports":      sourceOf("a.py", "x = str('ok')", "b.py", "from a import x", "run.py", "import b\nprint(b.x)"),
		"a package":    sourceOf("pkg/__init__.py", "", "pkg/m.py", "x = str('ok')", "z.py", "from pkg import m\nprint(m.x)"),
		"unused":       sourceOf("a.py", "'''\nprint(1)\n'''\ndef f():\n  print(1)\n", "b.py", pythonOK),
		"a test":       sourceOf("sum.py", pythonOK, "test_sum.py", "import sum\n"+pythonWrong, "setup.py", pythonWrong),
		"called test":  sourceOf("lib.py", "x = 'ok'", "test.py", "import lib\nprint(lib.x)"),
		"tools":        sourceOf("sum.py", pythonOK, "venv/lib/pip/__main__.py", pythonWrong, "__MACOSX/._sum.py", "", "build/sum.py", pythonWrong),
		"usual first":  sourceOf("sum.py", "import main", "build/main.py", pythonOK),
		"shell":        sourceOf("a.sh", "# see b.sh\nword=ok", "b.sh", ". ./a.sh; echo $word"),
		"other mains":  sourceOf("sum.c", cOK, "gen.c", cWrong, "tests/t.c", "#include <absent.h>", "run.sh", "exit 1"),
		"needed chore": sourceOf("a.c", "void f(void); int main(void) { f(); }", "check.c", "#include <stdio.h>\nvoid f(void) { puts(\"ok\"); }"),
	} {
		t.Run(name, func(t *testing.T) { wantPrinted(t, r, source, "ok\n") })
	}
	class := sourceOf("alice.py", "if __name__ == '__main__':\n  print(1)", "bob.py", "print(1)")
	if _, err := r.Compile(t.Context(), class); !errors.Is(err, runner.ErrBadSource) {
		t.Errorf("two programs gave %v", err)
	}
	_, err := r.Compile(t.Context(), sourceOf("a.c", "void f(void); int main(void) { f(); }", "check.c", "#error the cause"))
	if err == nil || !strings.Contains(err.Error(), "the cause") {
		t.Errorf("an error in a file that is needed gave %v", err)
	}
}

func TestAVirtualenvDoesNotSpoilADirectory(t *testing.T) {
	dir := t.TempDir()
	saveAs(t, dir+"/sum.py", pythonOK)
	saveAs(t, dir+"/.venv/lib/main.py", pythonWrong)
	if err := os.Symlink("/bin/sh", dir+"/.venv/python"); err != nil {
		t.Fatal(err)
	}
	wantPrinted(t, openRunner(t, runner.Options{}), runner.Source{Files: []nsjail.File{{Host: dir}}}, "ok\n")
}

func TestIncludedFiles(t *testing.T) {
	r := openRunner(t, runner.Options{})
	const function = "def f(): return 'ok'\nif __name__ == '__main__': print('wrong')\n"
	withEntry := sourceOf("sum.py", function, "other.py", pythonWrong)
	withEntry.Entry = "other.py"
	for name, source := range map[string]runner.Source{
		"usual name":     including(sourceOf("sum.py", pythonWrong), "main.py", pythonOK),
		"imports it":     including(sourceOf("sum.py", function), "a.py", "x = int()", "b.py", "import a, sum\nprint(sum.f())"),
		"called back":    including(sourceOf("sum.py", "import judge\n"+function), "judge.py", "if __name__ == '__main__':\n import sum\n print(sum.f())"),
		"by its name":    including(sourceOf("sum.py", function), "grader.py", pythonOK),
		"over the entry": including(withEntry, "grader.py", "import sum\nprint(sum.f())"),
		"no name":        including(runner.Source{Language: "python", Files: sourceOf("", function).Files}, "main.py", "import solution\nprint(solution.f())"),
		"renamed":        including(sourceOf("alice/main.py", function), "judge.py", "from solution import f\nprint(f())"),
		"a library":      including(sourceOf("sum.py", "import grader\nprint(grader.f())"), "grader.py", function),
		"left unused":    including(sourceOf("sum.py", pythonOK), "lib.py", function),
		"replaces":       including(sourceOf("sum.py", "import lib\nprint(lib.f())", "lib.py", "1 / 0"), "lib.py", function),
		"compiled": including(sourceOf("f.c", "#include \"f.h\"\nchar *f(void) { return WORD; }"),
			"f.h", `#define WORD "ok"`, "test.c", "#include <stdio.h>\nchar *f(void); int main(void) { puts(f()); }"),
	} {
		t.Run(name, func(t *testing.T) { wantPrinted(t, r, source, "ok\n") })
	}
	if res, err := r.Exec(t.Context(), including(sourceOf("a.c", cOK), "test.c", cWrong), nsjail.Cmd{}); res.Status != runner.CompileFailed {
		t.Errorf("a solution's main took the place of the grader's: %s, %v", res.Status, err)
	}
	missing := sourceOf("a.py", "")
	missing.Included = []nsjail.File{{Host: t.TempDir() + "/none.py"}}
	if _, err := r.Compile(t.Context(), missing); !errors.Is(err, os.ErrNotExist) || errors.Is(err, runner.ErrBadSource) {
		t.Errorf("a missing included file gave %v", err)
	}
}

func TestAnExecutableRunsAsItIs(t *testing.T) {
	r := openRunner(t, runner.Options{})
	echo, err := os.ReadFile("/bin/echo")
	if err != nil {
		t.Fatal(err)
	}
	for _, source := range []runner.Source{sourceOf("echo", string(echo)), sourceOf("README", "text", "bin/echo", string(echo)), sourceOf("", "#!/bin/sh\necho")} {
		source.Language = "executable"
		wantPrinted(t, r, source, "\n")
	}
	_, err = r.Compile(t.Context(), runner.Source{Language: "executable", Files: sourceOf("check.exe", "MZ").Files})
	if !errors.Is(err, runner.ErrBadSource) || !strings.Contains(err.Error(), `"check.exe" is not a program`) {
		t.Errorf("got %v", err)
	}
}
