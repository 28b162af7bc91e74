package workspaces_test

import (
	"archive/tar"
	"bytes"
	"context"
	_ "embed"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func snapshot(t *testing.T, w *nsjail.Workspace) []byte {
	t.Helper()
	var saved bytes.Buffer
	harness.NoError(t, w.Snapshot(t.Context(), &saved))
	return saved.Bytes()
}

func restored(t *testing.T, config nsjail.Config, saved []byte) *nsjail.Workspace {
	t.Helper()
	return open(t, config, nsjail.WorkspaceOptions{Snapshot: bytes.NewReader(saved)})
}

func TestASnapshotStartsWorkspacesWithTheSameFiles(t *testing.T) {
	host := t.TempDir()
	harness.WriteFile(t, host, "granted", "not in the snapshot")
	config := nsjail.Config{Tmpfs: []nsjail.Tmpfs{{Target: "/box/inner"}}, Binds: []nsjail.Bind{{Source: host, Target: "/box/rw", Writable: true}}}
	w := open(t, config, nsjail.WorkspaceOptions{})
	output(t, w, `mkdir -p a/b/empty locked; seq 100000 >a/b/big; ln a/b/big hard; ln -s /etc/passwd link; mkfifo fifo
		printf x >"$(printf 'odd\n\377 %0200d' 0)"; echo 1 >locked/f; chmod 500 locked; chmod 751 hard; echo 2 >/tmp/f; echo 3 >inner/f`)
	const describe = `find /box /tmp -mindepth 1 \( -name rw -o -name fifo \) -prune -o -printf '%p %M %u %n %l %s ' \( -type l -o -name inner -o -printf %T@ \) -printf '\n' | sort
		cat hard locked/f /tmp/f inner/f | cksum`
	saved, want := snapshot(t, w), output(t, w, describe)
	if bytes.Contains(saved, []byte("granted")) || bytes.Contains(saved, []byte("fifo")) || bytes.Count(saved, []byte("\n99999\n")) != 1 {
		t.Error("the snapshot holds a grant, a FIFO or a linked file twice")
	}
	for range 2 {
		fork := restored(t, config, saved)
		wantOutput(t, fork, describe, want)
		output(t, fork, "rm -r a")
	}
}

func TestASnapshotHoldsCopyOnWriteChanges(t *testing.T) {
	harness.NeedOverlays(t)
	host := t.TempDir()
	for _, name := range []string{"same", "edited", "deleted", "gone/f", "remade/old", "kept/same", "to-dir", "to-file/f", "moved/f"} {
		harness.WriteFile(t, host, name, "host's "+name)
	}
	harness.NoError(t, os.Chmod(host+"/gone", 0o500))
	defer func() { harness.NoError(t, os.Chmod(host+"/gone", 0o700)) }()
	config := nsjail.Config{Binds: []nsjail.Bind{{Source: host, Target: "/project", CopyOnWrite: true}}}
	w := open(t, config, nsjail.WorkspaceOptions{})
	output(t, w, `cd /project; chmod u+w gone; rm -r deleted gone remade to-dir to-file; mkdir remade to-dir; echo new | tee remade/new kept/new to-file; mv moved there`)
	writeFile(t, w, "/project/edited", "by a file operation")
	const describe = "cd /project; find . | sort; grep -r '' . | sort"
	saved, want := snapshot(t, w), output(t, w, describe)
	if bytes.Contains(saved, []byte("same")) || !strings.Contains(want, "by a file operation") {
		t.Errorf("the snapshot holds an unchanged file, or the edit is missing from %s", want)
	}
	wantOutput(t, restored(t, config, saved), describe, want)
	if harness.ReadFile(t, host+"/edited") != "host's edited" {
		t.Error("the host's file has changed")
	}
}

func TestASnapshotHoldsTheChangesToAWritableRoot(t *testing.T) {
	harness.NeedOverlays(t)
	root := t.TempDir()
	harness.WriteFile(t, root, "etc/old", "old")
	harness.WriteFile(t, root, "etc/kept", "unchanged")
	config := nsjail.Config{RootFS: root, WritableRoot: true, Binds: []nsjail.Bind{{Source: t.TempDir(), Target: "/new/granted"}}}
	w, names := open(t, config, nsjail.WorkspaceOptions{}), []string{"/etc/added", "/box/file", "/top"}
	harness.NoError(t, w.RemoveAll("/etc/old"))
	for _, name := range names {
		writeFile(t, w, name, name)
	}
	saved := snapshot(t, w)
	fork := restored(t, config, saved)
	for _, name := range names {
		if got := readFile(t, fork, name); got != name {
			t.Errorf("%s holds %q", name, got)
		}
	}
	wantError(t, "a deleted file", openError(fork, "/etc/old"), os.ErrNotExist)
	if bytes.Contains(saved, []byte("unchanged")) || readFile(t, fork, "/etc/kept") != "unchanged" {
		t.Error("an unchanged file is in the snapshot, or has changed")
	}
}

func TestC2ASnapshotIsBounded(t *testing.T) {
	harness.SkipInVM(t)
	w := plain(t)
	for script, words := range map[string]string{
		"truncate -s 1T bad":                       "past the",
		"mkdir -p bad$(printf '/d%.0s' $(seq 70))": "nested",
		"touch bad; chmod 0 bad":                   "permission denied",
	} {
		output(t, w, script)
		if err := w.Snapshot(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), words) || !strings.Contains(err.Error(), "/box/bad") {
			t.Errorf("%s: got %v, want %q and the name", script, err, words)
		}
		output(t, w, "rm -rf bad")
	}
	wantError(t, "a failing writer", w.Snapshot(t.Context(), harness.WriterFunc(func([]byte) error { return syscall.ENOENT })), syscall.ENOENT)
}

// blockedWriter calls block once, when it has been given some of a file's content.
func blockedWriter(block func()) io.Writer {
	block = sync.OnceFunc(block)
	return harness.WriterFunc(func(data []byte) error {
		if bytes.Contains(data, []byte("content")) {
			block()
		}
		return nil
	})
}

// awaitClosed waits until this process no longer has a file of that name open.
func awaitClosed(t *testing.T, name string) {
	t.Helper()
	harness.Eventually(t, name+" to be closed", func() bool {
		links, _ := filepath.Glob("/proc/self/fd/*") // The pattern is valid.
		return !slices.ContainsFunc(links, func(link string) bool { target, _ := os.Readlink(link); return strings.Contains(target, name) })
	})
}

func TestASnapshotIntoABlockedWriterKeepsNoFile(t *testing.T) {
	w := plain(t)
	writeFile(t, w, "being-saved", strings.Repeat("content", 100_000))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wantError(t, "a cancel", w.Snapshot(ctx, blockedWriter(func() {
		// Only the file helper is there to stop.
		output(t, w, `[ "$(readlink /proc/self/ns/pid)" != '`+hostPIDNamespace(t)+`' ] && kill -STOP -1`)
		cancel()
		awaitClosed(t, "being-saved")
	})), context.Canceled)
	wantError(t, "a close", w.Snapshot(t.Context(), blockedWriter(func() {
		harness.NoError(t, w.Close())
		awaitClosed(t, "being-saved")
	})), nsjail.ErrClosed)
}

func TestABlockedSnapshotReaderHoldsUpNoCancelOrExpiry(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	from, to := io.Pipe()
	defer to.Close()
	go func() {
		_, _ = to.Write([]byte{0}) // It returns once the start is reading.
		cancel()
	}()
	_, err := nsjail.NewWorkspace(ctx, nsjail.Config{}, nsjail.WorkspaceOptions{Snapshot: from})
	wantError(t, "a cancel", err, context.Canceled)
	_, err = nsjail.NewWorkspace(t.Context(), nsjail.Config{}, nsjail.WorkspaceOptions{Snapshot: from, TTL: harness.Scaled(100)})
	wantError(t, "expiry", err, nsjail.ErrExpired)
}

// forge returns an archive with the comment and the entries. Their content is missing.
func forge(t *testing.T, comment string, entries ...tar.Header) []byte {
	t.Helper()
	var forged bytes.Buffer
	archive := tar.NewWriter(&forged)
	for _, header := range append([]tar.Header{{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": comment}}}, entries...) {
		harness.NoError(t, archive.WriteHeader(&header))
	}
	_ = archive.Close() // It fails, and writes no end marker, if content is missing.
	return forged.Bytes()
}

func TestASnapshotIsUntrusted(t *testing.T) {
	harness.SkipInVM(t)
	host := t.TempDir()
	harness.WriteFile(t, host, "canary", "whole")
	config := nsjail.Config{Binds: []nsjail.Bind{{Source: host, Target: "/box/dir/rw", Writable: true}}}
	const version = "jail snapshot 1"
	link := tar.Header{Typeflag: tar.TypeSymlink, Name: "box/link", Linkname: "dir/rw"}
	deletion := map[string]string{"JAIL.deleted": "1"}
	whole := forge(t, version, link)
	for _, c := range []struct {
		words string
		saved []byte
	}{
		{"no snapshot", []byte(strings.Repeat("junk", 1000))},
		{"no snapshot", forge(t, "other")},
		{`version is "2"`, forge(t, "jail snapshot 2")},
		{"not plain", forge(t, version, tar.Header{Name: "box/../" + host + "/canary"})},
		{"not plain", forge(t, version, tar.Header{Name: host + "/canary"})},
		{"no tmpfs", forge(t, version, tar.Header{Name: "etc/file"})},
		{"cross-device", forge(t, version, tar.Header{Name: "box/dir/rw/canary"})},
		{"cross-device", forge(t, version, tar.Header{Name: "box/dir/rw/canary", PAXRecords: deletion})},
		{"cross-device", forge(t, version, tar.Header{Typeflag: tar.TypeLink, Name: "box/hard", Linkname: "box/dir/rw/canary"})},
		{"busy", forge(t, version, tar.Header{Name: "box/dir"})},
		{"symbolic links", forge(t, version, link, tar.Header{Name: "box/link/canary"})},
		{"no directory, regular file or link", forge(t, version, tar.Header{Typeflag: tar.TypeChar, Name: "box/device"})},
		{"past the", forge(t, version, tar.Header{Name: "box/huge", Size: 1 << 40})},
		{"negative", forge(t, version, tar.Header{Typeflag: tar.TypeDir, Name: "box/credit", Size: -1 << 40})},
		{"unexpected EOF", forge(t, version, tar.Header{Name: "box/cut", Size: 100})},
		{"unexpected EOF", whole[:len(whole)-512]},
		{"unexpected EOF", whole[:len(whole)-1024]},
	} {
		_, err := nsjail.NewWorkspace(t.Context(), config, nsjail.WorkspaceOptions{Snapshot: bytes.NewReader(c.saved)})
		if err == nil || !strings.Contains(err.Error(), c.words) {
			t.Errorf("got %v, want %q", err, c.words)
		}
	}
	link.Linkname += "/canary"
	w := restored(t, config, forge(t, version, link, tar.Header{Name: "box/link", Mode: 0o6755, Uid: 1}, tar.Header{Name: "box/dir", PAXRecords: deletion}))
	wantOutput(t, w, "stat -c '%A %U' link; cat dir/rw/canary", "-rwxr-xr-x jail\nwhole")
}

// This file is frozen: every later release must read it.
//
//go:embed testdata/version1.tar
var version1 []byte

func TestSnapshotsOfVersion1AreRead(t *testing.T) {
	harness.NeedOverlays(t)
	host := t.TempDir()
	harness.WriteFile(t, host, "deleted", "")
	harness.WriteFile(t, host, "kept", "")
	w := restored(t, nsjail.Config{Binds: []nsjail.Bind{{Source: host, Target: "/project", CopyOnWrite: true}}}, version1)
	wantOutput(t, w, "stat -c '%A %h %Y %n' dir/file hard; stat -c %A dir; cat link /tmp/é; ls /project",
		"-rwxr-x--- 2 1700000000 dir/file\n-rwxr-x--- 2 1700000000 hard\ndr-x------\none\ntwo\nadded\nkept\n")
}
