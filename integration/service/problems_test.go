package service_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// A tree has the content of each file by its path. Content that starts with "-> " is a link's target.
type tree map[string]string

// zip does not compress, so that a test knows the size and can find the content.
func (files tree) zip(t *testing.T) string {
	t.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &zip.FileHeader{Name: name}
		content, isLink := strings.CutPrefix(files[name], "-> ")
		if isLink {
			header.SetMode(fs.ModeSymlink | 0o777)
		}
		w, err := archive.CreateHeader(header)
		harness.NoError(t, err)
		_, err = w.Write([]byte(content))
		harness.NoError(t, err)
	}
	harness.NoError(t, archive.Close())
	return out.String()
}

// saying is a problem of three tests, whose input and answer are all that word.
func saying(word string) tree {
	return tree{"1.in": word, "1.ans": word, "2.in": word, "2.ans": word, "3.in": word, "3.ans": word}
}

// padded is saying with a file of that size, which is no test.
func padded(word string, size int) tree {
	files := saying(word)
	files["statement.pdf"] = strings.Repeat("x", size)
	return files
}

// startWithProblems gives a jaild a cache of problems of its own, unless args name one.
func startWithProblems(t *testing.T, verb string, args ...string) *daemon {
	t.Helper()
	if !slices.Contains(args, "--problem-dir") {
		args = append(slices.Clip(args), "--problem-dir", t.TempDir())
	}
	return setup{}.start(t, verb, args...)
}

// put takes an id that may have a query.
func (d *daemon) put(t *testing.T, id string, files tree) answer {
	t.Helper()
	return d.do(t, http.MethodPut, "/v1/problems/"+id, files.zip(t), "Content-Type", "application/zip")
}

func (d *daemon) solve(t *testing.T, id, code string, pairs ...any) answer {
	t.Helper()
	return d.post(t, "/v1/judge", with(bash(code, "problem", id), pairs...))
}

func TestAProblemIsStoredReplacedAndRemoved(t *testing.T) {
	t.Parallel()
	args := []string{"--data", t.TempDir()}
	d := startWithProblems(t, "serve", args...)
	d.get(t, "/v1/problems/sum").want(t, 404)
	first := d.put(t, "sum", saying("a")).want(t, 201, "id", "sum", "tests", []string{"1", "2", "3"}, "warnings", []string{},
		"limits", object{"timeout_ms": 5000, "cpu_time_ms": 2000, "memory_bytes": 256 << 20, "output_bytes": 4 << 20, "pids": 128})
	if got := d.get(t, "/v1/problems/sum").want(t, 200); got.text != first.text {
		t.Errorf("GET gives %s, and PUT gave %s", got.text, first.text)
	}
	d.solve(t, "sum", "echo a").want(t, 200, "verdict", "AC", "tests.2.name", "3", "problem_version", first.at("version"))
	d.solve(t, "sum", "echo b", "fail_fast", true).want(t, 200, "verdict", "WA", "tests.1", absent)
	d.solve(t, "sum", "echo aaaa", "limits", object{"output_bytes": 2}).want(t, 200, "verdict", "OLE")
	d.put(t, "sum", saying("a")).want(t, 200, "version", first.at("version"))
	if d.put(t, "sum?cpu_time_ms=3000", saying("a")).want(t, 200, "limits.timeout_ms", 7000).at("version") == first.at("version") {
		t.Error("the settings are no part of the version")
	}
	second := d.put(t, "sum", saying("b")).want(t, 200).at("version")

	d.kill()
	d = startWithProblems(t, "serve", args...) // with an empty cache
	job := d.post(t, "/v1/jobs", object{"judge": bash("echo b", "problem", "sum")}).want(t, 202)
	d.finishedJob(t, job.at("id")).want(t, 200, "result.verdict", "AC", "result.problem_version", second)
	if d.metric(t, `jaild_requests_total{code="200",route="GET /v1/jobs/{id}"}`) == 0 || strings.Contains(d.get(t, "/metrics").text, `sum"`) {
		t.Error("the metrics are not labelled by the route alone")
	}

	d.do(t, http.MethodDelete, "/v1/problems/sum", nil).want(t, 200, "id", "sum")
	d.do(t, http.MethodDelete, "/v1/problems/sum", nil).want(t, 404)
	d.get(t, "/v1/problems/sum").want(t, 404)
	d.solve(t, "sum", "echo b").want(t, 422, "error.message", containing(`no problem "sum"`))
	d.post(t, "/v1/jobs", object{"judge": bash("echo b", "problem", "sum")}).want(t, 422)
	d.put(t, "sum", saying("c")).want(t, 201)
	if allowed := d.post(t, "/v1/problems/sum", "").want(t, 405).header.Get("Allow"); allowed != "GET, PUT, DELETE" {
		t.Errorf("the route allows %s", allowed)
	}
}

func TestABadUploadLeavesTheOldProblemWhole(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	d := startWithProblems(t, "serve", "--problem-dir", dir, "--lang", "bash", "--lang", "c",
		"--max-problem", "3m", "--problem-storage", "4m", "--problem-cache", "5m", "--max-timeout", "20s")
	version := d.put(t, "p", padded("a", 1500<<10)).want(t, 201).at("version")
	good := saying("right").zip(t)
	withPair := func(files tree) string {
		maps.Copy(files, saying("b"))
		return files.zip(t)
	}
	kattis := func(settings string, more tree) string {
		files := tree{"problem.yaml": settings, "data/secret/1.in": "", "data/secret/1.ans": ""}
		maps.Copy(files, more)
		return files.zip(t)
	}
	for _, c := range []struct {
		query, body string
		status      int
		reason      containing
	}{
		{"", "", 400, "empty"},
		{"", "1 2\n", 422, "not a usable zip"},
		{"", good[:len(good)-30], 422, "not a usable zip"},
		{"", strings.Replace(good, "right", "wrong", 1), 422, `"1.ans" is damaged`},
		{"", withPair(tree{"../up": ""}), 422, "not a path within"},
		{"", withPair(tree{strings.Repeat("n", 300): ""}), 422, "too long a name"},
		{"", tree{"1.in": "", "1.ans": "-> /etc/hostname"}.zip(t), 422, "1.ans"},
		{"", tree{"1.in": ""}.zip(t), 422, "1.in"},
		{"", tree{"readme.txt": ""}.zip(t), 422, "no tests"},
		{"", padded("b", 3<<20).zip(t), 413, "--max-problem"},
		{"", padded("b", 2800<<10).zip(t), 507, "--problem-storage"},
		{"", withPair(tree{"checker.c": ""}), 422, "checker=FILE"},
		{"", kattis("limits: {memory: 1024}", nil), 422, "memory limit is 1 GiB, and the service allows 512 MiB (--max-memory)"},
		{"", kattis("limits: {output: 5}", nil), 422, "--max-output"},
		{"", kattis("", tree{".timelimit": "21"}), 422, "--max-timeout"},
		{"", kattis("validation: custom", tree{"output_validators/v/v.py": "exit(42)"}), 422, "python"},
		{"?checker=c.py", withPair(tree{"c.py": ""}), 422, "python"},
		{"?checker=c.c", withPair(tree{"c.c": "#error broken"}), 422, "broken"},
		{"?time_factor=/etc/passwd=2", good, 422, "must be one of [bash, c]"},
		{"?testset=pretests", good, 422, "Polygon"},
		{"?checker=none.c", good, 422, "none.c"},
		{"?checker=../../../zip", good, 422, "checker"},
		{"?grader=/etc/hostname", good, 422, "grader"},
		{"?cheker=c.c", good, 422, "the known ones are checker"},
		{"?checker=a&checker=b", good, 422, "more than once"},
		{"?tolerance=nan", good, 422, "above 0"},
		{"?points=30", good, 422, "FOLDER=POINTS"},
		{"?output_only=yes", good, 422, "true or false"},
		{"?memory_bytes=9999999999", good, 422, "memory_bytes is 9999999999"},
		{"?time_factor=bash=11", good, 422, "--max-timeout"},
		{"?a=%zz", good, 400, "malformed"},
	} {
		got := d.do(t, http.MethodPut, "/v1/problems/p"+c.query, c.body)
		if got.status != c.status || !strings.Contains(fmt.Sprint(got.at("error.message")), string(c.reason)) || strings.Contains(got.text, dir) {
			t.Errorf("got %d %.300s, want %d %q", got.status, got.text, c.status, c.reason)
		}
	}
	for _, id := range []string{".hidden", "a%2Fb", "a%20b", "%C3%A4", "*", strings.Repeat("a", 129)} {
		d.put(t, id, saying("b")).want(t, 422, "error.message", containing("no problem's id"))
	}
	d.solve(t, "p", "echo a", "tests", []object{{"answer": ""}}).want(t, 422, "error.message", containing("not both"))
	d.get(t, "/v1/problems/p").want(t, 200, "version", version)
	d.solve(t, "p", "echo a").want(t, 200, "verdict", "AC", "problem_version", version)
}

func TestAStoredPackageKeepsItsLimitsAndPoints(t *testing.T) {
	t.Parallel()
	d := startWithProblems(t, "serve")
	// The example in Python would make the time limit longer, if --lang did not keep it from running.
	files := tree{
		"p/problem.yaml":                  "problem_format_version: 2025-09\ntype: scoring\nname: P\nlimits: {time_resolution: 7}\n",
		"p/data/secret/a/test_group.yaml": "max_score: 30", "p/data/secret/a/1.in": "1", "p/data/secret/a/1.ans": "1",
		"p/data/secret/b/test_group.yaml": "max_score: 70", "p/data/secret/b/1.in": "2", "p/data/secret/b/1.ans": "-> 1.in",
		"p/output_validator/v.sh":     `[ "$(cat)" = "$(cat "$2")" ] && exit 42; exit 43`,
		"p/submissions/accepted/a.sh": "cat",
		"p/submissions/accepted/b.py": "while True: pass",
		"p/problem.pdf":               "-> ../../statement.pdf",
		"__MACOSX/p/._problem.yaml":   "",
	}
	d.put(t, "p", files).want(t, 201, "tests", []string{"secret/a/1", "secret/b/1"}, "limits.cpu_time_ms", 7000,
		"limits.memory_bytes", 512<<20, "warnings", containing("--max-memory"))
	d.solve(t, "p", "cat").want(t, 200, "verdict", "AC", "score.points", 100)
	d.solve(t, "p", "echo 1").want(t, 200, "verdict", "WA", "score.points", 30, "score.max", 100, "score.groups", containing("secret/b"))
	// Deriving the time limit is a part of the upload alone.
	if checks := d.metric(t, `jaild_jobs_total{kind="problem",language="bash",status="ok"}`); checks != 1 {
		t.Errorf("the problem was checked %v times", checks)
	}
}

func TestTheQuerySaysWhatTheFlagsWould(t *testing.T) {
	t.Parallel()
	d := startWithProblems(t, "serve", "--lang", "bash", "--lang", "c")
	d.put(t, "near?tolerance=0.1", saying("1.0")).want(t, 201, "settings", object{"tolerance": 0.1})
	d.solve(t, "near", "echo 1.05").want(t, 200, "verdict", "AC")

	pair := func(more tree) tree {
		maps.Copy(more, tree{"1.in": "20", "1.ans": "40"})
		return more
	}
	d.put(t, "any?checker=tools/c.sh", pair(tree{"tools/c.sh": `grep -q yes "$2"`})).want(t, 201)
	d.solve(t, "any", "echo yes").want(t, 200, "verdict", "AC")
	d.solve(t, "any", "echo 40").want(t, 200, "verdict", "WA")
	binary := pair(tree{"check": harness.ReadFile(t, harness.Need(t, "true"))})
	d.put(t, "binary?checker=check", binary).want(t, 201)
	d.solve(t, "binary", ":").want(t, 200, "verdict", "AC")
	startWithProblems(t, "serve", "--lang", "c").put(t, "binary?checker=check", binary).want(t, 422, "error.message", containing("executable"))
	d.put(t, "half?checker=c.sh&checker_points=10", pair(tree{"c.sh": "echo points 5 >&2; exit 7"})).want(t, 201)
	d.solve(t, "half", ":").want(t, 200, "verdict", "PC", "tests.0.verdict", "PC")
	d.put(t, "loose?no_checker=true", pair(tree{"checker.c": ""})).want(t, 201)

	d.put(t, "talk?interactor=i.sh", pair(tree{"i.sh": `echo ping; read -r reply; [ "$reply" = pong ]`})).want(t, 201)
	d.solve(t, "talk", "read -r; echo pong").want(t, 200, "verdict", "AC")

	d.put(t, "files?input_file=in.txt&output_file=out.txt", pair(tree{})).want(t, 201)
	d.solve(t, "files", "echo $((2 * $(cat in.txt))) >out.txt").want(t, 200, "verdict", "AC")

	grader := `#include <stdio.h>
		int twice(int); int main(void) { int n; scanf("%d", &n); printf("%d\n", twice(n)); }`
	d.put(t, "graded?grader=grader.c", pair(tree{"grader.c": grader})).want(t, 201)
	d.solve(t, "graded", "int twice(int n) { return 2 * n; }", "language", "c").want(t, 200, "verdict", "AC")

	d.put(t, "answers?output_only=true", pair(tree{})).want(t, 201)
	d.solve(t, "answers", "", "files", []object{{"name": "1.out", "content": "40\n"}}).want(t, 200, "verdict", "AC")

	d.put(t, "parts?points=a=30&points=b=70", tree{"a/1.in": "", "a/1.ans": "a", "b/1.in": "", "b/1.ans": "b"}).want(t, 201)
	d.solve(t, "parts", "echo b").want(t, 200, "score.points", 70, "score.max", 100)

	d.put(t, "slow?cpu_time_ms=10&timeout_ms=9000&time_factor=bash=3", pair(tree{})).want(t, 201, "limits.cpu_time_ms", 10)
	d.solve(t, "slow", "while :; do :; done").want(t, 200, "verdict", "TLE", "tests.0.message", containing("30"))

	d.put(t, "long?output_bytes=2", saying("long")).want(t, 201, "warnings", containing("1.ans is longer"))
}

func TestAJobGetsTheVersionOfWhenItStarts(t *testing.T) {
	t.Parallel()
	_, url := startNATS(t, t.TempDir(), "-1")
	d := startWithProblems(t, "serve", "--nats", url)
	// Jobs in Python wait, since the only worker that has the language is stopped.
	python := []string{"--nats", url, "--lang", "python"}
	startWithProblems(t, "worker", python...).stop(t)
	harness.Eventually(t, "the server knows of Python", func() bool { return strings.Contains(d.get(t, "/v1/languages").text, "python") })
	submit := func(id string) any {
		d.put(t, id, saying("old")).want(t, 201)
		return d.post(t, "/v1/jobs", object{"judge": bash("print('new')", "language", "python", "problem", id)}).want(t, 202).at("id")
	}
	replaced, removed := submit("replaced"), submit("removed")
	version := d.put(t, "replaced", saying("new")).want(t, 200).at("version")
	d.do(t, http.MethodDelete, "/v1/problems/removed", nil).want(t, 200)
	startWithProblems(t, "worker", python...)
	d.finishedJob(t, replaced).want(t, 200, "result.verdict", "AC", "result.problem_version", version)
	d.finishedJob(t, removed).want(t, 200, "state", "refused", "error.message", containing("no problem"))
}

// A cache that holds few versions makes them give way while others are in use.
func TestReplacingAProblemNeverMixesVersions(t *testing.T) {
	t.Parallel()
	_, url := startNATS(t, t.TempDir(), "-1")
	d := serve(t, "--nats", url, "--no-worker")
	for range 2 {
		startWithProblems(t, "worker", "--nats", url, "--problem-cache", "1m")
	}
	harness.Eventually(t, "the server knows of Bash", func() bool { return strings.Contains(d.get(t, "/v1/languages").text, "bash") })
	var words sync.Map // by version
	upload := func(word string) {
		a, err := try(d.request(t.Context(), http.MethodPut, "/v1/problems/p", padded(word, 300<<10).zip(t)))
		if err != nil || a.status > 201 {
			t.Errorf("upload: %v, %s", err, a.text)
		}
		words.Store(a.at("version"), word)
	}
	upload("first")
	var clients sync.WaitGroup
	var results [3][6]answer
	for client := range results {
		clients.Go(func() {
			for i := range 4 {
				upload(fmt.Sprint("word", client, i))
			}
		})
		clients.Go(func() {
			for i := range results[client] {
				results[client][i] = <-d.later(t.Context(), "/v1/judge", bash("cat >&2; exit 1", "problem", "p"))
			}
		})
	}
	clients.Wait()
	for _, client := range results {
		for _, a := range client {
			word, _ := words.Load(a.at("problem_version"))
			input := containing(fmt.Sprint(word))
			a.want(t, 200, "tests.0.message", input, "tests.1.message", input, "tests.2.message", input)
		}
	}

	// The last one to be stored is whole, also for another client of the object store.
	js := jetStream(t, url)
	word, _ := words.Load(d.get(t, "/v1/problems/p").at("version"))
	objects, err := js.ObjectStore(t.Context(), "jail_problems")
	harness.NoError(t, err)
	stored, err := objects.GetString(t.Context(), "p")
	harness.NoError(t, err)
	if stored != padded(fmt.Sprint(word), 300<<10).zip(t) {
		t.Errorf("the store does not have the zip of %v", word)
	}
	harness.Eventually(t, "only one version is left", func() bool {
		status, err := objects.Status(t.Context())
		return err == nil && status.Size() < 400<<10
	})
}

func TestADamagedZipInTheStoreGivesNoVerdict(t *testing.T) {
	t.Parallel()
	_, url := startNATS(t, t.TempDir(), "-1")
	dir := t.TempDir()
	d := startWithProblems(t, "serve", "--nats", url, "--problem-dir", dir)
	d.put(t, "p", padded("a", 300<<10)).want(t, 201)
	stream, err := jetStream(t, url).Stream(t.Context(), "OBJ_jail_problems")
	harness.NoError(t, err)
	harness.NoError(t, stream.DeleteMsg(t.Context(), stream.CachedInfo().State.FirstSeq))
	harness.NoError(t, os.RemoveAll(dir))
	d.solve(t, "p", "echo a").want(t, 422, "error.message", containing("damaged: upload it again"))
	d.put(t, "p", padded("a", 300<<10)).want(t, 200)
	d.solve(t, "p", "echo a").want(t, 200, "verdict", "AC")
}

func TestProblemsOutlastANodeOfACluster(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	d := startWithProblems(t, "serve", "--nats", c.url, "--replicas", "3")
	a, err := d.insist(t.Context(), http.MethodPut, "/v1/problems/p", padded("a", 300<<10).zip(t))
	harness.NoError(t, err)
	version := a.at("version")
	if version == nil || a.status >= 300 {
		t.Fatalf("status %d: %s", a.status, a.text)
	}
	d.stop(t)
	d = startWithProblems(t, "serve", "--nats", c.url, "--replicas", "3") // with an empty cache
	js, leader := jetStream(t, c.url), 0
	harness.Eventually(t, "the problems have a leader", func() bool {
		stream, err := js.Stream(t.Context(), "OBJ_jail_problems")
		if err == nil {
			_, err = fmt.Sscanf(stream.CachedInfo().Cluster.Leader, "node%d", &leader)
		}
		return err == nil
	})
	c.nodes[leader].stop(t)
	// While the others elect leaders, a server that has just started may know no language.
	harness.Eventually(t, "the cluster judges", func() bool {
		a = d.solve(t, "p", "echo a")
		return a.status != 503 && !strings.Contains(a.text, "must be one of []")
	})
	a.want(t, 200, "verdict", "AC", "problem_version", version)
}
