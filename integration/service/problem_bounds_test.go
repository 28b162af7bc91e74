package service_test

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
)

// beginUpload sends the headers of an upload whose body comes in chunks of HTTP's.
func (d *daemon) beginUpload(t *testing.T, id string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", d.address)
	harness.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "PUT /v1/problems/%s HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n", id)
	harness.NoError(t, err)
	return conn
}

// sendChunk ends the body if the chunk is empty. The answer tells if the server has stopped reading.
func sendChunk(conn net.Conn, chunk string) {
	_, _ = fmt.Fprintf(conn, "%x\r\n%s\r\n", len(chunk), chunk)
}

func wantAnswerOn(t *testing.T, conn net.Conn, status int, reason string) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	harness.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != status || !strings.Contains(string(text), reason) {
		t.Errorf("got %d %s %v, want %d %q", response.StatusCode, text, err, status, reason)
	}
}

// bytesIn adds up the files beneath dir, some of which may just be going away.
func bytesIn(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func TestAnUploadLastsAsLongAsItMoves(t *testing.T) {
	t.Parallel()
	timeout := harness.Scaled(3000)
	d := startWithProblems(t, "serve", "--client-timeout", timeout.String())
	stalled, moving := d.beginUpload(t, "stalled"), d.beginUpload(t, "moving")
	const pieces, size = 40, 128 << 10
	body := padded("a", pieces*size).zip(t)
	for ; len(body) > size; body = body[size:] {
		sendChunk(moving, body[:size])
		if len(body) > pieces/2*size {
			sendChunk(stalled, "x") // A trickle does not count as moving.
		}
		time.Sleep(timeout * 5 / 4 / pieces)
	}
	sendChunk(moving, body)
	sendChunk(moving, "")
	wantAnswerOn(t, moving, 201, `"tests"`)
	wantAnswerOn(t, stalled, 408, "stalled")
}

func TestAClientThatSendsAllFirstLearnsWhyItIsRefused(t *testing.T) {
	t.Parallel()
	d := startWithProblems(t, "serve", "--max-problem", "1m", "--client-timeout", "10m")
	conn := d.beginUpload(t, "p")
	const size = 64 << 20 // more than the kernel buffers
	_, err := fmt.Fprintf(conn, "%x\r\n%s\r\n0\r\n\r\n", size, strings.Repeat("x", size))
	harness.NoError(t, err)
	wantAnswerOn(t, conn, 413, "--max-problem")
}

func TestUploadsThatFailLeaveNothing(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	args := []string{"--data", data, "--problem-storage", "3m"}
	d := startWithProblems(t, "serve", append(args, "--max-problem", "2m")...)
	d.put(t, "p", padded("a", 512<<10)).want(t, 201)
	// This fits only if the store holds nothing but p.
	wantRoom := func() {
		t.Helper()
		harness.Eventually(t, "the store has room", func() bool {
			a, err := try(d.request(t.Context(), http.MethodPut, "/v1/problems/q", padded("b", 2000<<10).zip(t)))
			return err == nil && a.status == 201
		})
		d.do(t, http.MethodDelete, "/v1/problems/q", nil).want(t, 200)
		d.solve(t, "p", "echo a").want(t, 200, "verdict", "AC")
	}
	mebibyte := strings.Repeat("x", 1<<20)
	sendPart := func(id string) net.Conn {
		conn := d.beginUpload(t, id)
		sendChunk(conn, mebibyte+mebibyte[:512<<10])
		// The store refuses a size that cannot fit before it reads any of the body.
		harness.Eventually(t, "a part is stored", func() bool {
			probe, err := net.Dial("tcp", d.address)
			harness.NoError(t, err)
			defer probe.Close()
			fmt.Fprintf(probe, "PUT /v1/problems/q HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", 1500<<10)
			line, _ := bufio.NewReader(probe).ReadString('\n')
			return strings.Contains(line, " 507 ")
		})
		return conn
	}
	harness.NoError(t, sendPart("p").Close())
	wantRoom()

	conn := d.beginUpload(t, "p")
	sendChunk(conn, mebibyte+mebibyte+"x")
	sendChunk(conn, "")
	wantAnswerOn(t, conn, 413, "--max-problem")
	wantRoom()

	sendPart("p")
	d.kill()
	d = startWithProblems(t, "serve", args...)
	wantRoom()

	conn = d.beginUpload(t, "new")
	sendChunk(conn, mebibyte+mebibyte+mebibyte[:600<<10])
	sendChunk(conn, "")
	wantAnswerOn(t, conn, 507, "--problem-storage")
	wantRoom()

	// NATS would drop what is past a lower bound.
	d.put(t, "q", padded("b", 1<<20)).want(t, 201)
	d.stop(t)
	refuses(t, "give --problem-storage 2m", "serve", "--data", data, "--problem-storage", "1m")
}

func TestTheCacheOfProblemsIsBoundedAndRepairsItself(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	args := []string{"--data", t.TempDir(), "--problem-dir", dir, "--problem-cache", "1m"}
	d := startWithProblems(t, "serve", args...)
	ids := []string{"a", "b", "c", "d", "e"}
	for _, id := range ids {
		d.put(t, id, padded(id, 300<<10)).want(t, 201)
	}
	d.put(t, "big", padded("a", 600<<10)).want(t, 422, "error.message", containing("--problem-cache"))
	for _, id := range ids {
		d.solve(t, id, "echo "+id).want(t, 200, "verdict", "AC")
		if held, counted := bytesIn(dir), d.metric(t, "jaild_problem_cache_bytes"); held < 300<<10 || float64(held) > counted || counted > 1<<20 {
			t.Errorf("the cache holds %d bytes, and counts %v", held, counted)
		}
	}
	file := func() string {
		t.Helper()
		found, err := filepath.Glob(fmt.Sprint(dir, "/0/", d.get(t, "/v1/problems/e").at("zip_sha256"), ".*/files/2.ans"))
		if len(found) != 1 {
			t.Fatalf("the cache has %q, %v", found, err)
		}
		return found[0]
	}
	restart := func() {
		d.stop(t)
		d = startWithProblems(t, "serve", args...)
	}
	kept := file()
	restart()
	d.solve(t, "e", "echo e").want(t, 200, "verdict", "AC")
	if file() != kept {
		t.Error("a problem that was in the cache was fetched again")
	}
	for _, damage := range []func() error{
		func() error { return os.WriteFile(file(), []byte("wrong"), 0o600) },
		func() error { return os.Remove(file()) },
		func() error { return os.RemoveAll(dir) },
		func() error { // The size stays, and no process sees it happen.
			defer restart()
			return os.WriteFile(file(), []byte("x"), 0o600)
		},
	} {
		harness.NoError(t, damage())
		d.solve(t, "e", "echo e").want(t, 200, "verdict", "AC", "tests.2.name", "3")
	}
}

func TestAProblemThatCannotBeJudgedHereIsRefused(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	d := startWithProblems(t, "serve", "--lang", "bash", "--lang", "python", "--disk", "1m")
	with := func(more tree) tree {
		files := saying("a")
		maps.Copy(files, more)
		return files
	}
	blob := strings.Repeat("x", 9<<20)
	for reason, c := range map[string]struct {
		query string
		files tree
	}{
		"programs past 16 MiB": {"", tree{
			"problem.yaml": "validation: custom", "data/secret/1.in": "", "data/secret/1.ans": "", "blob": blob,
			"output_validators/a/v.sh": "", "output_validators/a/d": "-> ../../blob", "output_validators/b/v.sh": "", "output_validators/b/d": "-> ../../blob",
		}},
		"graders take more":  {"grader=blob&grader=blob", with(tree{"blob": blob})},
		"holds lib/c.sh":     {"grader=lib&checker=lib/c.sh", with(tree{"lib/c.sh": ""})},
		"holds tests":        {"grader=t", tree{"t/1.in": "", "t/1.ans": "", "README": ""}},
		"has a syntax error": {"checker=c.py", with(tree{"c.py": "def ("})},
		"(--disk)":           {"input_file=in", with(tree{"2.in": blob})},
	} {
		d.put(t, "p?"+c.query, c.files).want(t, 422, "error.message", containing(reason))
	}
	strict := startWithProblems(t, "serve", "--max-timeout", "1s")
	strict.put(t, "p?time_factor=bash=100", with(tree{"submissions/accepted/a.sh": "sleep 600"})).want(t, 422, "error.message", containing("wall time limit of 1s"))
	d.put(t, "p", with(tree{"submissions/accepted/a.sh": "exit 3"})).want(t, 201, "warnings.0", containing("a.sh is RE, so the time limit"))
	d.put(t, "p", with(tree{"submissions/accepted/a.c": ""})).want(t, 200, "warnings.0", containing("no example solution can be run"))
	d.put(t, "p?output_only=true", tree{"1.in": "", "1.ans": "5"}).want(t, 200)
	d.solve(t, "p", "5").want(t, 200, "verdict", "AC")
}

func TestNoProgramSeesTheCacheOfProblems(t *testing.T) {
	t.Parallel()
	granted := t.TempDir()
	dir := filepath.Join(granted, "problems")
	look := bash("ls " + dir)
	d := startWithProblems(t, "serve", "--problem-dir", dir)
	d.put(t, "p", saying("a")).want(t, 201)
	d.post(t, "/v1/execute", look).want(t, 200, "stderr", containing("No such file"))
	d.stop(t)

	// Once a language is given the directory, only a service without problems may run.
	reader := setup{profiles: map[string]string{"bash": fmt.Sprintf("extends = \"bash\"\nro = [%q]\n", granted)}}
	launch(t, reader.command(t, "serve", "--problem-dir", dir)).refuses(t, "choose another --problem-dir")
	harness.NoError(t, os.RemoveAll(dir))
	d = reader.start(t, "serve", "--problem-dir", dir)
	d.post(t, "/v1/execute", bash("ls "+granted)).want(t, 200, "status", "ok")
	d.put(t, "p", saying("a")).want(t, 500)
	d.await(t, "choose another --problem-dir")
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the cache has been made: %v", err)
	}
}

// Even the usual size is more than the bound, so a jaild that held the problem would fail.
func TestSoakALargeProblemTakesLittleMemory(t *testing.T) {
	harness.SkipInVM(t)
	const bound = 150 << 20
	tests := 36
	if os.Getenv("JAIL_SOAK") == "full" {
		tests = 300
	}
	d := startWithProblems(t, "serve", "--problem-storage", "2g")
	body, sink := io.Pipe()
	go func() { sink.CloseWithError(writeLargeProblem(sink, tests)) }()
	request := d.request(t.Context(), http.MethodPut, "/v1/problems/large", nil)
	request.Body, request.GetBody, request.ContentLength = body, nil, -1
	a, err := try(request)
	harness.NoError(t, err)
	a.want(t, 201, fmt.Sprint("tests.", tests-1), fmt.Sprint(tests))
	for range 2 {
		d.solve(t, "large", "wc -c").want(t, 200, "verdict", "AC", fmt.Sprint("tests.", tests-1, ".verdict"), "AC")
	}
	d.do(t, http.MethodDelete, "/v1/problems/large", nil).want(t, 200)
	peak := harness.ProcStatus(d.cmd.Process.Pid, "VmHWM") << 10
	t.Logf("%d tests of 5 MB took %d MiB", tests, peak>>20)
	if peak == 0 || peak > bound {
		t.Errorf("the peak is %d bytes, and may be %d", peak, bound)
	}
}

// writeLargeProblem writes a zip without compression, so that the store gets all of its size.
func writeLargeProblem(to io.Writer, tests int) error {
	input := strings.Repeat("123456789\n", 500_000)
	archive := zip.NewWriter(to)
	for i := 1; i <= tests; i++ {
		for extension, content := range map[string]string{".in": input, ".ans": fmt.Sprint(len(input))} {
			w, err := archive.CreateHeader(&zip.FileHeader{Name: fmt.Sprint(i, extension)})
			if err != nil {
				return err
			}
			if _, err := io.WriteString(w, content); err != nil {
				return err
			}
		}
	}
	return archive.Close()
}
