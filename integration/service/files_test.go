package service_test

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestExecuteTakesVariables(t *testing.T) {
	d := marked("profile").start(t, "serve")
	const show = `echo "$MARK|$ODD|${EMPTY-unset}"`
	d.post(t, "/v1/execute", bash(show, "env", object{"MARK": "request", "ODD": "a=b {entry}\n$x", "EMPTY": ""})).
		want(t, 200, "stdout", "request|a=b {entry}\n$x|\n")
	d.post(t, "/v1/execute", bash(show)).want(t, 200, "stdout", "profile||unset\n", "files", absent)
	for _, env := range []any{object{"": "a"}, object{"A=B": "c"}, object{"A": "\x00"}, object{"A": 1}, []string{"A=B"}, object{"A": strings.Repeat("a", 33<<10)}} {
		d.post(t, "/v1/execute", bash("true", "env", env)).want(t, 422, "error.message", containing("env"))
	}
}

func namesIn(a answer) (names []string) {
	files, _ := a.at("files").([]any)
	for _, f := range files {
		names = append(names, f.(object)["name"].(string))
	}
	return names
}

func TestExecuteReturnsTheFilesThatMatch(t *testing.T) {
	d := serve(t)
	const tree = `mkdir -p r/s/t; touch a.xml b.txt '[x]' .hidden.xml r/c.xml r/s/t/d.xml r/s/e.log`
	for patterns, want := range map[string]string{
		"a.xml missing a.xml/x": "a.xml",
		"missing/*":             "",
		"*.xml ./a.*":           ".hidden.xml a.xml",
		"r/**/*.xml":            "r/c.xml r/s/t/d.xml",
		"**/**/s/**/?.[lm]og":   "r/s/e.log",
		"r/ !r/s/t":             "r/c.xml r/s/e.log",
		`\[x]`:                  "[x]",
		". !**/*.xml !*.sh":     "[x] b.txt r/s/e.log",
	} {
		a := d.post(t, "/v1/execute", bash(tree, "out", strings.Fields(patterns))).want(t, 200, "status", "ok", "omitted_files", absent)
		if got := strings.Join(namesIn(a), " "); got != want || a.at("files") == absent {
			t.Errorf("%s gave %q, want %q", patterns, got, want)
		}
	}
	for _, out := range [][]string{{"../a"}, {"/etc/passwd"}, {"!a/../../b"}, {""}, {"a\x00"}, {"[a"}, slices.Repeat([]string{"a"}, 33)} {
		d.post(t, "/v1/execute", bash("true", "out", out)).want(t, 422, "error.message", containing("out"))
	}
}

func TestFilesAreReturnedHoweverTheProgramEnds(t *testing.T) {
	d := serve(t)
	const write = `echo "<$SUITE/>" >a; printf '\377\0' >b; : >c; chmod +x c; `
	files := []object{{"name": "a", "content": "<é/>\n"}, {"name": "b", "content_base64": []byte{0xff, 0}}, {"name": "c", "content": "", "executable": true}}
	request := func(end string) object { return bash(write+end, "out", []string{"?"}, "env", object{"SUITE": "é"}) }
	for end, status := range map[string]string{"": "ok", "exit 1": "nonzero_exit", "kill -SEGV $$": "signaled", "yes": "output_limit"} {
		d.post(t, "/v1/execute", request(end)).want(t, 200, "status", status, "files", files)
	}
	job := d.post(t, "/v1/jobs", object{"execute": request("exit 1")}).want(t, 202)
	d.finishedJob(t, job.at("id")).want(t, 200, "result.files", files)
	if events := d.post(t, "/v1/execute", request(""), "Accept", "text/event-stream"); !strings.Contains(events.text, `"content":"<é/>\n"`) {
		t.Errorf("the events were %s", events.text)
	}
	d.post(t, "/v1/execute", bash("cat a && test -x c", "files", files)).want(t, 200, "status", "ok", "stdout", "<é/>\n")
}

func TestReturnedFilesAreRegularAndBounded(t *testing.T) {
	d := serve(t)
	host := t.TempDir()
	secret := harness.WriteFile(t, host, "secret", "canary")
	odd := fmt.Sprintf("mkdir o; cd o; ln -s %s link; ln -s %s dir; mkfifo fifo; truncate -s 1T sparse; echo kept >z", secret, host)
	d.post(t, "/v1/execute", bash(odd, "out", []string{"o", "o/dir/secret", "o/dir/*"})).
		want(t, 200, "files", []object{{"name": "o/z", "content": "kept\n"}}, "omitted_files", []string{"o/dir", "o/fifo", "o/link", "o/sparse"})

	const sized = "printf %0600d 0 >a; ln a b; printf %0400d 0 >c; echo >d"
	a := d.post(t, "/v1/execute", bash(sized, "out", []string{"?"}, "limits", object{"output_bytes": 1000}))
	a.want(t, 200, "status", "ok", "files.0.name", "a", "files.1.name", "c", "omitted_files", []string{"b", "d"})

	d.post(t, "/v1/execute", bash("touch f{1000..3100}", "out", []string{"f*"})).
		want(t, 200, "files.999.name", "f1999", "files.1000", absent, "omitted_files.0", "f2000", "omitted_files.1000", absent)
	d.post(t, "/v1/execute", bash(`touch $(printf %0247d 0){100..399}`, "out", []string{"0*"})).
		want(t, 200, "files.261.content", "", "files.262", absent, "omitted_files.37", containing("399"))
	d.post(t, "/v1/execute", bash(`deep=$(printf d/%.0s {1..70}); mkdir -p $deep; touch $deep/f d/f`, "out", []string{"d"})).
		want(t, 200, "files.0.name", "d/f", "files.1", absent, "omitted_files.0", containing("d/d/d"))
}

// filesystemOf unpacks a submission's post_execution_filesystem.
func filesystemOf(t *testing.T, a answer) map[string]string {
	t.Helper()
	text, _ := a.at("post_execution_filesystem").(string)
	data, err := base64.StdEncoding.DecodeString(text)
	harness.NoError(t, err)
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	harness.NoError(t, err)
	files := map[string]string{}
	for _, f := range archive.File {
		content, err := fs.ReadFile(archive, f.Name)
		harness.NoError(t, err)
		files[f.Name] = string(content)
	}
	return files
}

func TestSubmissionsReturnTheirFilesystem(t *testing.T) {
	d := serve(t, "--lang", "bash", "--lang", "c", "--max-output", "8k")
	const (
		script = "rm gone; echo more >>d/log; mkdir new; echo 1 >new/a; ln -s /etc/passwd link; printf %09999d 0 >large; exit 1"
		source = "#include <stdio.h>\nint main(void) { return fputs(\"1\", fopen(\"made\", \"w\")) < 0; }"
	)
	input := strings.Repeat("beyond --max-output ", 500)
	for name, c := range map[string]struct {
		submission object
		want       map[string]string
	}{
		"script": {
			bashSubmission(script, "additional_files", zipOf(t, "gone", "", "./d/log", "first\n", "input", input)),
			map[string]string{"script.sh": script, "d/log": "first\nmore\n", "new/a": "1\n", "input": input},
		},
		"compiled": {object{"language_id": 50, "source_code": source}, map[string]string{"main.c": source, "made": "1"}},
		"multi-file": {
			object{"language_id": 89, "additional_files": zipOf(t, "compile", "echo >[built]", "run", "echo >made")},
			map[string]string{"compile": "echo >[built]", "run": "echo >made", "made": "\n"},
		},
	} {
		for _, a := range []answer{d.post(t, waitForAll, c.submission).want(t, 201), d.finished(t, d.submit(t, c.submission))} {
			if got := filesystemOf(t, a); !maps.Equal(got, c.want) {
				t.Errorf("%s: got %.200q", name, got)
			}
		}
	}
	d.post(t, waitForAll, object{"language_id": 50, "source_code": "?"}).want(t, 201, "status.id", 6, "post_execution_filesystem", nil)
	d.post(t, "/submissions?wait=true", bashSubmission("true")).want(t, 201, "post_execution_filesystem", absent)
}
