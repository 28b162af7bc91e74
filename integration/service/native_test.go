package service_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestExecute(t *testing.T) {
	harness.Need(t, "gcc")
	d := serve(t, "--lang", "bash", "--lang", "c")
	allBytes := make([]byte, 256)
	for i := range allBytes {
		allBytes[i] = byte(i)
	}
	for name, c := range map[string]struct {
		request any
		want    []any
	}{
		"streams and arguments": {
			bash(`cat; echo "$2" >&2; exit 3`, "stdin", "é<\n", "args", []string{"a", "b c"}),
			[]any{"status", "nonzero_exit", "exit_code", 3, "stdout", "é<\n", "stderr", "b c\n", "stdout_base64", absent},
		},
		"every byte":   {bash("cat", "stdin_base64", allBytes), []any{"stdout_base64", allBytes}},
		"BOM and CRLF": {"\ufeff{\r\n\"language\": \"bash\",\r\n\"code\": \"\ufeffecho a\\r\\necho b\\r\\n\"}\r\n", []any{"stdout", "a\nb\n"}},
		"code and files": {
			bash("cat in/data; ./tool", "files", []object{{"name": "in/data", "content_base64": []byte("x")}, {"name": "tool", "content": "#!/bin/sh\necho y", "executable": true}}),
			[]any{"stdout", "xy\n"},
		},
		"compiled": {
			object{"language": "c", "compiler_flags": []string{"-DN=7"}, "files": []object{
				{"name": "main.c", "content": "int n(void); int main(void) { return n(); }"}, {"name": "n.c", "content": "int n(void) { return N; }"},
			}},
			[]any{"exit_code", 7},
		},
		"compile error": {object{"language": "c", "code": "nonsense"}, []any{"status", "compile_error", "compile_output", containing("nonsense")}},
		"wall time":     {bash("sleep 600", "limits", object{"timeout_ms": 50}), []any{"status", "wall_time_limit", "exit_code", nil, "signal", "SIGKILL"}},
		"CPU time":      {bash("while :; do :; done", "limits", object{"cpu_time_ms": 50}), []any{"status", "cpu_time_limit"}},
		"memory":        {bash("head -c 30M /dev/zero >big", "limits", object{"memory_bytes": 8 << 20}), []any{"status", "memory_limit"}},
		"output":        {bash("echo 123456", "limits", object{"output_bytes": 3}), []any{"status", "output_limit", "stdout", "123"}},
		"stack":         {bash("ulimit -s", "limits", object{"stack_bytes": 1 << 20}), []any{"stdout", "1024\n"}},
		"pids":          {bash("exec sh -c 'sleep 1 & sleep 1'", "limits", object{"pids": 1}), []any{"pids_limit_hit", true}},
	} {
		t.Run(name, func(t *testing.T) { d.post(t, "/v1/execute", c.request).want(t, 200, c.want...) })
	}
	noLoader := object{"language": "c", "code": "int main(void) {}", "compiler_flags": []string{"-Wl,--dynamic-linker=/missing"}}
	d.post(t, "/v1/execute", noLoader).want(t, 422, "error.message", containing("cannot execute"))
	d.post(t, "/v1/judge", with(noLoader, "tests", []object{{"answer": ""}})).want(t, 422, "error.message", containing("cannot execute"))
	d.get(t, "/v1/languages").want(t, 200, "languages.0.name", "bash", "languages.0.version", containing("."), "languages.1.compiled", true, "languages.2", absent)
	if file, _ := os.ReadFile(openAPIFile); d.get(t, "/v1/openapi.yaml").text != string(file) {
		t.Error("the description that is served is not the file")
	}
	if got := d.metric(t, `jaild_jobs_total{kind="execute",language="c",status="compile_error"}`); got != 1 {
		t.Errorf("the metrics count %v compile errors", got)
	}
	d.awaitMetric(t, `jaild_requests_total{code="200",route="GET /v1/languages"}`, 1)
	d.awaitMetric(t, "jaild_in_flight_bytes", 0)
}

func TestRefusedRequests(t *testing.T) {
	d := serve(t, "--max-memory", "64m", "--max-timeout", "5s", "--max-tests", "2", "--disk", "1m")
	profile := harness.WriteFile(t, t.TempDir(), "own.toml", `extends = "bash"`)
	files := func(names ...string) object {
		var all []object
		for _, name := range names {
			all = append(all, object{"name": name})
		}
		return bash("true", "files", all)
	}
	for _, c := range []struct {
		body   any
		status int
		reason containing
	}{
		{"", 400, "empty"},
		{`{"language":`, 400, "not JSON"},
		{`[]`, 400, "not a JSON object"},
		{`{} {}`, 400, "goes on"},
		{"{\"code\": \"\xff\"}", 400, "UTF-8"},
		{`{"args": ` + strings.Repeat("[", 50_000), 400, "depth"},
		{`{"files": [` + strings.Repeat("{},", 100_000) + "{}]}", 413, "JSON values"},
		{"null", 422, "language"},
		{object{"language": "bash"}, 422, "code or files"},
		{bash("true", "language", profile), 422, "one of [bash]"},
		{bash("true", "language", "python"), 422, "one of [bash]"},
		{bash("true", "files", []object{{"name": "a", "host": profile}}), 422, `unknown field "host"`},
		{bash("true", "limits", object{"memory": 1}), 422, `unknown field "memory"`},
		{bash("true", "limits", object{"pids": 1.5}), 422, "limits.pids must be a whole number"},
		{bash("true", "code", 1), 422, "code must be a string"},
		{bash("true", "limits", object{"memory_bytes": 64<<20 + 1}), 422, "between 1048576 and 67108864"},
		{bash("true", "limits", object{"timeout_ms": -1}), 422, "timeout_ms"},
		{bash("true", "limits", object{"cpu_time_ms": 1 << 62}), 422, "cpu_time_ms"},
		{bash("true", "network", true), 422, "granted no hosts"},
		{bash("true", "stdin", "a", "stdin_base64", "YQ=="), 422, "not both"},
		{bash("true", "stdin_base64", "*"), 422, "base64"},
		{bash("true", "args", []string{"a\x00"}), 422, "NUL"},
		{bash("true", "args", []string{strings.Repeat("a", 200_000)}), 422, "past the limit"},
		{bash("true", "compiler_flags", []string{"-O2"}), 422, "no compiler"},
		{files("../a"), 422, "relative path"},
		{files(profile), 422, "relative path"},
		{files(""), 422, "relative path"},
		{files("a", "a/b"), 422, "clash"},
		{files(strings.Repeat("a", 256)), 422, "longer"},
		{files("main.sh"), 422, "two files"},
		{files("main.sh/a"), 422, "main.sh"},
		{object{"language": "bash", "entry": "b.sh", "files": []object{{"name": "a.sh"}}}, 422, "not among the files"},
		{bash("true", "files", []object{{"name": "big", "content": strings.Repeat("a", 2<<20)}}), 422, "no space"},
	} {
		t.Run(string(c.reason), func(t *testing.T) { d.post(t, "/v1/execute", c.body).want(t, c.status, "error.message", c.reason) })
	}
	d.post(t, "/v1/execute", bash("ulimit -s", "limits", object{"memory_bytes": 64 << 20, "timeout_ms": 5000})).want(t, 200, "status", "ok")
	d.post(t, "/v1/execute", bash("ulimit -s")).want(t, 200, "stdout", "65536\n") // the default yields to --max-memory
	d.post(t, "/v1/judge", bash("true", "tests", []object{{}, {}, {}})).want(t, 422, "error.message", containing("between 1 and 2"))
	d.post(t, "/v1/call", bash("true")).want(t, 422, "error.message", containing("javascript or python"))
	d.post(t, "/v1/jobs", object{"execute": bash("true"), "call": object{}}).want(t, 422, "error.message", containing("one of"))
	d.get(t, "/v1/jobs/%3E").want(t, 404)
	d.get(t, "/v1/nothing").want(t, 404, "error.message", containing("no such route"))
	if allow := d.get(t, "/v1/execute").want(t, 405).header.Get("Allow"); allow != "POST" {
		t.Errorf("Allow is %q", allow)
	}
}

func TestJudgeAndCall(t *testing.T) {
	harness.Need(t, "python3")
	d := serve(t, "--lang", "bash", "--lang", "python")
	tests := []object{{"name": "sum", "input": "1 2\n", "answer": "3"}, {"input": "2 2\n", "answer": "5"}, {"input_base64": []byte("0 1\n"), "answer": "1.01"}}
	const sum = `read a b; echo $((a + b))`
	d.post(t, "/v1/judge", bash(sum, "tests", tests, "tolerance", 0.1)).want(t, 200,
		"verdict", "WA", "tests.0.name", "sum", "tests.0.verdict", "AC", "tests.1.verdict", "WA", "tests.2.verdict", "AC")
	d.post(t, "/v1/judge", bash(sum, "tests", tests, "fail_fast", true)).want(t, 200, "tests.1.verdict", "WA", "tests.2", absent)
	d.post(t, "/v1/judge", bash("while :; do :; done", "tests", tests[:1], "limits", object{"cpu_time_ms": 50})).want(t, 200, "verdict", "TLE")

	python := func(code string, pairs ...any) object {
		return with(object{"language": "python", "code": code}, pairs...)
	}
	d.post(t, "/v1/call", python("print('hi')\n[a + 1]", "context", object{"a": 2})).want(t, 200, "value", []int{3}, "stdout", "hi\n", "error", absent)
	d.post(t, "/v1/call", python("\n1 / 0")).want(t, 200, "error.type", "ZeroDivisionError", "error.line", 2, "value", absent)
	d.post(t, "/v1/call", python("while True: pass", "limits", object{"cpu_time_ms": 100})).want(t, 200, "status", "cpu_time_limit", "value", absent)
	d.post(t, "/v1/call", python("1", "context", []int{})).want(t, 422, "error.message", containing("object"))

	for kind, c := range map[string]struct {
		request object
		want    []any
	}{
		"execute": {bash("echo hi"), []any{"state", "done", "result.stdout", "hi\n"}},
		"judge":   {bash(sum, "tests", tests[:1]), []any{"result.verdict", "AC"}},
		"call":    {python("6 * 7"), []any{"result.value", 42}},
	} {
		id := d.post(t, "/v1/jobs", object{kind: c.request}).want(t, 202, "state", "queued").at("id")
		d.finishedJob(t, id).want(t, 200, c.want...)
		d.get(t, fmt.Sprint("/submissions/", id)).want(t, 404)
	}
	id := d.post(t, "/v1/jobs", object{"execute": bash("true", "files", []object{{"name": "main.sh"}})}).want(t, 202).at("id")
	d.finishedJob(t, id).want(t, 200, "state", "refused", "error.message", containing("two files"))
}

func TestCheckerAndInteractor(t *testing.T) {
	d := serve(t, "--max-memory", "32m", "--concurrency", "1")
	tests := []object{{"input": "4", "answer": "2"}, {"input": "9", "answer": "3"}}
	root := bash(`read got <"$2"; ((got * got == $(<"$1"))) || { echo no root >&2; exit 1; }`)
	d.post(t, "/v1/judge", bash("echo -2", "tests", tests, "checker", root)).want(t, 200, "tests.0.verdict", "AC", "tests.1.verdict", "WA", "tests.1.message", "no root")
	id := d.post(t, "/v1/jobs", object{"judge": bash("echo -2", "tests", tests[:1], "checker", root)}).want(t, 202).at("id")
	d.finishedJob(t, id).want(t, 200, "result.verdict", "AC")
	asker := bash(`echo $(<"$1"); read got; ((got == $(<"$3")))`)
	d.post(t, "/v1/judge", bash("read n; echo $((n / 2))", "tests", tests, "interactor", asker)).want(t, 200, "tests.0.verdict", "AC", "tests.1.verdict", "WA")

	greedy := bash("head -c 48M /dev/zero >big")
	for key, reason := range map[string]containing{"checker": "checker: the language", "interactor": "interactor: the language"} {
		d.post(t, "/v1/judge", bash("true", "tests", tests[:1], key, greedy)).want(t, 200, "verdict", "JE", "tests.0.message", containing("memory limit of 32 MiB"))
		d.post(t, "/v1/judge", bash("true", "tests", tests, key, bash("true", "language", "./own.toml"))).want(t, 422, "error.message", reason)
		d.post(t, "/v1/judge", bash("true", "tests", tests, key, bash("true", "files", []object{{"name": "main.sh"}}))).want(t, 422, "error.message", containing("two files"))
		d.post(t, "/v1/judge", bash("true", "tests", tests, key, root, "tolerance", 0.1)).want(t, 422, "error.message", containing("tolerance"))
	}
}

const events = "text/event-stream"

func TestOutputStreamsWhileTheProgramRuns(t *testing.T) {
	d := serve(t, "--max-timeout", "10m")
	response, err := client.Do(d.request(t.Context(), http.MethodPost, "/v1/execute", endless(), "Accept", events))
	harness.NoError(t, err)
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	for _, want := range []string{"event: stdout\n", `data: {"stdout":"up\n"}` + "\n", "\n"} {
		if got, err := lines.ReadString('\n'); got != want {
			t.Fatalf("read %q, %v; want %q", got, err, want)
		}
	}
	response.Body.Close()
	d.awaitMetric(t, `jaild_jobs_total{kind="execute",language="bash",status="canceled"}`, 1)
}

func TestStreamedOutputIsExact(t *testing.T) {
	d := serve(t)
	code := `printf 'a\xc3'; sleep 0.1; printf '\xa9\n\nevent: result\n'; printf '\xff\xc3' >&2; exit 4`
	text := d.post(t, "/v1/execute", bash(code), "Accept", events).want(t, 200).text
	var stdout, stderr, last string
	for event := range strings.SplitSeq(strings.TrimSuffix(text, "\n\n"), "\n\n") {
		name, data, _ := strings.Cut(event, "\ndata: ")
		var chunk struct {
			Stdout       string
			StderrBase64 []byte `json:"stderr_base64"`
			ExitCode     int    `json:"exit_code"`
		}
		harness.NoError(t, json.Unmarshal([]byte(data), &chunk))
		stdout, stderr, last = stdout+chunk.Stdout, stderr+string(chunk.StderrBase64), fmt.Sprint(name, " ", chunk.ExitCode)
	}
	if stdout != "aé\n\nevent: result\n" || stderr != "\xff\xc3" || last != "event: result 4" {
		t.Errorf("the events were:\n%s", text)
	}
	d.post(t, "/v1/execute", bash("true", "files", []object{{"name": "main.sh"}}), "Accept", events).want(t, 422)
}
