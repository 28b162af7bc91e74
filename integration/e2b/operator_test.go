package e2b_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/oci"
)

func TestWorkspacesAreOffUnlessAskedFor(t *testing.T) {
	t.Parallel()
	start(t).sdk(`await fails(Sandbox.create(), e2b.SandboxError, /--workspaces/)`)
}

func TestBadFlagsStopTheStart(t *testing.T) {
	t.Parallel()
	for reason, args := range map[string][]string{
		"needs --workspaces":       {"--template", "a=python"},
		"then =":                   {"--workspaces", "1", "--template", "python"},
		"the template a":           {"--workspaces", "1", "--template", "a=missing"},
		"the template b":           {"--workspaces", "1", "--template-image", "b=oci:/missing"},
		"lower --workspace-memory": {"--workspaces", "1", "--workspace-memory", "100000g"},
		"--no-worker":              {"--workspaces", "1", "--no-worker", "--nats", "nats://127.0.0.1:1"},
	} {
		if got := harness.Finish(t, command(t, args...)); got.Exit != 125 || !strings.Contains(got.Stderr, reason) {
			t.Errorf("%q: %+v", args, got)
		}
	}
}

func TestL9WorkspacesFitTheHostBesideAJob(t *testing.T) {
	t.Parallel()
	s := serve(t, "--workspaces", "1000000")
	s.awaitLog(`fewer than --workspaces fit.* workspaces=\d{1,4} `)
	s.create()
	wantText(t, s.want(200, "POST", "/v1/execute", `{"language": "bash", "code": "echo job"}`, "X-Auth-Token", token), `"job\n"`)
}

func TestTheOperatorsLimitsHold(t *testing.T) {
	t.Parallel()
	s := serve(t, "--workspaces", "2", "--workspace-memory", "32m", "--max-pids", "20")
	s.sdk(`
const made = await Promise.allSettled([1, 2, 3, 4].map(() => Sandbox.create({ retries: 0 })))
equal(made.map((m) => m.reason?.name).sort(), ['RateLimitError', 'RateLimitError', undefined, undefined])
const [box, other] = made.flatMap((m) => m.value ?? [])
await box.files.write('mine', 'x')
equal(await other.files.exists('mine'), false)

await fails(run(box, 'head -c 100000000 /dev/zero | tail'), e2b.CommandExitError, /ran out of memory/)
equal(await run(box, 'cat mine'), 'x')
await fails((async () => { for (let i = 0; i < 21; i++) await box.commands.run('sleep 1000', { background: true }) })(), e2b.RateLimitError, /20 processes/)
equal(await run(other, 'echo fine'), 'fine\n')
await box.kill()
await Sandbox.create({ retries: 0 })`)
	if n, refused := s.metric("jaild_workspaces"), s.metric(`jaild_requests_total{code="429",route="e2b POST /sandboxes"}`); n != 2 || refused != 2 {
		t.Errorf("the metrics have %v workspaces and %v refusals", n, refused)
	}
}

func TestTheOperatorsTimeLimitHolds(t *testing.T) {
	t.Parallel()
	serve(t, "--max-timeout", "2s").sdk(`
const box = await Interpreter.create()
const server = await run(box, 'sleep 1000 >log 2>&1 & echo -n $!')
await box.runCode('import time; x = 1')
const [cell] = await Promise.all([
  box.runCode('time.sleep(1000)', { timeoutMs: 0 }),
  ...[0, 1000_000].map((timeoutMs) => fails(run(box, 'sleep 1000', { timeoutMs }), e2b.TimeoutError, /operator's time limit of 2s/)),
])
equal([cell.error.name, (await box.runCode('x')).text, await box.commands.list()], ['TimeoutError', '1', []])
await run(box, 'kill -0 ' + server)`)
}

func TestTheOperatorsOutputLimitHolds(t *testing.T) {
	t.Parallel()
	serve(t, "--max-output", "1k").sdk(`
const box = await Interpreter.create()
const error = "the output passed the operator's limit of 1 KiB"
equal((await run(box, 'printf %1024s; printf %1024s >&2')).length, 1024)
await assert.rejects(run(box, 'printf %1025s'), { name: 'CommandExitError', error, stdout: ' '.repeat(1024) })
await assert.rejects(run(box, 'yes >&2', { timeoutMs: 0 }), { error, stderr: 'y\n'.repeat(512) })
equal(await box.commands.list(), [])

const flood = await box.runCode('x = 1\nwhile True: print("y")')
equal([flood.error.name, flood.error.value, flood.logs.stdout.join('')], ['OutputLimitError', error, 'y\n'.repeat(512)])
const large = await box.runCode('"y" * 2000')
equal([large.error.value, large.results], [error, []])
equal((await box.runCode('x')).text, '1')`)
}

func TestWorkspacesCanHaveHigherLimitsThanJobs(t *testing.T) {
	t.Parallel()
	const script = `equal((await run(await Sandbox.create(), 'sleep 0.1; head -c 5000000 /dev/zero')).length, 5000000)`
	serve(t).sdk(script)
	serve(t, "--max-timeout", "10ms", "--max-output", "1k", "--workspace-timeout", "1h", "--workspace-output", "8m").sdk(script)
}

func TestOnlyGrantedHostsAreReached(t *testing.T) {
	t.Parallel()
	answer := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") })
	granted, other := httptest.NewServer(answer), httptest.NewServer(answer)
	defer granted.Close()
	defer other.Close()
	serve(t, "--allow-host", granted.Listener.Addr().String()).sdk(fmt.Sprintf(`
const reaches = async (box, url) => await run(box, 'curl -sf --noproxy "" ' + url + '; true') === 'reached'
const box = await Sandbox.create()
equal([await reaches(box, %q), await reaches(box, %q)], [true, false])
for (const options of [{ allowInternetAccess: false }, { network: { denyOut: [e2b.ALL_TRAFFIC] } }]) {
  equal(await reaches(await Sandbox.create(options), %[1]q), false)
}`, granted.URL, other.URL))
}

func TestAProfileIsATemplate(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	harness.WriteFile(t, data, "table", "granted")
	profile := func(memory string) string {
		return harness.WriteFile(t, t.TempDir(), "p.toml", fmt.Sprintf(
			"extends = \"bash\"\nro = [\"%s:/data\"]\n[env]\nMARK = \"profile\"\n[limits]\nmemory = %q\n", data, memory))
	}
	serve(t, "--template", "small="+profile("64m"), "--template", "large="+profile("4g")).sdk(`
const small = await Sandbox.create('small'), large = await Sandbox.create('large'), base = await Sandbox.create()
equal(await run(small, 'echo $MARK $(cat /data/table) $PWD'), 'profile granted /home/user\n')
await fails(small.files.write('/data/table', 'x'), e2b.SandboxError, /read-only/)
equal([(await small.getInfo()).memoryMB, (await large.getInfo()).memoryMB], [64, 256])
equal(await base.files.exists('/data'), false)`)
}

func TestAnImageIsATemplate(t *testing.T) {
	t.Parallel()
	files := oci.Tar(t, oci.Dir("home", 0o755), oci.File("home/mark", 0o644, "image"))
	image := oci.Image{Layers: [][]byte{oci.Bash(t), files}, Config: oci.Object{"Env": []string{"MARK=set"}}}.Write(t)
	serve(t, "--template-image", "base="+image).sdk(`
const box = await Sandbox.create(), other = await Sandbox.create()
equal(await run(box, 'echo $MARK $(</home/mark) $PWD; echo changed >/home/mark'), 'set image /home/user\n')
equal([await box.files.read('/home/mark'), await other.files.read('/home/mark')], ['changed\n', 'image'])
equal(await box.files.exists('/usr/bin/env'), false)
await fails((await Interpreter.create('base')).runCode('1'), e2b.NotFoundError, /python3/)`)
}

func TestP2NoTemplateSeesTheProblems(t *testing.T) {
	t.Parallel()
	problems := t.TempDir()
	harness.WriteFile(t, problems, "answer", "42")
	profile := harness.WriteFile(t, t.TempDir(), "p.toml", fmt.Sprintf("extends = \"bash\"\nro = [%q]\n", problems))
	got := harness.Finish(t, command(t, "--workspaces", "1", "--template", "a="+profile, "--problem-dir", problems))
	if got.Exit != 125 || !strings.Contains(got.Stderr, "choose another --problem-dir") {
		t.Errorf("%+v", got)
	}
}

func TestEachRequestNeedsItsOwnToken(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.sdk(`await fails(Sandbox.create({ apiKey: 'e2b_00' }), e2b.AuthenticationError)`)
	box, other := s.create(), s.create()
	s.want(401, "GET", "/v2/sandboxes", "")
	s.want(401, "DELETE", "/sandboxes/"+box.ID, "", "X-Api-Key", box.Token)
	s.want(401, "GET", "/v1/languages", "", "X-Auth-Token", box.Token)
	if list := s.want(200, "GET", "/v2/sandboxes", "", "X-Api-Key", token); strings.Contains(list, box.Token) {
		t.Errorf("the list has a token: %s", list)
	}
	for _, wrong := range []string{"", other.Token, token} {
		s.want(401, "POST", "/process.Process/List", "{}", box.headers("X-Access-Token", wrong)...)
		s.want(401, "GET", "/files?path=/etc/passwd", "", box.headers("X-Access-Token", wrong)...)
		s.want(401, "POST", "/execute", "{}", box.headers("X-Access-Token", wrong, "E2b-Sandbox-Port", "49999")...)
		s.want(401, "POST", "/contexts", "{}", box.headers("E2b-Traffic-Access-Token", wrong, "E2b-Sandbox-Port", "49999")...)
	}
	s.want(200, "GET", "/files?path=/etc/passwd", "", box.headers()...)
	if log := harness.ReadFile(t, s.logFile); strings.Contains(log, box.ID) || strings.Contains(log, box.Token) {
		t.Errorf("the log has a secret:\n%s", log)
	}
}

func TestWebPagesCannotUseWorkspaces(t *testing.T) {
	t.Parallel()
	s := start(t, "--workspaces", "1", "--allow-origin", "http://ide.localhost")
	box := s.create()
	for _, page := range [][]string{{"Origin", "http://other.localhost"}, {"Host", "rebound.localhost"}, {"Origin", "http://80-" + box.ID + "." + box.Domain}} {
		s.want(403, "GET", "/sandboxes", "", page...)
		s.want(403, "POST", "/process.Process/List", "{}", box.headers(page...)...)
		s.want(403, "GET", "/", "", box.headers(page[0], page[1], "E2b-Sandbox-Port", "80")...)
	}
	s.want(204, "OPTIONS", "/sandboxes", "", "Origin", "http://ide.localhost", "Access-Control-Request-Method", "POST")
	s.want(204, "OPTIONS", "/process.Process/List", "", "Origin", "http://ide.localhost", "Access-Control-Request-Method", "POST")
	s.want(200, "POST", "/process.Process/List", "{}", box.headers("Origin", "http://ide.localhost")...)
}
