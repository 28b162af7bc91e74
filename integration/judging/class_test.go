package judging_test

import (
	"archive/zip"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
)

// notJudged wants a JE with no tests, whose reason is on stderr too.
func notJudged(t *testing.T, want string, args ...string) {
	t.Helper()
	o := harness.Jail(t, append([]string{"judge", "--json"}, args...)...)
	if o.Exit != 125 || !strings.Contains(o.Stdout, `"verdict":"JE"`) || !strings.Contains(o.Stdout, `"tests":[]`) || !strings.Contains(o.Stderr, want) {
		t.Errorf("%q: want 125, JE and %q, got %+v", args, want, o)
	}
}

func readCSV(t *testing.T, name string) [][]string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(harness.ReadFile(t, name))).ReadAll()
	harness.NoError(t, err)
	return rows[1:]
}

// bomb returns a zip whose index promises a terabyte.
func bomb(t *testing.T) string {
	var content strings.Builder
	archive := zip.NewWriter(&content)
	_, err := archive.CreateRaw(&zip.FileHeader{Name: "main.sh", Method: zip.Deflate, UncompressedSize64: 1 << 40})
	harness.NoError(t, err)
	harness.NoError(t, archive.Close())
	return source(t, "bomb.zip", content.String())
}

func TestEverySolutionGetsARow(t *testing.T) {
	config := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", config)
	harness.WriteFile(t, config, "jail/profiles/absent.toml", "tools.run = ['no-such-tool']\nsource = { extensions = ['.absent'], run = ['{run}'] }")
	problem := cases("", "", "").zip(t)
	class := []struct {
		solution string
		verdict  judge.Verdict
		reason   string
	}{
		{"missing.sh", judge.JudgeError, "does not exist"},
		{shell(t, "echo ok"), judge.Accepted, ""},
		{shell(t, ""), judge.WrongAnswer, "expected"},
		{t.TempDir(), judge.CompileError, "no files"},
		{os.DevNull, judge.JudgeError, "neither a file nor a folder"},
		{source(t, "essay.docx", ""), judge.JudgeError, "--lang"},
		{source(t, "a.absent", ""), judge.JudgeError, "not installed"},
		{tree{"a.sh": "echo a", "b.sh": "echo b"}.zip(t), judge.JudgeError, "--entry"},
		{source(t, "cut.zip", "PK\x03\x04"), judge.CompileError, "damaged"},
		{bomb(t), judge.CompileError, "more than 256 MiB"},
		{problem, judge.JudgeError, "the problem itself"},
		{tree{`hw\sum.sh`: "cat word.txt", `hw\word.txt`: "ok", "__MACOSX/hw/._sum.sh": ""}.zip(t), judge.Accepted, ""},
	}
	for _, jobs := range []string{"--jobs=1", "--jobs=4"} {
		sheet, page := t.TempDir()+"/class.csv", t.TempDir()+"/class.html"
		args := []string{jobs, "--csv", sheet, "--html", page, problem}
		for _, c := range class {
			args = append(args, c.solution)
		}
		results := judged(t, 125, args...)
		rows, html := readCSV(t, sheet), harness.ReadFile(t, page)
		if len(results) != len(class) || len(rows) != len(class) || strings.Count(html, "<section") != len(class) {
			t.Fatalf("%s: got %+v, %q and %s", jobs, results, rows, html)
		}
		text := harness.Jail(t, append([]string{"judge", longTimeout}, args...)...).Stdout
		for i, c := range class {
			const messageColumn = 10
			if r, row := results[i], rows[i]; r.Solution != c.solution || r.Verdict != c.verdict ||
				row[0] != c.solution || row[1] != string(c.verdict) || !strings.Contains(row[messageColumn], c.reason) {
				t.Errorf("%s: want %v, got %+v and %q", jobs, c, r, row)
			}
			if !strings.Contains(text, c.solution+"\n") || !strings.Contains(html, c.reason) {
				t.Errorf("%s: %v is not in both %s and %s", jobs, c, text, html)
			}
		}
		if !strings.HasSuffix(text, "\n12 solutions: 2 AC, 6 JE, 3 CE, 1 WA\n") {
			t.Errorf("%s: got %s", jobs, text)
		}
	}
}

func TestAnUnusableZipIsARejection(t *testing.T) {
	expect(t, judged(t, 1, cases("", "").dir(t), bomb(t))[0], "", "unpacks to more than")
}

func TestReportsOfTheProblemsOwnSolutions(t *testing.T) {
	problem := cases("", "").with(tree{"submissions/accepted/a.sh": "echo ok", "submissions/accepted/b.sh": "echo no"}).dir(t)
	sheet, page := t.TempDir()+"/own.csv", t.TempDir()+"/own.html"
	judged(t, 1, "--jobs=2", "--cpu-time=30", "--csv", sheet, "--html", page, problem)
	const unexpected = "a is WA, and should be AC"
	if rows := fmt.Sprint(readCSV(t, sheet)); !strings.HasPrefix(rows, "[[accepted/a.sh AC") || !strings.HasSuffix(rows, unexpected+"]]") {
		t.Errorf("got %s", rows)
	}
	if html := harness.ReadFile(t, page); !strings.Contains(html, "Not as expected: "+unexpected) {
		t.Errorf("got %s", html)
	}
}

func TestABadReportFileIsRefusedBeforeJudging(t *testing.T) {
	problem, solution, other, dir := cases("", "").dir(t), shell(t, "echo ok"), shell(t, "echo mine"), t.TempDir()
	for _, flag := range []string{"--csv", "--html"} {
		refused(t, "no such file", flag, dir+"/nowhere/report", problem, solution)
		refused(t, "is a directory", flag, dir, problem, solution)
		refused(t, flag+` "/proc/report"`, flag, "/proc/report", problem, solution)
		for _, precious := range []string{solution, other, problem + "/a.ans"} {
			refused(t, "would overwrite", flag, precious, problem, solution)
		}
	}
	refused(t, "the same file", "--csv", dir+"/report", "--html", dir+"/./report", problem, solution)
}

func TestAnOldReportOutlivesAFailure(t *testing.T) {
	problem, solution := cases("", "").dir(t), shell(t, "echo ok")
	old := source(t, "marks.csv", "old")
	refused(t, "no solutions of its own", "--csv", old, problem)
	refused(t, `is called "python"`, "--csv", old, "--lang=py", problem, solution, solution)

	cmd := harness.Command(t, "judge", longTimeout, "--jobs=2", "--csv", old, problem, solution, shell(t, "sleep 1000"))
	stdout, err := cmd.StdoutPipe()
	harness.NoError(t, err)
	harness.NoError(t, cmd.Start())
	_, err = stdout.Read(make([]byte, 1))
	harness.NoError(t, err)
	harness.NoError(t, cmd.Process.Signal(os.Interrupt))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("after Ctrl-C: %v", err)
	}
	if entries, _ := os.ReadDir(filepath.Dir(old)); len(entries) != 1 || harness.ReadFile(t, old) != "old" {
		t.Errorf("got %q among %v", harness.ReadFile(t, old), entries)
	}
}

func TestAReportCanGoToAStream(t *testing.T) {
	o := harness.Jail(t, "judge", longTimeout, "--csv=/dev/stderr", cases("", "").dir(t), shell(t, "echo ok"))
	if o.Exit != 0 || !strings.Contains(o.Stderr, "program.sh,AC,") || strings.Contains(o.Stdout, "solutions:") {
		t.Errorf("got %+v", o)
	}
}

func TestAToleranceIsShownAndALooseOneQuestioned(t *testing.T) {
	problem, solution := cases("", "").dir(t), shell(t, "echo ok")
	for tolerance, warns := range map[string]bool{"1e-6": false, "0.1": false, "0.5": true, "1e6": true} {
		o := harness.Jail(t, "judge", longTimeout, "--tolerance", tolerance, problem, solution)
		if o.Exit != 0 || !strings.Contains(o.Stdout, ", tolerance "+tolerance+"\n") || strings.Contains(o.Stderr, "nearly any number") != warns {
			t.Errorf("%s: got %+v", tolerance, o)
		}
	}
}

func TestEveryoneHasPointsIfAnyoneIsPartlyCorrect(t *testing.T) {
	checker := shell(t, `case $(cat "$2") in ok) exit 0;; half) echo points 0.5 >&2; exit 7;; esac; exit 1`)
	sheet := t.TempDir() + "/class.csv"
	o := harness.Jail(t, "judge", longTimeout, "--csv", sheet, "--checker", checker, cases("", "", "").dir(t),
		shell(t, "echo ok"), shell(t, "echo half"), shell(t, "echo no"), t.TempDir())
	var got []string
	for _, row := range readCSV(t, sheet) {
		got = append(got, row[1]+" "+row[2]+"/"+row[3])
	}
	if strings.Join(got, ", ") != "AC 2/2, PC 1/2, WA 0/2, CE /" || !strings.Contains(o.Stdout, "score 0.5") {
		t.Errorf("got %q and %+v", got, o)
	}
}

func TestASolutionIsShownWithItsOwnLimit(t *testing.T) {
	problem := cases("", "").with(tree{"submissions/accepted/a.sh": "echo ok"}).dir(t)
	sheet, page := t.TempDir()+"/class.csv", t.TempDir()+"/class.html"
	for _, solutions := range [][]string{nil, {shell(t, "echo ok")}} {
		args := []string{"judge", "--cpu-time=10s", "--time-factor=bash=3", "--csv", sheet, "--html", page, problem}
		o := harness.Jail(t, append(args, solutions...)...)
		const limitColumn = 7
		limit := readCSV(t, sheet)[0][limitColumn]
		if !strings.Contains(o.Stdout, "CPU time 30s") || limit != "30000" || !strings.Contains(harness.ReadFile(t, page), ">limit 30s<") {
			t.Errorf("got a limit of %s ms, and %+v", limit, o)
		}
	}
}

func TestAZipMayHoldTheAnswers(t *testing.T) {
	answers := tree{"mine/a.out": "ok", "mine/b.out": "no", "__MACOSX/mine/._a.out": ""}.zip(t)
	expect(t, judged(t, 1, "--output-only", cases("", "", "").dir(t), answers)[0], "AC WA")
}
