// Package e2b_test drives jaild with E2B's own SDKs from npm.
package e2b_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jail/jail/integration/harness"
)

const token = "e2b_5ec2e7c0ffee"

// TestMain starts again in a network that has only a loopback, because the SDKs dial
// E2B's hosted service wherever they are not told otherwise.
func TestMain(m *testing.M) {
	const isolated = "JAIL_TEST_ONLY_LOOPBACK"
	if os.Getenv(isolated) != "" {
		harness.Main(m)
	}
	args := []string{"unshare", "--net", "sh", "-ec", `ip link set lo up; exec setpriv --inh-caps=-all --ambient-caps=-all "$@"`, "sh"}
	if os.Geteuid() != 0 {
		args = slices.Insert(args, 1, "--map-current-user", "--keep-caps")
	}
	program, err := exec.LookPath(args[0])
	if err == nil {
		err = syscall.Exec(program, append(args, os.Args...), append(os.Environ(), isolated+"=1"))
	}
	fmt.Fprintln(os.Stderr, "make a network namespace:", err)
	os.Exit(1)
}

func TestTheSDKsCanReachOnlyTheLoopback(t *testing.T) {
	interfaces, err := net.Interfaces()
	harness.NoError(t, err)
	for _, i := range interfaces {
		if isUp := i.Flags&net.FlagUp != 0; isUp != (i.Flags&net.FlagLoopback != 0) {
			t.Errorf("%s is %v", i.Name, i.Flags)
		}
	}
}

// A server is a `jaild serve` that must leave nothing behind.
type server struct {
	t       *testing.T
	cmd     *exec.Cmd
	tracker *harness.Tracker
	logFile string
	url     string
}

func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	home := t.TempDir()
	cmd := exec.Command(harness.Binary(t, "jaild"), append([]string{
		"serve", "--listen", "127.0.0.1:0", "--lang", "bash", "--drain", "50ms", "--storage", "64m", "--problem-storage", "64m", "--max-memory", "256m",
	}, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "JAILD_") })
	cmd.Env = append(cmd.Env, "XDG_CONFIG_HOME="+home, "XDG_STATE_HOME="+home, "XDG_DATA_HOME="+home, harness.OnlyRequiredFills)
	return cmd
}

// serve starts a server that has a token, and room for three sandboxes unless args say otherwise.
func serve(t *testing.T, args ...string) *server {
	t.Helper()
	return start(t, append([]string{"--workspaces", "3", "--token-file", harness.WriteFile(t, t.TempDir(), "token", token)}, args...)...)
}

func start(t *testing.T, args ...string) *server {
	t.Helper()
	s := &server{t: t, tracker: harness.NewTracker(t), logFile: harness.WriteFile(t, t.TempDir(), "log", "")}
	s.cmd = command(t, append(args, "--cgroup-parent", s.tracker.Parent)...)
	s.cmd.Stderr = harness.OpenFile(t, s.logFile, os.O_WRONLY)
	harness.NoError(t, s.cmd.Start())
	t.Cleanup(func() {
		if s.cmd.ProcessState == nil {
			s.stop()
		}
		if log := harness.ReadFile(t, s.logFile); t.Failed() || strings.Contains(log, "level=ERROR") || strings.Contains(log, "panic") {
			t.Errorf("jaild said:\n%s", log[max(0, len(log)-3000):])
		}
	})
	s.url = "http://" + s.awaitLog(`msg=ready address=(\S+)\n`)
	return s
}

// awaitLog returns the pattern's last group.
func (s *server) awaitLog(pattern string) string {
	s.t.Helper()
	var match []string
	harness.Eventually(s.t, "the log has "+pattern, func() bool {
		log := harness.ReadFile(s.t, s.logFile)
		if strings.Contains("\n"+log, "\njaild: ") {
			s.t.Fatal("jaild has failed")
		}
		match = regexp.MustCompile(pattern).FindStringSubmatch(log)
		return match != nil
	})
	return match[len(match)-1]
}

func (s *server) stop() {
	s.t.Helper()
	_ = s.cmd.Process.Signal(syscall.SIGTERM) // it may have ended
	if err := s.cmd.Wait(); err != nil {
		s.t.Errorf("jaild: %v", err)
	}
}

// prelude is what every script of sdk can use.
const prelude = `
import assert from 'node:assert/strict'
import * as e2b from 'e2b'
import { Sandbox as Interpreter } from '@e2b/code-interpreter'
const { Sandbox } = e2b
const equal = assert.deepEqual
const run = async (box, script, options) => (await box.commands.run(script, options)).stdout
const until = async (happened) => { while (!await happened()) await new Promise((go) => setTimeout(go, 10)) }
const fails = (promise, kind, pattern = /./) => assert.rejects(promise, (error) => {
  assert.ok(error instanceof kind, error)
  assert.match(error.message, pattern)
  return true
})
setTimeout(() => { throw new Error('the script hangs') }, 120_000).unref()
`

// sdk runs JavaScript, which fails the test by throwing.
func (s *server) sdk(script string) {
	s.t.Helper()
	dir := filepath.Join(os.Getenv("JAIL_TEST_BIN"), "e2b")
	if _, err := os.Stat(dir + "/node_modules/e2b"); err != nil && os.Getenv("CI") == "" {
		s.t.Skip("E2B's SDKs are not in $JAIL_TEST_BIN, where `make test-bin` puts them")
	}
	cmd := exec.Command(harness.Need(s.t, "node"), "--input-type=module", "-e", prelude+script+"\nprocess.exit()")
	cmd.Dir, cmd.Env = dir, []string{"E2B_API_URL=" + s.url, "E2B_SANDBOX_URL=" + s.url, "E2B_API_KEY=" + token}
	if output, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%v:\n%s", err, output)
	}
}

// send makes a request with pairs of header names and values. The caller closes the body.
func (s *server) send(method, path string, body []byte, headers ...string) *http.Response {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, bytes.NewReader(body))
	harness.NoError(s.t, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	harness.NoError(s.t, err)
	return response
}

// want checks an answer's status, and returns its body.
func (s *server) want(status int, method, path, body string, headers ...string) string {
	s.t.Helper()
	response := s.send(method, path, []byte(body), headers...)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		s.t.Errorf("%s %s with %.100q: %s %.300s, %v; want %d", method, path, body, response.Status, data, err, status)
	}
	return string(data)
}

func (s *server) metric(name string) float64 {
	s.t.Helper()
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\S+)$`).FindStringSubmatch(s.want(200, "GET", "/metrics", "", "X-Auth-Token", token))
	if match == nil {
		return 0
	}
	value, err := strconv.ParseFloat(match[1], 64)
	harness.NoError(s.t, err)
	return value
}

// A sandbox is one that a test uses without an SDK.
type sandbox struct {
	*server
	ID     string `json:"sandboxID"`
	Token  string `json:"envdAccessToken"`
	Domain string `json:"domain"`
}

func (s *server) create() *sandbox {
	s.t.Helper()
	box := &sandbox{server: s}
	harness.NoError(s.t, json.Unmarshal([]byte(s.want(201, "POST", "/sandboxes", `{"templateID": "base"}`, "X-Api-Key", token)), box))
	return box
}

func (box *sandbox) headers(more ...string) []string {
	return append([]string{"E2b-Sandbox-Id", box.ID, "X-Access-Token", box.Token, "Content-Type", "application/json"}, more...)
}

func (box *sandbox) call(status int, procedure, message string) string {
	box.t.Helper()
	return box.want(status, "POST", procedure, message, box.headers()...)
}

// startScript returns the stream of a command that has started. The caller closes it.
func (box *sandbox) startScript(script string) io.ReadCloser {
	box.t.Helper()
	message, err := json.Marshal(map[string]any{"process": map[string]any{"cmd": "bash", "args": []string{"-c", script}}})
	harness.NoError(box.t, err)
	envelope := append([]byte{0, 0, 0, byte(len(message) >> 8), byte(len(message))}, message...)
	return box.send("POST", "/process.Process/Start", envelope, box.headers("Content-Type", "application/connect+json")...).Body
}

func wantText(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("%.500q lacks %q", got, part)
	}
}
