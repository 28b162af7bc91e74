package e2b_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// mirror answers with the request that it got, and echoes on a connection that is upgraded.
const mirror = `node -e '
require("http").createServer((request, response) => {
  response.setHeader("Set-Cookie", "a=b")
  response.write(request.url + JSON.stringify(request.headers))
  request.pipe(response)
}).on("upgrade", (request, socket) => {
  socket.write("HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
  socket.pipe(socket)
}).listen(8000, "127.0.0.1")'`

// startMirror returns its host name.
func (box *sandbox) startMirror() string {
	box.t.Helper()
	box.startScript(mirror).Close()
	host := "8000-" + box.ID + "." + box.Domain
	harness.Eventually(box.t, "the port is open", func() bool {
		response := box.send("GET", "/", nil, "Host", host)
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
	return host
}

func TestAPortIsReachedByItsHostName(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.sdk(`
const { default: http } = await import('node:http')
const get = (host, headers) => new Promise((resolve) => {
  http.get(process.env.E2B_SANDBOX_URL + '/hello', { headers: { host, ...headers } }, async (response) => {
    resolve(response.statusCode + ' ' + (await response.toArray()).join(''))
  })
})
const box = await Sandbox.create({ network: { allowPublicTraffic: false } })
const host = box.getHost(8000), key = { 'e2b-traffic-access-token': box.trafficAccessToken }
equal(host, '8000-' + box.sandboxId + '.localhost:' + new URL(process.env.E2B_API_URL).port)
assert.match(await get(host, key), /^502 .*port is not open/)
await box.files.write('hello', 'from inside')
await box.commands.run('python3 -m http.server 8000', { background: true })
await until(async () => await get(host, key) === '200 from inside')
assert.match(await get(host), /^403 /)
await box.kill()
assert.match(await get(host, key), /^502 .*was not found/)`)

	if domain := serve(t, "--workspace-domain", "apps.localhost").create().Domain; domain != "apps.localhost" {
		t.Errorf("the domain is %q", domain)
	}
}

func TestAPortGetsNoSecretAndNoRightsOfTheService(t *testing.T) {
	t.Parallel()
	s := serve(t, "--max-body", "64k")
	box := s.create()
	host := box.startMirror()
	for _, to := range [][]string{{"Host", host}, {"E2b-Sandbox-Id", box.ID, "E2b-Sandbox-Port", "8000"}} {
		got := s.want(200, "POST", "/v1//execute?a=1;b", "the body",
			append(to, "Authorization", "Bearer "+token, "X-Api-Key", token, "X-Auth-Token", token, "X-Access-Token", box.Token)...)
		if !strings.HasPrefix(got, "/v1//execute?a=1;b{") || !strings.HasSuffix(got, "}the body") || strings.Contains(got, token) || strings.Contains(got, box.Token) {
			t.Errorf("the port got %s", got)
		}
		wantText(t, s.want(200, "GET", "/", "", append(to, "Authorization", "Bearer its-own")...), "Bearer its-own")
		s.want(413, "POST", "/", strings.Repeat("x", 65<<10), to...)

		response := s.send("GET", "/", nil, to...)
		response.Body.Close()
		isConfined := response.Header.Get("Content-Security-Policy") == "sandbox" && response.Header.Get("Set-Cookie") == ""
		if hasOwnOrigin := to[0] == "Host"; isConfined == hasOwnOrigin {
			t.Errorf("%q: the headers are %v", to, response.Header)
		}
	}
	// The port is the sandbox's, and never the host's or another sandbox's.
	_, ownPort, _ := net.SplitHostPort(box.Domain)
	s.want(502, "GET", "/healthz", "", box.headers("E2b-Sandbox-Port", ownPort)...)
	s.want(502, "GET", "/", "", s.create().headers("E2b-Sandbox-Port", "8000")...)
	s.want(400, "GET", "/", "", box.headers("E2b-Sandbox-Port", "70000")...)
}

// upgrade returns a connection to the mirror, or nil if the server has refused it.
func (box *sandbox) upgrade(host string) net.Conn {
	box.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(box.url, "http://"))
	harness.NoError(box.t, err)
	box.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n", host)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	harness.NoError(box.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return nil
	}
	return conn
}

func TestL9WebSocketsAreBoundedAndEndWithTheirSandbox(t *testing.T) {
	t.Parallel()
	box := serve(t).create()
	host := box.startMirror()
	var conns []net.Conn
	harness.Eventually(t, "64 are open", func() bool {
		if conn := box.upgrade(host); conn != nil {
			conns = append(conns, conn)
		}
		return len(conns) == 64
	})
	box.want(429, "GET", "/", "", "Host", host)
	box.call(200, "/process.Process/List", "{}")

	fmt.Fprint(conns[0], "ping\n")
	if line, err := bufio.NewReader(conns[0]).ReadString('\n'); line != "ping\n" {
		t.Errorf("the echo is %q, %v", line, err)
	}
	box.want(204, "DELETE", "/sandboxes/"+box.ID, "", "X-Api-Key", token)
	for _, conn := range conns {
		_, _ = io.Copy(io.Discard, conn) // it ends one way or the other
	}
}
