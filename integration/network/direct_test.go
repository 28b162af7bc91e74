package network_test

import (
	"net"
	"slices"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestClientsThatIgnoreTheProxyReachTheGrantedServer(t *testing.T) {
	java := harness.WriteFile(t, t.TempDir(), "Get.java", `class Get { public static void main(String[] args) throws Exception {
		System.out.print(new String(java.net.URI.create(args[0]).toURL().openStream().readAllBytes())); } }`)
	for name, client := range map[string][]string{
		"curl":  {"/usr/bin/curl", "-fsS", "--noproxy", "*"},
		"node":  {"/usr/bin/node", "-e", "fetch(process.argv[1]).then(r => r.text()).then(text => process.stdout.write(text))"},
		"javac": {"--in", java, "/usr/bin/java", "Get.java"},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "curl" {
				harness.SkipInVM(t)
			}
			harness.Need(t, "/usr/bin/"+name)
			server := newWebServer(t, "http", mirror)
			got, _ := harness.RunJSON(t, slices.Concat(server.flags(t), []string{"--net", "relay", "--timeout", "5m"}, client, []string{server.URL + "/a"})...)
			if got.Stdout != "GET /a " {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestARelayKeepsTheAddressRule(t *testing.T) {
	harness.Need(t, "/usr/bin/curl")
	server := newWebServer(t, "http", mirror)
	_, port, _ := net.SplitHostPort(server.address)
	name := "localhost:" + port
	command := []string{"--net", "relay", "--allow-host", name, "curl", "-sS", "--noproxy", "*", "http://" + name}
	if got, _ := harness.RunJSON(t, command...); !slices.Equal(got.RefusedHosts, []string{name}) || server.accepted.Load() != 0 {
		t.Errorf("the name alone: %+v", got)
	}
	if got, _ := harness.RunJSON(t, append(server.flags(t), command...)...); got.Stdout != "GET / " {
		t.Errorf("with its address: %+v", got)
	}
}

func TestGrantedNamesResolveToTheirRelays(t *testing.T) {
	got := harness.Jail(t, "run", "--net", "relay", "--allow-host", "example.test", "sh", "-c", "getent hosts example.test other.test | tr -s ' '")
	harness.WantOutput(t, got, "127.77.0.1 example.test\n")
}

func TestEachCommandOfASandboxHasItsRelays(t *testing.T) {
	harness.Need(t, "/usr/bin/curl")
	server := newWebServer(t, "http", mirror)
	sandbox := harness.NewSandbox(t, nsjail.Config{AllowHosts: []string{server.address}, Relay: true})
	for range 3 {
		harness.WantStdout(t, harness.RunIn(t, sandbox, harness.Shell(`curl -sS --noproxy '*' -H 'Connection: close' `+server.URL)), "GET / ")
	}
}

func TestAServerOfItsOwnWorksBesideAGrantOfTheLoopback(t *testing.T) {
	harness.Need(t, "/usr/bin/python3")
	server := newWebServer(t, "http", mirror)
	got, _ := harness.RunJSON(t, append(server.flags(t), "--timeout", "5m", "python3", "-c", `
import http.server, sys, threading, urllib.request
own = http.server.HTTPServer(("0.0.0.0", 3000), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=own.serve_forever, daemon=True).start()
for url in "http://localhost:3000", "http://127.0.0.1:3000", sys.argv[1]:
    print(urllib.request.urlopen(url).status)`, server.URL)...)
	if got.Stdout != "200\n200\n200\n" || got.RefusedHosts != nil || server.accepted.Load() != 1 {
		t.Errorf("%+v", got)
	}
}

func TestWithoutRelaysEveryPortIsTheProgramsOwn(t *testing.T) {
	harness.Need(t, "/usr/bin/python3")
	const listen = `import socket; print(len([socket.create_server(("", port)) for port in (80, 5432)]))`
	got := harness.Jail(t, "run", "--allow-host", "example.test", "--allow-host", "db.test:5432", "--timeout", "5m", "python3", "-c", listen)
	harness.WantOutput(t, got, "2\n")
}
