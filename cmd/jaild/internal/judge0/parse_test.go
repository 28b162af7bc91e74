package judge0

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"reflect"
	"strings"
	"testing"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/nsjail"
)

var (
	testRules     = engine.Rules{Max: engine.Limits{TimeoutMS: 60_000, CPUTimeMS: 50_000, MemoryBytes: 512 << 20, StackBytes: 400 << 20, OutputBytes: 4 << 20, Pids: 128}}
	testLanguages = engine.Languages{{Name: "bash", Version: "5.2"}, {Name: "c", Compiled: true}}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// params returns a valid request in Bash, with the members laid over it.
func params(t *testing.T, members string) (p Params) {
	t.Helper()
	must(t, json.Unmarshal([]byte(`{"language_id": 46, "source_code": "true"}`), &p))
	must(t, json.Unmarshal([]byte("{"+members+"}"), &p))
	return p
}

func submission(t *testing.T, members string) *Submission {
	t.Helper()
	s, refused := Parse(params(t, members), false, testRules, testLanguages)
	if refused != nil {
		t.Fatal(refused)
	}
	return s
}

func zipOf(t *testing.T, files ...nsjail.File) []byte {
	t.Helper()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.Name, Method: zip.Deflate}
		header.SetMode(f.Mode)
		content, err := w.CreateHeader(header)
		must(t, err)
		_, err = content.Write(f.Data)
		must(t, err)
	}
	must(t, w.Close())
	return archive.Bytes()
}

func additionalFiles(t *testing.T, files ...nsjail.File) string {
	return fmt.Sprintf(`"additional_files": %q`, base64.StdEncoding.EncodeToString(zipOf(t, files...)))
}

func TestDefaultsAreJudge0s(t *testing.T) {
	wantEqual(t, submission(t, `"stdin": null, "memory_limit": "", "enable_network": null, "unknown": [1]`), &Submission{
		LanguageID: 46, Profile: "bash", SourceFile: "script.sh", SourceCode: []byte("true"), CPUTimeLimit: 5, CPUExtraTime: 1, WallTimeLimit: 10,
		MemoryLimit: 128000, StackLimit: 64000, MaxProcesses: 60, MaxFileSize: 1024, NumberOfRuns: 1,
	})
}

func TestDefaultsYieldToTheOperator(t *testing.T) {
	low := engine.Rules{Max: engine.Limits{TimeoutMS: 500, CPUTimeMS: 400, MemoryBytes: 1 << 20, StackBytes: 1 << 19, OutputBytes: 2 << 10, Pids: 3}}
	s, refused := Parse(params(t, `"wall_time_limit": 0.5`), false, low, testLanguages)
	if refused != nil {
		t.Fatal(refused)
	}
	wantEqual(t, []float64{s.WallTimeLimit, s.CPUTimeLimit, s.MemoryLimit, s.StackLimit, s.MaxFileSize, s.MaxProcesses}, []float64{0.5, 0.4, 1024, 512, 2, 3})
	info := ConfigInfo(low, 7)
	wantEqual(t, []any{info["cpu_time_limit"], info["max_number_of_runs"], info["max_queue_size"], info["enable_callbacks"], info["allow_enable_network"]}, []any{0.4, 20.0, 7, false, false})
}

func TestNumbersAndStringsStandForEachOther(t *testing.T) {
	want := &Submission{
		LanguageID: 50, Profile: "c", SourceFile: "main.c", SourceCode: []byte("12"), Stdin: []byte("a&b\n"), ExpectedOutput: []byte{}, CompilerOptions: new("-O1"),
		CPUTimeLimit: 1.5, CPUExtraTime: 1, WallTimeLimit: 10, MemoryLimit: 4096, StackLimit: 64000, MaxProcesses: 60, MaxFileSize: 1024, NumberOfRuns: 1,
		RedirectStderr: true, PerProcessTime: true,
	}
	wantEqual(t, submission(t, `"language_id": " 50 ", "source_code": 12, "stdin": "a&b\n", "expected_output": "", "compiler_options": "-O1", "cpu_time_limit": "1.5",
		"memory_limit": 4096.9, "redirect_stderr_to_stdout": "true", "enable_per_process_and_thread_time_limit": true`), want)

	form, err := FormParams("language_id=50&source_code=12&stdin=a%26b%0A&expected_output=&compiler_options=-O1&cpu_time_limit=1.5" +
		"&memory_limit=4096&redirect_stderr_to_stdout=1&enable_per_process_and_thread_time_limit=true")
	must(t, err)
	got, _ := Parse(form, false, testRules, testLanguages)
	wantEqual(t, got, want)
	for _, body := range []string{"stdin=%ff", "stdin=%"} {
		if _, err := FormParams(body); err == nil {
			t.Errorf("the form %q was read", body)
		}
	}
}

func TestBase64(t *testing.T) {
	s, refused := Parse(params(t, `"source_code": "YWJj\nZA==\n", "stdin": "/w", "expected_output": "YQ=="`), true, testRules, testLanguages)
	if refused != nil {
		t.Fatal(refused)
	}
	wantEqual(t, []string{string(s.SourceCode), string(s.Stdin), string(s.ExpectedOutput)}, []string{"abcd", "\xff", "a"})
	_, refused = Parse(params(t, `"source_code": "*"`), true, testRules, testLanguages)
	wantEqual(t, refused, FieldErrors{"source_code": {"is not base64"}})
}

func TestEachNumberHasItsRange(t *testing.T) {
	for key, c := range map[string]struct{ min, max float64 }{
		"cpu_time_limit": {0, 50}, "cpu_extra_time": {0, 5}, "wall_time_limit": {1, 60}, "memory_limit": {2048, 524288}, "stack_limit": {0, 409600},
		"max_processes_and_or_threads": {1, 128}, "max_file_size": {0, 4096}, "number_of_runs": {1, 20},
	} {
		for value, want := range map[float64]FieldErrors{
			c.min: nil, c.min - 0.5: {key: {fmt.Sprint("must be greater than or equal to ", c.min)}},
			c.max: nil, c.max + 0.5: {key: {fmt.Sprint("must be less than or equal to ", c.max)}},
		} {
			_, refused := Parse(params(t, fmt.Sprintf("%q: %v", key, value)), false, testRules, testLanguages)
			wantEqual(t, refused, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	const multi = `"language_id": 89, `
	archive := additionalFiles(t, nsjail.File{Name: "run"})
	for name, c := range map[string]struct {
		members string
		want    FieldErrors
	}{
		"no language":           {`"language_id": null`, FieldErrors{"language_id": {"can't be blank"}}},
		"an unknown id":         {`"language_id": 9999`, FieldErrors{"language_id": {"language with id 9999 doesn't exist"}}},
		"a missing toolchain":   {`"language_id": 71`, FieldErrors{"language_id": {"language with id 71 doesn't exist"}}},
		"blank source":          {`"source_code": " \n"`, FieldErrors{"source_code": {"can't be blank"}}},
		"a list as source":      {`"source_code": []`, FieldErrors{"source_code": {"is neither text nor a number"}}},
		"several at once":       {`"cpu_time_limit": "NaN", "memory_limit": "x"`, FieldErrors{"cpu_time_limit": {"is not a number"}, "memory_limit": {"is not a number"}}},
		"no boolean":            {`"enable_network": "yes"`, FieldErrors{"enable_network": {"is neither true nor false"}}},
		"the network":           {`"enable_network": true`, FieldErrors{"enable_network": {"enabling network is not allowed: the operator has granted no hosts"}}},
		"a callback":            {`"callback_url": "http://example.test"`, FieldErrors{"callback_url": {"is not an http or https URL of a host that the operator has granted"}}},
		"an empty callback":     {`"callback_url": ""`, nil},
		"options for Bash":      {`"compiler_options": "-O1"`, FieldErrors{"compiler_options": {"setting compiler options is only allowed for compiled languages"}}},
		"blank options":         {`"compiler_options": " "`, nil},
		"an open quote":         {`"command_line_arguments": "'a"`, FieldErrors{"command_line_arguments": {"has a quote that is not closed, or ends in a backslash"}}},
		"a NUL":                 {`"command_line_arguments": "\u0000"`, FieldErrors{"command_line_arguments": {"the text holds a NUL character"}}},
		"the longest arguments": {`"command_line_arguments": "` + strings.Repeat("a", 512) + `"`, nil},
		"too long arguments":    {`"command_line_arguments": "` + strings.Repeat("a", 513) + `"`, FieldErrors{"command_line_arguments": {"is too long (maximum is 512 characters)"}}},
		"files not in base64":   {`"additional_files": "YWJj*"`, FieldErrors{"additional_files": {"is not base64"}}},
		"multi-file":            {multi + `"source_code": null, ` + archive, nil},
		"multi-file and source": {multi + archive, FieldErrors{"source_code": {"must be blank"}}},
		"multi-file, no files":  {multi + `"source_code": null`, FieldErrors{"additional_files": {"can't be blank"}}},
	} {
		t.Run(name, func(t *testing.T) {
			s, refused := Parse(params(t, c.members), false, testRules, testLanguages)
			wantEqual(t, refused, c.want)
			wantEqual(t, s == nil, c.want != nil)
		})
	}
}

func TestArchivesAreBounded(t *testing.T) {
	for members, wantRefused := range map[string]bool{
		`"additional_files": "YWJj"`: true,
		additionalFiles(t, nsjail.File{Name: "a", Data: make([]byte, 10<<20)}):   false,
		additionalFiles(t, nsjail.File{Name: "a", Data: make([]byte, 10<<20+1)}): true,
	} {
		_, refused := Parse(params(t, members), false, testRules, testLanguages)
		wantEqual(t, refused["additional_files"] != nil, wantRefused)
	}
}

func TestUnzippedFilesKeepOnlyTheirExecuteBits(t *testing.T) {
	files, err := unzipFiles(zipOf(t,
		nsjail.File{Name: "a/b", Data: []byte("1"), Mode: 0o600},
		nsjail.File{Name: "main.c", Data: []byte("source_code takes its place")},
		nsjail.File{Name: "tool", Data: []byte("2"), Mode: 0o777 | fs.ModeSetuid},
	), "main.c")
	must(t, err)
	wantEqual(t, files, []nsjail.File{{Name: "a/b", Data: []byte("1"), Mode: 0o644}, {Name: "tool", Data: []byte("2"), Mode: 0o755}})
}
