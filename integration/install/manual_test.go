package install_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
)

func TestManPages(t *testing.T) {
	needHost(t)
	tree := unpack(t, runtime.GOARCH)
	listed, overstruck := regexp.MustCompile(`(?m)^   (-[-\w]+|[a-z]+  )`), regexp.MustCompile(".\b")
	var check func(command ...string)
	check = func(command ...string) {
		file := tree + "/share/man/man1/" + strings.Join(command, "-") + ".1"
		for complaint := range strings.Lines(try(t, "mandoc", "-T", "lint", "-W", "warning", file).Stdout) {
			if !strings.Contains(complaint, "missing date") { // which would make each build differ
				t.Error(complaint)
			}
		}
		page := overstruck.ReplaceAllString(run(t, "mandoc", "-T", "ascii", file), "")
		help := run(t, append(append([]string{tree + "/bin/" + command[0]}, command[1:]...), "--help")...)
		entries := listed.FindAllStringSubmatch(help, -1)
		if entries == nil {
			t.Errorf("%q lists nothing:\n%s", command, help)
		}
		for _, entry := range entries {
			if name := strings.TrimSpace(entry[1]); name[0] != '-' {
				check(command[0], name)
			} else if !regexp.MustCompile(`(?m)^ +` + name + `[ ,\n]`).MatchString(page) {
				t.Errorf("the page of %q lacks %s", command, name)
			}
		}
	}
	for _, program := range programs {
		check(program)
	}
}

// Each line is typed into a real shell, in which the programs only note their arguments.
func TestCompletion(t *testing.T) {
	needHost(t)
	share := unpack(t, runtime.GOARCH) + "/share"
	for name, shell := range map[string]struct {
		argv  []string
		setUp string
	}{
		"bash": {[]string{"bash", "--norc", "-i"}, ". /usr/share/bash-completion/bash_completion"},
		"zsh":  {[]string{"zsh", "-f", "-i"}, "fpath=(" + share + "/zsh/site-functions $fpath); autoload compinit; compinit -u -D"},
		"fish": {[]string{"fish", "--no-config", "-i"}, "set -p fish_complete_path " + share + "/fish/vendor_completions.d"},
	} {
		t.Run(name, func(t *testing.T) {
			harness.Need(t, name)
			home := t.TempDir()
			for _, program := range append(programs, "zzprogram") {
				harness.WriteFile(t, home, "bin/"+program, "#!/bin/sh\necho \"${0##*/} $*\" >>~/typed\n")
				harness.NoError(t, os.Chmod(home+"/bin/"+program, 0o755))
			}
			harness.WriteFile(t, home, "typed", "")
			harness.WriteFile(t, home, "work/solution.py", "")
			harness.WriteFile(t, home, "work/tree/file", "")
			harness.WriteFile(t, home, "work/trap", "")
			keyboard := startShell(t, home+"/work", shell.argv, "HOME="+home, "PATH="+home+"/bin:/usr/bin:/bin", "XDG_DATA_DIRS="+share, "TERM=dumb")
			enter := func(keys string) string {
				harness.NoError(t, os.Truncate(home+"/typed", 0))
				_, err := keyboard.WriteString(keys + "\n")
				harness.NoError(t, err)
				harness.Eventually(t, fmt.Sprintf("%q has run", keys), func() bool { return strings.HasSuffix(harness.ReadFile(t, home+"/typed"), "\n") })
				return strings.TrimSuffix(strings.TrimSpace(harness.ReadFile(t, home+"/typed")), "/")
			}
			enter(shell.setUp + "; zzprogram")
			for _, c := range [][2]string{
				{"jail doc\t", "jail doctor"},
				{"jail --vers\t", "jail --version"},
				{"jail run --timeo\t1", "jail run --timeout 1"},
				{"jail run --memory 8m --net ho\t", "jail run --memory 8m --net host"},
				{"jail run --net=no\t", "jail run --net none"},
				{"jail run --seccomp stri\t", "jail run --seccomp strict"},
				{"jail run --ro sol\t", "jail run --ro solution.py"},
				{"jail run --rootfs tr\t", "jail run --rootfs tree"},
				{"jail run --pids sol\t", "jail run --pids sol"},
				{"jail run --json zzpro\t", "jail run --json zzprogram"},
				{"jail run -- zzpro\t", "jail run -- zzprogram"},
				{"jail run zzprogram sol\t", "jail run zzprogram solution.py"},
				{"jail run zzprogram --timeo\t", "jail run zzprogram --timeo"}, // which would limit nothing
				{"jail exec --lang pyp\tsol\t", "jail exec --lang pypy solution.py"},
				{"jail call --conte\t1 sol\t", "jail call --context 1 solution.py"},
				{"jail profiles sh\t", "jail profiles show"},
				{"jail ps --timeo\t", "jail ps --timeo"},
				{"jaild ser\t--log-level deb\t", "jaild serve --log-level debug"},
				{"jail-seccomp --arch ar\t-o sol\t", "jail-seccomp --arch arm64 -o solution.py"},
			} {
				if got := strings.ReplaceAll(enter(c[0]), "=", " "); got != c[1] {
					t.Errorf("%q became %q, want %q", c[0], got, c[1])
				}
			}
		})
	}
}

// startShell returns the other end of the shell's terminal.
func startShell(t *testing.T, dir string, argv []string, env ...string) *os.File {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	harness.NoError(t, err)
	fd := int(master.Fd())
	harness.NoError(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	harness.NoError(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 500, Col: 500}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	harness.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	harness.NoError(t, err)
	defer terminal.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, env, terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	harness.NoError(t, cmd.Start())
	screen := make(chan []byte, 1)
	go func() {
		shown, _ := io.ReadAll(master) // it ends with EIO
		screen <- shown
	}()
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // it was killed
		shown := <-screen
		if t.Failed() {
			t.Logf("the screen:\n%q", shown)
		}
		master.Close()
	})
	return master
}
