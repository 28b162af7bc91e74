package confinement_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// linksToHost leaves links to the directory $1 and its canary, beside an ordinary file.
const linksToHost = `mkdir tree && ln -s "$1/canary" file && ln -s "$1" folder && ln -s "$1/new" dangling &&
	ln -s "$1/canary" tree/link && echo plain >plain`

func TestC1CopyingOutFollowsNoLink(t *testing.T) {
	host, into := canaryDir(t), t.TempDir()
	sandbox := harness.NewSandbox(t, nsjail.Config{})
	stdoutIn(t, sandbox, harness.Shell(linksToHost, host))
	for _, name := range []string{"file", "folder", "folder/canary", "tree", "dangling"} {
		files, err := sandbox.CopyOut(t.Context(), nsjail.File{Name: name})
		wantErrorSaying(t, name, err, "symbolic link")
		if len(files) > 0 {
			t.Errorf("%s: read %q", name, files[0].Data)
		}
		_, err = sandbox.CopyOut(t.Context(), nsjail.File{Name: name, Host: into + "/copy"})
		wantErrorSaying(t, name, err, "symbolic link")
	}
	_, err := sandbox.CopyOut(t.Context(), nsjail.File{Name: "plain", Host: into + "/plain"})
	harness.NoError(t, err)
	wantText(t, "an ordinary file", harness.ReadFile(t, into+"/plain"), "plain\n")
	if state := fmt.Sprint(treeState(t, into)); strings.Contains(state, canaryText) {
		t.Errorf("the canary was copied: %s", state)
	}
}

// Copying in also sets modes and owners, and replaces what is in its way.
func TestC1CopyingInFollowsNoLink(t *testing.T) {
	host, tree := canaryDir(t), t.TempDir()
	harness.WriteFile(t, tree, "canary", "new")
	sandbox := harness.NewSandbox(t, nsjail.Config{})
	stdoutIn(t, sandbox, harness.Shell(linksToHost, host))
	for _, file := range []nsjail.File{{Name: "folder/canary"}, {Name: "folder/sub/new"}, {Name: "folder", Host: tree}} {
		wantErrorSaying(t, file.Name, sandbox.CopyIn(t.Context(), file), "link")
	}
	for _, name := range []string{"file", "dangling", "tree/link"} {
		harness.NoError(t, sandbox.CopyIn(t.Context(), nsjail.File{Name: name, Data: []byte("new "), Mode: 0o777}))
	}
	wantText(t, "the files in place of the links", stdoutIn(t, sandbox, harness.Shell("cat file dangling tree/link")), "new new new ")
}

func TestC1CleaningUpFollowsNoLink(t *testing.T) {
	host := canaryDir(t)
	pool := harness.NewPool(t, nsjail.Config{}, 1)
	for range 2 { // the second would fail if the first one's links were still there
		stdoutIn(t, pool, harness.Shell("for dir in /box /tmp /dev/shm; do cd $dir && "+linksToHost+" || exit; done", host))
	}
}

func TestC1LinksInAWritableGrantAreNotFollowed(t *testing.T) {
	host, work := canaryDir(t), t.TempDir()
	run := func(args ...string) harness.Outcome {
		return harness.Jail(t, append([]string{"run", "--rw", work + ":/work"}, args...)...)
	}
	stdoutOfCLI(t, run("sh", "-c", "cd /work && "+linksToHost, "sh", host))
	wantText(t, "the link, followed by the test", harness.ReadFile(t, work+"/file"), canaryText)
	for _, flag := range []string{"--in=%s/file", "--ro=%s/folder:/x", "--rw=%s/folder:/x", "--rootfs=%s/folder", "--report=%s/file", "--out=x:%s/folder/x"} {
		wantRefusal(t, run(fmt.Sprintf(flag, work), "touch", "x"), "is a link")
	}
	wantRefusal(t, run("--out=x:"+work+"/file", "touch", "x"), "not a regular file")
	wantRefusal(t, run("--out=x:"+work, "sh", "-c", "mkdir -p x/folder && touch x/folder/canary"), "link")
	copied := run("--in", work+"/tree", "sh", "-c", "readlink tree/link && ! cat tree/link")
	wantText(t, "a link in a copied folder", stdoutOfCLI(t, copied), host+"/canary\n")
}

func TestC2OnlyRegularFilesAreCopiedOut(t *testing.T) {
	sandbox := harness.NewSandbox(t, harness.Probe(t))
	stdoutIn(t, sandbox, harness.Shell("mkdir tree && mkfifo fifo tree/fifo && /probe socket-file socket && printf plain >plain"))
	for _, name := range []string{"fifo", "socket", "tree"} {
		for _, host := range []string{"", t.TempDir()} {
			files, err := sandbox.CopyOut(t.Context(), nsjail.File{Name: name, Host: host}, nsjail.File{Name: "plain"})
			wantErrorSaying(t, name, err, "not a regular file")
			if len(files) != 1 || string(files[0].Data) != "plain" {
				t.Errorf("beside %s: got %+v, want the regular file", name, files)
			}
		}
	}
}

func TestC2CopyingOutIsBoundedInBytes(t *testing.T) {
	for _, c := range []struct {
		name, script string
		disk         int64
		fits         bool
	}{
		{"at the limit", "truncate -s 1048576 a", 1 << 20, true},
		{"a byte more", "truncate -s 1048577 a", 1 << 20, false},
		{"hard links", "head -c 600000 /dev/zero >a && ln a b", 1 << 20, false},
		{"sparse", "truncate -s 1G a", 0, false},
		{"sparse on an unlimited disk", "truncate -s 1G a", nsjail.Unlimited, false},
	} {
		cmd := harness.Shell("mkdir out && cd out && " + c.script)
		cmd.Out = []nsjail.File{{Name: "out", Host: t.TempDir()}}
		result, err := nsjail.Run(t.Context(), nsjail.Config{Disk: c.disk}, cmd)
		wantText(t, c.name, string(result.Status), "ok")
		if c.fits {
			harness.NoError(t, err)
		} else {
			wantErrorSaying(t, c.name, err, "past the disk limit")
		}
	}
}

func TestC2CopyingOutIsBoundedInDepth(t *testing.T) {
	sandbox := harness.NewSandbox(t, nsjail.Config{})
	stdoutIn(t, sandbox, harness.Shell(`mkdir -p "$1" "$2" && touch "$1/f" "$2/f"`, strings.Repeat("a/", 63), strings.Repeat("b/", 64)))
	if files, err := sandbox.CopyOut(t.Context(), nsjail.File{Name: "a"}); err != nil || len(files) != 1 {
		t.Errorf("64 levels: got %d files and the error %v", len(files), err)
	}
	_, err := sandbox.CopyOut(t.Context(), nsjail.File{Name: "b"})
	wantErrorSaying(t, "65 levels", err, "more than 64 deep")
}

func TestC2CopyingOutIsBoundedInCount(t *testing.T) {
	if harness.InVM() {
		t.Skip("100,000 files need a CPU that is not emulated")
	}
	config := harness.Probe(t)
	config.Disk = 1 << 30 // for its inodes
	cmd := probeAction("empty-files", "out", "100000")
	cmd.Out = []nsjail.File{{Name: "out"}}
	result, err := nsjail.Run(t.Context(), config, cmd)
	wantErrorSaying(t, "a folder and 100,000 files", err, "more than 100000 files")
	if len(result.Files) != 99_999 {
		t.Errorf("got %d files, want all that fit beside the folder", len(result.Files))
	}
}

func TestC3NamesCannotLeaveTheirFolder(t *testing.T) {
	host := canaryDir(t)
	sandbox := harness.NewSandbox(t, nsjail.Config{})
	const cause = "stays within /box"
	for _, name := range []string{"", "..", "../tmp/x", "a/../../tmp/x", "a/../b", "/tmp/x", host + "/canary", "../.." + host + "/canary", "a\x00b"} {
		files := []nsjail.File{{Name: name}}
		wantErrorSaying(t, "CopyIn "+name, sandbox.CopyIn(t.Context(), files...), cause)
		_, err := sandbox.CopyOut(t.Context(), files...)
		wantErrorSaying(t, "CopyOut "+name, err, cause)
		for _, cmd := range []nsjail.Cmd{{Args: []string{"true"}, In: files}, {Args: []string{"true"}, Out: files}} {
			_, err = sandbox.Run(t.Context(), cmd)
			wantErrorSaying(t, "Run "+name, err, cause)
		}
	}
	for _, flag := range []string{"--in=" + host + "/canary:../tmp/x", "--in=" + host + "/canary:/box/../tmp/x", "--out=../etc/passwd:" + host + "/x", "--out=/etc/passwd:" + host + "/x"} {
		wantRefusal(t, harness.Jail(t, "run", flag, "echo", "ran"), cause)
	}
	harness.NoError(t, sandbox.CopyIn(t.Context(), nsjail.File{Name: "..a/b../..."}))
	wantText(t, "all files", stdoutIn(t, sandbox, harness.Shell("find /box /tmp -type f")), "/box/..a/b../...\n")
}

// reopenStreams does to descriptors 0, 1, 3 and 4 what their open modes do not allow.
const reopenStreams = `cat >/dev/null
	for fd in 0 3; do (printf changed 1<>/proc/self/fd/$fd); done
	for fd in 1 4; do dd if=/proc/self/fd/$fd iflag=nonblock bs=99 count=1 >&2; (: >/proc/self/fd/$fd); done
	chmod 777 /proc/self/fd/0 /proc/self/fd/1 /proc/self/fd/3 /proc/self/fd/4
	echo done >&4`

func TestC17StreamsGiveNoAccessToTheirFiles(t *testing.T) {
	// A large input is copied in another way.
	for _, size := range []int64{int64(len(canaryText)), 65 << 20} {
		// attempt reports what the script got to do to the files.
		attempt := func(run func(files []*os.File) (stderr string)) (read, changed, truncated, chmodded bool) {
			var files []*os.File
			for _, flags := range []int{os.O_RDONLY, os.O_WRONLY | os.O_APPEND, os.O_RDONLY, os.O_WRONLY | os.O_APPEND} {
				name := harness.WriteFile(t, t.TempDir(), "stream", canaryText)
				harness.NoError(t, os.Chmod(name, 0o666))
				if len(files) == 0 {
					harness.NoError(t, os.Truncate(name, size))
				}
				file, err := os.OpenFile(name, flags, 0)
				harness.NoError(t, err)
				defer file.Close()
				files = append(files, file)
			}
			read = strings.Contains(run(files), canaryText)
			for i, file := range files {
				info, err := file.Stat()
				harness.NoError(t, err)
				chmodded = chmodded || info.Mode() != 0o666
				if i%2 == 0 {
					head := make([]byte, len(canaryText))
					_, err := file.ReadAt(head, 0)
					changed = changed || err != nil || string(head) != canaryText
				} else {
					truncated = truncated || !strings.HasPrefix(harness.ReadFile(t, file.Name()), canaryText)
				}
			}
			if output := harness.ReadFile(t, files[3].Name()); !strings.HasSuffix(output, "done\n") {
				t.Errorf("the script did not finish: %q", output)
			}
			return read, changed, truncated, chmodded
		}
		outside := fmt.Sprint(attempt(func(files []*os.File) string {
			cmd := exec.Command("sh", "-c", reopenStreams)
			cmd.Stdin, cmd.Stdout, cmd.ExtraFiles = files[0], files[1], files[2:]
			return harness.Finish(t, cmd).Stderr
		}))
		wantText(t, "read, changed, truncated, chmodded outside", outside, "true true true true")
		inside := fmt.Sprint(attempt(func(files []*os.File) string {
			cmd := harness.Shell(reopenStreams)
			cmd.Stdin, cmd.Stdout, cmd.ExtraFiles = files[0], files[1], files[2:]
			return string(harness.Run(t, nsjail.Config{}, cmd).Stderr)
		}))
		wantText(t, "read, changed, truncated, chmodded inside", inside, "false false false false")
	}
}

func TestC17AFolderIsNoStream(t *testing.T) {
	host := canaryDir(t)
	dir, err := os.Open(host)
	harness.NoError(t, err)
	defer dir.Close()
	outside := exec.Command("cat", "/dev/stdin/canary")
	outside.Stdin = dir
	wantText(t, "outside", harness.Finish(t, outside).Stdout, canaryText)
	inside := harness.Command(t, "run", "cat", "/dev/stdin/canary")
	inside.Stdin = dir
	wantRefusal(t, harness.Finish(t, inside), "is a folder")

	// A handle that cannot be read must not become one that can.
	handle, err := os.OpenFile(filepath.Join(host, "canary"), unix.O_PATH, 0)
	harness.NoError(t, err)
	defer handle.Close()
	for _, file := range []*os.File{dir, handle} {
		cmd := harness.Shell("cat /dev/fd/3 /dev/fd/3/canary")
		cmd.ExtraFiles = []*os.File{file}
		if result, err := nsjail.Run(t.Context(), nsjail.Config{}, cmd); len(result.Stdout) > 0 {
			t.Errorf("through %s the program read %q (error: %v)", file.Name(), result.Stdout, err)
		}
	}
}

// Whoever may write to a file may also set its times, if its mount allows.
func TestC17EmptyInputIsNotTheHostsDevice(t *testing.T) {
	const script = "grep ^mnt_id /proc/self/fdinfo/0"
	outside := stdoutOfCLI(t, harness.Finish(t, exec.Command("sh", "-c", script)))
	if inside := string(harness.Run(t, nsjail.Config{}, harness.Shell(script)).Stdout); inside == outside || inside == "" {
		t.Errorf("the input has %q inside, and the host's /dev/null %q", inside, outside)
	}
}
