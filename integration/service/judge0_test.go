package service_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jail/jail/integration/harness"
)

const waitForAll = "/submissions?wait=true&fields=*"

// zipOf takes pairs of a name and its content.
func zipOf(t *testing.T, pairs ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for pair := range slices.Chunk(pairs, 2) {
		file, err := archive.Create(pair[0])
		harness.NoError(t, err)
		_, err = file.Write([]byte(pair[1]))
		harness.NoError(t, err)
	}
	harness.NoError(t, archive.Close())
	return out.Bytes()
}

func TestJudge0Statuses(t *testing.T) {
	harness.Need(t, "gcc")
	d := serve(t, "--lang", "bash", "--lang", "c")
	echo, err := os.ReadFile("/usr/bin/echo")
	harness.NoError(t, err)
	cSource := func(code string, pairs ...any) object {
		return with(object{"language_id": 50, "source_code": code}, pairs...)
	}
	project := func(pairs ...string) object {
		return object{"language_id": 89, "additional_files": zipOf(t, pairs...), "command_line_arguments": "x"}
	}
	for name, c := range map[string]struct {
		submission object
		status     int
		want       []any
	}{
		"no output":    {bashSubmission("true"), 3, []any{"stdout", nil, "stderr", nil, "compile_output", nil, "message", nil, "exit_code", 0, "exit_signal", nil}},
		"right ends":   {bashSubmission("cat", "stdin", "a \nb\n\n", "expected_output", "a\r\nb"), 3, nil},
		"left ends":    {bashSubmission("echo ' a'", "expected_output", "a"), 4, nil},
		"empty answer": {bashSubmission("echo a", "expected_output", ""), 4, []any{"expected_output", ""}},
		"CPU time":     {bashSubmission("while :; do :; done", "cpu_time_limit", "0.05", "cpu_extra_time", 0.05), 5, []any{"message", "Time limit exceeded", "cpu_time_limit", "0.05"}},
		"extra time":   {bashSubmission("for ((i = 0; i < 50000; i++)); do :; done", "cpu_time_limit", 0.001, "cpu_extra_time", 5), 5, []any{"exit_code", 0}},
		"wall time":    {bashSubmission("sleep 600", "wall_time_limit", 1), 5, []any{"message", containing("wall clock")}},
		"compiler":     {cSource("nonsense"), 6, []any{"compile_output", containing("main.c"), "time", nil, "memory", nil}},
		"SIGSEGV":      {bashSubmission("kill -SEGV $$"), 7, []any{"exit_signal", 11, "exit_code", nil}},
		"output":       {bashSubmission("yes", "max_file_size", 1), 8, []any{"stdout", strings.Repeat("y\n", 512)}},
		"SIGFPE":       {bashSubmission("kill -FPE $$"), 9, nil},
		"SIGABRT":      {bashSubmission("kill -ABRT $$"), 10, nil},
		"exit":         {bashSubmission("exit 2"), 11, []any{"exit_code", 2, "message", "Exited with error status 2"}},
		"memory":       {bashSubmission("head -c 30M /dev/zero >big", "memory_limit", 8000), 12, []any{"message", "Memory limit exceeded"}},
		"no program":   {object{"language_id": 44, "source_code": "\x00\x00\x00\x00"}, 14, nil},
		"no loader":    {cSource("int main(void) {}", "compiler_options", "-Wl,--dynamic-linker=/missing"), 14, []any{"message", containing("/missing")}},
		"no shell": {
			bashSubmission(`printf '[%s]' "$@"`, "command_line_arguments", "a 'b c' \"\" $(id) `id` ; > * \\'"), 3,
			[]any{"stdout", "[a][b c][][$(id)][`id`][;][>][*][']"},
		},
		"compiler options": {cSource("#include <stdio.h>\nint main(void) { puts(S); }", "compiler_options", `'-DS="$(id) ;"'`), 3, []any{"stdout", "$(id) ;\n"}},
		"one stream":       {bashSubmission("echo a; echo b >&2; echo c", "redirect_stderr_to_stdout", true), 3, []any{"stdout", "a\nb\nc\n", "stderr", nil}},
		"several runs":     {bashSubmission("cat", "stdin", 7, "expected_output", "7", "number_of_runs", 3, "memory_limit", nil, "unknown", 1), 3, []any{"number_of_runs", 3}},
		"files":            {bashSubmission("cat d/e", "additional_files", zipOf(t, "d/e", "f", "script.sh", "exit 1")), 3, []any{"stdout", "f"}},
		"text":             {object{"language_id": "43", "source_code": "$HOME"}, 3, []any{"stdout", "$HOME", "language.name", "Plain Text"}},
		"project":          {project("compile", "echo built; echo made >out\r\n", "run", "\ufeffcat out\r\necho $1\r\n"), 3, []any{"stdout", "made\nx\n", "compile_output", "built\n"}},
		"broken project":   {project("compile", "echo no; exit 1", "run", ""), 6, []any{"compile_output", "no\n"}},
		"no run script":    {project("other", ""), 13, []any{"message", containing("no script named run")}},
	} {
		t.Run(name, func(t *testing.T) {
			d.post(t, waitForAll, c.submission).want(t, 201, append(c.want, "status.id", c.status, "status_id", c.status)...)
			d.finished(t, d.submit(t, c.submission)).want(t, 200, append(c.want, "status.id", c.status)...)
		})
	}
	d.post(t, waitForAll+"&base64_encoded=true", object{"language_id": 44, "source_code": echo, "command_line_arguments": "hi"}).want(t, 201, "stdout", []byte("hi\n"))
}

func TestJudge0Protocol(t *testing.T) {
	d := serve(t)
	d.get(t, "/about").want(t, 200, "version", "1.13.1")
	d.get(t, "/statuses").want(t, 200, "2", object{"id": 3, "description": "Accepted"}, "13.id", 14)
	d.get(t, "/languages/").want(t, 200, "0.id", 46, "0.name", containing("Bash ("), "4", absent)
	d.get(t, "/languages/all").want(t, 200, "0.is_archived", false)
	d.get(t, "/languages/46").want(t, 200, "source_file", "script.sh")
	d.get(t, "/languages/71").want(t, 404)
	info := d.get(t, "/config_info").want(t, 200, "cpu_time_limit", 5, "max_cpu_time_limit", 60, "max_max_file_size", 4096,
		"max_queue_size", 100, "max_submission_batch_size", 20, "allow_enable_network", false, "enable_callbacks", false)
	if keys := len(info.json.(object)); keys != 39 {
		t.Errorf("/config_info has %d keys, and Judge0's has 39", keys)
	}
	d.get(t, "/submissions").want(t, 403)
	d.get(t, "/system_info").want(t, 200, "CPU(s)", fmt.Sprint(runtime.NumCPU()))
	d.post(t, "//submissions?wait=true", bashSubmission("echo hi")).want(t, 201, "stdout", "hi\n")

	waited := d.post(t, "/submissions/?wait=true", bashSubmission("echo hi")).want(t, 201, "stdout", "hi\n", "status.description", "Accepted")
	if len(waited.json.(object)) != 8 || !regexp.MustCompile(`"memory":[1-9]\d*,.*"time":"\d+\.\d+"`).MatchString(waited.text) {
		t.Errorf("the default fields are %s", waited.text)
	}
	token := waited.at("token").(string)
	d.get(t, "/submissions/"+token).want(t, 200, "stdout", "hi\n", "time", waited.at("time"))
	d.get(t, "/submissions/"+token+"?fields=source_code,status_id&base64_encoded=true").want(t, 200, "source_code", []byte("echo hi"), "status_id", 3, "token", absent)
	d.get(t, "/submissions/"+token+"?fields=stdout,nonsense").want(t, 400, "error", "invalid fields: [nonsense]")
	d.get(t, "/submissions/00000000-0000-4000-8000-000000000000").want(t, 404)
	d.get(t, "/v1/jobs/"+token).want(t, 404)

	const form = "application/x-www-form-urlencoded"
	d.post(t, waitForAll, "language_id=46&source_code=echo+a%26%26true", "Content-Type", form).want(t, 201, "stdout", "a\n")
	d.post(t, waitForAll, "language_id=46&source_code=cat&stdin=%ff", "Content-Type", form).want(t, 400, "error", containing(`"stdin" is not UTF-8`))
	d.post(t, waitForAll, bashSubmission("echo b"), "Content-Type", form).want(t, 201, "stdout", "b\n")
	d.post(t, waitForAll+"&base64_encoded=true", bashSubmission("Y2\nF0\n", "stdin", "/w==\n")).want(t, 201, "stdout", []byte{0xff})
	binary := d.post(t, waitForAll, bashSubmission(`printf '\xff'`)).want(t, 201, "error", containing("base64_encoded=true")).at("token").(string)
	d.get(t, "/submissions/"+binary).want(t, 400, "error", containing("UTF-8"))

	d.post(t, "/submissions", object{}).want(t, 422, "source_code", []string{"can't be blank"}, "language_id", []string{"can't be blank"})
	d.post(t, "/submissions?base64_encoded=true", bashSubmission("echo *")).want(t, 422, "source_code", []string{"is not base64"})
	for _, c := range []struct {
		key    string
		value  any
		reason containing
	}{
		{"language_id", 150000, "language with id 150000 doesn't exist"},
		{"wall_time_limit", 61, "must be less than or equal to 60"},
		{"memory_limit", 2047, "must be greater than or equal to 2048"},
		{"cpu_time_limit", "NaN", "is not a number"},
		{"number_of_runs", 21, "20"},
		{"stdin", []int{}, "neither text"},
		{"compiler_options", "-O2", "only allowed for compiled"},
		{"command_line_arguments", "'", "not closed"},
		{"command_line_arguments", strings.Repeat("a", 513), "too long"},
		{"enable_network", true, "granted no hosts"},
		{"callback_url", "http://" + d.address + "/healthz", "granted"},
		{"additional_files", []byte("no zip"), "zip"},
		{"additional_files", zipOf(t, "../a", ""), "within the archive"},
		{"additional_files", zipOf(t, "a", strings.Repeat("0", 10<<20+1)), "unpacks to more than"},
	} {
		d.post(t, "/submissions", bashSubmission("true", c.key, c.value)).want(t, 422, c.key+".0", c.reason)
	}

	batch := d.post(t, "/submissions/batch", object{"submissions": []object{bashSubmission("echo 1"), {"language_id": 46}, bashSubmission("echo 3")}}).
		want(t, 201, "1.source_code.0", "can't be blank")
	first, third := batch.at("0.token").(string), batch.at("2.token").(string)
	d.finished(t, first)
	d.finished(t, third)
	d.get(t, "/submissions/batch?tokens="+third+",unknown,"+first).want(t, 200, "submissions.0.stdout", "3\n", "submissions.1", nil, "submissions.2.stdout", "1\n")
	d.post(t, "/submissions/batch", object{"submissions": []object{{}}}).want(t, 422, "0.language_id.0", "can't be blank")
	d.post(t, "/submissions/batch", object{"submissions": make([]object, 21)}).want(t, 400, "error", containing("20"))
	d.get(t, "/submissions/batch").want(t, 400, "error", containing("at least one"))
}

func TestASubmissionCanBeReadAsSoonAsItIsAnswered(t *testing.T) {
	d := serve(t)
	slowToStore := bashSubmission("echo hi", "stdin", strings.Repeat("a", 2<<20))
	for range 10 {
		token := d.post(t, "/submissions?wait=true", slowToStore).want(t, 201).at("token").(string)
		d.get(t, "/submissions/"+token).want(t, 200, "stdout", "hi\n")
	}
}

func TestAnsweredSubmissionsAreStoredBeforeTheExit(t *testing.T) {
	data := t.TempDir()
	d := serve(t, "--data", data, "--drain", "1m")
	token := d.post(t, "/submissions?wait=true", bashSubmission("echo hi", "stdin", strings.Repeat("a", 6<<20))).want(t, 201).at("token").(string)
	d.stop(t)
	serve(t, "--data", data).get(t, "/submissions/"+token).want(t, 200, "stdout", "hi\n")
}

func TestJudge0Workers(t *testing.T) {
	t.Parallel()
	_, url := startNATS(t, t.TempDir(), "-1")
	for _, args := range [][]string{nil, {"--nats", url}} {
		d := serve(t, append(args, "--concurrency", "1", "--max-timeout", "10m")...)
		harness.Eventually(t, "a worker is idle", func() bool { return d.get(t, "/workers").want(t, 200, "0.working", 0).at("0.idle") == 1.0 })
		for range 3 {
			d.post(t, "/v1/jobs", object{"execute": endless()}).want(t, 202)
		}
		d.awaitMetric(t, "jaild_jobs_running", 1)
		d.get(t, "/workers").want(t, 200, "0", object{"queue": "1.13.1", "size": 2, "available": 1, "idle": 0, "working": 1, "paused": 0, "failed": 0})
	}
}

// A receiver is a server of the test's own, which notes what reaches it.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	received []answer // text holds the method and path
}

// newReceiver answers with the status that its path names, or else 200.
func newReceiver(t *testing.T, redirectTo string) *receiver {
	r := new(receiver)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		a := answer{text: request.Method + " " + request.URL.Path}
		_ = json.NewDecoder(request.Body).Decode(&a.json) // a GET has none
		r.mu.Lock()
		r.received = append(r.received, a)
		r.mu.Unlock()
		status := http.StatusOK
		_, _ = fmt.Sscanf(request.URL.Path, "/%d", &status)
		w.Header().Set("Location", redirectTo)
		w.WriteHeader(status)
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) host() string { return r.Listener.Addr().String() }

func (r *receiver) got(request string) []answer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.received), func(a answer) bool { return !strings.HasPrefix(a.text, request) })
}

func TestCallbacksReachOnlyGrantedHosts(t *testing.T) {
	other := newReceiver(t, "")
	granted := newReceiver(t, other.URL)
	otherByName := strings.Replace(other.host(), "127.0.0.1", "localhost", 1)
	d := serve(t, "--allow-callback", granted.host(), "--allow-callback", otherByName)
	d.post(t, "/submissions", bashSubmission("true", "callback_url", other.URL)).want(t, 422)
	d.post(t, "/submissions", bashSubmission("true", "callback_url", "ftp://"+granted.host())).want(t, 422)
	token := d.post(t, waitForAll, bashSubmission("echo hi", "callback_url", granted.URL+"/200")).want(t, 201, "stdout", "hi\n").at("token")
	for _, url := range []string{granted.URL + "/500", granted.URL + "/307", "http://" + otherByName} {
		d.submit(t, bashSubmission("true", "callback_url", url))
	}
	d.awaitMetric(t, "jaild_queue_jobs", 0)
	for request, want := range map[string]int{"PUT /200": 1, "PUT /500": 3, "PUT /307": 1} {
		if got := len(granted.got(request)); got != want {
			t.Fatalf("%s came %d times, want %d", request, got, want)
		}
	}
	granted.got("PUT /200")[0].want(t, 0, "token", token, "stdout", []byte("hi\n"), "status.id", 3)
	d.await(t, "resolves to a private address")
	if got := other.got(""); len(got) > 0 {
		t.Errorf("an address that is not granted got %v", got)
	}
}

func TestARelayServesAClientThatIgnoresTheProxy(t *testing.T) {
	harness.Need(t, "curl")
	granted := newReceiver(t, "")
	d := serve(t, "--lang", "bash", "--allow-host", granted.host(), "--net", "relay")
	direct := "curl -s --noproxy '*' -o /dev/null -w '%{http_code}' " + granted.URL
	d.post(t, "/v1/execute", bash(direct, "network", true)).want(t, 200, "stdout", "200")
	d.post(t, "/v1/execute", bash(direct)).want(t, 200, "stdout", "000")
}

func TestNetworkReachesOnlyGrantedHosts(t *testing.T) {
	harness.Need(t, "python3")
	granted, other := newReceiver(t, ""), newReceiver(t, "")
	d := serve(t, "--lang", "python", "--allow-host", granted.host())
	fetch := func(r *receiver) string {
		return fmt.Sprintf("import urllib.request\nprint(urllib.request.urlopen(%q).status)", r.URL)
	}
	d.post(t, waitForAll, object{"language_id": 71, "source_code": fetch(granted)}).want(t, 201, "status.id", 11)
	d.post(t, waitForAll, object{"language_id": 71, "source_code": fetch(granted), "enable_network": true}).want(t, 201, "stdout", "200\n")
	d.post(t, "/v1/execute", object{"language": "python", "code": fetch(other), "network": true}).want(t, 200, "refused_hosts", []string{other.host()})
	if len(granted.got("")) != 1 || len(other.got("")) != 0 {
		t.Errorf("the granted host got %v, and the other %v", granted.got(""), other.got(""))
	}
}
