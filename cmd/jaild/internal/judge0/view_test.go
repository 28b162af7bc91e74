package judge0

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/queue"
	"github.com/jail/jail/internal/jsonenc"
)

func finishedView(t *testing.T) *View {
	created := time.Date(2025, 1, 2, 4, 4, 5, 678_900_000, time.FixedZone("", 3600))
	return &View{
		Record:     queue.Record{ID: "id", State: queue.Done, CreatedAt: created, FinishedAt: created.Add(time.Second)},
		Submission: *submission(t, `"stdin": "", "command_line_arguments": "a", "cpu_time_limit": 0.25`),
		Outcome:    Outcome{StatusID: accepted, Stdout: []byte("<é>"), Stderr: []byte{}, ExitCode: new(0), Time: new(0.0123), WallTime: new(2.0), Memory: new(int64(900))},
		Languages:  testLanguages,
	}
}

func render(t *testing.T, v *View, list string, base64Encoded bool) string {
	t.Helper()
	fields, err := ParseFields(list)
	must(t, err)
	object, err := v.Render(fields, base64Encoded)
	must(t, err)
	text, err := jsonenc.Marshal(object)
	must(t, err)
	return string(text)
}

// defaultsInBase64 is also the body of a callback.
const defaultsInBase64 = `{"compile_output":null,"memory":900,"message":null,"status":{"id":3,"description":"Accepted"},"stderr":null,"stdout":"PMOpPg==","time":"0.012","token":"id"}`

func TestFieldsAreRenderedAsRailsDoes(t *testing.T) {
	v := finishedView(t)
	wantEqual(t, render(t, v, "", true), defaultsInBase64)
	wantEqual(t, render(t, v, " source_code, stdin,,command_line_arguments", true), `{"command_line_arguments":"a","source_code":"dHJ1ZQ==","stdin":""}`)
	wantEqual(t, render(t, v, "token,*", false), strings.ReplaceAll(`{"additional_files":null,"callback_url":null,"command_line_arguments":"a",
"compile_output":null,"compiler_options":null,"cpu_extra_time":"1.0","cpu_time_limit":"0.25","created_at":"2025-01-02T03:04:05.678Z",
"enable_network":false,"enable_per_process_and_thread_memory_limit":false,"enable_per_process_and_thread_time_limit":false,
"exit_code":0,"exit_signal":null,"expected_output":null,"finished_at":"2025-01-02T03:04:06.678Z","language":{"id":46,"name":"Bash (5.2)"},
"language_id":46,"max_file_size":1024,"max_processes_and_or_threads":60,"memory":900,"memory_limit":128000,"message":null,"number_of_runs":1,
"post_execution_filesystem":null,"redirect_stderr_to_stdout":false,"source_code":"true","stack_limit":64000,"status":{"id":3,"description":"Accepted"},"status_id":3,
"stderr":null,"stdin":"","stdout":"<é>","time":"0.012","token":"id","wall_time":"2.0","wall_time_limit":"10.0"}`, "\n", ""))
}

func TestAJobWithNoOutcomeHasTheStatusOfItsState(t *testing.T) {
	for state, id := range map[queue.State]string{queue.Queued: "1", queue.Running: "2", queue.Refused: "13", queue.Failed: "13", queue.Canceled: "13"} {
		v := &View{Record: queue.Record{State: state, Message: "why"}}
		wantEqual(t, render(t, v, "status_id,message,time,finished_at", false), `{"finished_at":null,"message":"why","status_id":`+id+`,"time":null}`)
	}
}

func TestBytesThatAreNotTextNeedBase64(t *testing.T) {
	v := finishedView(t)
	v.Outcome.Stderr = []byte{0xff}
	if _, err := v.Render(DefaultFields, false); !errors.Is(err, errNotText) {
		t.Errorf("got %v", err)
	}
	wantEqual(t, render(t, v, "stderr", true), `{"stderr":"/w=="}`)
	wantEqual(t, render(t, v, "stdout", false), `{"stdout":"<é>"}`)
}

func TestParseFields(t *testing.T) {
	if _, err := ParseFields("a,stdout,b"); err == nil || err.Error() != "invalid fields: [a, b]" {
		t.Errorf("got %v", err)
	}
	for list, want := range map[string]bool{"": false, "status,wall_time": false, "status,stdin": true, "language": true, "memory_limit": true, "*": true} {
		fields, err := ParseFields(list)
		must(t, err)
		if fields.NeedSubmission() != want {
			t.Errorf("NeedSubmission of %q is not %v", list, want)
		}
	}
}

func TestLanguagesAreThoseThatCanRun(t *testing.T) {
	var names []string
	for _, l := range Languages(testLanguages[:1]) {
		names = append(names, l.Name)
	}
	wantEqual(t, names, []string{"Bash (5.2)", "Executable", "Multi-file program", "Plain Text"})
	c, _ := Find(testLanguages, 50)
	wantEqual(t, c, Language{50, "C", "c", "main.c"})
	wantEqual(t, Languages(nil), []Language{}) // nil would be null in JSON
}
