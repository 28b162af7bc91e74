package workspaces_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestFilesAreWrittenReadListedMovedAndRemoved(t *testing.T) {
	w := open(t, nsjail.Config{}, nsjail.WorkspaceOptions{In: []nsjail.File{{Name: "given", Data: []byte("in")}}})
	big := strings.Repeat("0123456789abcdef\x00\xff", 50_000)
	harness.NoError(t, w.MkdirAll("a/b/../b/c/", 0o777))
	harness.NoError(t, w.MkdirAll("/box/a", 0o777))
	writeFile(t, w, "a/b/c/big", big)
	harness.NoError(t, w.WriteFile("a/run", strings.NewReader("#!/bin/sh\ncat given"), 0o777))
	wantOutput(t, w, "a/run; ln -s /box/a/b a/link; stat -c ' %U %a' a/b a/run", "in jail 755\n jail 755\n")

	if readFile(t, w, "a/link/c/big") != big {
		t.Error("a large file has changed")
	}
	entries, err := w.ReadDir("a")
	harness.NoError(t, err)
	var listed string
	for _, entry := range entries {
		listed += fmt.Sprint(entry.Name(), " ", entry.Mode(), ";")
	}
	if listed != "b drwxr-xr-x;link Lrwxrwxrwx;run -rwxr-xr-x;" {
		t.Errorf("listed %s", listed)
	}
	target, _ := w.Stat("a/link")
	link, _ := w.Lstat("a/link")
	if text, err := w.Readlink("a/link"); err != nil || text != "/box/a/b" || !target.IsDir() || link.IsDir() || link.Name() != "link" {
		t.Errorf("the link is %q (%v), %v and %v", text, err, target, link)
	}

	harness.NoError(t, w.Rename("a/b", "moved"))
	output(t, w, "ln -s /box/moved a/again")
	harness.NoError(t, w.RemoveAll("a"))
	harness.NoError(t, w.RemoveAll("a/never"))
	wantOutput(t, w, "find . | sort", ".\n./given\n./moved\n./moved/c\n./moved/c/big\n")
}

func openError(w *nsjail.Workspace, name string) error {
	file, err := w.Open(name)
	if err == nil {
		file.Close()
	}
	return err
}

func writeError(w *nsjail.Workspace, name string) error {
	return w.WriteFile(name, strings.NewReader("written"), 0o644)
}

func TestFileErrorsNameTheirCause(t *testing.T) {
	w := open(t, nsjail.Config{Disk: 1 << 20}, nsjail.WorkspaceOptions{})
	writeFile(t, w, "file", "")
	_, notLink := w.Readlink("file")
	_, notDir := w.ReadDir("file")
	wantError(t, "a missing file", openError(w, "missing"), fs.ErrNotExist)
	wantError(t, "no name", w.RemoveAll(""), fs.ErrNotExist)
	wantError(t, "a directory", openError(w, "/box"), syscall.EISDIR)
	wantError(t, "a NUL", openError(w, "file\x00x"), syscall.EINVAL)
	wantError(t, "a long name", openError(w, strings.Repeat("x/", 50_000)), syscall.ENAMETOOLONG)
	wantError(t, "no link", notLink, syscall.EINVAL)
	wantError(t, "no directory", notDir, syscall.ENOTDIR)
	wantError(t, "a file in the way", w.MkdirAll("file", 0o755), syscall.ENOTDIR)
	wantError(t, "the root", w.RemoveAll("/"), syscall.EINVAL)
	wantError(t, "another mount", w.Rename("file", "/tmp/file"), syscall.EXDEV)
	wantError(t, "a full disk", w.WriteFile("big", strings.NewReader(strings.Repeat("x", 2<<20)), 0o644), syscall.ENOSPC)
	harness.NoError(t, w.Close())
	wantError(t, "a closed workspace", openError(w, "file"), nsjail.ErrClosed)
}

func TestC1FileOperationsFollowLinksOnlyInside(t *testing.T) {
	host := t.TempDir()
	canary := harness.WriteFile(t, host, "canary", "secret")
	w := plain(t)
	output(t, w, fmt.Sprintf("ln -s %s absolute; ln -s ../../../../..%[1]s relative; ln -s %s dir; echo inside >/tmp/f; ln -s ../../../tmp/f control", canary, host))
	for _, name := range []string{"absolute", "relative", "dir/canary", "/../.." + canary} {
		wantError(t, "read "+name, openError(w, name), fs.ErrNotExist)
		wantError(t, "write "+name, writeError(w, name), fs.ErrNotExist)
	}
	harness.NoError(t, w.RemoveAll("dir/canary"))
	if harness.ReadFile(t, canary) != "secret" || readFile(t, w, "control") != "inside\n" {
		t.Error("the host's file has changed, or a link inside is not followed")
	}
}

func TestC2FileOperationsTakeOnlyRegularFiles(t *testing.T) {
	w := plain(t)
	output(t, w, "mkfifo fifo")
	for _, name := range []string{"fifo", "/dev/zero", "/dev/ptmx"} {
		wantError(t, "read "+name, openError(w, name), syscall.EINVAL)
		wantError(t, "write "+name, writeError(w, name), syscall.EINVAL)
	}
	if info, err := w.Stat("fifo"); err != nil || info.Mode().Type() != fs.ModeNamedPipe {
		t.Errorf("Stat of a FIFO: %v, %v", info, err)
	}
}

func TestC5FileOperationsStayOutOfProc(t *testing.T) {
	w := plain(t)
	job := startReady(t, w, "ln -s /proc/self/exe exe; ln -s /proc/self/mem mem; echo ready; read _")
	for _, name := range []string{
		"exe", "mem", "/proc/self/environ", "/proc/self/maps", "/proc/1/exe", "/proc/1/root/etc/passwd", "/proc/self/root/etc/passwd",
		"/dev/stdin", "/proc/self/fd/1", fmt.Sprintf("/proc/%d/fd/0", job.PID()),
	} {
		_, statErr := w.Stat(name)
		if openError(w, name) == nil || writeError(w, name) == nil || statErr == nil {
			t.Errorf("%s can be read, written or examined", name)
		}
	}
	_, err := w.Readlink("/proc/self/exe")
	wantError(t, "readlink", err, fs.ErrPermission)
	_, err = w.ReadDir("/proc/self/fd")
	wantError(t, "list", err, fs.ErrPermission)
	harness.NoError(t, openError(w, "/etc/passwd"))
}

func TestFileOperationsHaveOnlyTheProgramsRights(t *testing.T) {
	host := t.TempDir()
	harness.WriteFile(t, host, "public", "text")
	secret := harness.WriteFileMode(t, host, "secret", "text", 0)
	if os.Geteuid() == 0 { // A file that root's group may read, of another owner than the grant's.
		harness.NoError(t, os.Chown(secret, 4321, 4321))
		harness.NoError(t, os.Chmod(secret, 0o640))
	}
	w := open(t, nsjail.Config{Binds: []nsjail.Bind{{Source: host, Target: "/ro"}}}, nsjail.WorkspaceOptions{})
	output(t, w, "mkdir closed unsearchable; touch closed/f unsearchable/f own; chmod 0 closed own; chmod 400 unsearchable")
	for _, name := range []string{"/ro/secret", "own", "closed/f"} {
		wantError(t, "read "+name, openError(w, name), fs.ErrPermission)
	}
	for _, name := range []string{"closed", "unsearchable"} {
		_, err := w.ReadDir(name)
		wantError(t, "list "+name, err, fs.ErrPermission)
		_, err = w.Watch(t.Context(), name, false)
		wantError(t, "watch "+name, err, fs.ErrPermission)
		wantError(t, "remove "+name, w.RemoveAll(name), fs.ErrPermission)
	}
	wantError(t, "write", writeError(w, "/ro/public"), syscall.EROFS)
	wantError(t, "remove", w.RemoveAll("/ro/public"), syscall.EROFS)
	harness.NoError(t, openError(w, "/ro/public"))
}

func TestC10FileOperationsLeaveNoSetuidFileInAGrant(t *testing.T) {
	host := t.TempDir()
	old := harness.WriteFile(t, host, "old", "text")
	harness.NoError(t, os.Chmod(old, fs.ModeSetuid|0o755))
	w := open(t, nsjail.Config{Binds: []nsjail.Bind{{Source: host, Target: "/box/dir/rw", Writable: true}}}, nsjail.WorkspaceOptions{})
	const greedy = fs.ModeSetuid | fs.ModeSetgid | 0o6755
	harness.NoError(t, w.WriteFile("dir/rw/new", strings.NewReader("text"), greedy))
	harness.NoError(t, w.MkdirAll("dir/rw/sub", greedy))
	writeFile(t, w, "dir/rw/old", "changed")
	wantError(t, "removing around a grant", w.RemoveAll("dir"), syscall.EBUSY)
	for _, name := range []string{"new", "sub", "old"} {
		var st syscall.Stat_t
		harness.NoError(t, syscall.Stat(filepath.Join(host, name), &st))
		if st.Mode&0o7777 != 0o755 || int(st.Uid) != os.Geteuid() {
			t.Errorf("%s has mode %o and owner %d", name, st.Mode, st.Uid)
		}
	}
}

func TestWrittenFilesCountTowardTheMemoryLimit(t *testing.T) {
	w := open(t, nsjail.Config{}, nsjail.WorkspaceOptions{Limits: nsjail.Limits{Memory: 16 << 20}})
	writeFile(t, w, "file", strings.Repeat("x", 8<<20))
	if usage, err := w.Usage(); err != nil || usage.Memory < 8<<20 {
		t.Errorf("the workspace holds %d bytes (%v), want the file's 8 MiB", usage.Memory, err)
	}
	err := w.WriteFile("more", strings.NewReader(strings.Repeat("x", 24<<20)), 0o644)
	if err == nil || !strings.Contains(err.Error(), "out of memory") {
		t.Errorf("writing past the limit: %v", err)
	}
	harness.NoError(t, w.RemoveAll("more"))
	wantOutput(t, w, "wc -c <file", "8388608\n")
}

func wantEvents(t *testing.T, watcher *nsjail.Watcher, want ...string) {
	t.Helper()
	for _, next := range want {
		event, err := watcher.Next()
		if got := fmt.Sprint(event.Op, " ", event.Name); err != nil || got != next {
			t.Fatalf("got %q and %v, want %q", got, err, next)
		}
	}
}

func TestChangesAreWatched(t *testing.T) {
	w := plain(t)
	output(t, w, "mkdir -p top/old; ln -s /tmp top/link")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	flat, err := w.Watch(ctx, "top", false)
	harness.NoError(t, err)
	deep, err := w.Watch(t.Context(), "top", true)
	harness.NoError(t, err)

	output(t, w, "cd top; : >/tmp/unseen; : >old/f; echo >f; chmod 600 f; mv f g; rm g; mkdir -p new/sub")
	common := []string{"create f", "write f", "chmod f", "rename f", "create g", "remove g", "create new"}
	wantEvents(t, flat, common...)
	wantEvents(t, deep, "create old/f")
	wantEvents(t, deep, append(common, "create new/sub")...)
	output(t, w, "cd top; : >new/sub/f; mv old ../outside; : >../outside/unseen; : >last")
	wantEvents(t, deep, "create new/sub/f", "rename old", "create last")
	wantEvents(t, flat, "rename old", "create last")

	cancel()
	_, err = flat.Next()
	wantError(t, "after the context's end", err, context.Canceled)
	harness.NoError(t, w.Close())
	_, err = deep.Next()
	wantError(t, "after Close", err, nsjail.ErrClosed)
}

func TestAWatchEndsRatherThanMissFilesOfARenamedDirectory(t *testing.T) {
	for _, rename := range []string{"mv top moved", "mv top moved; mkdir top"} {
		w := plain(t)
		output(t, w, "mkdir top")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		t.Cleanup(cancel)
		watcher, err := w.Watch(ctx, "top", true)
		harness.NoError(t, err)
		output(t, w, rename+"; mkdir moved/new; : >moved/new/f")
		wantEvents(t, watcher, "create new")
		_, err = watcher.Next()
		wantError(t, "after "+rename, err, fs.ErrNotExist)
	}
}

func TestAWriteFromABlockedReaderKeepsNoFile(t *testing.T) {
	w := plain(t)
	from, to := io.Pipe()
	defer to.Close()
	written := make(chan error, 1)
	go func() { written <- w.WriteFile("being-written", from, 0o644); from.Close() }()
	_, err := to.Write([]byte("first"))
	harness.NoError(t, errors.Join(err, w.Close()))
	awaitClosed(t, "being-written")
	to.Close()
	wantError(t, "WriteFile", <-written, nsjail.ErrClosed)
}
