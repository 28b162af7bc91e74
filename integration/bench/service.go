package main

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// service times an empty Bash script through the library and through jaild, under
// the same limits. jaild logs each request to a file.
func service() {
	const libraryName, nativeName, judge0Name = "Runner.Exec", "POST /v1/execute", "POST /submissions?wait=true"
	url, stop := startJaild()
	defer stop()
	r := runner.New(runner.Options{Concurrency: 2, Config: nsjail.Config{Disk: 64 << 20}})
	defer r.Close()
	source := runner.Source{Language: "bash", Files: []nsjail.File{{Data: []byte(":")}}}
	limits := nsjail.Limits{WallTime: 10 * time.Second, Memory: 256 << 20, Output: 1 << 20} // the service's defaults
	const submission = `{"language_id": 46, "source_code": ":",
		"cpu_time_limit": 0, "memory_limit": 262144, "stack_limit": 262144, "max_processes_and_or_threads": 128}`
	post := func(path, body, success string) {
		response := must(http.Post(url+path, "application/json", strings.NewReader(body))) //nolint:bodyclose // the next line does
		defer response.Body.Close()
		if answer := must(io.ReadAll(response.Body)); !bytes.Contains(answer, []byte(success)) {
			log.Panicf("%s answered %s", path, answer)
		}
	}
	times := race("an empty Bash script, requests 5 ms apart", 1000, spacing,
		timed(libraryName, func() { ok(must(r.Exec(ctx, source, nsjail.Cmd{Limits: limits})).Result, nil) }),
		timed(nativeName, func() { post("/v1/execute", `{"language": "bash", "code": ":"}`, `"status":"ok"`) }),
		timed(judge0Name, func() { post("/submissions?wait=true", submission, "Accepted") }),
		timed("GET /healthz, which does nothing", func() {
			response := must(http.Get(url + "/healthz")) //nolint:bodyclose // the next line does
			defer response.Body.Close()
			must(io.ReadAll(response.Body))
		}),
	)
	for _, name := range []string{nativeName, judge0Name} {
		atMost(name+" over Runner.Exec, p50 ms", times[name].p50()-times[libraryName].p50(), 0.6)
	}
}

func startJaild() (url string, stop func()) {
	dir := must(os.MkdirTemp("", "jaild-bench"))
	logFile := must(os.Create(filepath.Join(dir, "log")))
	defer logFile.Close()
	cmd := exec.Command(jailPath+"d", "serve", "--listen", "127.0.0.1:0", "--data", dir, "--lang", "bash", "--concurrency", "2")
	cmd.Stderr = logFile
	check(cmd.Start())
	stop = func() {
		check(cmd.Process.Signal(syscall.SIGTERM))
		check(cmd.Wait())
		check(os.RemoveAll(dir))
	}
	ready := regexp.MustCompile(`msg=ready address=(\S+)\n`)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(spacing) {
		said := must(os.ReadFile(logFile.Name()))
		if match := ready.FindSubmatch(said); match != nil {
			return "http://" + string(match[1]), stop
		} else if time.Now().After(deadline) {
			_ = cmd.Process.Kill()
			log.Panicf("jaild did not start: %s", said)
		}
	}
}
