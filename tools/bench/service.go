package main

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

const plainServer = "a plain net/http server"

// service times an empty Bash script through the library and through jaild, under
// the same limits. jaild logs each request to a file. The plain server is the baseline,
// since no service can save what the client, the kernel and net/http take.
func service() {
	const libraryName, nativeName, judge0Name = "Runner.Exec", "POST /v1/execute", "POST /submissions?wait=true"
	dir := must(os.MkdirTemp("", "jaild-bench"))
	defer os.RemoveAll(dir)
	url, stop := startServer(dir, exec.Command(jailPath+"d", "serve", "--listen", "127.0.0.1:0", "--data", dir, "--lang", "bash", "--concurrency", "2"))
	defer stop()
	plain := exec.Command("/proc/self/exe")
	plain.Env = append(os.Environ(), workerRole+"="+plainServer)
	plainURL, stopPlain := startServer(dir, plain)
	defer stopPlain()
	run, done := emptyScript()
	defer func() { check(done()) }()
	const request = `{"language": "bash", "code": ":"}`
	const submission = `{"language_id": 46, "source_code": ":",
		"cpu_time_limit": 0, "memory_limit": 262144, "stack_limit": 262144, "max_processes_and_or_threads": 128}`
	times := race("an empty Bash script, requests 5 ms apart", 1000, spacing,
		timed(libraryName, run),
		timed(nativeName, func() { post(url+"/v1/execute", request, `"status":"ok"`) }),
		timed(judge0Name, func() { post(url+"/submissions?wait=true", submission, "Accepted") }),
		timed(plainServer, func() { post(plainURL, request, "ok") }),
		timed("GET /healthz, which does nothing", func() {
			response := must(http.Get(url + "/healthz")) //nolint:bodyclose // the next line does
			defer response.Body.Close()
			must(io.ReadAll(response.Body))
		}),
	)
	for _, name := range []string{nativeName, judge0Name} {
		atMost(name+" over "+plainServer+", p50 ms", times[name].p50()-times[plainServer].p50(), 0.3)
	}
}

// post returns the answer, which must contain success.
func post(url, body, success string) []byte {
	response := must(http.Post(url, "application/json", strings.NewReader(body))) //nolint:bodyclose // the next line does
	defer response.Body.Close()
	answer := must(io.ReadAll(response.Body))
	if !bytes.Contains(answer, []byte(success)) {
		log.Panicf("%s answered %s", url, answer)
	}
	return answer
}

func emptyScript() (run func(), done func() error) {
	r := runner.New(runner.Options{Concurrency: 2, Config: nsjail.Config{Disk: 64 << 20}})
	source := runner.Source{Language: "bash", Files: []nsjail.File{{Data: []byte(":")}}}
	limits := nsjail.Limits{WallTime: 10 * time.Second, Memory: 256 << 20, Output: 1 << 20} // the service's defaults
	return func() { ok(must(r.Exec(ctx, source, nsjail.Cmd{Limits: limits})).Result, nil) }, r.Close
}

// servePlainly runs the script for any request. It has no guard, no JSON and no log.
func servePlainly() {
	run, done := emptyScript()
	stopped, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		must(io.ReadAll(r.Body))
		run()
		must(io.WriteString(w, "ok"))
	}))
	log.Printf("msg=ready address=%s", server.Listener.Addr())
	<-stopped.Done()
	server.Close()
	check(done())
}

func startServer(dir string, cmd *exec.Cmd) (url string, stop func()) {
	logFile := must(os.CreateTemp(dir, "log"))
	defer logFile.Close()
	cmd.Stderr = logFile
	check(cmd.Start())
	stop = func() {
		check(cmd.Process.Signal(syscall.SIGTERM))
		check(cmd.Wait())
	}
	ready := regexp.MustCompile(`msg=ready address=(\S+)\n`)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(spacing) {
		said := must(os.ReadFile(logFile.Name()))
		if match := ready.FindSubmatch(said); match != nil {
			return "http://" + string(match[1]), stop
		} else if time.Now().After(deadline) {
			_ = cmd.Process.Kill()
			log.Panicf("the server did not start: %s", said)
		}
	}
}
