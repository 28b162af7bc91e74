// Package hosts_test sets up the hosts that people have, and runs jail on each.
// It changes the machine, so it runs only in the virtual one.
package hosts_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
)

// roles are what this binary does when its first argument names one.
var roles = map[string]func(args []string) error{
	"embed": embed, "embed-at-once": embedAtOnce, "embed-with-child": embedWithChild, "contain": contain, "refuse": refuse, "hide": hide, "unmark": unmark,
}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		if err := roles[os.Args[1]](os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, os.Args[1]+":", err)
			os.Exit(1)
		}
		return
	}
	harness.Main(m)
}

func self() string {
	path, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return path
}

func become(argv []string) error {
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	return unix.Exec(path, argv, os.Environ())
}

// contain replaces /proc and the cgroup mount with those of its new namespaces.
func contain(args []string) error {
	if os.Getpid() != 1 {
		return errors.New("this is not the first process of a container")
	}
	for _, m := range [][3]string{{"/proc", "proc", ""}, {cgroupRoot, "cgroup2", "nsdelegate"}} {
		if err := errors.Join(unix.Unmount(m[0], unix.MNT_DETACH), unix.Mount(m[1], m[0], m[1], 0, m[2])); err != nil {
			return err
		}
	}
	return become(args)
}

// refusing is the prefix of a command for which a system call always fails.
func refusing(call int, errno unix.Errno) []string {
	return []string{self(), "refuse", strconv.Itoa(call), strconv.Itoa(int(errno))}
}

func refuse(args []string) error {
	var call, errno uint32
	if _, err := fmt.Sscan(args[0]+" "+args[1], &call, &errno); err != nil {
		return err
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | errno},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, failed := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if failed != 0 {
		return failed
	}
	return become(args[2:])
}

// hide mounts the dangling link args[0] on the file args[1], which then seems
// not to exist. mount(8) would follow the link.
func hide(args []string) error {
	link, err := unix.OpenTree(unix.AT_FDCWD, args[0], unix.OPEN_TREE_CLONE|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return err
	}
	return unix.MoveMount(link, "", unix.AT_FDCWD, args[1], unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// unmark makes its own cgroup look as systemd before version 251 delegates it.
func unmark(args []string) error {
	if err := unix.Removexattr(cgroupRoot+cgroupOf("self"), "user.delegate"); err != nil {
		return err
	}
	return become(args)
}

func needVM(t *testing.T, systemd bool) {
	t.Helper()
	if !harness.InVM() || os.Geteuid() != 0 || systemd != (os.Getenv("JAIL_TEST_SYSTEMD") != "") {
		if systemd {
			t.Skip("needs the virtual machine with systemd: make test-vm-systemd")
		}
		t.Skip("needs the virtual machine without systemd: make test-vm-hosts")
	}
}

// read returns nothing for a file that is gone, as processes and cgroups come and go.
func read(name string) string {
	content, _ := os.ReadFile(name)
	return strings.TrimSpace(string(content))
}

func quote(argv ...string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(words, " ")
}

// admin runs a script as root, outside any host that a test has set up.
func admin(t *testing.T, script string) {
	t.Helper()
	if output, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

// publicDir is a temporary directory that the ordinary user can read.
func publicDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "hosts")
	harness.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	harness.NoError(t, os.Chmod(dir, 0o755))
	return dir
}
