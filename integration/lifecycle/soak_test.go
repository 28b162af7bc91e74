package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// A soak has two pools. Using the network or losing its init replaces a sandbox,
// which would hide whatever grows in an old one, so such runs go only to the churn pool.
type soak struct {
	*harness.Tracker
	t             *testing.T
	steady, churn *nsjail.Pool
}

// soakRound is the length of a cycle, in which each rare kind of run comes once.
func soakRound() int { return sizeFor(20, 50, 200) }

// run makes run number i and checks its verdict. It reports whether that was
// one of the plain kind, whose latency is measured.
func (s *soak) run(ctx context.Context, i int) (plain bool, err error) {
	id, pool := strconv.Itoa(i), s.steady
	if i/soakRound()%2 == 1 {
		pool = s.churn
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var cmd nsjail.Cmd
	want := nsjail.Result{Status: nsjail.OK}
	killed := func(status nsjail.Status) nsjail.Result { return nsjail.Result{Status: status, ExitCode: -1} }
	// The factor spreads the rare kinds over the round.
	switch i * 7 % soakRound() {
	case 0:
		cmd.Args, cmd.Limits.Memory = []string{"dd", "if=/dev/zero", "of=/dev/null", "bs=32M", "count=1"}, 4<<20
		want = killed(nsjail.MemoryLimit)
	case 1:
		cmd.Args, cmd.Limits.WallTime, want = []string{"sleep", "600"}, 5*time.Millisecond, killed(nsjail.WallTimeLimit)
	case 2:
		cmd.Args, cmd.Limits.CPUTime, want = []string{"sh", "-c", "while :; do :; done"}, 3*time.Millisecond, killed(nsjail.CPUTimeLimit)
	case 3:
		cmd.Args, cmd.Stdout, want = []string{"sh", "-c", "echo; exec sleep 600"}, cancelOnOutput(cancel), killed(nsjail.Canceled)
	case 4:
		cmd.Args, want = []string{harness.ProbePath, "forbidden-call"}, killed(nsjail.ForbiddenSyscall)
		want.Syscall = "delete_module"
	case 5:
		cmd.Args, cmd.Limits.Output, want = []string{"yes"}, 4, killed(nsjail.OutputLimit)
		want.Stdout = []byte("y\ny\n")
	case 6:
		cmd.Args, want = []string{"sh", "-c", "kill -USR1 $$"}, killed(nsjail.Signaled)
	case 7:
		cmd.Args, want = []string{"sh", "-c", "sleep 600 & exit 137"}, nsjail.Result{Status: nsjail.NonzeroExit, ExitCode: 137}
	case 8:
		cmd.Args, cmd.In = []string{"sh", "-c", "echo * /tmp/*; echo >/tmp/left"}, []nsjail.File{{Name: id}}
		want.Stdout = []byte(id + " /tmp/*\n")
	case 9:
		cmd.Args, pool = []string{harness.ProbePath, "send-on-loopback"}, s.churn
	case 10:
		return false, s.killInit(ctx, id)
	case 11:
		if r, err := pool.Run(ctx, nsjail.Cmd{Args: []string{"/missing"}}); !errors.Is(err, nsjail.ErrNotFound) || r.Status != "" {
			return false, fmt.Errorf("a missing program gave %q and %v", r.Status, err)
		}
		return false, nil
	default:
		// Loading a locale would cost as much as the sandbox does.
		cmd.Args, cmd.Env, want.Stdout, plain = []string{"cat"}, []string{"LANG=C"}, []byte(id), true
		cmd.Stdin = strings.NewReader(id)
		if i%4 != 0 {
			pool = s.steady
		}
	}
	got, err := pool.Run(ctx, cmd)
	if err != nil || got.Status != want.Status || got.ExitCode != want.ExitCode || got.Syscall != want.Syscall ||
		string(got.Stdout) != string(want.Stdout) || got.PidsLimitHit {
		return plain, fmt.Errorf("%q gave %+v and %v, want %+v", cmd.Args, got, err, want)
	}
	return plain && pool == s.steady, nil
}

// killInit kills the init beneath a running program, which must be an error and no verdict.
func (s *soak) killInit(ctx context.Context, id string) error {
	seconds := "600." + id
	process, err := s.churn.Start(ctx, nsjail.Cmd{Args: []string{"sleep", seconds}})
	if err != nil {
		return err
	}
	// The arguments show only once execve has finished.
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		for _, pid := range s.Programs() {
			if harness.ProcFile(pid, "cmdline") != "sleep\x00"+seconds+"\x00" {
				continue
			}
			init := harness.ProcStatus(pid, "PPid")
			if harness.ProcStatus(init, "PPid") != os.Getpid() {
				return fmt.Errorf("the program's parent %d is no child of ours", init)
			} else if err := unix.Kill(init, unix.SIGKILL); err != nil {
				return err
			}
			if r, err := process.Wait(); err == nil || r.Status != "" {
				return fmt.Errorf("a killed init gave %q and %v", r.Status, err)
			}
			return nil
		}
	}
	return errors.New("the program is in none of the soak's leaves")
}

// A soakSample describes one tenth of the soak.
type soakSample struct {
	median, slow      time.Duration // of plain runs, with the wait for a sandbox
	supervisor, inits int           // KiB of anonymous memory; the steady pool's inits together
	dying             int
}

func (s *soak) tenth(from, to int) (sample soakSample) {
	var next atomic.Int64
	var workers sync.WaitGroup
	next.Store(int64(from))
	latencies := make([]time.Duration, to-from)
	for range 32 {
		workers.Go(func() {
			for i := int(next.Add(1) - 1); i < to && !s.t.Failed(); i = int(next.Add(1) - 1) {
				began := time.Now()
				if plain, err := s.run(s.t.Context(), i); err != nil {
					s.t.Errorf("run %d: %v", i, err)
				} else if plain {
					latencies[i-from] = time.Since(began)
				}
			}
		})
	}
	workers.Wait()
	if s.t.Failed() {
		s.t.FailNow()
	}
	latencies = slices.DeleteFunc(latencies, func(d time.Duration) bool { return d == 0 })
	slices.Sort(latencies)
	sample.median, sample.slow = latencies[len(latencies)/2], latencies[len(latencies)*99/100]
	runtime.GC()
	sample.supervisor, sample.dying = harness.ProcStatus(os.Getpid(), "RssAnon"), s.dyingCgroups()
	for _, pid := range s.Inits("pool=steady") {
		sample.inits += harness.ProcStatus(pid, "RssAnon")
	}
	return sample
}

// dyingCgroups counts those that are removed and that the kernel still holds. On
// v1 it tells only the host's total of memory cgroups, the living included.
func (s *soak) dyingCgroups() (count int) {
	stat, _ := os.ReadFile(s.Dirs[0] + "/cgroup.stat") // absent on v1
	_, figures, unified := strings.Cut(string(stat), "nr_dying_descendants ")
	if !unified {
		_, figures, _ = strings.Cut(harness.ProcFile(".", "cgroups"), "\nmemory\t")
		_, figures, _ = strings.Cut(figures, "\t")
	}
	if _, err := fmt.Sscan(figures, &count); err != nil {
		s.t.Fatalf("count dying cgroups: %v", err)
	}
	return count
}

// soakGrowth names the figures that have not levelled off. It compares the middle
// value of the last three tenths with that of the three after the warm-up.
func soakGrowth(samples []soakSample, runs int) (grown []string) {
	check := func(name string, factor float64, slack int, figure func(soakSample) int) {
		middle := func(three []soakSample) int {
			return slices.Sorted(slices.Values([]int{figure(three[0]), figure(three[1]), figure(three[2])}))[1]
		}
		if early, late := middle(samples[2:]), middle(samples[7:]); float64(late) > factor*float64(early)+float64(slack) {
			grown = append(grown, fmt.Sprintf("%s grew from %d to %d", name, early, late))
		}
	}
	check("the median latency in µs", 1.3, 0, func(s soakSample) int { return int(s.median.Microseconds()) })
	check("the supervisor's memory in KiB", 1.1, 2048, func(s soakSample) int { return s.supervisor })
	check("the inits' memory in KiB", 1.1, 1024, func(s soakSample) int { return s.inits })
	check("the count of dying cgroups", 1, runs/200, func(s soakSample) int { return s.dying })
	return grown
}

func TestL5GrowthIsToldFromWarmUp(t *testing.T) {
	var level, leaking []soakSample
	for i := range 10 {
		n := min(i, 2) + 1
		level = append(level, soakSample{median: time.Duration(n) * time.Millisecond, supervisor: n << 13, inits: n << 12, dying: n * 300})
		n = i + 1
		leaking = append(leaking, soakSample{median: time.Duration(n) * time.Millisecond, supervisor: n << 10, inits: n << 9, dying: n * 300})
	}
	if grown := soakGrowth(level, 100_000); len(grown) != 0 {
		t.Errorf("level figures: %q", grown)
	}
	if grown := soakGrowth(leaking, 100_000); len(grown) != 4 {
		t.Errorf("of four growing figures, it noticed %q", grown)
	}
}

func TestSoakL5MixedRunsLevelOff(t *testing.T) {
	s, binds := &soak{Tracker: harness.NewTracker(t), t: t}, harness.Probe(t).Binds
	before := ownResources()
	open := func(name string, size int) *nsjail.Pool {
		config := s.Config()
		config.Binds, config.Labels["pool"] = binds, name
		pool, err := nsjail.NewPool(config, size)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { pool.Close() })
		return pool
	}
	s.steady, s.churn = open("steady", 4), open("churn", 2)
	first, runs, began := s.Inits("pool=steady"), sizeFor(60, 1500, 100_000), time.Now()
	var samples []soakSample
	for i := range 10 {
		sample := s.tenth(i*runs/10, (i+1)*runs/10)
		samples = append(samples, sample)
		t.Logf("%6d runs in %6.1f s: latency %v (99%%: %v), supervisor %d KiB, inits %d KiB, dying cgroups %d", (i+1)*runs/10, time.Since(began).Seconds(),
			sample.median.Round(10*time.Microsecond), sample.slow.Round(10*time.Microsecond), sample.supervisor, sample.inits, sample.dying)
	}
	if last := s.Inits("pool=steady"); len(first) != 4 || !slices.Equal(first, last) {
		t.Errorf("the steady pool's inits were %v and are %v, so their memory says nothing", first, last)
	}
	if err := errors.Join(s.steady.Close(), s.churn.Close()); err != nil {
		t.Error(err)
	}
	s.CheckEmpty("the soak")
	checkReleased(t, before, "the soak")
	if grown := soakGrowth(samples, runs); soakIsFull() && len(grown) > 0 {
		t.Errorf("no levelling off: %s", strings.Join(grown, "; "))
	}
}

// signalDuringStartUp sends a signal to each of count supervisors, at moments
// spread over the time that a whole run takes, and calls check after each.
func signalDuringStartUp(t *testing.T, tracker *harness.Tracker, signal syscall.Signal, count int, check func(*os.ProcessState)) {
	granted := t.TempDir()
	var spans []time.Duration
	for range 3 {
		began := time.Now()
		if outcome := harness.Jail(t, tracker.RunArgs("--rw", granted, "true")...); outcome.Exit != 0 {
			t.Fatalf("%+v", outcome)
		}
		spans = append(spans, time.Since(began))
	}
	slices.Sort(spans)
	for i := range count {
		cmd := harness.Command(t, tracker.RunArgs("--rw", granted, "--timeout", "10m", "sleep", "600")...)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		// Go's own timers are too coarse for this.
		delay := time.Duration(float64(spans[1]) * (float64(i) + rand.Float64()) / float64(count))
		for left := unix.NsecToTimespec(int64(delay)); unix.Nanosleep(&left, &left) == unix.EINTR; {
		}
		if i == count-1 { // however slow the host is, one run gets far enough
			harness.Eventually(t, "the program is in its leaf", func() bool { return len(tracker.Programs()) > 0 })
		}
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		_ = cmd.Wait() // check has the state
		check(cmd.ProcessState)
		if t.Failed() {
			t.Fatalf("that was %v after %v", signal, delay)
		}
	}
}

func TestSoakL3SupervisorKilledDuringStartUp(t *testing.T) {
	tracker, count, left := harness.NewTracker(t), sizeFor(8, 50, 500), map[string]bool{}
	signalDuringStartUp(t, tracker, syscall.SIGKILL, count, func(*os.ProcessState) {
		tracker.AwaitNoProcess()
		for _, leaf := range tracker.Cgroups() {
			left[leaf[strings.LastIndex(leaf, "/"):]] = true
		}
	})
	t.Logf("%d of %d kills came after the leaf was made", len(left), count)
	if len(left) == 0 {
		t.Error("control: every kill came before the set-up")
	}
	if outcome := harness.Jail(t, tracker.RunArgs("true")...); outcome.Exit != 0 {
		t.Errorf("%+v", outcome)
	}
	tracker.CheckEmpty("the next start")
}

func TestSoakL4SupervisorTerminatedDuringStartUp(t *testing.T) {
	tracker := harness.NewTracker(t)
	signalDuringStartUp(t, tracker, syscall.SIGTERM, sizeFor(5, 50, 500), func(state *os.ProcessState) {
		// Before it has set up anything, jail may simply die of the signal.
		if state.ExitCode() != 143 && state.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
			t.Errorf("jail ended with %v", state)
		}
		tracker.CheckEmpty("SIGTERM")
	})
}
