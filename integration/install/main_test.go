// Package install_test installs jail outside the checkout, in each way that the
// manual offers, and uses what was installed. Only the virtual machine's own system
// is ever changed.
package install_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jail/jail/integration/harness"
)

const checkout = "../.."

var programs = []string{"jail", "jaild", "jail-unpack", "jail-seccomp"}

func needHost(t *testing.T) {
	t.Helper()
	if harness.InVM() || os.Getenv("JAIL_TEST_DIST") == "" {
		t.Skip("needs the packages, on the host: make test-install")
	}
}

// release is the version that the source names, which every package must carry.
var release = sync.OnceValue(func() string {
	source, err := os.ReadFile(checkout + "/cmd/internal/version/version.go")
	if err != nil {
		panic(err)
	}
	return string(regexp.MustCompile(`const release = "(.+)"`).FindSubmatch(source)[1])
})

func deb(arch string) string {
	return os.Getenv("JAIL_TEST_DIST") + "/jail_" + release() + "_" + arch + ".deb"
}

// unpack returns the tarball's directory.
func unpack(t *testing.T, arch string) string {
	t.Helper()
	dir, name := t.TempDir(), "jail-"+release()+"-linux-"+arch
	run(t, "tar", "-C", dir, "-xf", os.Getenv("JAIL_TEST_DIST")+"/"+name+".tar.gz")
	return dir + "/" + name
}

func try(t *testing.T, argv ...string) harness.Outcome {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = "/"
	return harness.Finish(t, cmd)
}

// run returns the output of a command that must succeed.
func run(t *testing.T, argv ...string) string {
	t.Helper()
	o := try(t, argv...)
	if o.Exit != 0 {
		t.Fatalf("%q exited with %d:\n%s%s", argv, o.Exit, o.Stdout, o.Stderr)
	}
	return strings.TrimSpace(o.Stdout)
}

// files lists all but the directories beneath dir.
func files(t *testing.T, dir string) (names []string) {
	t.Helper()
	harness.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// copySource does not use git, so the checkout may be shallow or another user's.
func copySource(t *testing.T) string {
	t.Helper()
	from, err := filepath.Abs(checkout)
	harness.NoError(t, err)
	to := t.TempDir()
	run(t, "bash", "-o", "pipefail", "-c", `tar -C "$1" -c --exclude ./.git --exclude ./bin --exclude ./dist . | tar -C "$2" -x --no-same-owner --no-overwrite-dir`, "-", from, to)
	return to
}

func checkVersion(t *testing.T, bin, want string, names ...string) {
	t.Helper()
	for _, name := range names {
		if got := run(t, bin+"/"+name, "--version"); got != name+" version "+want {
			t.Errorf("%s --version printed %q, want version %s", name, got, want)
		}
	}
}

// checkConfines takes a command that runs its arguments in a sandbox.
func checkConfines(t *testing.T, sandbox ...string) {
	t.Helper()
	canary := harness.WriteFile(t, t.TempDir(), "canary", "")
	probe := []string{"sh", "-c", `test -e "$0" && echo seen || echo hidden`, canary}
	if outside, inside := run(t, probe...), run(t, slices.Concat(sandbox, probe)...); outside != "seen" || inside != "hidden" {
		t.Errorf("a file of the host is %q outside and %q inside", outside, inside)
	}
}

// checkWorks uses a whole installation in dir, which is meant to be found at prefix.
func checkWorks(t *testing.T, dir, prefix string) {
	t.Helper()
	checkVersion(t, dir+"/bin", release(), programs...)
	checkConfines(t, dir+"/bin/jail", "run")

	// jail has to find jail-seccomp for this.
	policy := harness.WriteFile(t, t.TempDir(), "policy.json", `{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["uname"], "action": "SCMP_ACT_KILL_PROCESS"}]}`)
	var result struct{ Status string }
	o := try(t, dir+"/bin/jail", "run", "--json", "--seccomp", policy, "uname")
	if err := json.Unmarshal([]byte(o.Stdout), &result); err != nil || result.Status != "forbidden_syscall" {
		t.Errorf("a policy that forbids uname gave %+v", o)
	}

	for file, want := range map[string]string{
		"lib/systemd/system/jaild.service": `ExecStart="` + prefix + `/bin/jaild" serve`,
		"share/jail/apparmor/jail":         `"` + prefix + `/bin/jail"`,
		"share/jail/apparmor/jaild":        `"` + prefix + `/bin/jaild"`,
	} {
		if got := harness.ReadFile(t, dir+"/"+file); !strings.Contains(got, want) {
			t.Errorf("%s lacks %s:\n%s", file, want, got)
		}
	}
	page := run(t, "mandoc", "-T", "ascii", "-O", "width=500", glob(t, dir+"/share/man/man1/jail-run.1*")[0])
	if !strings.Contains(page, "such as 2s or 500ms") {
		t.Errorf("the man page does not explain --timeout:\n%s", page)
	}
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	matches, err := filepath.Glob(pattern)
	if len(matches) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return matches
}
