package verdicts_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness/workload"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// grace is how long after a deadline the init ends a run by itself, and how long a
// blocked writer is waited for.
const grace = 500 * time.Millisecond

func TestL1EveryProgramEndsByItsDeadline(t *testing.T) {
	for name, steps := range map[string]string{
		"stopped":        fmt.Sprint("raise ", int(syscall.SIGSTOP)),
		"sleeping":       "ignore 15 ignore 14 ignore 24 sleep " + workload.Forever,
		"forking":        "hop 1000000 hop 1000000 linger 3 sleep " + workload.Forever,
		"streams closed": "close 0 close 2 close 1 sleep " + workload.Forever,
	} {
		t.Run(name, func(t *testing.T) {
			workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
				mark := workload.NewMark()
				harness.Usually(t, "a start before the deadline", func() (nsjail.Report, bool) {
					defer harness.WantDoneIn(t, harness.Scaled(100))()
					report := run(t, nsjail.Limits{WallTime: harness.Scaled(100), Pids: 1000}, "say "+mark+" "+steps)
					harness.WantVerdict(t, report, "wall_time_limit SIGKILL")
					return report, report.Stdout == mark+"\n"
				})
				if n := workload.Alive(mark); n != 0 {
					t.Errorf("%d processes are left", n)
				}
			})
		})
	}
}

// startAndStop returns a jail that has been stopped while its program sleeps,
// or nil if the program was gone by then.
func startAndStop(t *testing.T, flags, mark string) *exec.Cmd {
	t.Helper()
	jail := workload.CLI(t, flags, "say "+mark+" sleep "+workload.Forever)
	stdout, err := jail.StdoutPipe()
	if err == nil {
		err = jail.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resumeAndWait(jail, syscall.SIGTERM) })
	_, _ = bufio.NewReader(stdout).ReadString('\n') // the check below covers a failure
	if jail.Process.Signal(syscall.SIGSTOP) != nil || workload.Alive(mark) == 0 {
		resumeAndWait(jail, syscall.SIGTERM)
		return nil
	}
	return jail
}

// resumeAndWait lets a stopped jail go on, and waits for it. It may have ended already.
func resumeAndWait(jail *exec.Cmd, signals ...os.Signal) {
	for _, signal := range append(signals, syscall.SIGCONT) {
		_ = jail.Process.Signal(signal)
	}
	_ = jail.Wait()
}

func TestL1DeadlineHoldsWhileTheSupervisorIsStopped(t *testing.T) {
	free, limited, path := workload.NewMark(), workload.NewMark(), filepath.Join(t.TempDir(), "report")
	control := startAndStop(t, "--timeout unlimited", free)
	if control == nil {
		t.Fatal("control: the program did not start")
	}
	defer func() {
		defer harness.WantDoneIn(t, 0)()
		resumeAndWait(control, syscall.SIGTERM)
	}()
	var jail *exec.Cmd
	limit := harness.Scaled(150)
	for jail == nil && limit < 10*time.Second {
		limit *= 2
		jail = startAndStop(t, fmt.Sprint("--report ", path, " --timeout ", limit), limited)
	}
	if jail == nil {
		t.Fatal("the program never started")
	}
	done := harness.WantDoneIn(t, limit+grace)
	harness.Eventually(t, "the program is gone", func() bool { return workload.Alive(limited) == 0 })
	done()
	if workload.Alive(free) != 1 {
		t.Error("control: a program with no deadline is gone too")
	}
	done = harness.WantDoneIn(t, 0)
	resumeAndWait(jail)
	done()
	var report nsjail.Report
	if err := json.Unmarshal([]byte(harness.ReadFile(t, path)), &report); err != nil || jail.ProcessState.ExitCode() != 137 {
		t.Fatalf("jail ended with %v, and its report gives %v", jail.ProcessState, err)
	}
	harness.WantVerdict(t, report, "wall_time_limit SIGKILL")
}

type endlessReader struct{}

func (endlessReader) Read(p []byte) (int, error) { return len(p), nil }

func TestL1StdinThatNeverEnds(t *testing.T) {
	for kind, open := range map[string]func(*testing.T) io.Reader{
		"endless": func(*testing.T) io.Reader { return endlessReader{} },
		"silent pipe": func(t *testing.T) io.Reader {
			r, _ := harness.Pipe(t)
			return r
		},
		"silent reader": func(t *testing.T) io.Reader {
			r, w := io.Pipe()
			t.Cleanup(func() { w.Close() })
			return r
		},
	} {
		t.Run(kind, func(t *testing.T) {
			defer harness.WantDoneIn(t, harness.Scaled(100))()
			reads := nsjail.Cmd{Args: []string{"wc", "-c"}, Stdin: open(t), Limits: nsjail.Limits{WallTime: harness.Scaled(100)}}
			harness.WantVerdict(t, harness.Run(t, nsjail.Config{}, reads).Report(), "wall_time_limit SIGKILL")
			ignores := nsjail.Cmd{Args: []string{"true"}, Stdin: open(t)}
			harness.WantVerdict(t, harness.Run(t, nsjail.Config{}, ignores).Report(), "ok")
		})
	}
	t.Run("CLI", func(t *testing.T) {
		for args, want := range map[string]int{"--timeout 100ms cat": 137, "true": 0} {
			jail := harness.Command(t, strings.Fields("run "+args)...)
			jail.Stdin, _ = harness.Pipe(t)
			done := harness.WantDoneIn(t, 100*time.Millisecond)
			got := harness.Finish(t, jail)
			done()
			if got.Exit != want {
				t.Errorf("%s: %+v", args, got)
			}
		}
	})
}

func TestL1WriterThatBlocks(t *testing.T) {
	limits := nsjail.Limits{WallTime: harness.Scaled(100)}
	flood := []string{"head", "-c", "10000000", "/dev/zero"}
	blocked := func(t *testing.T) io.Writer {
		r, w := io.Pipe()
		t.Cleanup(func() { r.Close() })
		return w
	}
	for name, build := range map[string]func(*testing.T) nsjail.Cmd{
		"writer": func(t *testing.T) nsjail.Cmd { return nsjail.Cmd{Args: flood, Stdout: blocked(t)} },
		// Lost output must not pass for success.
		"writer after exit": func(t *testing.T) nsjail.Cmd { return nsjail.Cmd{Args: []string{"echo"}, Stdout: blocked(t)} },
		"full pipe": func(t *testing.T) nsjail.Cmd {
			_, w := harness.Pipe(t)
			return nsjail.Cmd{Args: flood, Stdout: w}
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer harness.WantDoneIn(t, limits.WallTime+grace)()
			cmd := build(t)
			cmd.Limits = limits
			harness.WantVerdict(t, harness.Run(t, nsjail.Config{}, cmd).Report(), "wall_time_limit")
		})
	}
	t.Run("CLI", func(t *testing.T) {
		defer harness.WantDoneIn(t, limits.WallTime+grace)()
		jail := harness.Command(t, append([]string{"run", "--timeout", limits.WallTime.String()}, flood...)...)
		_, jail.Stdout = harness.Pipe(t)
		harness.WantMessage(t, harness.Finish(t, jail), 137, "--timeout")
	})
	t.Run("CLI with stderr in the same pipe", func(t *testing.T) {
		// jail then waits two seconds to write its own message.
		defer harness.WantDoneIn(t, limits.WallTime+grace+2*time.Second)()
		jail := harness.Command(t, append([]string{"run", "--timeout", limits.WallTime.String()}, flood...)...)
		r, w := harness.Pipe(t)
		jail.Stdout, jail.Stderr = w, w
		defer time.AfterFunc(time.Minute, func() { r.Close() }).Stop() // frees a jail that hangs
		if got := harness.Finish(t, jail); got.Exit != 137 {
			t.Errorf("%+v", got)
		}
	})
}

func TestL2NothingOutlivesTheProgram(t *testing.T) {
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		// The children hold both output pipes, in sessions of their own.
		for ending, want := range map[string]string{"exit 0": "ok", "hop 1000000 exit 4": "nonzero_exit 4", "crash abort": "signaled SIGABRT"} {
			mark := workload.NewMark()
			done := harness.WantDoneIn(t, 0)
			report := run(t, nsjail.Limits{}, "say "+mark+" linger 5 "+ending)
			done()
			harness.WantVerdict(t, report, want)
			if n := workload.Alive(mark); n != 0 || report.Stdout != mark+"\n" {
				t.Errorf("%s: %d processes are left, and stdout is %q", ending, n, report.Stdout)
			}
		}
	})
}

func TestL2ChildrenLiveAsLongAsTheProgram(t *testing.T) {
	mark := workload.NewMark()
	cmd := workload.Cmd(t, nsjail.Limits{}, "say "+mark+" linger 5 drain /dev/stdin")
	r, w := io.Pipe()
	cmd.Stdin, cmd.Stdout = r, io.Discard
	// The sandbox stays open, so closing it cannot be what ends the children.
	process := harness.Start(t, harness.NewSandbox(t, nsjail.Config{}), cmd)
	harness.Eventually(t, "all six processes show on the host", func() bool { return workload.Alive(mark) == 6 })
	defer harness.WantDoneIn(t, 0)()
	w.Close()
	harness.WantVerdict(t, harness.Wait(t, process).Report(), "ok")
	if n := workload.Alive(mark); n != 0 {
		t.Errorf("%d processes are left", n)
	}
}
