package workspaces_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
)

func withProbe(t *testing.T) *nsjail.Workspace {
	t.Helper()
	return open(t, harness.Probe(t), nsjail.WorkspaceOptions{})
}

func hostPIDNamespace(t *testing.T) string {
	t.Helper()
	name, err := os.Readlink("/proc/self/ns/pid")
	harness.NoError(t, err)
	return name
}

func TestACommandIsConfinedAsARunIs(t *testing.T) {
	script := `ls /proc/$$/fd; ls /; grep -E '^(Cap|NoNewPrivs|Seccomp:|[UG]id|Groups|Sig(Blk|Ign)|Umask)' /proc/self/status
		cat /proc/self/limits /proc/self/oom_score_adj /proc/self/personality; sort /proc/self/cgroup; env | sort
		set -- $(cat /proc/$$/stat); [ $1 = $6 ] && echo leader
		/probe reach-process '` + hostPIDNamespace(t) + "' init | sort"
	w := withProbe(t)
	writeFile(t, w, "file", "") // A helper must change nothing for later commands.
	want := string(harness.Run(t, harness.Probe(t), harness.Shell(script)).Stdout)
	if !strings.Contains(want, "leader") || !strings.Contains(want, "CapEff:\t0000000000000000") || !strings.Contains(want, "environ") {
		t.Fatalf("control: a run printed %s", want)
	}
	wantOutput(t, w, script, want)
}

func TestC5AWorkspacesInitCannotBeSignaled(t *testing.T) {
	w := withProbe(t)
	for range 2 {
		if got := output(t, w, fmt.Sprintf("/probe signal-process '%s' init", hostPIDNamespace(t))); !strings.HasPrefix(got, "threads: ") {
			t.Errorf("the probe printed %q", got)
		}
	}
}

// The init checks a program's path before execve, and another command may change it in between.
func TestC5ASwappedProgramIsNeverTheInitsBinary(t *testing.T) {
	harness.SkipInVM(t)
	w := limited(t, nsjail.Limits{CPUs: nsjail.Unlimited})
	startReady(t, w, "ln -s /bin/true program; echo ready; while :; do ln -sfn /proc/self/exe program; ln -sfn /bin/true program; done")
	for started, refused := 0, 0; started < 150 || refused == 0; {
		// The init's binary is this test's, which would print its own name.
		job, err := w.Start(t.Context(), nsjail.Command{Args: []string{"./program", "-test.list=" + t.Name()}})
		if err != nil {
			harness.NoError(t, w.Err())
			refused++
			continue
		}
		started++
		if result, err := job.Wait(t.Context()); err != nil || len(result.Stdout)+len(result.Stderr) > 0 {
			t.Fatalf("got %q, %q and %v", result.Stdout, result.Stderr, err)
		}
	}
}

// A command may signal every process but the init, also one that the init is still setting up.
func TestC5SignalsToStartingProcessesDoNotHarmTheInit(t *testing.T) {
	harness.SkipInVM(t)
	for _, signal := range []string{"KILL", "SEGV", "STOP"} {
		w := limited(t, nsjail.Limits{CPUs: nsjail.Unlimited})
		attacker := startReady(t, w, fmt.Sprintf(`[ "$(readlink /proc/self/ns/pid)" != '%s' ] || exit
			echo ready; while :; do kill -%s -1; i=0; while [ $((i+=1)) -lt 200 ]; do :; done; done 2>/dev/null`, hostPIDNamespace(t), signal))
		for range 25 {
			if job, err := w.Start(t.Context(), nsjail.Command{Args: []string{"true"}}); err == nil {
				_ = job.Kill() // It may have ended.
				<-job.Done()
			}
			if signal != "STOP" { // A stopped helper fails only at its time-out.
				_ = writeError(w, "file") // The helper may be killed.
			}
		}
		harness.NoError(t, attacker.Kill())
		wait(t, attacker, "canceled")
		wantOutput(t, w, "echo fine", "fine\n")
	}
}

// stalledReader says when it is first read, and ends when that is answered.
type stalledReader chan struct{}

func (r stalledReader) Read([]byte) (int, error) {
	r <- struct{}{}
	<-r
	return 0, os.ErrClosed
}

func TestC5AFileHelperIsHiddenFromPrograms(t *testing.T) {
	w, content, written := plain(t), make(stalledReader), make(chan error)
	go func() { written <- w.WriteFile("file", content, 0o644) }()
	<-content
	wantOutput(t, w, `for pid in $(seq 2 $(($$ - 1))); do kill -0 $pid && { ls /proc/$pid/exe || echo hidden; }; done 2>/dev/null | sort -u`, "hidden\n")
	close(content)
	wantError(t, "the reader's error", <-written, os.ErrClosed)
}

func TestV6AForbiddenCallEndsOnlyItsCommand(t *testing.T) {
	w := withProbe(t)
	other := startReady(t, w, bystander)
	for _, script := range []string{
		"exec /probe inert-calls mount", "exec /probe inert-calls-on-thread mount",
		"(setsid sleep 600 &); (setsid /probe inert-calls mount &); sleep 600",
	} {
		if result := wait(t, start(t, w, shell(script)), "forbidden_syscall"); result.Syscall != "mount" || len(result.Stdout) > 0 {
			t.Errorf("%s: the call is %q, and the output %q", script, result.Syscall, result.Stdout)
		}
	}
	// A daemon takes with it what else its command has left.
	output(t, w, "mkfifo go; sleep 600 & (read _ <go; /probe inert-calls mount; touch returned) &")
	awaitSleepers(t, w, 1)
	output(t, w, "echo >go")
	awaitSleepers(t, w, 0)
	wantAlive(t, other)
}

func TestAWorkspaceWorksUnderTheStrictFilter(t *testing.T) {
	w := open(t, nsjail.Config{Seccomp: seccomp.Strict()}, nsjail.WorkspaceOptions{})
	writeFile(t, w, "file", "text")
	wantOutput(t, w, "exec cat file", "text")
	wait(t, start(t, w, shell("/bin/true; /bin/true")), "forbidden_syscall")
}
