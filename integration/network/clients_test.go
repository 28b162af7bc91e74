package network_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

const urlopen = `import sys, urllib.request
print(urllib.request.urlopen(sys.argv[1], b"data").read().decode(), end="")`

func TestClientsReachOnlyTheGrantedServer(t *testing.T) {
	for _, client := range [][]string{{"curl", "-fsS", "-d", "data"}, {"python3", "-c", urlopen}} {
		t.Run(client[0], func(t *testing.T) {
			harness.Need(t, "/usr/bin/"+client[0])
			eachScheme(t, func(t *testing.T, scheme string) {
				granted, other := newWebServer(t, scheme, mirror), newWebServer(t, scheme, mirror)
				command := slices.Concat(granted.flags(t), client)
				got, _ := harness.RunJSON(t, append(command, granted.URL+"/a%20b?c")...)
				if got.Status != nsjail.OK || got.Stdout != "POST /a%20b?c data" || got.RefusedHosts != nil {
					t.Errorf("granted: %+v", got)
				}
				got, outcome := harness.RunJSON(t, append(command, other.URL)...)
				if got.Status != nsjail.NonzeroExit || !strings.Contains(got.Stderr, "403") || !slices.Equal(got.RefusedHosts, []string{other.address}) {
					t.Errorf("not granted: %+v", got)
				}
				if !strings.Contains(outcome.Stderr, other.address) || !strings.Contains(outcome.Stderr, "--allow-host") || other.accepted.Load() != 0 {
					t.Errorf("jail said %q, and the server saw %d connections", outcome.Stderr, other.accepted.Load())
				}
			})
		})
	}
}

func TestGitClonesAndPushes(t *testing.T) {
	git := harness.Need(t, "/usr/bin/git")
	eachScheme(t, func(t *testing.T, scheme string) {
		root := t.TempDir()
		onHost := func(args ...string) string {
			cmd := exec.Command(git, args...)
			cmd.Dir, cmd.Env = root, []string{"HOME=" + root}
			got := harness.Finish(t, cmd)
			if got.Exit != 0 {
				t.Fatalf("git %q: %+v", args, got)
			}
			return got.Stdout
		}
		onHost("init", "--bare", "-b", "main", "r.git")
		backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=u"}}
		server := newWebServer(t, scheme, backend.ServeHTTP)
		got, _ := harness.RunJSON(t, append(server.flags(t), "sh", "-ec", `
			git clone -q "$0" a && cd a && seq 50000 >numbers && git add numbers
			git -c user.name=u -c user.email=u@example.test commit -qm pushed && git push -q origin HEAD:main
			git clone -q "$0" b && tail -n 1 b/numbers`, server.URL+"/r.git")...)
		if got.Status != nsjail.OK || got.Stdout != "50000\n" || onHost("-C", "r.git", "log", "--format=%s") != "pushed\n" {
			t.Errorf("%+v", got)
		}
		got, _ = harness.RunJSON(t, "--allow-host", "127.0.0.1:1", "git", "clone", server.URL+"/r.git")
		if got.Status != nsjail.NonzeroExit || !slices.Equal(got.RefusedHosts, []string{server.address}) {
			t.Errorf("not granted: %+v", got)
		}
	})
}

func TestLargeBodiesArriveWhole(t *testing.T) {
	harness.Need(t, "/usr/bin/curl")
	eachScheme(t, func(t *testing.T, scheme string) {
		server := newWebServer(t, scheme, mirror)
		got, _ := harness.RunJSON(t, append(server.flags(t), "sh", "-ec", `
			head -c 8M /dev/urandom >sent
			curl -fsS -H "Expect: 100-continue" -T - "$0/x" <sent | tail -c +8 | cmp - sent`, server.URL)...)
		if got.Status != nsjail.OK {
			t.Errorf("%+v", got)
		}
	})
}

func TestARedirectIsCheckedLikeAnyRequest(t *testing.T) {
	harness.Need(t, "/usr/bin/curl")
	target := newWebServer(t, "http", mirror)
	// It would keep the connection, and so get the request that is meant for target.
	stubborn := newWebServer(t, "http", func(w http.ResponseWriter, _ *http.Request) {
		conn, buffer, err := http.NewResponseController(w).Hijack()
		for ; err == nil; _, err = http.ReadRequest(buffer.Reader) {
			fmt.Fprintf(conn, "HTTP/1.1 302 Found\r\nLocation: %s/there\r\nContent-Length: 0\r\n\r\n", target.URL)
		}
		conn.Close()
	})
	command := append(stubborn.flags(t), "curl", "-fsSL", stubborn.URL)
	if got, _ := harness.RunJSON(t, command...); !slices.Equal(got.RefusedHosts, []string{target.address}) || target.accepted.Load() != 0 {
		t.Errorf("not granted: %+v", got)
	}
	if got, _ := harness.RunJSON(t, append(target.flags(t), command...)...); got.Stdout != "GET /there " {
		t.Errorf("granted: %+v", got)
	}
}

func TestANameLeadsToTheLoopbackOnlyIfThatIsGranted(t *testing.T) {
	harness.Need(t, "/usr/bin/curl")
	server := newWebServer(t, "http", mirror)
	_, port, _ := net.SplitHostPort(server.address)
	command := []string{"--allow-host", "localhost", "curl", "-sS", "http://localhost:" + port}
	got, _ := harness.RunJSON(t, command...)
	if !strings.Contains(got.Stdout, "private address") || !slices.Equal(got.RefusedHosts, []string{"localhost:" + port}) || server.accepted.Load() != 0 {
		t.Errorf("the name alone: %+v", got)
	}
	if got, _ := harness.RunJSON(t, append(server.flags(t), command...)...); got.Stdout != "GET / " {
		t.Errorf("with its address: %+v", got)
	}
}

func TestAGrantOpensNoRouteToAnotherServer(t *testing.T) {
	harness.Need(t, "/usr/bin/curl")
	server, other := newWebServer(t, "http", mirror), newWebServer(t, "http", mirror)
	got, _ := harness.RunJSON(t, append(server.flags(t), "sh", "-c", `curl -s --noproxy '*' "$1"; echo $?; curl -s "$0"`, server.URL, other.URL)...)
	if got.Stdout != "7\nGET / " || other.accepted.Load() != 0 { // 7: it could not connect
		t.Errorf("%+v", got)
	}
}

func TestTheSandboxKeepsItsOwnLocalhost(t *testing.T) {
	harness.Need(t, "/usr/bin/python3")
	got, _ := harness.RunJSON(t, "--allow-host", "example.test", "python3", "-c", `
import http.server, threading, urllib.request
server = http.server.HTTPServer(("127.0.0.1", 80), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen("http://localhost/").status)`)
	if got.Stdout != "200\n" || got.RefusedHosts != nil {
		t.Errorf("%+v", got)
	}
}

func TestTheHostsProxyIsNeitherUsedNorShown(t *testing.T) {
	harness.Need(t, "/usr/bin/curl")
	server, hostProxy := newWebServer(t, "http", mirror), newWebServer(t, "http", mirror)
	t.Setenv("http_proxy", hostProxy.URL)
	t.Setenv("HTTP_PROXY", hostProxy.URL)
	got, _ := harness.RunJSON(t, append(server.flags(t), "curl", "-fsS", server.URL)...)
	if got.Stdout != "GET / " || hostProxy.accepted.Load() != 0 {
		t.Errorf("%+v", got)
	}
	if got, _ := harness.RunJSON(t, "env"); got.Status != nsjail.OK || strings.Contains(strings.ToLower(got.Stdout), "proxy") {
		t.Errorf("with no grant: %+v", got)
	}
}

func TestBadNetworkFlagsStopTheRun(t *testing.T) {
	busy := newWebServer(t, "http", mirror)
	for flags, want := range map[string]string{
		"--allow-host https://example.test":    "not a URL",
		"--allow-host example.test:0":          "1 to 65535",
		"--allow-host=":                        "write a name",
		"--net host --allow-host example.test": "cannot be combined",
		"--net host --publish 8080:80":         "cannot be combined",
		"--publish 8080":                       "such as 8080:80",
		"--publish 0:80":                       "such as 8080:80",
		"--publish 8080:80/udp":                "such as 8080:80",
		"--publish example.test:8080:80":       "no IP address",
		"--publish " + busy.address + ":80":    "address already in use",
	} {
		dir := t.TempDir()
		got := harness.Jail(t, slices.Concat([]string{"run", "--rw", dir + ":/out"}, strings.Fields(flags), []string{"touch", "/out/ran"})...)
		if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil || got.Exit != 125 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: %+v", flags, got)
		}
	}
}
