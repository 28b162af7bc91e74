package service_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
)

// A trial is a Python program that prints nothing, with its limits. It is sent by every route.
type trial struct {
	code          string
	cpuMS, wallMS int
}

// memory is not a call's default, which would get a warm interpreter. It is small unless
// the program needs more, so that a small host runs every route's trial at once.
func (p trial) memory() int {
	if p.code == hog {
		return 400 << 20
	}
	return 64 << 20
}

const hog = "import os\nif os.path.exists('/switch/on'): hog = b'x' * (300 << 20)"

func (p trial) native() object {
	limits := object{"cpu_time_ms": p.cpuMS, "timeout_ms": p.wallMS, "memory_bytes": p.memory()}
	return object{"language": "python", "code": p.code, "limits": limits}
}

func (p trial) judged() object { return with(p.native(), "tests", []object{{"answer": ""}}) }

func (p trial) submission() object {
	return object{
		"language_id": 71, "source_code": p.code, "memory_limit": p.memory() >> 10,
		"cpu_time_limit": float64(p.cpuMS) / 1000, "wall_time_limit": float64(p.wallMS) / 1000,
	}
}

// An ending is the status of an answer, and then pairs of a path and its value.
type ending []any

func (e ending) check(t *testing.T, a answer) {
	t.Helper()
	a.want(t, e[0].(int), e[1:]...)
	if a.status == 503 && a.header.Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
}

// A route is a way to run a program, with its answers for one that ends well, for one
// that passes its wall time, and for a host that is at fault.
type route struct {
	name                    string
	ask                     func(*testing.T, *daemon, trial) answer
	passed, late, hostFault ending
}

const blameless = containing("no fault of the submitted code")

var (
	ranWell, ranLate       = ending{200, "status", "ok"}, ending{200, "status", "wall_time_limit"}
	judgedWell, judgedLate = ending{200, "verdict", "AC"}, ending{200, "verdict", "TLE"}
	unavailable            = ending{503, "error.message", blameless}
)

var routes = []route{
	{"execute", func(t *testing.T, d *daemon, p trial) answer {
		return d.post(t, "/v1/execute", p.native())
	}, ranWell, ranLate, unavailable},
	{"stream", func(t *testing.T, d *daemon, p trial) answer {
		return lastEvent(t, d.post(t, "/v1/execute", p.native(), "Accept", events))
	}, ranWell, ranLate, unavailable},
	{"judge", func(t *testing.T, d *daemon, p trial) answer {
		return d.post(t, "/v1/judge", p.judged())
	}, judgedWell, judgedLate, unavailable},
	{"call", func(t *testing.T, d *daemon, p trial) answer {
		return d.post(t, "/v1/call", p.native())
	}, ranWell, ranLate, unavailable},
	{"job", func(t *testing.T, d *daemon, p trial) answer {
		return d.finishedJob(t, d.post(t, "/v1/jobs", object{"judge": p.judged()}).want(t, 202).at("id"))
	}, ending{200, "result.verdict", "AC"}, ending{200, "result.verdict", "TLE"}, ending{200, "state", "failed", "error.message", blameless}},
	{"waiting submission", func(t *testing.T, d *daemon, p trial) answer {
		return d.post(t, "/submissions?wait=true", p.submission())
	}, ending{201, "status.id", 3}, ending{201, "status.id", 5}, ending{201, "status.id", 13, "message", blameless}},
	{"queued submission", func(t *testing.T, d *daemon, p trial) answer {
		return d.finished(t, d.submit(t, p.submission()))
	}, ending{200, "status.id", 3}, ending{200, "status.id", 5}, ending{200, "status.id", 13, "message", blameless}},
	// The ceilings are a checker's limits.
	{"checker", func(t *testing.T, d *daemon, p trial) answer {
		return d.post(t, "/v1/judge", object{"language": "bash", "code": ":", "tests": []object{{}}, "checker": object{"language": "python", "code": p.code}})
	}, judgedWell, ending{200, "verdict", "JE"}, unavailable},
}

// lastEvent gives a stream the JSON of its last event. It leaves any other answer as it is.
func lastEvent(t *testing.T, a answer) answer {
	t.Helper()
	if at := strings.LastIndex(a.text, "\ndata: "); at >= 0 {
		harness.NoError(t, json.Unmarshal([]byte(a.text[at+len("\ndata: "):]), &a.json))
	}
	return a
}

// atOnce runs a subtest for each route, all at the same time.
func atOnce(t *testing.T, test func(*testing.T, route)) {
	var all sync.WaitGroup
	for _, r := range routes {
		all.Go(func() { t.Run(r.name, func(t *testing.T) { test(t, r) }) })
	}
	all.Wait()
}

// serveOnOneCPU starts a jaild that runs eight programs on the CPU that harness.Crowd uses.
func (s setup) serveOnOneCPU(t *testing.T, wallMS int, args ...string) *daemon {
	t.Helper()
	harness.Need(t, "python3")
	usual := []string{"--concurrency", "8", "--lang", "bash", "--lang", "python", "--max-timeout", fmt.Sprint(wallMS, "ms")}
	cmd := s.command(t, "serve", slices.Concat(usual, args)...)
	cmd.Path = harness.Need(t, "taskset")
	cmd.Args = append([]string{"taskset", "-c", harness.Crowd(t, 0)}, cmd.Args...)
	return startDaemon(t, cmd)
}

// spoiled counts the runs that ended through the host's fault.
func (d *daemon) spoiled(t *testing.T) (runs int) {
	t.Helper()
	for line := range strings.Lines(d.get(t, "/metrics").text) {
		if _, count, found := strings.Cut(line, `status="overloaded"} `); found {
			var n int
			_, err := fmt.Sscan(count, &n)
			harness.NoError(t, err)
			runs += n
		}
	}
	return runs
}

func TestV9SolutionsNearTheirLimitPassOnEveryRoute(t *testing.T) {
	cpu := harness.ScaledMS(600)
	p := trial{fmt.Sprintf("import time\nwhile time.process_time() < %v: pass", 0.9*float64(cpu)/1000), cpu, 2 * cpu}
	d := setup{}.serveOnOneCPU(t, p.wallMS)
	atOnce(t, func(t *testing.T, r route) {
		a := r.ask(t, d, p)
		r.passed.check(t, a)
		if took, told := a.at("wall_time_ms").(float64); told && took <= float64(p.wallMS) {
			t.Errorf("it took only %v ms, so the others did not hold it up", took)
		}
	})
	if n := d.spoiled(t); n > 0 {
		t.Errorf("%d runs were repeated", n)
	}
}

func TestV9ASleeperEndsPromptlyOnEveryRoute(t *testing.T) {
	p := trial{"import time; time.sleep(600)", 0, harness.ScaledMS(500)}
	d := setup{}.serveOnOneCPU(t, p.wallMS)
	harness.Crowd(t, 3)
	defer harness.WantDoneIn(t, harness.Scaled(10_000))() // The hard bound is over a minute.
	atOnce(t, func(t *testing.T, r route) { r.late.check(t, r.ask(t, d, p)) })
}

func TestV9TheHardBoundIsTheHostsFault(t *testing.T) {
	p := trial{"while True: pass", 0, harness.ScaledMS(500)}
	_, url := startNATS(t, t.TempDir(), "-1")
	daemons := map[string]*daemon{
		"alone":     setup{}.serveOnOneCPU(t, p.wallMS, "--max-cpu-wait", "50ms"),
		"with NATS": setup{}.serveOnOneCPU(t, p.wallMS, "--max-cpu-wait", "50ms", "--nats", url),
	}
	harness.Crowd(t, 3)
	var both sync.WaitGroup
	for name, d := range daemons {
		both.Go(func() {
			t.Run(name, func(t *testing.T) {
				atOnce(t, func(t *testing.T, r route) { r.hostFault.check(t, r.ask(t, d, p)) })
				if runs, logged := d.spoiled(t), strings.Count(d.log(), "the host spoiled a run"); runs != 3*len(routes) || logged != runs {
					t.Errorf("%d runs were counted and %d logged, want 3 for each of %d routes", runs, logged, len(routes))
				}
			})
		})
	}
	both.Wait()
}

func TestV9ACompilerAtTheHardBoundIsNoCompileError(t *testing.T) {
	harness.Need(t, "g++")
	d := setup{}.serveOnOneCPU(t, 1000, "--lang", "cpp", "--compile-timeout", harness.Scaled(200).String(), "--max-cpu-wait", "50ms")
	harness.Crowd(t, 3)
	unavailable.check(t, d.post(t, "/v1/execute", object{"language": "cpp", "code": "#include <regex>\nint main() { std::regex r(\"a\"); }"}))
}

func TestV9AStreamThatHasBegunIsNotRepeated(t *testing.T) {
	d := setup{}.serveOnOneCPU(t, harness.ScaledMS(1000), "--max-cpu-wait", "50ms")
	harness.Crowd(t, 3)
	a := lastEvent(t, d.post(t, "/v1/execute", bash("echo once; while :; do :; done"), "Accept", events))
	a.want(t, 200, "error.message", blameless)
	if strings.Count(a.text, "once") != 1 || !strings.Contains(a.text, "event: error\n") {
		t.Errorf("the events were:\n%s", a.text)
	}
}

// withSwitch returns a setup whose Python sees /switch/on until off is called.
func withSwitch(t *testing.T) (s setup, off func()) {
	dir := t.TempDir()
	harness.WriteFile(t, dir, "on", "")
	profile := fmt.Sprintf("extends = \"python\"\nro = [%q]\n", dir+":/switch")
	return setup{profiles: map[string]string{"python": profile}}, func() { harness.NoError(t, os.Remove(filepath.Join(dir, "on"))) }
}

func TestV9ASpoiledRunIsRepeatedOnEveryRoute(t *testing.T) {
	p := trial{"import os\nwhile os.path.exists('/switch/on'): pass", 0, harness.ScaledMS(1000)}
	s, off := withSwitch(t)
	d := s.serveOnOneCPU(t, p.wallMS, "--max-cpu-wait", "50ms")
	harness.Crowd(t, 2)
	passOnceSpoiled(t, d, p, off)
}

func TestV9TheHostsOOMKillIsRepeatedOnEveryRoute(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "python3")
	tracker := harness.NewTracker(t)
	tracker.LimitMemory(160 << 20)
	s, off := withSwitch(t)
	// One program runs at a time, so that it is the largest process, which the kernel kills.
	cmd := s.command(t, "serve", "--cgroup-parent", ".", "--concurrency", "1", "--lang", "bash", "--lang", "python")
	tracker.Enter(cmd)
	d := startDaemon(t, cmd)
	d.post(t, "/v1/execute", object{"language": "python", "code": hog, "limits": object{"memory_bytes": 32 << 20}}).want(t, 200, "status", "memory_limit")
	passOnceSpoiled(t, d, trial{hog, 30_000, 30_000}, off)
	d.stop(t)
	tracker.PruneAll()
}

// passOnceSpoiled sends p by every route, calls off once as many runs are spoiled, and
// wants each to end well.
func passOnceSpoiled(t *testing.T, d *daemon, p trial, off func()) {
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() { atOnce(t, func(t *testing.T, r route) { r.passed.check(t, r.ask(t, d, p)) }) })
	harness.Eventually(t, "the runs are spoiled", func() bool { return d.spoiled(t) >= len(routes) })
	off()
}

func TestAClientThatStopsReadingHoldsNoSlot(t *testing.T) {
	d := serve(t, "--client-timeout", "10m")
	// No socket's buffer holds this, since each byte takes six in JSON.
	const flood = `{"language": "bash", "code": "head -c 4M /dev/zero; sleep 600", "limits": {"output_bytes": 4194304, "timeout_ms": 1000}}`
	done := harness.WantDoneIn(t, 10*time.Second) // The hard bound is over a minute.
	conn := d.dial(t, rawPost("Accept: "+events+"\r\n", flood, len(flood)))
	d.awaitMetric(t, `jaild_jobs_total{kind="execute",language="bash",status="wall_time_limit"}`, 1)
	d.awaitMetric(t, "jaild_jobs_running", 0)
	done()
	if held := d.metric(t, "jaild_in_flight_bytes"); held < 1<<20 {
		t.Errorf("only %v bytes are counted for the output that is not sent", held)
	}
	conn.Close()
	d.awaitMetric(t, "jaild_in_flight_bytes", 0)
}

func TestALongStreamIsWholeAndSplitsNoCharacter(t *testing.T) {
	const count = 300_000
	a := serve(t).post(t, "/v1/execute", bash(fmt.Sprintf(`printf -v all '%%*s' %d; printf %%s "$all" | sed 's/ /€/g'`, count)), "Accept", events)
	lastEvent(t, a).want(t, 200, "status", "ok")
	if got := strings.Count(a.text, "€"); got != count {
		t.Errorf("%d of %d characters came", got, count)
	}
}
