package service_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
)

func (d *daemon) awaitHealth(t *testing.T, status int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("/healthz is ", status), func() bool { return d.get(t, "/healthz").status == status })
}

func (d *daemon) queueJob(t *testing.T, code string, pairs ...any) (id any) {
	t.Helper()
	return d.post(t, "/v1/jobs", object{"execute": bash(code, pairs...)}).want(t, 202).at("id")
}

// wantOutage checks that the service says why it takes no work.
func (d *daemon) wantOutage(t *testing.T, reason string) {
	t.Helper()
	harness.Eventually(t, "/healthz says "+reason, func() bool {
		a := d.get(t, "/healthz")
		return a.status == 503 && strings.Contains(a.text, reason)
	})
	d.post(t, "/v1/jobs", object{"execute": bash("true")}).want(t, 503, "error.message", containing(reason))
	d.post(t, "/submissions", bashSubmission("true")).want(t, 503)
}

// wantRecovery checks that the first request after a healthy /healthz works.
func (d *daemon) wantRecovery(t *testing.T) {
	t.Helper()
	d.awaitHealth(t, 200)
	d.finishedJob(t, d.queueJob(t, "cat", "stdin", large)).want(t, 200, "result.stdout", large)
}

// onSmallDisk starts cmd in a new mount namespace, in which dir is a tmpfs. fill takes up
// all of its space, until free is called.
func onSmallDisk(t *testing.T, cmd *exec.Cmd, dir string) (p *process, fill func() (free func())) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to mount a tmpfs")
	}
	outer, err := os.Readlink("/proc/self/ns/mnt")
	harness.NoError(t, err)
	const script = `[ "$(readlink /proc/self/ns/mnt)" != "$1" ] && mount -t tmpfs -o size=16m tmpfs "$2" && shift 2 && exec "$@"`
	wrapped := exec.Command("sh", append([]string{"-c", script, "sh", outer, dir}, cmd.Args...)...)
	wrapped.Env, wrapped.SysProcAttr = cmd.Env, &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	p = launch(t, wrapped)
	filler := fmt.Sprintf("/proc/%d/root%s/filler", p.cmd.Process.Pid, dir)
	return p, func() func() {
		if err := os.WriteFile(filler, make([]byte, 16<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk gave %v", err)
		}
		return func() { harness.NoError(t, os.Remove(filler)) }
	}
}

// pendingThrough checks that jobs which run or wait when a fault begins are answered after it.
func (d *daemon) pendingThrough(t *testing.T, fault func()) {
	t.Helper()
	var ids []any
	for range 4 {
		ids = append(ids, d.queueJob(t, "sleep 0.5; cat", "stdin", large))
	}
	fault()
	d.wantRecovery(t)
	for _, id := range ids {
		d.finishedJob(t, id).want(t, 200, "state", "done", "result.stdout", large)
	}
}

func TestL10AFullDiskPasses(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p, fill := onSmallDisk(t, setup{}.command(t, "serve", "--data", dir), dir)
	d := &daemon{p, p.await(t, `msg=ready address=(\S+)\n`)}
	earlier := d.submit(t, bashSubmission("echo earlier"))
	d.finished(t, earlier)
	d.pendingThrough(t, func() {
		free := fill()
		d.wantOutage(t, "disk is full")
		d.await(t, "free some space for "+dir)
		d.get(t, "/submissions/"+earlier).want(t, 200, "stdout", "earlier\n")
		d.post(t, "/v1/execute", bash("sleep 1; echo hi")).want(t, 200, "stdout", "hi\n") // which needs no queue
		free()
	})
	d.queueJob(t, "sleep 0.2; cat", "stdin", large)
	fill()
	d.stop(t)
}

func TestL10AResultWaitsAWhileForDiskSpace(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p, _ := onSmallDisk(t, setup{}.command(t, "serve", "--data", dir, "--max-output", "16m"), dir)
	d := &daemon{p, p.await(t, `msg=ready address=(\S+)\n`)}
	filler := fmt.Sprintf("/proc/%d/root%s/filler", p.cmd.Process.Pid, dir)
	harness.NoError(t, os.WriteFile(filler, make([]byte, 14<<20), 0o600))
	id := d.queueJob(t, "head -c 1500000 /dev/urandom | base64 -w0", "limits", object{"output_bytes": 16 << 20})
	time.Sleep(4 * time.Second) // longer than three runs take
	harness.NoError(t, os.Remove(filler))
	d.finishedJob(t, id).want(t, 200, "state", "done")

	id = d.queueJob(t, "head -c 12000000 /dev/urandom | base64 -w0", "limits", object{"output_bytes": 16 << 20})
	d.finishedJob(t, id).want(t, 200, "state", "failed", "error.message", containing("no room for its result"))
	d.wantRecovery(t)
}

// A limit on the size of files fails writes while there is free space, as a quota does.
func TestL10FailedWritesPass(t *testing.T) {
	t.Parallel()
	d := serve(t)
	var usual unix.Rlimit
	harness.NoError(t, unix.Prlimit(d.cmd.Process.Pid, unix.RLIMIT_FSIZE, nil, &usual))
	limitFiles := func(size uint64) {
		harness.NoError(t, unix.Prlimit(d.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: usual.Max}, nil))
	}
	d.pendingThrough(t, func() {
		limitFiles(400_000) // enough for a sandbox's input, and less than the next request
		d.post(t, "/v1/jobs", object{"execute": bash("cat", "stdin_base64", randomBytes(500_000))}).want(t, 503)
		d.wantOutage(t, "disk cannot be written")
		limitFiles(usual.Cur)
	})
	limitFiles(1)
	d.post(t, "/submissions", bashSubmission("true")).want(t, 503)
	d.stop(t)
}

// NATS has to be restarted after its disk was full, which only its operator can do.
func TestL10AFullDiskOfNATSIsNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server, fill := onSmallDisk(t, exec.Command(harness.Binary(t, "nats-server"), "--jetstream", "--store_dir", dir, "--addr", "127.0.0.1", "--port", "-1"), dir)
	d := serve(t, "--nats", "nats://"+server.await(t, `(?s)client connections on (\S+).*Server is ready`), "--storage", "8m")
	d.wantRecovery(t)
	fill()
	d.post(t, "/v1/jobs", object{"execute": bash("cat", "stdin_base64", randomBytes(300_000))}).want(t, 503)
	d.wantOutage(t, "NATS stores nothing")
	d.await(t, "free some space and restart nats-server")
	d.stop(t)
}

func TestL10AnEmptiedNATSIsSetUpAgain(t *testing.T) {
	t.Parallel()
	server, url := startNATS(t, t.TempDir(), fmt.Sprint(harness.FreePort(t)))
	d, worker := serve(t, "--nats", url, "--no-worker"), setup{}.start(t, "worker", "--nats", url)
	d.awaitLanguage(t, "bash")
	waiting := d.later(t.Context(), "/v1/execute", bash("sleep 9"))
	worker.awaitMetric(t, "jaild_jobs_running", 1)
	server.kill()
	d.wantOutage(t, "cannot be reached")
	worker.awaitHealth(t, 503)
	startNATS(t, t.TempDir(), portOf(url))
	d.wantRecovery(t)
	worker.awaitHealth(t, 200)
	(<-waiting).want(t, 503)
}

func TestL10ADamagedConsumerOfNATSIsNamed(t *testing.T) {
	t.Parallel()
	const consumer = "streams/jail_jobs/obs/bash"
	store := t.TempDir()
	server, url := startNATS(t, store, fmt.Sprint(harness.FreePort(t)))
	d := serve(t, "--nats", url, "--no-worker")
	worker := setup{}.start(t, "worker", "--nats", url)
	d.awaitLanguage(t, "bash")
	id := d.queueJob(t, "sleep 0.5; echo kept")
	server.signal(syscall.SIGINT)
	<-server.done
	dir := filepath.Join(store, "jetstream", "$G", consumer)
	harness.WriteFile(t, dir, "o.dat", "damaged")
	startNATS(t, store, portOf(url))
	worker.await(t, "jaild: .*remove the directory "+consumer)
	harness.NoError(t, os.RemoveAll(dir))
	setup{}.start(t, "worker", "--nats", url)
	d.finishedJob(t, id).want(t, 200, "result.stdout", "kept\n")
}

func TestL10RefusedCredentialsPass(t *testing.T) {
	t.Parallel()
	store, port := t.TempDir(), fmt.Sprint(harness.FreePort(t))
	start := func(password string) *process {
		p := launch(t, exec.Command(harness.Binary(t, "nats-server"), "--jetstream", "--store_dir", store, "--addr", "127.0.0.1", "--port", port, "--user", "jail", "--pass", password))
		p.await(t, "Server is ready")
		return p
	}
	server := start("right")
	refuses(t, "check the password", "serve", "--nats", "nats://jail:wrong@127.0.0.1:"+port)
	d := serve(t, "--nats", "nats://jail:right@127.0.0.1:"+port)
	d.pendingThrough(t, func() {
		server.signal(syscall.SIGINT)
		<-server.done
		server = start("changed")
		server.await(t, `(?s)(authentication error.*){3}`) // the client library would give up after two
		d.wantOutage(t, "refuses the credentials")
		server.kill()
		start("right")
	})
}

func TestL10ANATSThatHangsShows(t *testing.T) {
	t.Parallel()
	server, url := startNATS(t, t.TempDir(), "-1")
	defer server.signal(syscall.SIGCONT)
	d := serve(t, "--nats", url)
	d.pendingThrough(t, func() {
		server.signal(syscall.SIGSTOP)
		d.post(t, "/v1/execute", bash("true")).want(t, 503)
		d.wantOutage(t, "NATS")
		server.signal(syscall.SIGCONT)
	})
	d.queueJob(t, "sleep 9")
	d.awaitMetric(t, "jaild_jobs_running", 1)
	server.signal(syscall.SIGSTOP)
	d.stop(t)
}

func TestL10LanguagesThatCannotBeListedAreNotCalledUnknown(t *testing.T) {
	t.Parallel()
	dir, port := t.TempDir(), fmt.Sprint(harness.FreePort(t))
	config := harness.WriteFile(t, dir, "nats.conf",
		`authorization { users: [{user: jail, password: word, permissions: {publish: {deny: "$JS.API.CONSUMER.LIST.>"}}}] }`)
	server := launch(t, exec.Command(harness.Binary(t, "nats-server"), "--config", config, "--jetstream", "--store_dir", dir, "--addr", "127.0.0.1", "--port", port))
	server.await(t, "Server is ready")
	d := serve(t, "--nats", "nats://jail:word@127.0.0.1:"+port)
	d.post(t, "/v1/jobs", object{"execute": bash("true")}).want(t, 503)
	d.post(t, "/submissions", object{"language_id": 46, "source_code": "true"}).want(t, 503)
	d.get(t, "/v1/languages").want(t, 503)
	d.get(t, "/languages/46").want(t, 503)
}

func TestL10AFullStoreIsNotHealthy(t *testing.T) {
	t.Parallel()
	d := serve(t, "--storage", "2m")
	d.get(t, "/healthz").want(t, 200)
	harness.Eventually(t, "the store is full", func() bool {
		return d.post(t, "/v1/jobs", object{"execute": bash("true", "stdin_base64", randomBytes(300_000))}).status == 503
	})
	d.wantOutage(t, "storage")
}

func TestL10RemovedDataIsNoticed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	d := serve(t, "--data", dir)
	harness.NoError(t, os.Rename(filepath.Join(dir, "jetstream"), filepath.Join(dir, "moved")))
	d.await(t, "available again")
	d.wantRecovery(t)
	harness.NoError(t, os.RemoveAll(dir))
	d.await(t, "jaild: the data in "+dir+" has been removed: start jaild again")
}

// Each file of the store is cut in half in turn. A job may be lost with it, but none may wait.
func TestL10ADamagedFileLeavesNoJobWaiting(t *testing.T) {
	t.Parallel()
	whole := t.TempDir()
	d := marked("600").start(t, "serve", "--data", whole, "--max-timeout", "10m")
	var ids []any
	for i := range 8 {
		code := "cat"
		if i >= 4 {
			code = "sleep $MARK; cat"
		}
		ids = append(ids, d.queueJob(t, code, "stdin", strings.Repeat("a", i%2*100_000), "limits", object{"timeout_ms": 600_000}))
		if i < 4 {
			d.finishedJob(t, ids[i])
		}
	}
	d.stop(t)
	streams := filepath.Join("jetstream", "$G", "streams")
	for file, holdsJobs := range map[string]bool{
		"jail_jobs/obs/bash/o.dat": false, "jail_jobs/msgs/*.blk": false, "jail_jobs/meta.sum": false,
		"KV_jail_records/meta.inf": false, "KV_jail_records/msgs/index.db": false,
		"KV_jail_records/msgs/*.blk": true, "OBJ_jail_payloads/msgs/*.blk": true,
	} {
		t.Run(strings.ReplaceAll(file, "*", "last"), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			harness.NoError(t, os.CopyFS(dir, os.DirFS(whole)))
			names, err := filepath.Glob(filepath.Join(dir, streams, file))
			if len(names) == 0 {
				t.Fatal("there is no such file", err)
			}
			name := names[len(names)-1]
			info, err := os.Stat(name)
			harness.NoError(t, err)
			harness.NoError(t, os.Truncate(name, info.Size()/2))
			d := marked("0").start(t, "serve", "--data", dir, "--max-timeout", "10m")
			for _, id := range ids {
				var a answer
				harness.Eventually(t, "a job has stopped waiting", func() bool {
					time.Sleep(20 * time.Millisecond)
					a = d.get(t, fmt.Sprint("/v1/jobs/", id))
					return a.at("state") != "queued" && a.at("state") != "running"
				})
				if lost := a.status == 404 || a.at("state") == "failed"; !lost || !holdsJobs {
					a.want(t, 200, "state", "done")
				}
			}
			if (strings.HasSuffix(file, ".blk") || strings.Contains(file, "meta")) && !strings.Contains(d.log(), name) {
				t.Errorf("the log does not name the file")
			}
			d.wantRecovery(t)
		})
	}
}

func TestL8AnOrderlyStopIsNoFailedRun(t *testing.T) {
	t.Parallel()
	args := []string{"--data", t.TempDir(), "--max-timeout", "10m"}
	var id any
	for i := range 4 {
		d := marked("600").start(t, "serve", args...)
		if i == 0 {
			id = d.queueJob(t, "sleep $MARK; echo done", "limits", object{"timeout_ms": 600_000})
		}
		harness.Eventually(t, "the job runs or has failed", func() bool {
			return d.metric(t, "jaild_jobs_running") == 1 || d.get(t, fmt.Sprint("/v1/jobs/", id)).at("state") == "failed"
		})
		d.stop(t)
	}
	marked("0").start(t, "serve", args...).finishedJob(t, id).want(t, 200, "state", "done", "result.stdout", "done\n")
}
