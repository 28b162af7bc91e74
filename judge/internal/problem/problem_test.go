package problem

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
)

// load reads a problem from names, each followed by a colon and content if it has any.
func load(files ...string) (*Problem, error) {
	tree := fstest.MapFS{}
	for _, f := range files {
		name, content, _ := strings.Cut(f, ":")
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	p := New(nil)
	p.files = tree
	return p, p.load(false)
}

func TestPairs(t *testing.T) {
	for files, want := range map[string]string{
		"10.in 10.out 2.in 2.ans 2.out 1.IN 1.OUT":                       "1=1.OUT 2=2.ans 10=10.out",
		"input1.txt output1.txt Input10.TXT Output10.txt":                "input1=output1.txt Input10=Output10.txt",
		"tests/01 tests/01.a tests/02 tests/02.a check.cpp":              "tests/01=tests/01.a tests/02=tests/02.a",
		"input/input00.txt output/output00.txt":                          "input/input00=output/output00.txt",
		"in/big.txt out/big.txt in/01 out/01":                            "in/01=out/01 in/big=out/big.txt",
		"g10/a.in g10/a.out g9/a.in g9/a.out":                            "g9/a=g9/a.out g10/a=g10/a.out",
		"big-input.in big-input.ans big-output.in big-output.ans":        "big-input=big-input.ans big-output=big-output.ans",
		"input1.in output1.out 2.in.txt 2.out.txt":                       "2=2.out.txt input1=output1.out",
		"1.in 1.out a.out read_input.py ._1.in __MACOSX/1.in 1.in~ NOTE": "1=1.out",
		"1.in 1.out submissions/accepted/x/2.in":                         "1=1.out",
	} {
		p, err := load(strings.Fields(files)...)
		var got []string
		for i := range p.Count() {
			test := p.Test(i)
			got = append(got, test.Name+"="+test.Answer.Path)
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, %v, want %s", files, got, err, want)
		}
	}
}

const modern = "problem.yaml:problem_format_version: 2025-09\n"

func TestFaultsNameTheFile(t *testing.T) {
	const in, ans = "data/secret/1.in", "data/secret/1.ans"
	for want, files := range map[string][]string{
		"it has no tests":                           {"README.md"},
		"the answer 2.out has no input":             {"1.in", "1.out", "2.out"},
		"1.in has two answers":                      {"1.in", "1.ans", "1.a"},
		"1.IN and 1.in":                             {"1.in", "1.IN", "1.out"},
		"a is a package":                            {"a/problem.yaml"},
		"output_validator, but no problem.yaml":     {"output_validator/v.py", in, ans},
		"no tests in data/sample":                   {"problem.yaml", "data/secret/notes"},
		"data/secret/1.in has no answer":            {"problem.yaml", in},
		"data/secret/1.ans has no input":            {"problem.yaml", ans},
		"1.IN and data/secret/1.in are the same":    {"problem.yaml", in, "data/secret/1.IN", ans},
		"1.ANS and data/secret/1.ans are the same":  {"problem.yaml", in, "data/secret/1.ANS", ans},
		"1.in has no answer: add 1.ans":             {"problem.yaml", in, ans + "/notes"},
		"data/1.in must be in sample or secret":     {"problem.yaml", "data/1.in", "data/1.ans"},
		"problem.yaml: line 2":                      {"problem.yaml:name: a\nname: b", in, ans},
		"problem.yaml: line 1":                      {"problem.yaml:just words", in, ans},
		"problem.yaml: limits.memroy is not a key":  {"problem.yaml:limits: {memroy: 5}", in, ans},
		`limits.memory is "1g"`:                     {"problem.yaml:limits: {memory: 1g}", in, ans},
		"limits.time_limit is -1":                   {modern + "limits: {time_limit: -1}", in, ans},
		"nests more than":                           {"problem.yaml:name: " + strings.Repeat("[", 50_000), in, ans},
		"line 2: the merge key":                     {"problem.yaml:name: &a {}\nlimits: {<<: *a}", in, ans},
		"problem.yaml: is larger than":              {"problem.yaml:" + strings.Repeat("#", maxYAML+1), in, ans},
		`problem_format_version is "2031-01"`:       {"problem.yaml:problem_format_version: 2031-01", in, ans},
		"static_validator: static":                  {modern, "static_validator/x.py", in, ans},
		"no output_validator folder":                {modern + "type: interactive", in, ans},
		"no output_validators folder":               {"problem.yaml:validation: custom", in, ans},
		"must be custom":                            {"problem.yaml", "output_validators/v.py", in, ans},
		`no flag "exact"`:                           {"problem.yaml:validator_flags: exact", in, ans},
		"data/secret/1.yaml: float_tolerance":       {modern, "data/secret/1.yaml:output_validator_args: [float_tolerance]", in, ans},
		"must give a max_score":                     {modern + "type: scoring", "data/secret/g/test_group.yaml", "data/secret/g/1.in", "data/secret/g/1.ans"},
		"a/b is a package":                          {"a/b/problem.xml", "1.in", "1.out"},
		"cannot be interactive":                     {modern + "type: [interactive, submit-answer]", in, ans},
		"type needs a validator":                    {modern + "type: multi-pass", in, ans},
		"more than one validator in an interactive": {"problem.yaml:validation: custom interactive", "output_validators/a/v.py", "output_validators/b/v.py", in, ans},
		`names "c", which is not in`:                {"problem.yaml:validation: custom", "output_validators/a.py", "output_validators/b.py", "data/testdata.yaml:output_validator_flags: {name: c}", in, ans},
		"pass-fail problem whose grader":            {"problem.yaml", "data/testdata.yaml:grading: custom", in, ans},
		"no graders folder":                         {"problem.yaml:type: scoring", "data/testdata.yaml:grading: custom", in, ans},
		"data/secrets must be in sample or secret":  {"problem.yaml", in, ans, "data/secrets/2.in"},
		"limts is not a key":                        {"problem.yaml:limts: {memory: 5}", in, ans},
		"tpye is not a key":                         {"problem.yaml:tpye: scoring", in, ans},
		"timelimit is not a key":                    {"problem.yaml:timelimit: 5", in, ans},
		"float_tolerance is not a key":              {modern, "data/secret/test_group.yaml:float_tolerance: 1", in, ans},
		"and data/testdata.yaml has legacy keys":    {modern + "type: scoring", "data/testdata.yaml:on_reject: break", "data/secret/testdata.yaml:max_score: 5", in, ans},
		"constants.k must be a word":                {modern + "constants: {k: {tex: x}}", in, ans},
		"not an earlier group":                      {modern, "data/secret/test_group.yaml:require_pass: other", in, ans},
	} {
		if _, err := load(files...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSettingsAreInherited(t *testing.T) {
	p, err := load(modern+"constants: {eps: 0.5}", "data/secret/test_group.yaml:output_validator_args: [float_tolerance, \"{{eps}}\"]",
		"data/secret/a-b.in", "data/secret/a-b.ans", "data/secret/a-b.yaml:output_validator_args: [case_sensitive]\nargs: [x, 1]",
		"data/secret/a.in", "data/secret/a.ans", "data/secret/a.files/f.in", "data/sample/s.in", "data/sample/s.ans", "data/invalid_input/x.in")
	var got []string
	for i := range p.Count() {
		test := p.Test(i)
		got = append(got, fmt.Sprint(test.Name, test.Args, test.ValidatorArgs, len(test.Extras)))
	}
	if want := "[sample/s[] [] 0 secret/a[] [float_tolerance 0.5] 1 secret/a-b[x 1] [case_sensitive] 0]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestScores(t *testing.T) {
	const legacy, scored = "problem.yaml:type: scoring", modern + "type: scoring"
	const draft = "problem.yaml:problem_format_version: draft\ntype: scoring"
	root, secret := "data/testdata.yaml:on_reject: continue\ngrader_flags: ignore_sample", "data/secret/testdata.yaml:grader_flags: accept_if_any_accepted"
	subtask := func(name string, points int) string {
		return fmt.Sprintf("data/secret/%s/testdata.yaml:on_reject: break\ngrader_flags: min\naccept_score: %d", name, points)
	}
	for _, c := range []struct {
		settings []string
		passed   string // sample/1, then two tests each of secret/a and secret/b
		want     string
	}{
		{[]string{legacy}, "+++++", "5"},
		{[]string{legacy}, "+++-+", "0"},
		{[]string{legacy, root, secret, subtask("a", 30), subtask("b", 70)}, "-+-++", "70"},
		{[]string{legacy, "data/testdata.yaml:grader_flags: avg always_accept\non_reject: continue"}, "++-++", "0.875"},
		{[]string{legacy, "data/testdata.yaml:range: 0 4"}, "+++++", "outside its range"},
		// Directories that are no groups; then the drafts, with the legacy keys and with their own.
		{[]string{scored}, "-+-++", "75"},
		{[]string{draft}, "-+-++", "50"},
		{[]string{draft, root, secret, subtask("a", 30), subtask("b", 70)}, "-+-++", "70"},
		{[]string{draft, subtask("b", 70)}, "+++++", "73"},
		{[]string{draft, "data/secret/a/testdata.yaml:scoring: {score: 30, aggregation: min}"}, "++-++", "70"},
		{[]string{draft, "data/secret/testdata.yaml:scoring: {score: 10}", "data/secret/b/testdata.yaml:scoring: {aggregation: sum}"}, "++++-", "7.5"},
		{[]string{draft, "data/secret/b/testdata.yaml:scoring: {require-pass: secret/a}"}, "++-++", "0"},
		{[]string{scored, "data/secret/a/test_group.yaml:max_score: 30", "data/secret/b/test_group.yaml:max_score: 70\nscore_aggregation: sum"}, "-+-+-", "35"},
		{[]string{scored, "data/secret/a/test_group.yaml:max_score: 30", "data/secret/b/test_group.yaml:max_score: 70\nrequire_pass: [sample]"}, "-++++", "30"},
		{[]string{scored, "data/secret/a/test_group.yaml:max_score: 30", "data/secret/b/test_group.yaml:max_score: 71\nscore_aggregation: min"}, "+++++", "outside its range"},
	} {
		files := c.settings
		for _, name := range []string{"sample/1", "secret/a/1", "secret/a/2", "secret/b/1", "secret/b/2"} {
			files = append(files, "data/"+name+".in", "data/"+name+".ans")
		}
		p, err := load(files...)
		if err != nil {
			t.Fatal(err)
		}
		outcomes := make([]Outcome, p.Count())
		for i := range outcomes {
			test := p.Test(i)
			if c.passed[i] != '+' {
				outcomes[i] = Outcome{Failure: "WA", Score: test.FailedScore()}
			} else if outcomes[i].Score, err = p.TestScore(&test, nil, nil); err != nil {
				t.Fatal(err)
			}
		}
		scores, err := p.Score(outcomes, nil)
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && fmt.Sprint(scores[0].Score) != c.want {
			t.Errorf("%q, %s: got %+v, %v, want %s", c.settings, c.passed, scores, err, c.want)
		}
	}
}

func TestALargeProblemKeepsLittleOfEachTest(t *testing.T) {
	const count = maxEntries/2 - 10 // as many as it may have
	for prefix, settings := range map[string]string{"": "README", "data/secret/": "problem.yaml"} {
		tree := fstest.MapFS{settings: {}}
		for i := range count {
			tree[fmt.Sprintf("%s%05d.in", prefix, i)], tree[fmt.Sprintf("%s%05d.ans", prefix, i)] = &fstest.MapFile{}, &fstest.MapFile{}
		}
		live := func() int {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int(stats.HeapAlloc)
		}
		p, before := New(nil), live()
		p.files = tree
		if err := p.load(false); err != nil || p.Count() != count {
			t.Fatalf("%d tests, %v", p.Count(), err)
		}
		if each := (live()-before)/count - len(prefix+"00000.in"+prefix+"00000.ans"); each > 32 {
			t.Errorf("%s: %d bytes are kept for each test, beside its paths", settings, each)
		}
		for i := range p.Count() {
			test := p.Test(i)
			if want := fmt.Sprintf("%s%05d", prefix, i); test.Input.Path != want+".in" || test.Answer.Path != want+".ans" {
				t.Fatalf("test %d is %+v", i, test)
			}
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for saved, want := range map[string]string{
		"1 2\r\n3\r\n": "1 2\n3\n", "\uFEFF1\n": "1\n", "1\r2": "1\n2\n", "é \n\n": "é \n\n", "": "", "\uFEFF": "",
		"\xff\xfe1\x00\r\x00\n\x00": "1\n", "\x00\r\n\xff": "\x00\r\n\xff",
		strings.Repeat("abc\n", maxReadWhole/4) + "d\r\ne": strings.Repeat("abc\n", maxReadWhole/4) + "d\ne\n",
		strings.Repeat("abc\r\n", maxReadWhole/4) + "d":    strings.Repeat("abc\n", maxReadWhole/4) + "d\n",
	} {
		p, err := load("1.in:"+saved, "1.out")
		if err != nil {
			t.Fatal(err)
		}
		r, err := p.Open(p.Test(0).Input)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(r); string(got) != want || err != nil {
			t.Errorf("%.20q: got %.20q, %v", saved, got, err)
		}
	}
}
