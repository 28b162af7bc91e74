package confinement_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func ownerOf(t *testing.T, name string) string {
	t.Helper()
	var st unix.Stat_t
	harness.NoError(t, unix.Lstat(name, &st))
	return fmt.Sprint(st.Uid, ":", st.Gid)
}

func TestC10ReadOnlyCoversSubmounts(t *testing.T) {
	dir, sub := t.TempDir(), t.TempDir()
	harness.WriteFile(t, dir, "sub/covered", "")
	harness.WriteFile(t, sub, "file", "seen\n")
	// Open to all, so that only the mount can be what refuses.
	harness.NoError(t, os.Chmod(dir, 0o777))
	harness.NoError(t, os.Chmod(sub, 0o777))
	run := func(flags ...string) string {
		const script = `cat $1/sub/file; touch $1/new $1/sub/new 2>&1 | grep -c 'Read-only file system'; :`
		return stdoutOfCLI(t, jailWithBind(t, sub, dir+"/sub", append(append([]string{"run"}, flags...), "sh", "-c", script, "sh", "/box/x")...))
	}
	wantText(t, "--ro", run("--ro", dir+":/box/x"), "seen\n2\n")
	if _, err := os.Stat(sub + "/new"); err == nil {
		t.Error("a file was made in the submount")
	}
	wantText(t, "--rw", run("--rw", dir+":/box/x"), "seen\n0\n")
	wantText(t, "what --rw made", harness.ReadFile(t, sub+"/new"), "")
}

func TestC10OnlyScratchSpaceIsWritable(t *testing.T) {
	var writable []string
	for line := range strings.Lines(stdoutOfCLI(t, harness.Jail(t, "run", "cat", "/proc/self/mounts"))) {
		if fields := strings.Fields(line); !strings.HasPrefix(fields[3], "ro,") {
			writable = append(writable, fields[1])
		}
	}
	slices.Sort(writable)
	wantText(t, "the writable mounts", fmt.Sprint(writable), "[/box /dev/shm /tmp]")
}

func TestC10WrittenFilesBelongToTheCaller(t *testing.T) {
	dir := t.TempDir()
	harness.WriteFile(t, dir, "old", "old\n")
	stdoutOfCLI(t, harness.Jail(t, "run", "--rw", dir+":/work", "--out", "copy:"+dir+"/copy", "sh", "-c",
		"touch copy; cd /work; echo more >>old; mkdir folder; touch folder/file; ln -s old link; ! chown 0:0 folder/file"))
	wantText(t, "a file that was there", harness.ReadFile(t, dir+"/old"), "old\nmore\n")
	for _, name := range []string{"old", "folder", "folder/file", "link", "copy"} {
		wantText(t, "the owner of "+name, ownerOf(t, filepath.Join(dir, name)), fmt.Sprint(os.Geteuid(), ":", os.Getegid()))
	}
}

func TestC10RootsProgramStandsInForTheFoldersOwner(t *testing.T) {
	needRootCaller(t)
	dir := t.TempDir()
	owners, roots := harness.WriteFile(t, dir, "owners", "the owner's\n"), harness.WriteFile(t, dir, "roots", canaryText)
	harness.NoError(t, errors.Join(os.Chmod(dir, 0o700), os.Chmod(owners, 0o600), os.Chmod(roots, 0o600), os.Chown(dir, 4242, 4343), os.Chown(owners, 4242, 4343)))
	const script = "cd /work; cat owners roots; touch new; :"
	for _, flag := range []string{"--ro", "--rw"} {
		wantText(t, flag, stdoutOfCLI(t, harness.Jail(t, "run", flag, dir+":/work", "sh", "-c", script)), "the owner's\n")
	}
	wantText(t, "the new file's owner", ownerOf(t, dir+"/new"), "4242:4343")
}

func TestC10NoSetuidFileOrDeviceIsLeft(t *testing.T) {
	special := func(dir string) (found []string) {
		entries, err := os.ReadDir(dir)
		harness.NoError(t, err)
		for _, entry := range entries {
			info, err := entry.Info()
			harness.NoError(t, err)
			if info.Mode()&(fs.ModeSetuid|fs.ModeSetgid|fs.ModeDevice) != 0 {
				found = append(found, entry.Name())
			}
		}
		return found
	}
	outside := t.TempDir()
	probeOutside(t, "special-files", outside)
	wantText(t, "outside", strings.Join(special(outside), " "),
		"chmod-setgid chmod-setuid device mknod-setgid mknod-setuid old open-setgid open-setuid openat2-setgid openat2-setuid")
	underEitherPolicy(t, func(t *testing.T, config nsjail.Config) {
		dir := t.TempDir()
		config.Binds = append(config.Binds, nsjail.Bind{Source: dir, Target: "/work", Writable: true})
		output := stdoutIn(t, harness.NewSandbox(t, config), probeAction("special-files", "/work"))
		if found := special(dir); len(found) > 0 || strings.Contains(output, "ok") {
			t.Errorf("the program left %q:\n%s", found, output)
		}
	})
}

func TestC11LinksInARootLeadNowhereOnTheHost(t *testing.T) {
	host, root := canaryDir(t), t.TempDir()
	granted := harness.WriteFile(t, t.TempDir(), "file", "granted")
	climb := strings.Repeat("../", 20) + host
	for name, text := range map[string]string{
		"absolute": host, "relative": climb, "opt/absolute": host, "opt/relative": climb, "opt/file": host + "/canary",
		"etc/passwd": host + "/canary", "etc/hosts": host + "/new", "etc/group": climb + "/canary",
		"proc": host, "dev": host, "tmp": host, "box": host,
	} {
		writeLink(t, root, name, text)
	}
	wantText(t, "a link, followed by the test", harness.ReadFile(t, root+"/opt/relative/canary"), canaryText)
	keepUnchanged(t, root)
	for _, target := range []string{"/plain", "/absolute/new", "/relative/new/deeper", "/opt/absolute/new", "/opt/relative/canary", "/opt/file"} {
		config := harness.Probe(t)
		config.RootFS = root
		config.Binds = append(config.Binds, nsjail.Bind{Source: granted, Target: target})
		cmd := probeAction("show-files", target, "/absolute/canary", "/opt/relative/canary", "/opt/file", "/etc/passwd", "/etc/group", "/box/canary", "/tmp/canary")
		output := stdoutIn(t, harness.NewSandbox(t, config), cmd)
		if parseFields(output)[target] != "granted" || strings.Contains(output, canaryText) {
			t.Errorf("with a grant at %s:\n%s", target, output)
		}
	}
}

func TestC11LinksInAGrantLeadNowhereOnTheHost(t *testing.T) {
	host, outer, inner := canaryDir(t), t.TempDir(), t.TempDir()
	writeLink(t, outer, "link", host)
	harness.WriteFile(t, inner, "file", "inner")
	keepUnchanged(t, outer)
	outcome := harness.Jail(t, "run", "--ro", outer+":/outer", "--ro", inner+":/outer/link/new", "--tmpfs=/outer/link/scratch",
		"sh", "-c", "cd /outer/link && cat new/file && touch scratch/x && test ! -e canary")
	wantText(t, "beneath a read-only grant", stdoutOfCLI(t, outcome), "inner")
	for _, flag := range []string{"--ro=" + inner + ":/outer/link/new", "--ro=" + inner + ":/outer/new", "--tmpfs=/outer/new"} {
		wantRefusal(t, harness.Jail(t, "run", "--rw", outer+":/outer", flag, "true"), "jail creates nothing")
	}
}

func TestC11MissingMountPointsAreNotMadeOnTheHost(t *testing.T) {
	granted := canaryDir(t)
	name := "jail-test-" + rand.Text()
	for _, dir := range []string{"", "/usr", "/usr/local/lib", "/etc", "/lib", "/dev"} {
		target := dir + "/" + name + "/deeper"
		outcome := harness.Jail(t, "run", "--ro", granted+":"+target, "sh", "-c", `cat "$1/canary" && ! touch "$1/../new"`, "sh", target)
		wantText(t, target, stdoutOfCLI(t, outcome), canaryText)
		if _, err := os.Lstat(filepath.Dir(target)); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("on the host, %s gives %v", filepath.Dir(target), err)
		}
	}

	root := t.TempDir()
	harness.WriteFile(t, root, "opt/neighbour", "kept")
	keepUnchanged(t, root)
	outcome := harness.Jail(t, "run", "--rootfs", root, probeGrant(t), "--ro", granted+":/opt/new", "--tmpfs=/var/cache",
		harness.ProbePath, "show-files", "/opt/new/canary", "/opt/neighbour", "/usr/bin/env")
	wantText(t, "in a root of the user's", stdoutOfCLI(t, outcome), "/opt/new/canary: "+canaryText+"\n/opt/neighbour: kept\n/usr/bin/env: ENOENT\n")
}

func TestC10NestedGrantsKeepTheirOwnAccess(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"file", "locked/file", "locked/open/file", "single"} {
		harness.WriteFile(t, dir, name, "")
	}
	const script = `for name in "$@"; do (echo written >"$name") 2>/dev/null && echo "$name"; done; :`
	// Children come first, as the order of the flags must not matter.
	outcome := harness.Jail(t, "run", "--rw", dir+"/locked/open", "--ro", dir+"/locked", "--ro", dir+"/single", "--rw", dir,
		"--rw", dir+"/single:/etc/single", "--workdir", dir, "sh", "-c", script, "sh", "file", "locked/file", "locked/open/file", "single", "/etc/single")
	wantText(t, "the writable files", stdoutOfCLI(t, outcome), "file\nlocked/open/file\n/etc/single\n")
	for name, want := range map[string]string{"file": "written\n", "locked/file": "", "locked/open/file": "written\n", "single": "written\n"} {
		wantText(t, name, harness.ReadFile(t, filepath.Join(dir, name)), want)
	}
}

func TestC14GrantsInScratchSpaceOutlastEachRun(t *testing.T) {
	readable, writable := canaryDir(t), t.TempDir()
	pool := harness.NewPool(t, nsjail.Config{
		Binds: []nsjail.Bind{
			{Source: readable, Target: "/tmp/a/folder"}, {Source: readable + "/canary", Target: "/box/file"},
			{Source: writable, Target: "/box/b/work", Writable: true},
		},
		Tmpfs: []nsjail.Tmpfs{{Target: "/box/cache"}, {Target: "/tmp/a/folder/scratch"}},
	}, 1)
	const script = `set -eC
		cat /tmp/a/folder/canary file
		for dir in /tmp /tmp/a /tmp/a/folder/scratch . b cache; do echo >$dir/once; done
		echo run >>b/work/log
		mv b moved; mv /tmp/a /tmp/moved
		wc -l </proc/self/mounts`
	first := stdoutIn(t, pool, harness.Shell(script))
	if !strings.HasPrefix(first, canaryText+canaryText) {
		t.Errorf("the first run read %q", first)
	}
	for range 2 {
		wantText(t, "a later run, and its count of mounts", stdoutIn(t, pool, harness.Shell(script)), first)
	}
	wantText(t, "the writable grant", harness.ReadFile(t, writable+"/log"), "run\nrun\nrun\n")
}

// Some images link /var/tmp to /tmp, which is mounted after the rest of the root.
func TestC11AGrantBehindALinkIsNotLost(t *testing.T) {
	root := t.TempDir()
	writeLink(t, root, "var/tmp", "/tmp")
	outcome := harness.Jail(t, "run", "--rootfs", root, probeGrant(t), "--ro", canaryDir(t)+":/var/tmp/x",
		harness.ProbePath, "show-files", "/var/tmp/x/canary")
	if outcome.Exit == 0 {
		wantText(t, "the grant", outcome.Stdout, "/var/tmp/x/canary: "+canaryText+"\n")
	} else {
		wantRefusal(t, outcome, "/var/tmp/x")
	}
}
