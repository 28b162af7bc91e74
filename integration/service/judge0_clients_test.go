package service_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// standIn is a language whose programs print its name and the name of their file.
func standIn(name, extension, more string) string {
	return fmt.Sprintf("%s\n[source]\nextensions = [%q]\nrun = ['echo', %q, '{entry}']\n", more, extension, name)
}

func (d *daemon) wantID(t *testing.T, id int, profile, file string) {
	t.Helper()
	d.post(t, waitForAll, object{"language_id": id, "source_code": "source"}).want(t, 201, "stdout", profile+" /box/"+file+"\n", "language.id", id)
	d.get(t, fmt.Sprint("/languages/", id)).want(t, 200, "source_file", file)
}

func (d *daemon) listedIDs(t *testing.T, headers ...string) (ids []int) {
	t.Helper()
	for _, l := range d.get(t, "/languages", headers...).want(t, 200).json.([]any) {
		ids = append(ids, int(l.(object)["id"].(float64)))
	}
	slices.Sort(ids)
	return ids
}

// Clients have these ids built in, so none may change its meaning. The profiles here
// have no judge0 table, and extend nothing.
func TestAProfileHasTheUsualIDsOfItsName(t *testing.T) {
	usual := []struct {
		profile, file string
		ids           []int
	}{
		{"c", "main.c", []int{48, 49, 50, 103}}, {"cpp", "main.cpp", []int{52, 53, 54, 105}},
		{"go", "main.go", []int{60, 95, 107}}, {"java", "Main.java", []int{4, 62, 91}},
		{"javascript", "script.js", []int{63, 102}}, {"php", "script.php", []int{68, 98}},
		{"python", "script.py", []int{10, 25, 33, 71, 92, 100, 113}}, {"ruby", "script.rb", []int{72}},
		{"rust", "main.rs", []int{73, 108}}, {"typescript", "script.ts", []int{74, 101}},
		{"csharp", "Main.cs", []int{29, 51}}, {"lua", "script.lua", []int{64}}, {"python2", "script.py", []int{70}},
		{"clang", "main.c", []int{75, 110}}, {"clang-cpp", "main.cpp", []int{76}}, {"kotlin", "Main.kt", []int{78, 111}},
		{"sqlite", "script.sql", []int{82}}, {"perl", "script.pl", []int{85}},
	}
	own := setup{profiles: map[string]string{}}
	var flags []string
	for _, u := range usual {
		own.profiles[u.profile] = standIn(u.profile, u.file[strings.Index(u.file, "."):], "")
		flags = append(flags, "--lang", u.profile)
	}
	d := own.start(t, "serve", flags...)
	listed := d.listedIDs(t)
	for _, u := range usual {
		for _, id := range u.ids {
			d.wantID(t, id, u.profile, u.file)
			if !slices.Contains(listed, id) {
				t.Errorf("%d is not listed", id)
			}
		}
	}
	d.post(t, waitForAll, object{"language_id": 61, "source_code": "source"}).want(t, 422, "language_id.0", containing("doesn't exist"))
}

func TestAnOperatorAddsAndRemapsIDs(t *testing.T) {
	own := setup{profiles: map[string]string{
		"c":       standIn("c", ".c", "judge0.ids = [1000]"),
		"old":     standIn("old", ".c", "judge0 = {ids = [49, 2000], name = 'Old C', source_file = 'prog.c'}"),
		"variant": "extends = 'old'\nsource.run = ['echo', 'variant', '{entry}']",
		"rival":   "extends = 'variant'\njudge0.ids = [2000]",
	}}
	d := own.start(t, "serve", "--lang", "variant", "--lang", "old", "--lang", "c")
	d.wantID(t, 49, "old", "prog.c")
	d.wantID(t, 2000, "old", "prog.c")
	d.wantID(t, 50, "c", "main.c")
	d.wantID(t, 1000, "c", "main.c")
	d.get(t, "/languages/49").want(t, 200, "name", "Old C")
	d.get(t, "/v1/languages").want(t, 200, "languages.1.judge0.ids", []int{49, 2000}, "languages.2.judge0", absent)
	if got := d.listedIDs(t); !slices.Equal(got, []int{48, 49, 50, 103, 1000, 2000}) {
		t.Errorf("the ids are %v", got)
	}
	own.start(t, "serve", "--lang", "rival").wantID(t, 2000, "variant", "prog.c")
	launch(t, own.command(t, "serve", "--lang", "old", "--lang", "rival")).refuses(t, "have 2000 in judge0.ids")
}

func TestAQueuedSubmissionKeepsItsLanguage(t *testing.T) {
	own := setup{profiles: map[string]string{"other": standIn("other", ".sh", "judge0.ids = [46]")}}
	flags := []string{"--lang", "bash", "--data", t.TempDir(), "--concurrency", "1", "--max-timeout", "10m"}
	d := own.start(t, "serve", flags...)
	d.later(t.Context(), "/v1/execute", endless())
	d.awaitMetric(t, "jaild_jobs_running", 1)
	token := d.submit(t, bashSubmission("echo bash"))
	d.stop(t)
	d = own.start(t, "serve", append(flags, "--add-lang", "other")...)
	d.finished(t, token).want(t, 200, "stdout", "bash\n")
	d.wantID(t, 46, "other", "main.sh")
}

func TestAnIDCanBeCompiledAsJudge0Does(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "g++")
	own := setup{profiles: map[string]string{"cpp14": `extends = "cpp"
judge0.ids = [52, 53, 54]
compile.command = ["{cc}", "-std=gnu++14", "-o", "a.out", "{sources}", "{compiler_flags}"]`}}
	d := own.start(t, "serve", "--lang", "cpp", "--add-lang", "cpp14")
	const source = "#include <array>\nusing namespace std;\nint size;\nint main() { return size; }"
	d.post(t, waitForAll, object{"language_id": 54, "source_code": source}).want(t, 201, "status.id", 3, "language.name", containing("C++ ("))
	d.post(t, waitForAll, object{"language_id": 105, "source_code": source}).want(t, 201, "status.id", 6, "compile_output", containing("ambiguous"))
}

func TestALanguageIsAddedToTheUsualOnes(t *testing.T) {
	own := marked("mine")
	own.usualLanguages = true
	own.profiles["added"], own.profiles["unnamed"] = standIn("added", ".a", ""), standIn("unnamed", ".u", "")
	d := own.start(t, "serve", "--add-lang", "added", "--add-lang", "bash")
	d.post(t, "/v1/execute", object{"language": "added", "code": "source"}).want(t, 200, "stdout", "added /box/main.a\n")
	d.post(t, "/v1/execute", bash("echo $MARK")).want(t, 200, "stdout", "mine\n")
	d.post(t, "/v1/execute", object{"language": "python", "code": "print(1)"}).want(t, 200, "stdout", "1\n")
	d.post(t, "/v1/execute", object{"language": "unnamed", "code": "source"}).want(t, 422, "error.message", containing("[added, bash, c"))
	refuses(t, "--add-lang: the profile curl is no language", "serve", "--add-lang", "curl")
}

func TestTheSDKsDefaultLanguageIsPython(t *testing.T) {
	d := serve(t, "--lang", "python")
	sdk := []string{"X-Judge0-App", "Judge0 Python SDK"}
	if forSDK, forOthers := d.listedIDs(t, sdk...), d.listedIDs(t); forSDK[0] != -1 || !slices.Equal(forSDK[1:], forOthers) {
		t.Errorf("the SDK gets %v, and others %v", forSDK, forOthers)
	}
	python := object{"language_id": -1, "source_code": "print(1)"}
	d.finished(t, d.post(t, "/submissions", python, sdk...).want(t, 201).at("token").(string)).want(t, 200, "stdout", "1\n")
	d.post(t, "/submissions/batch", object{"submissions": []object{python}}, sdk...).want(t, 201)
	d.post(t, "/submissions", python).want(t, 422)
	d.post(t, waitForAll, object{"language_id": -1, "source_code": "void main() {}"}, sdk...).want(t, 201, "message", containing("run as Python"))
	d.post(t, waitForAll, object{"language_id": -1, "source_code": "1/0"}, sdk...).want(t, 201, "message", "Exited with error status 1")
}

func TestParametersAreReadAsRailsReadsThem(t *testing.T) {
	d := serve(t)
	const form = "application/x-www-form-urlencoded"
	encoded := base64.StdEncoding.EncodeToString([]byte("echo hi"))
	hi := object{"stdout": []byte("hi\n")}
	wantOnly := func(a answer, status int, want object) {
		t.Helper()
		answer{status: a.status, text: a.text, json: object{"all": a.json}}.want(t, status, "all", want)
	}
	wantOnly(d.post(t, "/submissions", bashSubmission(encoded, "base64_encoded", "true", "wait", "true", "fields", "stdout")), 201, hi)
	wantOnly(d.post(t, "/submissions", "language_id=46&source_code=ZWNobyBoaQ&base64_encoded=true&wait=true&fields=stdout", "Content-Type", form), 201, hi)
	var body bytes.Buffer
	w := multipart.NewWriter(&body)
	for pair := range slices.Chunk([]string{"language_id", "46", "source_code", encoded, "base64_encoded", "true", "wait", "true"}, 2) {
		harness.NoError(t, w.WriteField(pair[0], pair[1]))
	}
	harness.NoError(t, w.Close())
	wantOnly(d.post(t, "/submissions?fields=stdout", body.String(), "Content-Type", w.FormDataContentType()), 201, hi)
	d.post(t, "/submissions", body.String()[:100], "Content-Type", w.FormDataContentType()).want(t, 400, "error", containing("not a form"))

	d.post(t, "/submissions?wait=true&language_id=46&source_code=cat;echo+2&stdin=0&stdin=1", nil).want(t, 201, "stdout", "12\n")
	d.post(t, "/submissions?wait=true&base64_encoded=false&stdin=url", bashSubmission("cat", "stdin", "body", "base64_encoded", "true")).want(t, 201, "stdout", "url")
	d.post(t, "/submissions?wait=false", bashSubmission("true", "wait", "true")).want(t, 201, "status", absent)
	d.post(t, "/submissions?wait=true", bashSubmission("echo hi", "base64_encoded", true)).want(t, 201, "stdout", "hi\n")
	d.post(t, "/submissions?stdin=%", bashSubmission("true")).want(t, 400, "error", containing("query"))
	d.post(t, "/submissions", strings.Repeat("a=&", 1001), "Content-Type", form).want(t, 400, "error", containing("1000 fields"))

	token := d.post(t, "/submissions/batch", object{"base64_encoded": "true", "submissions": []object{bashSubmission(encoded)}}).want(t, 201).at("0.token").(string)
	d.finished(t, token)
	asked := object{"tokens": token, "fields": "stdout", "base64_encoded": "true"}
	wantOnly(d.do(t, http.MethodGet, "/submissions/"+token, asked), 200, hi)
	wantOnly(d.do(t, http.MethodGet, "/submissions/batch", asked), 200, object{"submissions": []object{hi}})
	const one = "submissions[][language_id]=46&submissions[][source_code]=echo+"
	batch := d.post(t, "/submissions/batch", one+"1&"+one+"2", "Content-Type", form).want(t, 201, "2", absent)
	d.finished(t, batch.at("1.token").(string)).want(t, 200, "stdout", "2\n")
}

func TestAFullHeapIsOutOfMemory(t *testing.T) {
	d := serve(t, "--lang", "python", "--lang", "bash")
	const huge = "print('started', flush=True)\nbytearray(1 << 60)"
	for _, redirected := range []bool{false, true} {
		d.post(t, waitForAll, object{"language_id": 71, "source_code": huge, "redirect_stderr_to_stdout": redirected}).
			want(t, 201, "status.id", 12, "message", "Memory limit exceeded", "exit_code", 1)
	}
	d.post(t, waitForAll, object{"language_id": 71, "source_code": "try: bytearray(1 << 60)\nexcept MemoryError: 1/0"}).want(t, 201, "status.id", 11)
	d.post(t, waitForAll, object{"language_id": 71, "source_code": "import sys; print('MemoryError', file=sys.stderr)"}).want(t, 201, "status.id", 3)
	d.post(t, waitForAll, bashSubmission("echo MemoryError >&2; exit 1")).want(t, 201, "status.id", 11)
}

func TestJavasFullHeapIsOutOfMemory(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "javac")
	d := serve(t, "--lang", "java")
	const source = "class Main { public static void main(String[] a) { int[] all = new int[Integer.parseInt(a[0])]; } }"
	for size, status := range map[string]int{"100000000": 12, "-1": 11} {
		d.post(t, waitForAll, object{"language_id": 62, "source_code": source, "command_line_arguments": size}).want(t, 201, "status.id", status)
	}
}
