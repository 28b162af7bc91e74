package install_test

import (
	"debug/buildinfo"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// dpkg runs the package's scripts too, which change nothing outside the directory root.
func dpkg(t *testing.T, root string, args ...string) {
	t.Helper()
	run(t, append([]string{"env", "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin", "dpkg", "--root", root, "--log", "/dev/null",
		"--force-depends", "--force-not-root", "--force-script-chrootless", "--path-include=*"}, args...)...)
}

func newRoot(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	harness.WriteFile(t, root, "var/lib/dpkg/status", "")
	harness.NoError(t, os.Mkdir(root+"/etc", 0o755))
	return root
}

func TestDeb(t *testing.T) {
	needHost(t)
	root := newRoot(t)
	harness.WriteFile(t, root, "etc/apparmor.d/abi/3.0", "")
	dpkg(t, root, "--install", deb(runtime.GOARCH))
	checkWorks(t, root+"/usr", "/usr")
	glob(t, root+"/usr/share/zsh/vendor-completions/_jail")
	if got := files(t, root+"/etc/apparmor.d"); len(got) != 1 {
		t.Errorf("an AppArmor that cannot read the profiles was given them: %q", got)
	}
	dpkg(t, root, "--purge", "jail")
	if left := slices.DeleteFunc(files(t, root), func(name string) bool { return !strings.HasPrefix(name, "usr/") }); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestAppArmorProfiles(t *testing.T) {
	needHost(t)
	parse := os.Getenv("JAIL_TEST_APPARMOR") + "/parse"
	root := newRoot(t)
	harness.WriteFile(t, root, "etc/apparmor.d/abi/4.0", "")
	dpkg(t, root, "--install", deb(runtime.GOARCH))
	if got := strings.Fields(run(t, parse, "--names", root+"/etc/apparmor.d")); !slices.Equal(slices.Sorted(slices.Values(got)), []string{"usr.bin.jail", "usr.bin.jaild"}) {
		t.Errorf("the parser finds the profiles %q", got)
	}

	prefix := t.TempDir() + "/my tools"
	run(t, "env", "PREFIX="+prefix, unpack(t, runtime.GOARCH)+"/install")
	for _, profile := range slices.Concat(glob(t, root+"/etc/apparmor.d/usr.*"), glob(t, prefix+"/share/jail/apparmor/*")) {
		if o := try(t, parse, "--warn=all", "--Werror", profile); o.Exit != 0 {
			t.Errorf("%s: %+v", profile, o)
		}
		broken := harness.WriteFile(t, t.TempDir(), "profile", strings.Replace(harness.ReadFile(t, profile), "userns,", "usernz,", 1))
		if o := try(t, parse, broken); o.Exit == 0 {
			t.Errorf("the parser takes %s with its rule misspelt", profile)
		}
	}

	dpkg(t, root, "--remove", "jail")
	if got := files(t, root+"/etc/apparmor.d"); len(got) != 1 {
		t.Errorf("left behind: %q", got)
	}
}

func TestTarball(t *testing.T) {
	needHost(t)
	tree, prefix := unpack(t, runtime.GOARCH), t.TempDir()+"/my tools"
	checkConfines(t, tree+"/bin/jail", "run")
	harness.WriteFile(t, prefix, "bin/other", "")
	for range 2 {
		run(t, "env", "PREFIX="+prefix+"/", tree+"/install")
	}
	checkWorks(t, prefix, prefix)
	run(t, "env", "PREFIX="+prefix, tree+"/install", "--uninstall")
	if left := files(t, prefix); !slices.Equal(left, []string{"bin/other"}) {
		t.Errorf("want only the file that was there before; got %q", left)
	}
}

func TestInstallRefuses(t *testing.T) {
	needHost(t)
	install, dest := unpack(t, runtime.GOARCH)+"/install", t.TempDir()
	for _, c := range []struct{ prefix, flag, want string }{
		{"~/.local", "", "must start with /"},
		{"/a%b", "", "cannot hold"},
		{`/a"b`, "", "cannot hold"},
		{"/a*", "", "cannot hold"},
		{"/a\nb", "", "cannot hold"},
		{"/a", "--uninstall", "nothing was installed"},
		{"/a", "--prefix", "usage"},
	} {
		o := try(t, append([]string{"env", "PREFIX=" + c.prefix, "DESTDIR=" + dest, install}, strings.Fields(c.flag)...)...)
		if o.Exit != 1 || !strings.Contains(o.Stderr, c.want) || files(t, dest) != nil {
			t.Errorf("%+v: got %+v", c, o)
		}
	}
}

func TestMakeInstall(t *testing.T) {
	needHost(t)
	source, dest := copySource(t), t.TempDir()
	run(t, "sh", "-c", `umask 077; exec make -C "$0" install PREFIX=/opt/jail DESTDIR="$1"`, source, dest)
	if closed := run(t, "find", dest+"/opt", "!", "-perm", "-o=r"); closed != "" {
		t.Errorf("other users cannot read:\n%s", closed)
	}
	run(t, "make", "-C", source, "clean")
	checkWorks(t, dest+"/opt/jail", "/opt/jail")
	run(t, "make", "-C", source, "uninstall", "PREFIX=/opt/jail", "DESTDIR="+dest)
	if left := files(t, dest); left != nil {
		t.Errorf("left behind: %q", left)
	}
}

// Nothing here runs the other architecture's binaries.
func TestContents(t *testing.T) {
	needHost(t)
	run(t, "env", "-C", os.Getenv("JAIL_TEST_DIST"), "sha256sum", "--check", "SHA256SUMS")
	for _, arch := range []string{"amd64", "arm64"} {
		root, tree := t.TempDir(), unpack(t, arch)
		run(t, "dpkg-deb", "--extract", deb(arch), root)
		if got := run(t, "dpkg-deb", "--field", deb(arch), "Architecture"); got != arch {
			t.Errorf("%s is for %s", deb(arch), got)
		}
		for bin, notices := range map[string]string{
			root + "/usr/bin": harness.ReadFile(t, root+"/usr/share/doc/jail/copyright"),
			tree + "/bin":     harness.ReadFile(t, tree+"/share/doc/jail/NOTICES"),
		} {
			want := programs
			if arch != runtime.GOARCH {
				want = programs[:3]
			}
			if got := files(t, bin); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Errorf("%s holds %q", bin, got)
			}
			for _, name := range want {
				checkBinary(t, bin+"/"+name, arch, notices)
			}
		}
	}
}

func checkBinary(t *testing.T, binary, arch, notices string) {
	t.Helper()
	info, err := buildinfo.ReadFile(binary)
	harness.NoError(t, err)
	if !strings.Contains(info.String(), "GOARCH="+arch) || len(info.Deps) == 0 {
		t.Errorf("%s is not a build for %s:\n%s", binary, arch, info)
	}
	for _, module := range info.Deps {
		if !strings.Contains(notices, "======== "+module.Path+" "+module.Version+": ") {
			t.Errorf("%s links %s, and its licence is missing", binary, module.Path)
		}
	}
}
