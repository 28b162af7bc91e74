// Package service_test drives jaild over the loopback.
package service_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m)
}

// A process is a server that the test started.
type process struct {
	cmd  *exec.Cmd
	done chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

func (p *process) log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func launch(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p, p, 5*time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // the tests read ProcessState
		close(p.done)
	}()
	t.Cleanup(func() {
		p.signal(syscall.SIGTERM)
		select {
		case <-p.done:
		case <-time.After(time.Minute):
			t.Errorf("%q ignores SIGTERM", cmd.Args)
			p.signal(syscall.SIGQUIT)
			<-p.done
		}
		log := p.log()
		if t.Failed() {
			t.Logf("%q said:\n%s", cmd.Args, log[max(0, len(log)-3000):])
		}
	})
	return p
}

func (p *process) signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) } // it may have ended

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.done
}

func (p *process) stop(t *testing.T) {
	t.Helper()
	p.signal(syscall.SIGTERM)
	<-p.done
	if !p.cmd.ProcessState.Success() {
		t.Errorf("%q ended with %v", p.cmd.Args, p.cmd.ProcessState)
	}
}

// refuses waits for a jaild that must not start, and checks the line that says why.
func (p *process) refuses(t *testing.T, reason string) {
	t.Helper()
	if p.await(t, "jaild: |msg=ready") == "msg=ready" {
		t.Fatalf("%q started", p.cmd.Args)
	}
	<-p.done
	if log := p.log(); p.cmd.ProcessState.ExitCode() != 125 || !strings.Contains(log, reason) || strings.Count(log, "\n") != 1 {
		t.Errorf("%q ended with %v and said %q, want %q", p.cmd.Args, p.cmd.ProcessState, log, reason)
	}
}

// await returns the pattern's last group, once the process has printed it.
func (p *process) await(t *testing.T, pattern string) string {
	t.Helper()
	var match []string
	harness.Eventually(t, "the log has "+pattern, func() bool {
		ended := false
		select {
		case <-p.done:
			ended = true
		default:
		}
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.log())
		if match == nil && ended {
			t.Fatalf("%q has ended", p.cmd.Args)
		}
		return match != nil
	})
	return match[len(match)-1]
}

// A daemon is a jaild that answers HTTP.
type daemon struct {
	*process
	address string
}

// A setup is what a jaild is started with, beside its flags.
type setup struct {
	env            []string
	profiles       map[string]string
	usualLanguages bool
}

// command offers Bash alone unless args name languages, since that starts quickest.
func (s setup) command(t *testing.T, verb string, args ...string) *exec.Cmd {
	t.Helper()
	home := t.TempDir()
	for name, text := range s.profiles {
		harness.WriteFile(t, home, "jail/profiles/"+name+".toml", text)
	}
	if !slices.Contains(args, "--lang") && !s.usualLanguages {
		args = append(args, "--lang", "bash")
	}
	if verb == "serve" { // NATS reserves all of it, and the disk may be small
		args = append([]string{"--problem-storage", "64m"}, args...)
	}
	cmd := exec.Command(harness.Binary(t, "jaild"), append([]string{verb, "--listen", "127.0.0.1:0", "--concurrency", "2", "--drain", "50ms"}, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "JAILD_") })
	cmd.Env = slices.Concat(cmd.Env, []string{"XDG_CONFIG_HOME=" + home, "XDG_STATE_HOME=" + home, harness.OnlyRequiredFills}, s.env)
	return cmd
}

func (s setup) start(t *testing.T, verb string, args ...string) *daemon {
	t.Helper()
	return startDaemon(t, s.command(t, verb, args...))
}

func startDaemon(t *testing.T, cmd *exec.Cmd) *daemon {
	t.Helper()
	p := launch(t, cmd)
	return &daemon{p, p.await(t, `msg=ready address=(\S+)\n`)}
}

func refuses(t *testing.T, reason, verb string, args ...string) {
	t.Helper()
	launch(t, setup{}.command(t, verb, args...)).refuses(t, reason)
}

func serve(t *testing.T, args ...string) *daemon {
	t.Helper()
	return setup{}.start(t, "serve", args...)
}

// marked is a Bash that has $MARK, so that a script can tell where it runs.
func marked(mark string) setup {
	return setup{profiles: map[string]string{"bash": fmt.Sprintf("extends = \"bash\"\n[env]\nMARK = %q\n", mark)}}
}
