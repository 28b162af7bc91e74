package engine

import (
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

var testLanguages = Languages{{Name: "c", Compiled: true}, {Name: "python"}}

// request returns a valid request in Python, with the members laid over it.
func request[R any](t *testing.T, members string) *R {
	t.Helper()
	r := new(R)
	for _, text := range []string{`{"language": "python", "code": "1"}`, "{" + members + "}"} {
		if err := json.Unmarshal([]byte(text), r); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func list(n int, element func(i int) string) string {
	elements := make([]string, n)
	for i := range elements {
		elements[i] = element(i)
	}
	return "[" + strings.Join(elements, ",") + "]"
}

func files(n int) string {
	return list(n, func(i int) string { return fmt.Sprintf(`{"name": "%d"}`, i) })
}

func TestExecuteIsChecked(t *testing.T) {
	for name, c := range map[string]struct{ members, reason string }{
		"code":                   {``, ""},
		"files alone":            {`"code": "", "files": [{"name": "a"}]`, ""},
		"no source":              {`"code": ""`, "give code or files"},
		"an unknown language":    {`"language": "go"`, `"go", and must be one of [c, python]`},
		"a path as the language": {`"language": "./python"`, "must be one of"},
		"the most files":         {`"files": ` + files(1000), ""},
		"too many files":         {`"files": ` + files(1001), "there are 1001 files"},
		"a file with no name":    {`"files": [{}]`, "not a relative path"},
		"two contents":           {`"files": [{"name": "a", "content": "a", "content_base64": "YQ=="}]`, "give content or content_base64"},
		"an entry outside":       {`"entry": "../a"`, "not a relative path"},
		"an entry given twice":   {`"entry": "a", "files": [{"name": "a"}]`, "clash"},
		"flags for a compiler":   {`"language": "c", "compiler_flags": ["-O1"]`, ""},
		"flags for no compiler":  {`"compiler_flags": ["-O1"]`, "python has no compiler"},
		"a NUL in a flag":        {`"language": "c", "compiler_flags": ["\u0000"]`, "compiler_flags holds a NUL"},
		"a NUL in an argument":   {`"args": ["a\u0000"]`, "args holds a NUL"},
		"two inputs":             {`"stdin": "a", "stdin_base64": "YQ=="`, "give stdin or stdin_base64"},
		"a limit":                {`"limits": {"pids": 201}`, "limits.pids is 201, and must be between 1 and 200"},
		"the network":            {`"network": true`, "granted no hosts"},
	} {
		t.Run(name, func(t *testing.T) {
			wantRefusal(t, request[Execute](t, c.members).Check(testRules, testLanguages), c.reason)
		})
	}
	online := testRules
	online.AllowHosts = []string{"example.test"}
	wantRefusal(t, request[Execute](t, `"network": true`).Check(online, testLanguages), "")
}

func TestJudgeIsChecked(t *testing.T) {
	const one, program = `"tests": [{"answer": ""}], `, `{"language": "c", "code": "1"}`
	tests := func(n int) string { return `"tests": ` + list(n, func(int) string { return `{"answer": "1"}` }) }
	for name, c := range map[string]struct{ members, reason string }{
		"no tests":                    {``, "there are 0 tests"},
		"the most tests":              {tests(3), ""},
		"too many tests":              {tests(4), "there are 4 tests, and must be between 1 and 3"},
		"empty answers":               {`"tests": [{"answer": ""}, {"answer_base64": ""}]`, ""},
		"no answer":                   {`"tests": [{"answer": ""}, {}]`, "test 2 has no answer"},
		"a checker for an answer":     {`"tests": [{}], "checker": ` + program, ""},
		"an interactor for an answer": {`"tests": [{}], "interactor": ` + program, ""},
		"two inputs":                  {`"tests": [{"input": "a", "input_base64": "YQ==", "answer": ""}, {"answer": ""}]`, "give input or"},
		"two answers":                 {`"tests": [{"answer": "a", "answer_base64": "YQ=="}]`, "give answer or"},
		"a tolerance":                 {one + `"tolerance": 0.1`, ""},
		"a negative tolerance":        {one + `"tolerance": -0.1`, "negative"},
		"tolerance and checker":       {one + `"tolerance": 0.1, "checker": ` + program, "does not apply"},
		"tolerance and interactor":    {one + `"tolerance": 0.1, "interactor": ` + program, "does not apply"},
		"a bad solution":              {one + `"code": ""`, "give code or files"},
		"a bad checker":               {one + `"checker": {"language": "c"}`, "checker: give code or files"},
		"a bad interactor":            {one + `"interactor": {}`, "interactor: the language is"},
		"a limit":                     {one + `"limits": {"cpu_time_ms": 50001}`, "limits.cpu_time_ms"},
	} {
		t.Run(name, func(t *testing.T) {
			wantRefusal(t, request[Judge](t, c.members).Check(testRules, testLanguages), c.reason)
		})
	}
}

func TestCallIsChecked(t *testing.T) {
	for name, c := range map[string]struct{ members, reason string }{
		"an object":             {`"context": {"a": 1}`, ""},
		"null":                  {`"context": null`, ""},
		"a list":                {`"context": []`, "context must be an object"},
		"no code":               {`"code": ""`, "give code"},
		"no plugin's language":  {`"language": "c"`, "javascript or python"},
		"a language not served": {`"language": "javascript"`, "one of [c, python]"},
		"a limit":               {`"limits": {"memory_bytes": 1}`, "limits.memory_bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			wantRefusal(t, request[Call](t, c.members).Check(testRules, testLanguages), c.reason)
		})
	}
}

func TestCheckNames(t *testing.T) {
	part := strings.Repeat("a", 255)
	long := strings.Repeat(part[:200]+"/", 5) + part[:19] // 1024 bytes
	for name, c := range map[string]struct {
		names  []string
		reason string
	}{
		"shared directories":   {[]string{"a/b/c", "a/b/d", "a/e", "b"}, ""},
		"the directory itself": {[]string{"./"}, "not a relative path"},
		"absolute":             {[]string{"/a"}, "not a relative path"},
		"down and up":          {[]string{"a/../b"}, "not a relative path"},
		"NUL":                  {[]string{"a\x00"}, "not a relative path"},
		"two spellings":        {[]string{"a/b", "./a//b"}, `clash at "a/b"`},
		"file, then directory": {[]string{"a", "a/b/c"}, `clash at "a"`},
		"directory, then file": {[]string{"a/b/c", "a"}, `clash at "a"`},
		"the longest part":     {[]string{part + "/" + part}, ""},
		"too long a part":      {[]string{part + "a/b"}, "longer than 255"},
		"the longest":          {[]string{long}, ""},
		"too long":             {[]string{long + "a"}, "longer than 1024"},
		"the deepest":          {[]string{strings.Repeat("a/", 31) + "a"}, ""},
		"too deep":             {[]string{strings.Repeat("a/", 32) + "a"}, "the file name"},
	} {
		t.Run(name, func(t *testing.T) {
			var files []nsjail.File
			for _, name := range c.names {
				files = append(files, nsjail.File{Name: name})
			}
			wantRefusal(t, CheckNames(files), c.reason)
		})
	}
}

func TestCheckArgs(t *testing.T) {
	half := strings.Repeat("a", 16<<10)
	wantRefusal(t, CheckArgs("args", slices.Repeat([]string{"a"}, 256)), "")
	wantRefusal(t, CheckArgs("args", slices.Repeat([]string{"a"}, 257)), "args is past the limit")
	wantRefusal(t, CheckArgs("args", []string{half, half}), "")
	wantRefusal(t, CheckArgs("args", []string{half, half, "a"}), "args is past the limit")
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestExecuteReachesTheRunner(t *testing.T) {
	source, cmd, err := request[Execute](t, `"language": "c", "entry": "m.c", "compiler_flags": ["-O1"], "args": ["x"], "stdin_base64": "/w==",
		"files": [{"name": "a", "content": "a\r\n"}, {"name": "b", "content_base64": "/w==", "executable": true}]`).convert(testRules, testLanguages)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, source, runner.Source{Language: "c", Entry: "m.c", CompilerFlags: []string{"-O1"}, Files: []nsjail.File{
		{Name: "a", Data: []byte("a\r\n")}, {Name: "b", Data: []byte{0xff}, Mode: 0o755}, {Name: "m.c", Data: []byte("1")},
	}})
	wantEqual(t, cmd.Args, []string{"x"})
	stdin, _ := io.ReadAll(cmd.Stdin)
	wantEqual(t, stdin, []byte{0xff})
}

func TestJudgeNormalisesTextButNotBase64(t *testing.T) {
	_, tests, options, err := request[Judge](t, `"fail_fast": true, "tolerance": 0.5, "tests": [
		{"name": "text", "input": "\ufeffa\r\nb", "answer": "c\r"}, {"input_base64": "YQ0K", "answer_base64": "Yg=="}]`).convert(testRules, testLanguages)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, tests, []judge.Test{{Name: "text", Input: []byte("a\nb\n"), Answer: []byte("c\n")}, {Input: []byte("a\r\n"), Answer: []byte("b")}})
	wantEqual(t, []any{options.FailFast, options.Tolerance, options.CheckerLimits}, []any{true, 0.5, testRules.Sandbox(testRules.Max)})
}

func TestDefaultLimits(t *testing.T) {
	type times struct{ wall, cpu int64 } // in seconds
	for limits, want := range map[string]struct{ execute, judge times }{
		`{}`:                     {times{10, 0}, times{5, 2}},
		`{"cpu_time_ms": 1000}`:  {times{10, 1}, times{3, 1}},
		`{"cpu_time_ms": 20000}`: {times{41, 20}, times{41, 20}},
		`{"cpu_time_ms": 50000}`: {times{60, 50}, times{60, 50}},
		`{"cpu_time_ms": 9000, "timeout_ms": 1000}`: {times{1, 9}, times{1, 9}},
	} {
		t.Run(limits, func(t *testing.T) {
			with := func(seconds times, output int64) nsjail.Limits {
				wall := time.Duration(seconds.wall) * time.Second
				return nsjail.Limits{WallTime: wall, CPUWait: 10*wall + time.Minute, CPUTime: time.Duration(seconds.cpu) * time.Second, Memory: 256 << 20, Output: output, Pids: 128}
			}
			_, cmd, err := request[Execute](t, `"limits": `+limits).convert(testRules, testLanguages)
			wantRefusal(t, err, "")
			wantEqual(t, cmd.Limits, with(want.execute, 1<<20))
			// A stored job's test can lack its answer, and must still run.
			_, _, options, err := request[Judge](t, `"tests": [{}], "limits": `+limits).convert(testRules, testLanguages)
			wantRefusal(t, err, "")
			wantEqual(t, options.Limits, with(want.judge, testRules.Max.OutputBytes))
		})
	}
}
