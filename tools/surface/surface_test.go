package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, part := range parts {
		data, err := os.ReadFile(filepath.Join(dir, "api", part+".txt"))
		must(t, err)
		texts[part] = string(data)
	}
	return texts
}

func check(t *testing.T, dir string, record bool) error {
	t.Helper()
	now, err := gather(dir)
	must(t, err)
	return now.check(dir+"/api", record)
}

type change struct{ file, from, to, want string }

// edited returns a recorded copy of the sample module, with changes made after that.
func edited(t *testing.T, changes ...change) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/sample")))
	if check(t, dir, false) == nil {
		t.Fatal("the check passes with no record")
	}
	must(t, check(t, dir, true))
	must(t, check(t, dir, false))
	for _, c := range changes {
		data, err := os.ReadFile(filepath.Join(dir, c.file))
		if !strings.Contains(string(data), c.from) {
			t.Fatalf("%s lacks %q: %v", c.file, c.from, err)
		}
		must(t, os.WriteFile(filepath.Join(dir, c.file), []byte(strings.ReplaceAll(string(data), c.from, c.to)), 0o644))
	}
	return dir
}

func checkLines(t *testing.T, err error, changes []change) {
	t.Helper()
	if err == nil {
		t.Fatal("the check passed")
	}
	for _, c := range changes {
		if !slices.Contains(strings.Split(err.Error(), "\n"), c.want) {
			t.Errorf("%q became %q, and the report lacks %q:\n%v", c.from, c.to, c.want, err)
		}
	}
}

const (
	library = "box/box.go"
	inner   = "internal/inner/inner.go"
	service = "internal/service/service.go"
	format  = "internal/profile/profile.go"
	command = "cmd/tool/main.go"
)

func TestIncompatibleChanges(t *testing.T) {
	changes := []change{
		{library, "func Open(", "func open(", "- go: box.Open func(string) (*box.Box, error)"},
		{library, "args ...string", "args []string", "- go: box.Box.Run pointer method func(...string) (error)"},
		{library, "(Limits) Valid", "(*Limits) Valid", "- go: box.Limits.Valid value method func() (bool)"},
		{library, "Memory int64", "Memory int32", "- go: box.Limits.Memory field int64"},
		{library, "Pids   int", "Pids int; list []int", "- go: box.Limits is comparable"},
		{library, "{ Close() error }", "{ Close() error; Flush() }", "- go: box.Closer type interface{Close func() (error)}"},
		{library, "Most = 8", "Most = 9", "- go: box.Most const untyped int = 8"},
		{library, "var ErrFull error", "var ErrFull any", "- go: box.ErrFull var error"},
		{library, "struct{ Limits }", "struct{ Limits Limits }", "- go: box.Box.Pids promoted field int"},
		{library, "{ *os.File }", "{ File *os.File }", "- go: box.End embeds *os.File"},
		{inner, "Target string", "target string", "- go: box.Bind.Target field string"},
		{inner, "Depth int", "Height int", "- go: internal/inner.Leaked.Depth field int"},

		{service, `json:"code"`, `json:"source"`, `- json: internal/service.request "code" string`},
		{service, "Count int", "Count string", `- json: internal/service.common "count" integer`},
		{service, "\tcommon\n", "", `- json: internal/service.request "count" integer`},
		{service, `json:"state"`, `json:"state,omitempty"`, `- json: internal/service.answer "state" one of internal/service.state`},
		{service, `= "done"`, `= "over"`, `- json: internal/service.state may be "done"`},
		{service, "Untagged bool", "Renamed bool", `- json: internal/service.answer "Untagged" bool`},
		{service, `"token":`, `"id":`, `- json: internal/service.view "token"`},
		{service, `word("language_id")`, `word("language")`, `- json: internal/service "language_id"`},
		{service, "POST /v1/run", "PUT /v1/run", "- http: route POST /v1/run"},
		{service, `Get("wait")`, `Get("block")`, "- http: parameter wait"},
		{service, "jaild_jobs_total", "jaild_runs_total", "- http: metric jaild_jobs_total"},
		{service, `"run_code"`, `"run"`, "- mcp: run_code takes object internal/service.request"},
		{service, `"NO_COLOR"`, `"PLAIN"`, "- env: NO_COLOR"},
		{service, `"JAILD_TOKEN"`, `"JAILD_SECRET"`, "- env: JAILD_TOKEN"},
		{format, `"memory"`, `"ram"`, "- profiles: key compile.limits.memory"},
		{command, `"--timeout"`, `"--time"`, "- cli: tool run --timeout VALUE"},
		{command, `"Value": ""`, `"Value": "BOOL"`, "- cli: tool run --json"},
		{command, `["ps"]`, `["list"]`, "- cli: tool ps"},
	}
	dir := edited(t, changes...)
	must(t, os.Remove(dir+"/internal/profile/builtin/python.toml"))
	changes = append(changes, change{want: "- profiles: profile python"})
	before := snapshot(t, dir)
	checkLines(t, check(t, dir, false), changes)
	checkLines(t, check(t, dir, true), changes)
	if !maps.Equal(before, snapshot(t, dir)) {
		t.Error("the record was changed")
	}
}

func TestAdditionsMustBeRecorded(t *testing.T) {
	changes := []change{
		{library, "Pids   int", "Pids, CPUs int", "+ go: box.Limits.CPUs field int"},
		{service, "Untagged bool", "Untagged bool; More []byte `json:\"more\"`", `+ json: internal/service.answer "more" base64`},
		{format, `"memory": nil`, `"memory": nil, "pids": nil`, "+ profiles: key limits.pids"},
		{command, `"--timeout"`, `"--timeout", "-t"`, "+ cli: tool run -t VALUE"},
	}
	dir := edited(t, changes...)
	checkLines(t, check(t, dir, false), changes)
	must(t, check(t, dir, true))
	must(t, check(t, dir, false))
}

func TestWhatUsersCannotSee(t *testing.T) {
	dir := edited(t,
		change{file: library, from: "name string", to: "path string"},
		change{file: library, from: "inner.Mount", to: "inner.Grant"},
		change{file: inner, from: "Mount", to: "Grant"},
		change{file: inner, from: "Unreachable", to: "Other"},
		change{file: service, from: "Code string", to: "Source string"},
		change{file: service, from: "request", to: "job"},
		change{file: "api/go.txt", from: "\n", to: "\r\n"},
	)
	if check(t, dir, false) == nil {
		t.Error("an object has vanished, and the check passes")
	}
	must(t, os.WriteFile(dir+"/api/moved", []byte("internal/service.job internal/service.request\n"), 0o644))
	must(t, check(t, dir, false))
}

// The sample shows that the tool can fail, and this that it sees the real project.
func TestFindsTheContract(t *testing.T) {
	now, err := gather("../..")
	must(t, err)
	for part, endings := range map[string][]string{
		goPart:      {"nsjail.Run func(context.Context, nsjail.Config, nsjail.Cmd) (nsjail.Result, error)", "nsjail.Cmd.Args field []string"},
		cliPart:     {"jail run --timeout VALUE", "jail run --json", "jail call --context VALUE", "jaild serve --listen VALUE", "jail-seccomp -o VALUE"},
		envPart:     {"JAIL_CGROUP_PARENT", "JAILD_TOKEN", "JAILD_NATS"},
		jsonPart:    {`"peak_memory_bytes" integer`, `"exit_code" integer or null`, `may be "wall_time_limit"`, `judge0 "source_code"`, `judge0 "cpu_extra_time"`, `"max_queue_size"`},
		httpPart:    {"route POST /v1/execute", "route GET /healthz", "parameter base64_encoded", "request header X-Auth-Token"},
		profilePart: {"key extends", "key compile.limits.memory", "key env.*", "profile python"},
	} {
		for _, ending := range endings {
			if !slices.ContainsFunc(slices.Collect(maps.Keys(now[part])), func(line string) bool { return strings.HasSuffix(line, ending) }) {
				t.Errorf("no line of %s.txt ends in %s", part, ending)
			}
		}
	}
}
