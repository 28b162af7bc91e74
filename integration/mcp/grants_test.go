package mcp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestOnlyGrantedFoldersCanBeReached(t *testing.T) {
	readable, writable := t.TempDir(), t.TempDir()
	secret := harness.WriteFile(t, t.TempDir(), "secret", "canary")
	harness.WriteFile(t, readable, "given", "text")
	single := harness.WriteFile(t, t.TempDir(), "single", "old")
	c := connect(t, "--rw", single+":/single", "--rw", single+":/box/single", "--ro", readable+":/data", "--rw", writable+":/project", "--workdir", "/project")
	if r := c.call("read_file", args{"path": "/data/given"}); r.Content != "text" {
		t.Errorf("%+v", r)
	}
	c.call("write_file", args{"path": "src/made", "content": "by the tool"})
	c.prints("by the tool", "cat src/made; ln -s "+secret+" link; ln -s src/made alias")
	c.call("write_file", args{"path": "alias", "content": "through a link"})
	for _, path := range []string{"/single", "/box/single"} {
		c.call("write_file", args{"path": path, "content": path})
		c.prints(path, "cat /single")
	}
	c.refuses("Read-only", "write_file", args{"path": "/data/given", "content": "x"})
	for _, path := range []string{"link", secret, "../.." + secret} {
		c.refuses("No such file", "read_file", args{"path": path})
	}
	c.refuses("No such file", "write_file", args{"path": "link", "content": "x"})
	c.call("reset_workspace", nil)
	for path, want := range map[string]string{secret: "canary", filepath.Join(writable, "src/made"): "through a link"} {
		if got, err := os.ReadFile(path); string(got) != want {
			t.Errorf("%s holds %q, %v", path, got, err)
		}
	}
	for _, want := range []string{"Readable: /data", "on the host: /project", "start in /project", "no network"} {
		if got := c.session.InitializeResult().Instructions; !strings.Contains(got, want) {
			t.Errorf("the instructions lack %q: %s", want, got)
		}
	}
}

func TestACallCannotWidenLimitsOrGrants(t *testing.T) {
	secret := harness.WriteFile(t, t.TempDir(), "secret", "canary")
	config := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", config)
	wide := harness.WriteFile(t, config, "jail/profiles/wide.toml", fmt.Sprintf("extends = 'bash'\nro = [%q]", secret))
	c := connect(t, "--memory", "32m", "--timeout", "50s", "--output", "1m")
	for line, want := range map[string]nsjail.Status{"head -c 100M /dev/zero | tail": nsjail.MemoryLimit, "yes": nsjail.OutputLimit, "cat " + secret: nsjail.NonzeroExit} {
		for tool, arguments := range map[string]args{"run_command": {"command": line}, "run_code": {"language": "bash", "code": line}} {
			if r := c.call(tool, arguments); r.Status != want {
				t.Errorf("%s %s: got %s, want %s", tool, line, r.Status, want)
			}
		}
	}
	if r := c.call("run_command", args{"command": "sleep 40", "timeout_ms": 100}); r.Status != nsjail.WallTimeLimit {
		t.Errorf("%+v", r)
	}
	c.call("run_command", args{"command": "true", "timeout_ms": 50_000})
	for _, timeout := range []int64{50_001, -1, 1 << 53} {
		c.refuses("1 to 50000", "run_command", args{"command": "true", "timeout_ms": timeout})
	}
	c.refuses("memory", "run_command", args{"command": "true", "memory": "1g"})
	for _, language := range []string{"wide", wide} {
		c.refuses("language", "run_code", args{"language": language, "code": "cat " + secret})
	}
	if r := connect(t, "--lang", "wide").call("run_code", args{"language": "wide", "code": "cat " + secret}); r.Stdout != "canary" {
		t.Errorf("named by the operator: %+v", r)
	}
}

func TestTheCompilerHasTheOperatorsLimits(t *testing.T) {
	harness.Need(t, "gcc")
	r := connect(t, "--lang", "c", "--compile-memory", "2m").call("run_code", args{"language": "c", "code": "int main(void) {}"})
	if r.Status != "compile_error" || !strings.Contains(r.CompileOutput, "memory limit of 2 MiB") {
		t.Errorf("%+v", r)
	}
}

func TestOnlyGrantedHostsAndVariables(t *testing.T) {
	harness.Need(t, "/usr/bin/curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "page") }))
	defer server.Close()
	t.Setenv("PASSED", "yes")
	t.Setenv("PRIVATE", "canary")
	c := connect(t, "--allow-host", server.Listener.Addr().String(), "--env", "PASSED", "--env", "SET=1")
	r := c.run("echo $PASSED $SET $PRIVATE; curl -fs " + server.URL + " https://example.test")
	if r.Stdout != "yes 1\npage" || !slices.Equal(r.RefusedHosts, []string{"example.test:443"}) {
		t.Errorf("%+v", r)
	}
	if r := connect(t).run("curl -fs " + server.URL); r.Status != nsjail.NonzeroExit {
		t.Errorf("without a grant: %+v", r)
	}
}

func TestAProfileLiesBeneathTheFlags(t *testing.T) {
	dir := t.TempDir()
	harness.WriteFile(t, dir, "data/given", "text\n")
	harness.NoError(t, os.Chmod(harness.WriteFile(t, dir, "greet", "#!/bin/sh\necho hello"), 0o755))
	profile := harness.WriteFile(t, dir, "agent.toml", `command = ["false"]
		ro = ["data:/data"]
		tools.greet = ["./greet"]
		env = { A = "profile", B = "profile" }
		limits = { timeout = "40s", open_files = 50 }`)
	c := connect(t, "--profile", profile, "--env", "B=flag", "--open-files", "60")
	const line, want = "cat /data/given; greet; echo $A $B; ulimit -n", "text\nhello\nprofile flag\n60\n"
	c.prints(want, line)
	if r := c.call("run_code", args{"language": "bash", "code": line}); r.Stdout != want {
		t.Errorf("%+v", r)
	}
	c.refuses("1 to 40000", "run_command", args{"command": "true", "timeout_ms": 40_001})
}

func TestBadFlagsStopTheServerAtOnce(t *testing.T) {
	for flags, want := range map[string]string{
		"--ro /etc":                     "sensitive",
		"--ro /no/such/folder":          "no such file",
		"--rw " + t.TempDir() + ":/box": "--workdir",
		"--workdir /missing":            "/missing",
		"--in missing":                  "missing",
		"--allow-host http://a.test":    "not a URL",
		"--memory 256":                  "such as 256m",
		"--idle 0":                      "--idle",
		"--profile pyton":               "python",
		"--profile fs":                  "--seccomp default",
		"--lang fs":                     "no language",
		"--allow-apply":                 "--cow",
	} {
		if got := harness.Finish(t, command(t, strings.Fields(flags)...)); got.Exit != 125 || got.Stdout != "" || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: %+v", flags, got)
		}
	}
}
