package tools_test

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestCurl(t *testing.T) {
	curl, dir := newTool(t, "curl"), dirWith(t, "sent", "payload")
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	granted, other := newWebServer(t, echo), newWebServer(t, echo)
	curl.fails("connect", "-sS", other.url)
	curl = curl.with("--allow-host", granted.address)
	curl.with("--rw", dir+":/box").works("-fsS", "--data-binary", "@sent", "-o", "got", granted.url)
	if got := harness.ReadFile(t, dir+"/got"); got != "payload" {
		t.Errorf("got %q", got)
	}
	other.checkRefused(t, curl.fails("403", "-fsS", other.url))
	curl.fails("open", "-T", filepath.Join(dir, "sent"), granted.url)
}

func TestFetch(t *testing.T) {
	fetch := newTool(t, "fetch")
	other := newWebServer(t, http.NotFoundHandler())
	routes := http.NewServeMux()
	routes.Handle("/moved", http.RedirectHandler("/page", http.StatusFound))
	routes.Handle("/away", http.RedirectHandler(other.url, http.StatusFound))
	routes.HandleFunc("/page", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		fmt.Fprint(packed, "grüße\x00\xff", r.URL.RawQuery)
		packed.Close()
	})
	granted := newWebServer(t, routes)
	fetch = fetch.with("--allow-host", granted.address)
	for path, want := range map[string]string{"/moved": "grüße\x00\xff", "/page?a[1-2]": "grüße\x00\xffa[1-2]"} {
		if got := fetch.works(granted.url + path); got != want {
			t.Errorf("%s: got %q", path, got)
		}
	}
	fetch.fails("404", granted.url+"/missing")
	other.checkRefused(t, fetch.fails("403", granted.url+"/away"))
	fetch.fails("file", "file:///etc/passwd")
	if got := fetch.fails("curl:", "--version"); got.Stdout != "" {
		t.Errorf("an argument was taken for an option: %+v", got)
	}
}

func TestHTTPServer(t *testing.T) {
	server, port := newTool(t, "http-server"), harness.FreePort(t)
	// It would be run if Python imported from the directory.
	public, private := dirWith(t, "index.html", "<p>hello", "socketserver.py", "raise SystemExit"), dirWith(t, "secret", "canary")
	harness.NoError(t, os.Symlink(filepath.Join(private, "secret"), filepath.Join(public, "link")))
	harness.NoError(t, os.Symlink("index.html", filepath.Join(public, "alias")))
	cmd := harness.Command(t, slices.Concat([]string{"run"}, server.flags, []string{"--ro", public + ":/box", "--publish", fmt.Sprint(port, ":8000")})...)
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	harness.NoError(t, err)
	harness.NoError(t, cmd.Start())
	if line, err := bufio.NewReader(stdout).ReadString('\n'); !strings.HasPrefix(line, "Serving") {
		t.Fatalf("the server said %q, %v", line, err)
	}
	for path, want := range map[string]int{"/": 200, "/alias": 200, "/link": 404, private + "/secret": 404} {
		response, err := http.Get(fmt.Sprint("http://127.0.0.1:", port, path))
		harness.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode != want || want == 200 && string(body) != "<p>hello" {
			t.Errorf("%s: got %s, %q, %v", path, response.Status, body, err)
		}
	}
	harness.NoError(t, cmd.Process.Signal(syscall.SIGINT))
	err = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("after SIGINT: %v", err)
	}
}
