package judging_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// polygon makes a package with a test for each input. Its answers are "ok".
type polygon struct {
	inputs, tests                                   []string // tests holds each one's attributes
	judging, groups, otherSets, resources, programs string
}

func (p polygon) files() tree {
	files := tree{"check.exe": "MZ", "files/olymp.sty": ""}
	for i, input := range p.inputs {
		files[fmt.Sprintf("tests/%02d", i+1)], files[fmt.Sprintf("tests/%02d.a", i+1)] = input+"\r\n", "ok\r\n"
	}
	var tests strings.Builder
	for _, attributes := range p.tests {
		tests.WriteString(`<test method="manual" ` + attributes + "/>")
	}
	files["problem.xml"] = fmt.Sprintf(`<?xml version="1.0" encoding="windows-1251"?>
<problem short-name="p"><names><name value="`+"\xd1\xf3"+`"/></names>
<judging %s>%s<testset name="tests"><time-limit>4000</time-limit><memory-limit>33554432</memory-limit><test-count>%d</test-count>
<input-path-pattern>tests/%%02d</input-path-pattern><answer-path-pattern>tests/%%02d.a</answer-path-pattern>
<tests>%s</tests><groups>%s</groups></testset></judging>
<files><resources><file path="files/olymp.sty"/>%s</resources></files><assets>%s</assets></problem>`,
		p.judging, p.otherSets, len(p.inputs), tests.String(), p.groups, p.resources, p.programs)
	return files
}

const polygonChecker = `<checker type="testlib"><source path="files/check.sh"/><binary path="check.exe"/></checker>`

func TestPolygonLimitsAndTags(t *testing.T) {
	solution := func(tag, name, more string) string {
		return `<solution tag="` + tag + `"><source path="solutions/` + name + `.sh"/>` + more + "</solution>"
	}
	extra := func(tag string) string { return `<extra-tags><extra-tag group="a" tag="` + tag + `"/></extra-tags>` }
	problem := polygon{inputs: []string{"1", "2"}, tests: []string{`group="a"`, `group="b"`}, programs: "<solutions>" +
		solution("main", "right", "") + solution("wrong-answer", "half", extra("accepted")) + solution("memory-limit-exceeded", "hungry", "") +
		solution("do-not-run", "absent", "") + solution("time-limit-exceeded-or-accepted", "right", "") +
		solution("rejected", "half", extra("wrong-answer")) + solution("time-limit-exceeded", "half", "") + "</solutions>",
	}.files().with(tree{"solutions/right.sh": "echo ok", "solutions/half.sh": "grep -q 1 && echo ok || :", "solutions/hungry.sh": "head -c 200M /dev/zero | tail"})
	for _, name := range []string{problem.dir(t), problem.zip(t)} {
		var unexpected []string
		results := judged(t, 1, name)
		for _, r := range results {
			unexpected = append(unexpected, r.Unexpected)
		}
		if got, want := strings.Join(unexpected, "|"), "||||no test is WA|tests/02 is WA, and should be AC or TLE"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		expect(t, results[2], "MLE MLE", "32 MiB")
	}
}

func TestPolygonPoints(t *testing.T) {
	p := polygon{
		tests: []string{`group="0"`, `group="each" points="10"`, `group="all" points="30"`, `group="each" points="20"`, `group="all"`, `group="last" points="40"`},
		groups: `<group name="each" points-policy="each-test"/><group name="all" points="30" points-policy="complete-group"/>
			<group name="last" points-policy="complete-group"><dependencies><dependency group="all"/></dependencies></group>`,
		programs: polygonChecker,
	}
	const ok, wrong = "\nexit 0", "\nexit 1"
	points := func(n string) string { return "\necho points " + n + " >&2; exit 7" }
	for _, c := range []struct {
		judging  string
		inputs   []string
		verdicts string
		points   float64
	}{
		{"", []string{wrong, ok, ok, wrong, ok, ok}, "WA AC AC WA AC AC", 80},
		{"", []string{ok, ok, ok, ok, wrong, ok}, "AC AC AC AC WA AC", 30},
		{"", []string{points("1"), points("4"), points("15"), points("20"), points("20"), points("0")}, "AC PC PC AC PC WA", 39},
		{"", []string{points("0"), ok, ok, ok, ok, ok}, "WA AC AC AC AC AC", 100},
		{`treat-points-from-checker-as-percent="true"`, []string{ok, points("50"), points("100"), ok, ok, points("25")}, "AC PC AC AC AC PC", 65},
	} {
		p.judging, p.inputs = c.judging, c.inputs
		r := judged(t, 1, p.files().with(tree{"files/check.sh": evalChecker}).dir(t), shell(t, ""))[0]
		expect(t, r, c.verdicts)
		expectScore(t, r, c.points, 100)
	}
}

func TestPolygonPointsWithNoScale(t *testing.T) {
	p := polygon{inputs: []string{"\necho points 10 >&2; exit 7", "\necho points 2.5 >&2; exit 7", "\necho points 0 >&2; exit 7",
		"\nexit 0", "\necho 'partially correct (50)' >&2; exit 50"}, programs: polygonChecker}
	problem := p.files().with(tree{"files/check.sh": evalChecker}).dir(t)
	r := judged(t, 1, problem, shell(t, ""))[0]
	expect(t, r, "AC AC WA AC PC")
	expectScore(t, r, 14, 0)
	expect(t, judged(t, 1, "--checker-points=50", problem, shell(t, ""))[0], "PC PC WA AC AC")
}

func TestPolygonPrograms(t *testing.T) {
	harness.Need(t, "gcc")
	named := polygon{inputs: []string{"ok"}, judging: `input-file="p.in" output-file="p.out"`}.files().dir(t)
	expect(t, judged(t, 0, named, shell(t, "cp p.in p.out"))[0], "AC")

	talks := polygon{inputs: []string{"echo ok", "echo no"}, judging: `input-file="stdin"`, programs: polygonChecker + `<interactor><source path="files\talk.sh"/></interactor>`}
	problem := talks.files().with(tree{"files/talk.sh": `cat "$1"; head -1 >"$2"`, "files/check.sh": `grep -q ok "$2"`})
	delete(problem, "tests/01.a")
	expect(t, judged(t, 1, problem.dir(t), shell(t, evalInput))[0], "AC WA")

	graded := polygon{
		inputs: []string{""}, tests: []string{`group="g"`}, programs: `<checker><source path="files/check.c"/></checker>`,
		resources: `<file for-types="c.*" path="files/grader.c"><stages><stage name="compile"/></stages><assets><asset name="solution"/></assets></file>`,
	}.files().with(tree{
		"files/grader.c": "#include \"f.h\"\nint main(void) { return f(); }", "files/f.h": "int f(void);", "files/testlib.h": "#include <string.h>",
		"files/check.c": "#include \"testlib.h\"\n" + `int main(int n, char **a) { /* checker.group() */ return n != 8 || strcmp(a[5], "tests") || strcmp(a[7], "g"); }`,
	})
	expect(t, judged(t, 0, graded.dir(t), source(t, "grader.c", "#include \"f.h\"\nint f(void) { return 0; }"))[0], "AC")
}

func TestPolygonTestSets(t *testing.T) {
	problem := polygon{inputs: []string{"", ""}, otherSets: `<testset name="pretests"><test-count>1</test-count><input-path-pattern>pre/%d</input-path-pattern></testset>`}.
		files().with(tree{"pre/1": "", "pre/1.a": "no"}).dir(t)
	solution := shell(t, "echo ok")
	expect(t, judged(t, 0, problem, solution)[0], "AC AC")
	expect(t, judged(t, 1, "--testset=pretests", problem, solution)[0], "WA")
	refused(t, `no test set "x", but ["pretests" "tests"]`, "--testset=x", problem, solution)
	refused(t, "only a Polygon package has test sets", "--testset=x", cases("", "").dir(t), solution)
}

func TestPolygonFaultsAreNamed(t *testing.T) {
	one, solution := []string{""}, shell(t, "echo ok")
	changed := func(from, to string) tree {
		files := polygon{inputs: one}.files()
		files["problem.xml"] = strings.Replace(files["problem.xml"], from, to, 1)
		return files
	}
	depends := func(name, on string) string {
		return `<group name="` + name + `"><dependencies><dependency group="` + on + `"/></dependencies></group>`
	}
	inA := []string{`group="a" points="1"`}
	for want, files := range map[string]tree{
		"must first be generated: 4 of their files are missing, such as tests/02": changed("<test-count>1", "<test-count>3"),

		"problem.xml: XML syntax error":   changed("</problem>", ""),
		"not a path within the problem":   changed(">tests/%02d<", ">../%02d<"),
		"must have one number":            changed(">tests/%02d<", ">%s%d<"),
		"from 1 to 100000":                changed("<test-count>1", "<test-count>2000000000"),
		"no judging/testset":              {"problem.xml": "<problem/>"},
		"run-twice problem is not":        polygon{inputs: one, judging: `run-count="2"`}.files(),
		"a scorer is not":                 polygon{inputs: one, programs: "<scorer/>"}.files(),
		"the checker: files/check.sh":     polygon{inputs: one, programs: polygonChecker}.files(),
		`"b", which does not exist`:       polygon{inputs: one, tests: inA, groups: depends("a", "b")}.files(),
		"go round in a circle":            polygon{inputs: one, tests: inA, groups: depends("a", "b") + depends("b", "a")}.files(),
		`points-policy "best" is not sup`: polygon{inputs: one, tests: inA, groups: `<group name="a" points-policy="best"/>`}.files(),
	} {
		refused(t, want, files.dir(t), solution)
	}
}
