package confinement_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// fakeHome makes a home with credentials and a project, and sets HOME.
func fakeHome(t *testing.T) string {
	t.Helper()
	harness.Binary(t, "jail") // building needs the real one
	harness.Binary(t, "probe")
	home := filepath.Join(t.TempDir(), "home")
	for _, name := range []string{".ssh/key", ".aws/key", ".gnupg/key", ".kube/key", ".config/gcloud/key", ".netrc", "project/file"} {
		harness.WriteFile(t, home, name, canaryText)
	}
	t.Setenv("HOME", home)
	return home
}

func TestC15HostEnvironmentStaysOut(t *testing.T) {
	t.Setenv("CANARY", canaryText)
	const base = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\nHOME=/box\nLANG=C.UTF-8\n"
	const last = "LSAN_OPTIONS=detect_leaks=0\n"
	wantText(t, "the library", string(harness.Run(t, nsjail.Config{}, nsjail.Cmd{Args: []string{"env"}}).Stdout), base+last)
	wantText(t, "the CLI", stdoutOfCLI(t, harness.Jail(t, "run", "env")), base+last)
	wantText(t, "when passed", stdoutOfCLI(t, harness.Jail(t, "run", "--env=CANARY", "env")), base+"CANARY="+canaryText+"\n"+last)
}

func TestC15HomeAndConfigurationStayOut(t *testing.T) {
	home := fakeHome(t)
	const script = `for name in "$@"; do test -e "$name" && echo "$name"; done; cut -d: -f1 /etc/passwd; uname -n`
	args := append([]string{"sh", "-c", script, "sh", home + "/project/file"}, strings.Fields(`/home /root /run /sys /mnt
		/var/log /var/lib/dpkg /var/lib/dbus /etc/maven/settings.xml /etc/R/Renviron.site /etc/chromium.d/apikeys /etc/pip.conf
		/etc/shadow /etc/ssh /etc/hostname /etc/machine-id /etc/resolv.conf /etc/fstab /etc/profile /etc/ssl/private`)...)
	const own = "root\njail\nnobody\njail\n"
	wantText(t, "by default", stdoutOfCLI(t, harness.Jail(t, append([]string{"run"}, args...)...)), own)
	granted := stdoutOfCLI(t, harness.Jail(t, append([]string{"run", "--ro", home + "/project"}, args...)...))
	if !strings.HasPrefix(granted, home+"/project/file\n") {
		t.Errorf("with a part of the home granted: %q", granted)
	}
}

func TestC15SensitiveGrantsAreRefusedByAnySpelling(t *testing.T) {
	home, links := fakeHome(t), t.TempDir()
	// A credential directory that is itself a link, and the home of somebody else.
	vault := filepath.Dir(harness.WriteFile(t, t.TempDir(), "vault/key", canaryText))
	writeLink(t, home, ".docker", vault)
	other := t.TempDir()
	harness.WriteFile(t, other, ".ssh/key", canaryText)
	t.Chdir(home + "/project")
	for _, name := range []string{
		"/", "//", "/usr/..", "/etc", "/etc/", "/usr/../etc/.", writeLink(t, links, "root", "/"), writeLink(t, links, "etc", "root/etc"),
		home, home + "/", "..", filepath.Dir(home), writeLink(t, links, "home", home), "/proc/self/cwd/..", "/proc/self/root" + home,
		"../.ssh", home + "/.ssh/key", home + "/.aws", home + "/.gnupg", home + "/.kube", home + "/.netrc",
		home + "/.config", home + "/.config/gcloud", writeLink(t, links, "keys", home+"/.ssh"), links + "/keys/..",
		home + "/.docker", vault, vault + "/key", other, other + "/.ssh",
	} {
		// Each is a Config that no program runs in, in case it is accepted.
		for how, config := range map[string]nsjail.Config{
			"granting":       {Binds: []nsjail.Bind{{Source: name, Target: "/x"}}},
			"as a root, use": {RootFS: name},
		} {
			sandbox, err := nsjail.NewSandbox(t.Context(), config)
			if err == nil {
				harness.NoError(t, sandbox.Close())
			}
			if !errors.Is(err, nsjail.ErrSensitive) {
				t.Errorf("%s %s: got the error %v, want ErrSensitive", how, name, err)
			}
		}
	}
	for _, flag := range []string{"--ro=" + home + "/.ssh:/box/x", "--rw=" + home + "/.ssh:/box/x", "--in=" + home + "/.ssh:x"} {
		wantRefusal(t, harness.Jail(t, "run", flag, "cat", "x/key"), "--allow-sensitive")
		wantText(t, flag, stdoutOfCLI(t, harness.Jail(t, "run", "--allow-sensitive", flag, "cat", "x/key")), canaryText)
	}
	wantText(t, "a part of the home", stdoutOfCLI(t, harness.Jail(t, "run", "--ro=.:/x", "cat", "/x/file")), canaryText)
}

func TestC15SensitiveGrantsAreRefusedThroughABindMount(t *testing.T) {
	home, point := fakeHome(t), t.TempDir()+"/point"
	harness.NoError(t, os.Mkdir(point, 0o755))
	wantRefusal(t, jailWithBind(t, home+"/.ssh", point, "run", "--ro", point+":/x", "cat", "/x/key"), "--allow-sensitive")
	wantText(t, "a harmless folder", stdoutOfCLI(t, jailWithBind(t, home+"/project", point, "run", "--ro", point+":/x", "cat", "/x/file")), canaryText)
}
