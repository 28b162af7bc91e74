package seccomp

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	docker "github.com/moby/profiles/seccomp"
	"golang.org/x/sys/unix"
)

func loadText(t *testing.T, text string) (Filter, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestLoadWithoutTheCompiler(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if f, err := loadText(t, strictPolicy); err != nil || f != Strict() {
		t.Errorf("compiled BPF did not load as itself: %v", err)
	}
	for text, want := range map[string]string{
		"{}":                               "go install github.com/jail/jail/cmd/jail-seccomp",
		"":                                 "neither",
		"\xff\xfe{\x00}\x00":               "UTF-8",
		strings.Repeat(" ", maxFileSize+1): "larger than 1 MiB",
	} {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLoadJSON(t *testing.T) {
	bin := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-o", bin, "../cmd/jail-seccomp")
	build.Env = append(os.Environ(), "CGO_ENABLED=1")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Setenv("PATH", bin)
	mustLoad := func(text string) machine {
		f, err := loadText(t, text)
		if err != nil {
			t.Fatal(err)
		}
		return newMachine(t, nativeABI, f.Program(testKey))
	}

	profile, err := json.MarshalIndent(docker.DefaultProfile(), "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	m := mustLoad("\ufeff" + strings.ReplaceAll(string(profile), "\n", "\r\n"))
	m.want(allow, "mseal")
	m.want(allow, "ptrace")                                // included by minKernel
	m.want(errno(unix.EPERM), "chroot")                    // included only with a capability
	m.want(errno(unix.EPERM), "clone", unix.CLONE_NEWUSER) // excluded only with a capability
	m.want(allow, "clone", uint64(unix.SIGCHLD))
	m.want(forbid, "ioctl", 0, unix.TIOCSTI)
	m.want(noSuchSys, "io_uring_setup")

	m = mustLoad(`{"defaultAction": "SCMP_ACT_KILL", "syscalls": [
		{"names": ["read", "mount"], "action": "SCMP_ACT_ALLOW"},
		{"name": "io_uring_enter", "action": "SCMP_ACT_KILL"},
		{"name": "close", "action": "SCMP_ACT_ERRNO", "errnoRet": 5, "args": [{"index": 1, "op": "SCMP_CMP_GE", "value": 3}]}]}`)
	m.want(allow, "read")
	m.want(forbid, "write")
	m.want(forbid, "mount")
	m.want(noSuchSys, "clone3")
	m.want(forbid, "io_uring_enter")
	m.want(errno(unix.EIO), "close", 0, 3)
	m.want(forbid, "close", 0, 2)
	if got := m.raw(nativeABI.Audit, 999, args{}); got != noSuchSys {
		t.Errorf("an unknown number gives %#x", got)
	}

	_, err = loadText(t, `{"defaultAction": "allow"}`)
	if want := `policy": defaultAction: unknown action "allow"`; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
