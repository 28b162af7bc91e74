package judging_test

import (
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

func javaMain(word string) string {
	return `public static void main(String[] a) { System.out.println(` + word + `); }`
}

func TestWhichJavaClassRuns(t *testing.T) {
	harness.Need(t, "javac")
	r := runner.New(runner.Options{})
	defer r.Close()
	filesOf := func(texts tree) (files []nsjail.File) {
		for name, text := range texts {
			files = append(files, nsjail.File{Name: name, Data: []byte(text)})
		}
		return files
	}
	ok, wrong := javaMain(`"ok"`), javaMain(`"wrong"`)
	for name, c := range map[string]struct {
		files, included tree
		entry, refusal  string
	}{
		"Main": {files: tree{"Solution.java": "class Solution { " + wrong + " } class Main { " + ok + " }"}},
		"several files": {files: tree{
			"A.java":   `package p; public class A { public static String f() { return "ok"; } ` + wrong + " }",
			"B.java":   "class Unlike { " + javaMain("p.A.f()") + " }",
			"Old.java": "class Old { /* " + wrong + " */ }", "BTest.java": "import org.junit.Test; class BTest {}",
		}},
		"a class as the entry": {entry: "p.Second", files: tree{"Main.java": "package p; public class Main { " + wrong + " } class Second { " + ok + " }"}},
		"a grader": {
			files:    tree{"Main.java": `class Solution { static String f() { return "ok"; } ` + wrong + " }"},
			included: tree{"Judge.java": "class Judge { " + javaMain("Solution.f()") + " }"},
		},
		"a library": {
			files:    tree{"A.java": "class A { " + javaMain("Lib.f()") + " }"},
			included: tree{"Lib.java": `public class Lib { static String f() { return "ok"; } ` + wrong + " }"},
		},
		"no such class": {entry: "Absent", files: tree{"A.java": "class A { " + wrong + " }"}, refusal: "no class called Absent"},
		"no main":       {files: tree{"A.java": "class A {}", "B.java": "class B {}"}, refusal: "no class has a main method"},
		"a bad main":    {files: tree{"A.java": "class A { public int main(String[] a) { return 0; } }"}, refusal: "of A must be declared as public static void"},
	} {
		source := runner.Source{Files: filesOf(c.files), Included: filesOf(c.included), Entry: c.entry}
		got, err := r.Exec(t.Context(), source, nsjail.Cmd{})
		asWanted := string(got.Stdout) == "ok\n"
		if c.refusal != "" {
			asWanted = got.Status == runner.CompileFailed && strings.Contains(string(got.CompileOutput), c.refusal)
		}
		if err != nil || !asWanted {
			t.Errorf("%s: got %s %q, %v\n%s", name, got.Status, got.Stdout, err, got.CompileOutput)
		}
	}
}

func TestCompilerFlagsForOneLanguage(t *testing.T) {
	harness.Need(t, "javac")
	problem := cases("", "").dir(t)
	c := source(t, "a.c", "#include <stdio.h>\nint main(void) { puts(__STDC_VERSION__ == 199901 ? WORD : \"new\"); }")
	java := source(t, "A.java", "class A { "+javaMain(`"ok"`)+" }")
	for _, r := range judged(t, 0, "--cpu-time=1m", "--compiler-flag=c:-std=c99", `--compiler-flag=-DWORD=1?"ok":""`, problem, c, java) {
		expect(t, r, "AC")
	}
	r := judged(t, 1, "--compiler-flag=-std=c99", problem, java)[0]
	if r.Verdict != judge.CompileError || !strings.Contains(r.CompileOutput, "invalid flag: -std=c99") || strings.Contains(r.CompileOutput, "Exception") {
		t.Errorf("got %+v", r)
	}
	refused(t, `is called "cpp"`, "--compiler-flag=c++:-O3", problem, c)
	refused(t, "python has no compiler", "--compiler-flag=python:-O", problem, c)
}

func TestALargeTableCompiles(t *testing.T) {
	table := source(t, "a.c", "#include <stdio.h>\nchar table[140000000] = \"ok\";\nint main(void) { puts(table); }")
	expect(t, judged(t, 0, "--cpu-time=1m", "--compile-timeout=5m", cases("", "").dir(t), table)[0], "AC")
}

func TestOLENamesTheStream(t *testing.T) {
	problem := cases("", "yes", "yes >&2").dir(t)
	r := judged(t, 1, "--cpu-time=1m", "--output=1k", problem, shell(t, evalInput))[0]
	for i, stream := range []string{"stdout", "stderr"} {
		if got := r.Tests[i]; got.Verdict != judge.OutputLimit || !strings.HasSuffix(got.Message, "1 KiB on "+stream) {
			t.Errorf("want %s, got %+v", stream, got)
		}
	}
	var both strings.Builder
	merged := harness.Run(t, nsjail.Config{}, nsjail.Cmd{Args: []string{"yes"}, Stdout: &both, Stderr: &both, Limits: nsjail.Limits{Output: 10}})
	if merged.Status != nsjail.OutputLimit || merged.Stream != "" {
		t.Errorf("with one writer for both: %s on %q", merged.Status, merged.Stream)
	}
}
