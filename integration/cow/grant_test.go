package cow

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestHostStaysUnchanged(t *testing.T) {
	dir := project(t, "mkdir d empty mode; echo 1 | tee a b c d/f same file > /dev/null; ln -s a link")
	before := treeOf(t, dir)
	result := inWork(t, harness.NewSandbox(t, cowConfig(dir)),
		"echo 2 >> a; rm b file; chmod +x c; rm -r d; mkdir new file; rmdir empty; chmod 700 mode; echo 1 > same; ln -sf c link; cat a")
	harness.WantStdout(t, result, "1\n2\n")
	wantChanges(t, result.Changes, "modified a", "deleted b", "modified c", "deleted d/f", "deleted empty/",
		"deleted file", "added file/", "modified link", "modified mode/", "added new/")
	wantTree(t, treeOf(t, dir), before)
}

func TestDiscardKeepsOtherFiles(t *testing.T) {
	for _, target := range []string{"/work", "/box", "/tmp/deep/work"} {
		t.Run(target, func(t *testing.T) {
			dir := project(t, "mkdir ro mem; echo 1 > f; echo 1 > ro/f")
			sandbox := harness.NewSandbox(t, nsjail.Config{
				Binds: []nsjail.Bind{{Source: dir, Target: target, CopyOnWrite: true}, {Source: dir + "/ro", Target: target + "/ro"}},
				Tmpfs: []nsjail.Tmpfs{{Target: target + "/mem"}},
			})
			run := func(script string) nsjail.Result {
				return harness.RunIn(t, sandbox, harness.Shell("cd "+target+"; "+script))
			}
			for range 3 {
				wantChanges(t, run("echo kept > /dev/shm/f; echo kept > mem/f; rm f; touch new ro/new").Changes, "deleted f", "added new")
				harness.NoError(t, sandbox.Discard(t.Context()))
			}
			onHost(t, dir, "echo 2 > later")
			harness.NoError(t, sandbox.Discard(t.Context()))
			result := run("cat f later mem/f /dev/shm/f; touch ro/new 2>/dev/null; ls ro; grep -c ' overlay ' /proc/mounts")
			harness.WantStdout(t, result, "1\n2\nkept\nkept\nf\n"+string(run("grep -c ' overlay ' /proc/mounts").Stdout))
			wantChanges(t, result.Changes)
			harness.WantStdout(t, run("grep -c ' "+target+" ' /proc/mounts"), "1\n")
		})
	}
}

func TestFilesAreCopiedThroughACopyOnWriteBox(t *testing.T) {
	dir := project(t, "echo 1 > old")
	sandbox := harness.NewSandbox(t, nsjail.Config{Binds: []nsjail.Bind{{Source: dir, Target: "/box", CopyOnWrite: true}}})
	harness.WantStdout(t, harness.RunIn(t, sandbox, harness.Shell("rm old")), "")
	harness.NoError(t, sandbox.Discard(t.Context()))
	harness.NoError(t, sandbox.CopyIn(t.Context(), nsjail.File{Name: "in", Data: []byte("2")}))
	if files, err := sandbox.CopyOut(t.Context(), nsjail.File{Name: "old"}); err != nil || string(files[0].Data) != "1\n" {
		t.Errorf("got %v and %v", files, err)
	}
	changes, err := sandbox.Changes(t.Context())
	harness.NoError(t, err)
	wantChanges(t, changes, "added in")
}

func TestPoolStartsEachRunWithoutChanges(t *testing.T) {
	pool := harness.NewPool(t, cowConfig(project(t, "echo 1 > f")), 1)
	for range 3 {
		result := inWork(t, pool, "echo 2 >> f; cat f")
		harness.WantStdout(t, result, "1\n2\n")
		wantChanges(t, result.Changes, "modified f")
	}
}

func TestNothingOfAnOverlayIsLeft(t *testing.T) {
	dir := project(t, "echo 1 > f")
	cycle := func() int {
		sandbox := changed(t, dir, "echo 2 >> f")
		apply(t, sandbox)
		harness.NoError(t, errors.Join(sandbox.Discard(t.Context()), sandbox.Close()))
		open, err := os.ReadDir("/proc/self/fd")
		harness.NoError(t, err)
		return len(open)
	}
	if first, second := cycle(), cycle(); first != second {
		t.Errorf("%d descriptors are open, and before %d", second, first)
	}
	if mounts := harness.ReadFile(t, "/proc/self/mounts"); strings.Contains(mounts, "lowerdir=lower,") {
		t.Errorf("an overlay is mounted on the host:\n%s", mounts)
	}
}

func TestWritableRoot(t *testing.T) {
	root := project(t, `mkdir -p bin etc dev/disk usr/lib; echo 1 > usr/lib/old; echo secret > etc/passwd; ln -s /usr box; ln -s /usr proc; echo 1 > tmp`)
	config := nsjail.Config{RootFS: root, WritableRoot: true, Terminals: true, Tmpfs: []nsjail.Tmpfs{{Target: "/made/for/it"}}}
	for _, name := range []string{"/bin", "/lib", "/lib64"} {
		if _, err := os.Stat(name); err == nil {
			config.Binds = append(config.Binds, nsjail.Bind{Source: name, Target: name})
		}
	}
	before := treeOf(t, root)
	pool := harness.NewPool(t, config, 1)
	for range 2 {
		result := harness.RunIn(t, pool, harness.Shell(`set -e; mkdir /app /made/beside; echo 2 >> /usr/lib/old; mv /usr/lib/old /app; cat /app/old; echo 3 > /tmp/f
			ls /box /usr; grep -c secret /etc/passwd || :; test ! -e /dev/disk; rm /dev/ptmx 2>/dev/null || mv /dev /moved 2>/dev/null || echo sealed`))
		harness.WantStdout(t, result, "1\n2\n/box:\n\n/usr:\nlib\n0\nsealed\n")
		if result.Changes != nil {
			t.Errorf("got the changes %v", result.Changes)
		}
	}
	wantTree(t, treeOf(t, root), before)
}

func TestRootRenamesADirectoryWithoutCopyingIt(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	dir := project(t, "mkdir d; head -c 3000000 /dev/zero > d/big")
	config := cowConfig(dir)
	config.Disk = 1 << 20
	sandbox := harness.NewSandbox(t, config)
	wantChanges(t, inWork(t, sandbox, "mv d e").Changes, "deleted d/big", "added e/big")
	apply(t, sandbox)
	wantTree(t, treeOf(t, dir), treeOf(t, project(t, "mkdir e; head -c 3000000 /dev/zero > e/big")))
}
