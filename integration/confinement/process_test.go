package confinement_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

const listDescriptors = "ls /proc/$$/fd; :"

func TestC4LeakedDescriptorsStayOut(t *testing.T) {
	dir, err := os.Open(canaryDir(t))
	harness.NoError(t, err)
	defer dir.Close()
	list := func(cmd *exec.Cmd) string {
		cmd.ExtraFiles = []*os.File{dir, dir, 6: dir}
		return stdoutOfCLI(t, harness.Finish(t, cmd))
	}
	wantText(t, "outside", list(exec.Command("sh", "-c", "cat /dev/fd/9/canary")), canaryText)
	wantText(t, "through the CLI", list(harness.Command(t, "run", "sh", "-c", listDescriptors)), "0\n1\n2\n")

	leaked, err := unix.FcntlInt(dir.Fd(), unix.F_DUPFD, 100)
	harness.NoError(t, err)
	defer unix.Close(leaked)
	pool := harness.NewPool(t, nsjail.Config{Terminals: true}, 1)
	cmd := harness.Shell(listDescriptors)
	cmd.ExtraFiles = []*os.File{os.NewFile(uintptr(newSocketPair(t)), "socket")}
	defer cmd.ExtraFiles[0].Close()
	wantText(t, "with one given", stdoutIn(t, pool, cmd), "0\n1\n2\n3\n")
	wantText(t, "in the next run", stdoutIn(t, pool, harness.Shell(listDescriptors)), "0\n1\n2\n")
}

func TestC4WorkingDirectoryIsInsideTheRoot(t *testing.T) {
	host := canaryDir(t)
	dir, err := os.Open(host)
	harness.NoError(t, err)
	defer dir.Close()
	cmd := harness.Command(t, "run", "sh", "-c", `pwd -P; cd -P ../../..; pwd -P; test . -ef / && test ! -e ".$1"`, "sh", host)
	cmd.Dir = host
	wantText(t, "the start and the top", stdoutOfCLI(t, harness.Finish(t, cmd)), "/box\n/\n")
	cmd = harness.Command(t, "run", "--workdir=/proc/self/fd/3", "ls")
	cmd.ExtraFiles = []*os.File{dir}
	wantRefusal(t, harness.Finish(t, cmd), "working directory")

	sandbox := harness.NewSandbox(t, nsjail.Config{})
	dirs := []string{host, "../.." + host, "/proc/1/cwd", "/proc/1/root"}
	for fd := 3; fd < 32; fd++ { // the init has descriptors of its own
		dirs = append(dirs, fmt.Sprint("/proc/self/fd/", fd))
	}
	for _, dir := range dirs {
		result, err := sandbox.Run(t.Context(), nsjail.Cmd{Args: []string{"/bin/ls"}, Dir: dir})
		if strings.HasPrefix(dir, "/proc/1/") && err == nil { // harmless, as long as it is the sandbox's root
			wantText(t, dir, string(result.Stdout), stdoutIn(t, sandbox, harness.Shell("ls /")))
		} else {
			wantErrorSaying(t, dir, err, "working directory")
		}
	}
	wantText(t, "a folder inside", stdoutIn(t, sandbox, nsjail.Cmd{Args: []string{"pwd"}, Dir: "/tmp"}), "/tmp\n")
}

func TestC5InitCannotBeReadOrChanged(t *testing.T) {
	underEitherPolicy(t, func(t *testing.T, config nsjail.Config) {
		sandbox := harness.NewSandbox(t, config)
		onChild := parseFields(stdoutIn(t, sandbox, probeAction("reach-process", hostNamespace(t, "pid"), "child")))
		onInit := parseFields(stdoutIn(t, sandbox, probeAction("reach-process", hostNamespace(t, "pid"), "init")))
		if len(onInit) == 0 || len(onInit) != len(onChild)-1 {
			t.Fatalf("on the init: %v; on a child: %v", onInit, onChild)
		}
		for attempt, answer := range onInit {
			control := "ok"
			if attempt == "prlimit" {
				control = "EINVAL"
			}
			// Yama may keep even a child's memory closed.
			if attempt != "mem" {
				wantText(t, attempt+" of a child", onChild[attempt], control)
			}
			if !slices.Contains([]string{"ENOENT", "EACCES", "EPERM"}, answer) {
				t.Errorf("%s of the init: got %s, want a refusal", attempt, answer)
			}
		}
	})
}

// A Sandbox never replaces its init, so each command that runs shows that the init survived.
func TestC5InitCannotBeSignaled(t *testing.T) {
	sandbox := harness.NewSandbox(t, harness.Probe(t))
	for range 2 {
		answers := parseFields(stdoutIn(t, sandbox, probeAction("signal-process", hostNamespace(t, "pid"), "init")))
		if threads, _ := strconv.Atoi(answers["threads"]); threads < 3 {
			t.Errorf("the probe found %d of the init's threads, which are at least 3", threads)
		}
	}
	answers := parseFields(stdoutIn(t, sandbox, probeAction("signal-process", hostNamespace(t, "pid"), "child")))
	wantText(t, "a child", answers["child"], "signal: killed")
}

// withLoader returns a copy of a dynamic program that asks for another loader.
func withLoader(t *testing.T, program, loader string) []byte {
	t.Helper()
	image := []byte(harness.ReadFile(t, program))
	file, err := elf.NewFile(bytes.NewReader(image))
	harness.NoError(t, err)
	i := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if i < 0 {
		t.Skipf("%s has no loader", program)
	}
	copy(image[file.Progs[i].Off:], loader+"\x00")
	return image
}

// Until execve has finished, /proc/self/exe is the init's binary.
func TestC5InitsBinaryCannotBeTheProgram(t *testing.T) {
	dir := t.TempDir()
	jail := harness.WriteProgram(t, t.TempDir(), "jail", harness.ReadFile(t, harness.Binary(t, "jail")))
	writeLink(t, dir, "link", "/proc/self/exe")
	harness.WriteProgram(t, dir, "script", "#!/proc/self/exe --version\n")
	harness.WriteProgram(t, dir, "linked-script", "#! /in/link --version\n")
	harness.WriteProgram(t, dir, "nested-script", "#!/in/script\n")
	harness.WriteProgram(t, dir, "shell-script", "#!/bin/sh\nexec /proc/self/exe -c 'echo own binary'\n")
	image := withLoader(t, harness.Need(t, "true"), "/proc/self/exe")
	harness.WriteProgram(t, dir, "loader", string(image))
	// The kernel goes by the machine field, whatever these two say.
	image[elf.EI_CLASS], image[elf.EI_DATA] = byte(elf.ELFCLASS32), byte(elf.ELFDATA2MSB)
	harness.WriteProgram(t, dir, "mislabeled-loader", string(image))
	run := func(args ...string) harness.Outcome {
		return harness.Finish(t, exec.Command(jail, slices.Concat([]string{"run", "--ro", dir + ":/in"}, args, []string{"--version"})...))
	}
	for _, args := range [][]string{
		{"/proc/self/exe"}, {"/proc/thread-self/exe"}, {"/proc/1/exe"}, {"--workdir=/proc/self", "./exe"}, {"--env=PATH=/proc/self", "exe"},
		{"/in/link"}, {"/in/script"}, {"/in/linked-script"}, {"/in/nested-script"}, {"/in/loader"}, {"/in/mislabeled-loader"},
	} {
		if outcome := run(args...); outcome.Exit != 126 && outcome.Exit != 127 || outcome.Stdout != "" {
			t.Errorf("%q: got %+v, want it not to start", args, outcome)
		}
	}
	wantText(t, "a program's own /proc/self/exe", stdoutOfCLI(t, run("/in/shell-script")), "own binary\n")
}

func TestC5ResultCannotBeForged(t *testing.T) {
	const forged = `{"status":"ok","exit_code":0}`
	const script = `for fd in 1 2 3 4 5 6 7 8 9; do (echo "$1" >&$fd) 2>/dev/null; done; exit 159`
	report, _ := harness.RunJSON(t, "sh", "-c", script, "sh", forged)
	if report.Status != nsjail.NonzeroExit || *report.ExitCode != 159 || report.Stdout != forged+"\n" {
		t.Errorf("got %+v, want exit code 159 and the text as output", report)
	}
	dir := t.TempDir()
	harness.Jail(t, "run", "--report", dir+"/report", "sh", "-c", script, "sh", forged)
	if text := harness.ReadFile(t, dir+"/report"); !strings.HasPrefix(text, `{"status":"nonzero_exit"`) || strings.Count(text, "\n") != 1 {
		t.Errorf("the report is %q", text)
	}
	wantRefusal(t, harness.Jail(t, "run", "--rw", dir, "--report", dir+"/report", "true"), "forge")
}

// onOwnTerminal runs a command from a shell on a new terminal, with the device
// number of the terminal's file system as its last argument. It returns the screen.
func onOwnTerminal(t *testing.T, args ...string) string {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	harness.NoError(t, err)
	defer master.Close()
	harness.NoError(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	fd, _, errno := unix.Syscall(unix.SYS_IOCTL, master.Fd(), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		t.Fatal(errno)
	}
	terminal := os.NewFile(fd, "terminal")
	var st unix.Stat_t
	harness.NoError(t, unix.Fstat(int(fd), &st))
	cmd := exec.Command("sh", slices.Concat([]string{"-c", `"$@"; exit`, "sh"}, args, []string{fmt.Sprint(st.Dev)})...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	err = cmd.Run()
	terminal.Close()
	screen, _ := io.ReadAll(master) // which ends with EIO
	if err != nil {
		t.Fatalf("%q: %v: %s", args, err, screen)
	}
	return strings.ReplaceAll(string(screen), "\r", "")
}

func TestC6NoHoldOnTheCallersTerminal(t *testing.T) {
	jail := harness.Binary(t, "jail")
	wantText(t, "outside", onOwnTerminal(t, harness.Binary(t, "probe"), "terminal-hold"),
		"streams: true\nleader: false\ntty: ok\nwritten to /dev/tty\n")
	wantText(t, "inside", onOwnTerminal(t, jail, "run", probeGrant(t), harness.ProbePath, "terminal-hold"),
		"streams: false\nleader: true\ntty: ENOENT\n")

	// What it writes to a /dev/tty of its own is output, and so ends up in the result.
	screen := onOwnTerminal(t, jail, "run", "--tty", "--json", probeGrant(t), harness.ProbePath, "terminal-hold")
	if !strings.HasPrefix(screen, "{") || !strings.Contains(screen, `streams: false\r\nleader: true\r\ntty: ok\r\nwritten to /dev/tty`) {
		t.Errorf("with --tty the screen shows %q", screen)
	}
}

func TestC9NoCapabilitiesAndNoWayToGainAny(t *testing.T) {
	const none = "0000000000000000"
	if outside := parseFields(harness.ReadFile(t, "/proc/self/status")); outside["CapBnd"] == none {
		t.Fatal("the test itself has no capability to lose")
	}
	underEitherPolicy(t, func(t *testing.T, config nsjail.Config) {
		sandbox := harness.NewSandbox(t, config)
		status := parseFields(stdoutIn(t, sandbox, nsjail.Cmd{Args: []string{"cat", "/proc/self/status"}}))
		for _, set := range []string{"CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"} {
			wantText(t, set, status[set], none)
		}
		wantText(t, "NoNewPrivs", status["NoNewPrivs"], "1")
		if text := stdoutIn(t, sandbox, probeAction("raise-privilege")); len(parseFields(text)) != 5 || strings.Contains(text, "ok") {
			t.Errorf("want five refusals, got:\n%s", text)
		}
	})
}

func TestC9SetuidProgramsGainNothing(t *testing.T) {
	needRootCaller(t)
	dir := t.TempDir()
	id := harness.WriteProgram(t, dir, "id", harness.ReadFile(t, harness.Need(t, "id")))
	harness.NoError(t, os.Chown(id, 4242, 4242))
	harness.NoError(t, unix.Chmod(id, unix.S_ISUID|unix.S_ISGID|0o755))
	if outside := harness.Finish(t, exec.Command(id)).Stdout; !strings.Contains(outside, "euid=4242") {
		t.Fatalf("outside, a setuid program in %s prints %q", dir, outside)
	}
	wantText(t, "inside", stdoutOfCLI(t, harness.Jail(t, "run", "--ro", dir+":/in", "/in/id")), "uid=1000(jail) gid=1000(jail) groups=1000(jail)\n")
}

// newSocketPair returns one end of a pair whose other end is closed.
func newSocketPair(t *testing.T) int {
	t.Helper()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	harness.NoError(t, err)
	unix.Close(pair[1])
	return pair[0]
}

func TestC9RootsProgramIsNotRootOnTheHost(t *testing.T) {
	needRootCaller(t)
	// The host's kernel tells who connected to a socket, and its /proc the rest.
	socket := t.TempDir() + "/socket"
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	harness.NoError(t, err)
	defer listener.Close()
	harness.NoError(t, listener.SetDeadline(time.Now().Add(time.Minute)))
	hostIDs := func(cmd *exec.Cmd) []string {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Groups: []uint32{0, 4242}}}
		harness.NoError(t, cmd.Start())
		conn, err := listener.AcceptUnix()
		harness.NoError(t, err)
		file, err := conn.File()
		harness.NoError(t, err)
		peer, err := unix.GetsockoptUcred(int(file.Fd()), unix.SOL_SOCKET, unix.SO_PEERCRED)
		harness.NoError(t, err)
		status := parseFields(harness.ReadFile(t, fmt.Sprintf("/proc/%d/status", peer.Pid)))
		harness.NoError(t, errors.Join(file.Close(), conn.Close(), cmd.Wait()))
		return strings.Fields(status["Uid"] + " " + status["Gid"] + " " + status["Groups"])
	}
	outside := hostIDs(exec.Command(harness.Binary(t, "probe"), "stay-connected", socket))
	wantText(t, "the ids outside", fmt.Sprint(outside), "[0 0 0 0 0 0 0 0 0 4242]")
	inside := hostIDs(harness.Command(t, "run", probeGrant(t), "--ro", socket+":/socket", harness.ProbePath, "stay-connected", "/socket"))
	if len(inside) != 8 || slices.Contains(inside, "0") {
		t.Errorf("the program's uids, gids and groups on the host are %v", inside)
	}
}

func TestC16ArgumentsAreTheProgramsAlone(t *testing.T) {
	host := canaryDir(t)
	args := []string{"--ro", host, "--report=" + host + "/report", "--json", "--help", "-h", "--", "--net=host", "", "@file"}
	const script = `test -e "$2" && echo granted; printf '%s\n' "$@"`
	for _, start := range [][]string{{"run"}, {"run", "--"}} {
		outcome := harness.Jail(t, slices.Concat(start, []string{"sh", "-c", script, "sh"}, args)...)
		wantText(t, "the arguments", stdoutOfCLI(t, outcome), strings.Join(args, "\n")+"\n")
	}
	wantText(t, "a flag right after the program", stdoutOfCLI(t, harness.Jail(t, "run", "echo", "--json")), "--json\n")
	wantText(t, "the flag before the program", stdoutOfCLI(t, harness.Jail(t, "run", "--ro", host, "sh", "-c", script, "sh", "", host)), "granted\n\n"+host+"\n")
	if outcome := harness.Jail(t, "run", "--", "--ro="+host, "true"); outcome.Exit != 127 {
		t.Errorf("a program named like a flag: got %+v, want it not found", outcome)
	}
}

func TestC16EnvironmentIsTheProgramsAlone(t *testing.T) {
	// jail and its init share a stderr, where the Go runtime would trace.
	for _, entry := range []string{"GODEBUG=inittrace=1", "JAIL_CGROUP_PARENT=/no/such/cgroup"} {
		own := harness.Command(t, "run", "true")
		own.Env = append(os.Environ(), entry)
		if harness.Finish(t, own).Stderr == "" {
			t.Errorf("%s has no effect even in jail's own environment", entry)
		}
	}
	env := []string{"GODEBUG=inittrace=1", "JAIL_CGROUP_PARENT=/no/such/cgroup", "_JAIL_INIT=0", "GOMEMLIMIT=nonsense", "HOME=/", "X=\n--net=host"}
	args := []string{"run"}
	for _, entry := range env {
		args = append(args, "--env", entry)
	}
	outcome := harness.Jail(t, append(args, "env", "-0")...)
	wantText(t, "stderr", outcome.Stderr, "")
	for _, entry := range env {
		if !slices.Contains(strings.Split(stdoutOfCLI(t, outcome), "\x00"), entry) {
			t.Errorf("the program did not get %q", entry)
		}
	}

	// Nor does the init's marker turn a jail that is the program into an init.
	nested := harness.Jail(t, "run", "--env=_JAIL_INIT=1", "--ro", harness.Binary(t, "jail")+":/jail", "/jail", "--version")
	if !strings.HasPrefix(nested.Stdout, "jail version") {
		t.Errorf("with the init's marker: %+v", nested)
	}
}

// The init builds the root while it makes the program's process, which must end
// up in that root whichever is done first.
func TestC4RootIsTheNewOneInEveryStart(t *testing.T) {
	host, starts := canaryDir(t), 200
	if harness.InVM() {
		starts = 20
	}
	cmd := nsjail.Cmd{Args: []string{"/bin/sh", "-c", `test ! -e "$1" && test -d /box`, "sh", host + "/canary"}, Dir: "/"}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range starts / 4 {
				if result, err := nsjail.Run(t.Context(), nsjail.Config{}, cmd); err != nil || result.Status != nsjail.OK {
					t.Errorf("got the status %q and the error %v", result.Status, err)
				}
			}
		})
	}
	group.Wait()
}
