package service_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
)

// The bound on a jaild's resident memory, as docs/service.md states it.
const memoryBudget, memoryBase = 256 << 20, 128 << 20

// A soak is a server and two workers on a cluster, and what their clients have seen.
type soak struct {
	t       *testing.T
	cluster *cluster
	server  *daemon
	workers [2]*daemon
	sent    atomic.Int64
	peak    int64 // the most resident memory of any jaild

	mu      sync.Mutex
	counts  map[string]int
	answers map[string]string // the first final answer at each path
}

func (s *soak) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

func (s *soak) startWorker(i int) {
	s.workers[i] = setup{}.start(s.t, "worker", "--nats", s.cluster.url, "--lang", "bash", "--lang", "python")
}

func (s *soak) notePeak(d *daemon) {
	_, rest, _ := strings.Cut(harness.ReadFile(s.t, fmt.Sprintf("/proc/%d/status", d.cmd.Process.Pid)), "VmHWM:")
	var kib int64
	_, err := fmt.Sscan(rest, &kib)
	harness.NoError(s.t, err)
	s.peak = max(s.peak, kib<<10)
}

// job sends job number i and checks its answer. Each run prints something of its own to
// stderr, so that a second answer would differ from the first.
func (s *soak) job(ctx context.Context, i int) error {
	input, size := fmt.Sprint("job ", i), "small"
	if i%13 == 0 {
		input, size = input+large, "large"
	}
	const echo = "cat; echo $RANDOM$RANDOM >&2"
	kind, key, want := "execute", "stdout", input
	body := bash(echo, "stdin", input, "limits", object{"timeout_ms": 60_000})
	switch i % 4 {
	case 1:
		kind, key, want = "judge", "verdict", "AC"
		body = bash(echo, "tests", []object{{"input": input, "answer": input}}, "limits", object{"timeout_ms": 60_000})
	case 2:
		kind, key = "call", "value"
		body = object{"language": "python", "code": "text", "context": object{"text": input}}
	case 3:
		kind, body = "judge0", bashSubmission(echo, "stdin", input, "wall_time_limit", 60)
	}
	var a answer
	var err error
	manner, stored := "polled", ""
	switch waits := i/4%3 == 0; {
	case waits && kind == "judge0":
		manner = "awaited"
		a, err = s.server.insist(ctx, "POST", "/submissions?wait=true", body)
	case waits:
		manner = "awaited"
		a, err = s.server.insist(ctx, "POST", "/v1/"+kind, body)
	case kind == "judge0":
		a, err = s.server.insist(ctx, "POST", "/submissions", body)
		stored = fmt.Sprint("/submissions/", a.at("token"))
	default:
		a, err = s.server.insist(ctx, "POST", "/v1/jobs", object{kind: body})
		stored, key = fmt.Sprint("/v1/jobs/", a.at("id")), "result."+key
	}
	if err == nil && a.status < 300 && stored != "" {
		a, err = s.server.poll(ctx, stored, 200*time.Millisecond)
	}
	if err != nil || a.at(key) != want {
		return fmt.Errorf("job %d (%s, %s, %s): %v, status %d: %.300s", i, kind, manner, size, err, a.status, a.text)
	}
	for _, what := range []string{kind, manner, size} {
		s.count(what)
	}
	if stored != "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.answers[stored] = a.text
	}
	return nil
}

// misbehave is a client that sends part of a request or all of it, reads the answer or
// does not, and hangs up after a time.
func (s *soak) misbehave(ctx context.Context, name, request string, reads bool, stays time.Duration) {
	conn, err := net.Dial("tcp", s.server.address)
	if err != nil {
		s.t.Errorf("a %s client: %v", name, err)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, stays)
	defer cancel()
	context.AfterFunc(ctx, func() { conn.Close() })
	_, _ = io.WriteString(conn, request) // the server may hang up on such a client
	if reads {
		_, _ = io.Copy(io.Discard, conn)
	}
	<-ctx.Done()
	s.count(name + " clients")
}

// faults returns a brief pause, a long one and a kill for each node and each worker.
func (s *soak) faults() (brief, long, kills []func()) {
	pause := func(p *process, duration time.Duration) {
		p.pause(duration)
		s.count("pauses")
	}
	for i := range s.cluster.nodes {
		brief = append(brief, func() { pause(s.cluster.nodes[i], 100*time.Millisecond) })
		long = append(long, func() { pause(s.cluster.nodes[i], 6*time.Second) }) // it is replaced as a leader
		kills = append(kills, func() {
			s.cluster.nodes[i].kill()
			time.Sleep(time.Second)
			s.cluster.startNode(s.t, i)
			s.count("kills")
		})
	}
	for i := range s.workers {
		brief = append(brief, func() { pause(s.workers[i].process, 100*time.Millisecond) })
		long = append(long, func() { pause(s.workers[i].process, 11*time.Second) }) // its leases run out
		kills = append(kills, func() {
			s.notePeak(s.workers[i])
			s.workers[i].kill()
			s.startWorker(i)
			s.count("kills")
		})
	}
	return brief, long, kills
}

func TestSoakL8EveryJobIsAnsweredOnce(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	s := &soak{t: t, cluster: startCluster(t), counts: map[string]int{}, answers: map[string]string{}}
	s.server = serve(t, "--nats", s.cluster.url, "--replicas", "3", "--no-worker")
	for i := range s.workers {
		s.startWorker(i)
	}
	s.server.awaitLanguage(t, "python")
	brief, long, kills := s.faults()
	total, limit, faults := 96, 3*time.Minute, append(brief, kills[0], kills[len(kills)-1])
	if os.Getenv("JAIL_SOAK") == "full" {
		total, limit, faults = 5000, 20*time.Minute, slices.Concat(brief, kills, brief, long, brief)
	}
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	var clients, others sync.WaitGroup
	defer others.Wait()
	defer clients.Wait()
	defer cancel()
	began := time.Now()

	// The misbehaving clients come with every so many jobs, and so do the faults.
	const loud = `{"language": "bash", "code": "head -c 4000000 /dev/zero; head -c 4000000 /dev/zero >&2", "limits": {"output_bytes": 4194304}}`
	const sleeper = `{"language": "bash", "code": "sleep 5"}`
	for range 24 {
		clients.Go(func() {
			for i := int(s.sent.Add(1)); i <= total && ctx.Err() == nil; i = int(s.sent.Add(1)) {
				switch {
				case i%600 == 10:
					others.Go(func() { s.misbehave(ctx, "loud", rawPost("", loud, len(loud)), true, 20*time.Second) })
				case i%600 == 310:
					others.Go(func() { s.misbehave(ctx, "loud and deaf", rawPost("", loud, len(loud)), false, 20*time.Second) })
				case i%50 == 20:
					others.Go(func() { s.misbehave(ctx, "slow", rawPost("", large, 2*len(large)), true, 20*time.Second) })
				case i%50 == 40:
					others.Go(func() { s.misbehave(ctx, "vanishing", rawPost("", sleeper, len(sleeper)), false, 300*time.Millisecond) })
				}
				if err := s.job(ctx, i); err != nil {
					t.Error(err)
					cancel()
				}
			}
		})
	}
	for i, fault := range faults {
		for s.sent.Load() < int64((i+1)*total/(len(faults)+1)) && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		if ctx.Err() == nil {
			fault()
		}
	}
	clients.Wait()
	if t.Failed() || ctx.Err() != nil {
		t.Fatalf("only these were done: %v", s.counts)
	}

	// Once the queue is empty, no second run can still change an answer.
	s.server.awaitMetric(t, "jaild_queue_jobs", 0)
	for path, first := range s.answers {
		if again, err := s.server.insist(ctx, "GET", path, nil); err != nil || again.text != first {
			t.Errorf("%s changed from %.200s to %.200s, %v", path, first, again.text, err)
		}
	}
	cancel()
	others.Wait()
	for _, d := range append(s.workers[:], s.server) {
		s.notePeak(d)
	}
	t.Logf("%d jobs in %v, with a peak of %d MiB: %v", total, time.Since(began).Round(time.Second), s.peak>>20, s.counts)
	if s.peak > memoryBudget+memoryBase {
		t.Errorf("a jaild had %d MiB resident, and may have %d", s.peak>>20, (memoryBudget+memoryBase)>>20)
	}
}
