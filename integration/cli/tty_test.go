package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// A ttySession is a `jail run` in the foreground of a terminal of the test's own.
type ttySession struct {
	*harness.TrackedRun
	t              *testing.T
	tracker        *harness.Tracker
	keyboard, line *os.File // the master and its peer
	modes          unix.Termios

	mu     sync.Mutex
	screen string // what await has not passed yet
}

func startOnTTY(t *testing.T, args ...string) *ttySession {
	t.Helper()
	return startOnTTYThrough(t, nil, args...)
}

// startOnTTYThrough appends the jail command to another, which starts it.
func startOnTTYThrough(t *testing.T, launcher []string, args ...string) *ttySession {
	t.Helper()
	s := &ttySession{t: t, tracker: harness.NewTracker(t)}
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open("/dev/ptmx", flags|unix.O_NONBLOCK, 0)
	if err == nil {
		err = unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		t.Fatal(errno)
	}
	s.keyboard, s.line = os.NewFile(uintptr(master), "master"), os.NewFile(peer, "terminal")
	var reader sync.WaitGroup
	reader.Go(s.record)
	t.Cleanup(func() {
		s.keyboard.Close()
		s.line.Close()
		reader.Wait()
		if t.Failed() {
			t.Logf("the rest of the screen: %q", s.screen)
		}
	})
	s.resize(31, 97)
	s.modes = s.currentModes()
	s.TrackedRun = s.tracker.NewRun(append([]string{"--timeout", "5m"}, args...)...)
	if launcher != nil {
		s.Path, s.Args = harness.Need(t, launcher[0]), append(launcher, s.Args...)
	}
	s.Stdin, s.Stdout, s.Stderr, s.Env = s.line, s.line, s.line, append(os.Environ(), "TERM=vt100")
	s.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := s.Start(); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *ttySession) record() {
	for buf := make([]byte, 4096); ; {
		n, err := s.keyboard.Read(buf)
		if err != nil {
			return
		}
		s.mu.Lock()
		s.screen += string(buf[:n])
		s.mu.Unlock()
	}
}

func (s *ttySession) await(text string) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprintf("the screen shows %q", text), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, rest, shown := strings.Cut(s.screen, text)
		if shown {
			s.screen = rest
		}
		return shown
	})
}

// press types keys, and waits for each of the answers in turn.
func (s *ttySession) press(keys string, answers ...string) {
	s.t.Helper()
	if _, err := s.keyboard.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
	for _, answer := range answers {
		s.await(answer)
	}
}

// awaitSleep waits until a sleep is asleep in the foreground of the sandbox's terminal.
func (s *ttySession) awaitSleep() {
	s.t.Helper()
	harness.Eventually(s.t, "sleep is in the foreground", func() bool {
		return slices.ContainsFunc(s.tracker.Programs(), func(pid int) bool {
			stat := strings.Fields(harness.ProcFile(pid, "stat"))
			return len(stat) > 7 && stat[1] == "(sleep)" && stat[2] == "S" && stat[4] == stat[7]
		})
	})
}

func (s *ttySession) resize(rows, columns uint16) {
	if err := unix.IoctlSetWinsize(int(s.line.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *ttySession) currentModes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(s.line.Fd()), unix.TCGETS)
	if err != nil {
		s.t.Fatal(err)
	}
	return *modes
}

func (s *ttySession) checkRestored() {
	s.t.Helper()
	if modes := s.currentModes(); modes != s.modes {
		s.t.Errorf("the terminal is left as %+v, and was %+v", modes, s.modes)
	}
	if flags, err := unix.FcntlInt(s.line.Fd(), unix.F_GETFL, 0); err != nil || flags&unix.O_NONBLOCK != 0 {
		s.t.Errorf("the terminal is left with the flags %#x: %v", flags, err)
	}
}

func TestTTYBashHasJobControl(t *testing.T) {
	harness.Need(t, "bash")
	const prompt = "prompt> "
	s := startOnTTY(t, "--tty", "--env", "PS1="+prompt, "bash", "--norc")
	s.await(prompt)
	if s.currentModes() == s.modes {
		t.Error("control: the terminal's modes have not changed")
	}
	s.press("echo $TERM $(tty) $(stty size) >/dev/tty\r", "vt100 /dev/pts/0 31 97\r\n", prompt)
	s.press("echo $((6*7))x\x7fü\r", "42ü\r\n", prompt)
	s.press("sleep 600\r")
	s.awaitSleep()
	s.press("\x1a", "Stopped", prompt)
	s.press("fg\r")
	s.awaitSleep()
	s.press("\x03", prompt)
	s.press("echo status $?\r", "status 130", prompt)
	s.press("exit 3\r")
	s.Expect(nsjail.NonzeroExit, 3)
	s.checkRestored()
}

func TestTTYPythonPrompt(t *testing.T) {
	harness.Need(t, "/usr/bin/python3")
	s := startOnTTY(t, "--tty", "/usr/bin/python3", "-q")
	s.await(">>> ")
	s.press("print(6 * 7 * 1001)\r", "42042", ">>> ")
	s.press("import time; print(111 * 5); [time.sleep(0.01) for _ in range(30000)]\r", "555")
	s.press("\x03", "KeyboardInterrupt", ">>> ")
	// Python would end by SIGINT if the interrupted statement were its last.
	s.press("print(7 * 111)\r", "777", ">>> ")
	s.press("\x04")
	s.Expect(nsjail.OK, 0)
	s.checkRestored()
}

func TestTTYFollowsResizing(t *testing.T) {
	s := startOnTTY(t, "--tty", "sh", "-c", "trap 'stty size' WINCH; trap 'exit 0' INT; stty size; while :; do sleep 0.05; done")
	s.await("31 97")
	s.resize(50, 132)
	s.await("50 132")
	s.resize(10, 40)
	s.await("10 40")
	s.press("\x03")
	s.Expect(nsjail.OK, 0)
}

func TestTTYIsRestoredHoweverTheRunEnds(t *testing.T) {
	const script = "stty raw -echo; echo ready; sleep 600"
	t.Run("SIGTERM", func(t *testing.T) {
		s := startOnTTY(t, "--tty", "sh", "-c", script)
		s.await("ready")
		if err := s.Process.Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		s.Expect(nsjail.Canceled, 143)
		s.checkRestored()
	})
	t.Run("time-out", func(t *testing.T) {
		s := startOnTTY(t, "--tty", "--timeout", "100ms", "sh", "-c", script)
		s.Expect(nsjail.WallTimeLimit, 137)
		s.await("--timeout\r\n")
		s.checkRestored()
	})
	t.Run("missing program", func(t *testing.T) {
		s := startOnTTY(t, "--tty", "/missing")
		err := s.Wait()
		if s.ProcessState.ExitCode() != 127 {
			t.Errorf("jail ended with %v", err)
		}
		s.checkRestored()
	})
}

func TestTTYHangUpCancelsTheRun(t *testing.T) {
	s := startOnTTY(t, "--tty", "sh", "-c", "trap '' HUP; echo ready; sleep 600")
	s.await("ready")
	// Under nohup, jail inherits an ignored SIGHUP and is meant to go on.
	if err := exec.Command("sh", "-c", "kill -HUP $$").Run(); err == nil {
		s.press("\x03")
		s.Expect(nsjail.Signaled, 130)
		t.Skip("SIGHUP is ignored here")
	}
	s.keyboard.Close()
	s.Expect(nsjail.Canceled, 129)
}

func TestCtrlCWithoutTTYCancelsTheRun(t *testing.T) {
	s := startOnTTY(t, "sh", "-c", `trap '' INT; test -t 0 || echo piped; read line; echo "got $line"; sleep 600`)
	s.await("piped")
	s.press("a line\r", "got a line")
	s.press("\x03")
	s.Expect(nsjail.Canceled, 130)
	s.checkRestored()
}

func TestTTYTypingDoesNotStopABackgroundRun(t *testing.T) {
	// The line lies unread for as long as the job runs; wait returns early if that stops.
	shell := []string{"bash", "--norc", "-mc", `read first; "$@" & wait $!; status=$?; read line; echo "kept $line"; exit $status`, "bash"}
	s := startOnTTYThrough(t, shell, "sleep", "0.3")
	s.press("\rtyped ahead\r", "kept typed ahead")
	s.Expect(nsjail.OK, 0)
}

func TestTTYWithPipedInput(t *testing.T) {
	cmd := harness.Command(t, "run", "--tty", "sh", "-c", "test -t 0 && test -t 1 && test -t 2 && tr a-z A-Z")
	cmd.Stdin = strings.NewReader("first\nunfinished")
	if outcome := harness.Finish(t, cmd); outcome.Exit != 0 || !strings.Contains(outcome.Stdout, "FIRST\r\n") || !strings.Contains(outcome.Stdout, "UNFINISHED") {
		t.Errorf("%+v", outcome)
	}
}
