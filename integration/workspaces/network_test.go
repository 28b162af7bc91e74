package workspaces_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

const greeter = `
import socket
listener = socket.create_server(("127.0.0.1", 8000))
print("ready", flush=True)
while True:
    with listener.accept()[0] as conn: conn.sendall(b"hello")
`

func wantGreeting(t *testing.T, conn net.Conn, err error) {
	t.Helper()
	harness.NoError(t, err)
	defer conn.Close()
	if got, err := io.ReadAll(conn); err != nil || string(got) != "hello" {
		t.Errorf("got %q and %v", got, err)
	}
}

// bash runs a script in the shell that has /dev/tcp.
func bash(script string) nsjail.Command { return nsjail.Command{Args: []string{"bash", "-c", script}} }

func TestAServerIsReachedByCommandsDialAndAPublishedPort(t *testing.T) {
	port := harness.FreePort(t)
	w := open(t, nsjail.Config{Publish: []nsjail.Port{{Host: port, Sandbox: 8000}}}, nsjail.WorkspaceOptions{})
	awaitText(t, start(t, w, nsjail.Command{Args: []string{harness.Need(t, "/usr/bin/python3"), "-c", greeter}}), "ready")
	harness.WantStdout(t, wait(t, start(t, w, bash("cat </dev/tcp/127.0.0.1/8000")), "ok"), "hello")
	conn, err := w.Dial(t.Context(), 8000)
	wantGreeting(t, conn, err)
	conn, err = net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	wantGreeting(t, conn, err)

	_, err = plain(t).Dial(t.Context(), 8000)
	wantError(t, "another workspace's port", err, syscall.ECONNREFUSED)
	_, err = w.Dial(t.Context(), port)
	wantError(t, "the host's port", err, syscall.ECONNREFUSED)
	_, err = open(t, nsjail.Config{HostNetwork: true}, nsjail.WorkspaceOptions{}).Dial(t.Context(), port)
	wantError(t, "in the host's network", err, errors.ErrUnsupported)
}

func TestC8AWorkspaceReachesOnlyGrantedHosts(t *testing.T) {
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	granted, other := httptest.NewServer(hello), httptest.NewServer(hello)
	defer granted.Close()
	defer other.Close()
	w := open(t, nsjail.Config{AllowHosts: []string{granted.Listener.Addr().String()}}, nsjail.WorkspaceOptions{})
	get := func(server *httptest.Server) nsjail.Result {
		const script = `exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}; printf 'GET %s/ HTTP/1.0\r\n\r\n' >&3; cat <&3`
		return wait(t, start(t, w, bash(fmt.Sprintf(script, server.URL))), "ok")
	}
	for range 2 {
		if got := get(other); !strings.Contains(string(got.Stdout), " 403 ") || !slices.Equal(got.RefusedHosts, []string{other.Listener.Addr().String()}) {
			t.Errorf("another host: %q, refused %q", got.Stdout, got.RefusedHosts)
		}
		if got := get(granted); !strings.HasSuffix(string(got.Stdout), "hello") || got.RefusedHosts != nil {
			t.Errorf("the granted host: %q, refused %q", got.Stdout, got.RefusedHosts)
		}
	}
	wait(t, start(t, w, bash(": </dev/tcp/"+strings.Replace(other.Listener.Addr().String(), ":", "/", 1))), "nonzero_exit 1")
}
