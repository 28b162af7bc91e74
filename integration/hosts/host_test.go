package hosts_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
)

const (
	cgroupRoot     = "/sys/fs/cgroup"
	allControllers = "+cpu +cpuset +memory +pids"
	user           = "2000"
)

var asUser = []string{"setpriv", "--reuid", user, "--regid", user, "--clear-groups"}

// A host is a way to start a command. The zero value starts it as the test's child.
type host struct {
	cgroup    string   // the directory that it is born in
	container bool     // it is pid 1, with its own /proc and cgroup namespace
	setUp     string   // a script that root runs first, in the command's own mount namespace
	via       []string // programs that execute it in turn
	login     bool     // the last of those takes it as one line for a shell
}

func (h host) command(t *testing.T, argv ...string) *exec.Cmd {
	t.Helper()
	if h.login {
		argv = []string{quote(argv...) + "; exit"} // the shell stays, as it does for a person
	}
	argv = slices.Concat(h.via, argv)
	attr := &syscall.SysProcAttr{}
	if h.setUp != "" {
		attr.Unshareflags |= unix.CLONE_NEWNS
		argv = append([]string{"sh", "-ec", h.setUp + "\nexec \"$@\"", "sh"}, argv...)
	}
	if h.container {
		attr.Cloneflags, attr.Unshareflags = unix.CLONE_NEWPID, unix.CLONE_NEWNS|unix.CLONE_NEWCGROUP
		argv = append([]string{self(), "contain"}, argv...)
	}
	if h.cgroup != "" {
		dir, err := os.Open(h.cgroup)
		harness.NoError(t, err)
		t.Cleanup(func() { dir.Close() })
		attr.UseCgroupFD, attr.CgroupFD = true, int(dir.Fd())
	}
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.SysProcAttr, cmd.Dir = attr, "/"
	return cmd
}

func (h host) run(t *testing.T, argv ...string) harness.Outcome {
	t.Helper()
	return harness.Finish(t, h.command(t, argv...))
}

func (h host) jail(t *testing.T, args ...string) harness.Outcome {
	t.Helper()
	return h.run(t, append([]string{harness.Binary(t, "jail")}, args...)...)
}

// A jailRunner runs jail: a host, or a shell on one.
type jailRunner interface {
	jail(t *testing.T, args ...string) harness.Outcome
}

// newCgroup makes an empty cgroup that is offered the given controllers and no others.
func newCgroup(t *testing.T, controllers string) string {
	t.Helper()
	harness.NoError(t, os.WriteFile(cgroupRoot+"/cgroup.subtree_control", []byte(allControllers), 0))
	outer, err := os.MkdirTemp(cgroupRoot, "test")
	harness.NoError(t, err)
	t.Cleanup(func() { removeCgroup(t, outer) })
	harness.NoError(t, os.Chmod(outer, 0o755))
	harness.NoError(t, os.WriteFile(outer+"/cgroup.subtree_control", []byte(controllers), 0))
	// The name needs quoting in every command that jail suggests.
	dir := outer + "/it's mine"
	harness.NoError(t, os.Mkdir(dir, 0o755))
	return dir
}

func removeCgroup(t *testing.T, dir string) {
	t.Helper()
	harness.NoError(t, os.WriteFile(dir+"/cgroup.kill", []byte("1"), 0))
	harness.Eventually(t, dir+" is empty", func() bool { return strings.Contains(read(dir+"/cgroup.events"), "populated 0") })
	for _, child := range slices.Backward(cgroupsBeneath(dir)) {
		harness.NoError(t, os.Remove(child))
	}
}

// delegate gives a cgroup to the ordinary user, as systemd does.
func delegate(t *testing.T, dir string) string {
	t.Helper()
	admin(t, "cd "+quote(dir)+"; chown "+user+" . cgroup.procs cgroup.subtree_control cgroup.threads")
	return dir
}

// addBystander starts a process of somebody else's in a cgroup.
func addBystander(t *testing.T, dir string) {
	t.Helper()
	cmd := host{cgroup: dir}.command(t, "sleep", "1000")
	harness.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's end kills it
}

func cgroupsBeneath(top string) (dirs []string) {
	_ = filepath.WalkDir(top, func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() { // systemd removes some while we walk
			dirs = append(dirs, dir)
		}
		return nil
	})
	return dirs
}

func cgroupOf(process string) string {
	return strings.TrimPrefix(read("/proc/"+process+"/cgroup"), "0::")
}

const endOfOutput = "end of output, status "

// A shell is one bash on a host, which lines are typed into.
type shell struct {
	in  io.Writer
	out *bufio.Reader
	dir string
}

func (h host) shell(t *testing.T) *shell {
	t.Helper()
	s := &shell{dir: publicDir(t)}
	// The guest has no sudo. This one exists for the ordinary user alone.
	admin(t, fmt.Sprintf(`cd %s; install -m 4755 "$(command -v setpriv)" .; install -m 666 /dev/null stderr
		printf '#!/bin/sh\n[ $(id -u) != 0 ] && exec %[1]s/setpriv --reuid 0 --regid 0 --clear-groups "$@"\n' > sudo; chmod 755 sudo`, s.dir))
	cmd := h.command(t, "bash")
	cmd.Cancel, cmd.Stderr = nil, os.Stderr
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	harness.NoError(t, errors.Join(errIn, errOut, cmd.Start()))
	t.Cleanup(func() {
		in.Close()
		_ = cmd.Wait() // its status is that of the last line
	})
	s.in, s.out = in, bufio.NewReader(out)
	s.paste(t, "PATH="+s.dir+":$PATH:/usr/sbin")
	return s
}

func (s *shell) enter(t *testing.T, lines string) (o harness.Outcome) {
	t.Helper()
	_, err := fmt.Fprintf(s.in, "{ eval %s; } </dev/null 2>%s/stderr; echo \"%s$?\"\n", quote(lines), s.dir, endOfOutput)
	harness.NoError(t, err)
	for {
		line, err := s.out.ReadString('\n')
		harness.NoError(t, err)
		text, status, last := strings.Cut(line, endOfOutput)
		o.Stdout += text
		if last {
			o.Exit, err = strconv.Atoi(strings.TrimSpace(status))
			harness.NoError(t, err)
			o.Stderr = read(s.dir + "/stderr")
			return o
		}
	}
}

// paste enters a command that must succeed without a complaint.
func (s *shell) paste(t *testing.T, lines string) {
	t.Helper()
	if o := s.enter(t, lines); o.Exit != 0 || o.Stderr != "" {
		t.Fatalf("%s: %+v", lines, o)
	}
}

func (s *shell) jail(t *testing.T, args ...string) harness.Outcome {
	t.Helper()
	return s.enter(t, quote(append([]string{harness.Binary(t, "jail")}, args...)...))
}
