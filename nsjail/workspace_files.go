package nsjail

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/livefs"
	"github.com/jail/jail/mount"
)

// Open opens a regular file of the workspace for reading.
//
// Like the other methods for files, it works while commands run, takes a path inside
// that is absolute or relative to /box, and follows links there. It can do only what a
// program could, and nothing in /proc. While it works it counts as one of [Limits.Pids].
// Its error is an [fs.PathError].
func (w *Workspace) Open(name string) (*os.File, error) {
	return withHelper(w, "open", name, (*livefs.Helper).Open)
}

// WriteFile creates or truncates a regular file, and copies content into it. A new file
// gets the permission bits of perm, less the umask of 022.
func (w *Workspace) WriteFile(name string, content io.Reader, perm fs.FileMode) error {
	return w.change("write", name, func(h *livefs.Helper, name string) error { return h.WriteFile(name, content, perm) })
}

// Stat describes a file. The ids in its Sys are the host's.
func (w *Workspace) Stat(name string) (fs.FileInfo, error) {
	return withHelper(w, "stat", name, func(h *livefs.Helper, name string) (fs.FileInfo, error) { return h.Stat(name, true) })
}

// Lstat is like Stat, but describes a link itself.
func (w *Workspace) Lstat(name string) (fs.FileInfo, error) {
	return withHelper(w, "lstat", name, func(h *livefs.Helper, name string) (fs.FileInfo, error) { return h.Stat(name, false) })
}

// DiskUsage returns how many bytes are used, and of how many, in the mount that holds a file.
func (w *Workspace) DiskUsage(name string) (used, size int64, err error) {
	stat, err := withHelper(w, "statfs", name, (*livefs.Helper).Statfs)
	return int64(stat.Blocks-stat.Bfree) * stat.Bsize, int64(stat.Blocks) * stat.Bsize, err
}

// Readlink returns the text of a link.
func (w *Workspace) Readlink(name string) (string, error) {
	return withHelper(w, "readlink", name, (*livefs.Helper).Readlink)
}

// ReadDir describes a directory's entries as Lstat does, sorted by name. More than
// 100,000 are an error.
func (w *Workspace) ReadDir(name string) ([]fs.FileInfo, error) {
	return withHelper(w, "list", name, (*livefs.Helper).ReadDir)
}

// MkdirAll creates a directory and those above it. It is no error if it exists.
func (w *Workspace) MkdirAll(name string, perm fs.FileMode) error {
	return w.change("mkdir", name, func(h *livefs.Helper, name string) error { return h.MkdirAll(name, perm) })
}

// Rename moves a file or a directory within one mount, and replaces a file that is at to.
func (w *Workspace) Rename(from, to string) error {
	return w.change("rename", from, func(h *livefs.Helper, from string) error { return h.Rename(from, inBox(to)) })
}

// RemoveAll removes a file, or a directory with all that it holds, to a depth of 64. A mount
// in it stays, and is an error. It is no error if there is no such file.
//
// It alone works outside the workspace's limits, so that it can make room in a full one.
func (w *Workspace) RemoveAll(name string) error {
	return w.change(opRemove, name, (*livefs.Helper).RemoveAll)
}

const opRemove = "remove"

// inBox does not clean the name, since ".." may follow a link.
func inBox(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return mount.Box + "/" + name
}

func (w *Workspace) change(op, name string, do func(*livefs.Helper, string) error) error {
	_, err := withHelper(w, op, name, func(h *livefs.Helper, name string) (any, error) { return nil, do(h, name) })
	return err
}

func withHelper[T any](w *Workspace, op, name string, do func(*livefs.Helper, string) (T, error)) (result T, err error) {
	if name == "" {
		return result, &fs.PathError{Op: op, Err: unix.ENOENT}
	}
	h, err := w.newHelper(op == opRemove)
	if err == nil {
		defer func() {
			h.Close()
			if op != opRemove {
				w.helperKilled.Store(wire.Now())
			}
		}()
		result, err = do(h, inBox(name))
	}
	return result, w.fileError(op, name, err)
}

func (w *Workspace) fileError(op, name string, err error) error {
	if err == nil {
		return nil
	} else if ended := w.Err(); ended != nil {
		err = ended
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

func (w *Workspace) newHelper(outsideLimits bool) (h *livefs.Helper, err error) {
	err = w.inTurn(context.Background(), func() (err error) {
		h, err = w.startHelper(outsideLimits)
		return err
	})
	return h, err
}

// startHelper is called in turn.
func (w *Workspace) startHelper(outsideLimits bool) (h *livefs.Helper, err error) {
	if err := w.checkTasks(); err != nil && !outsideLimits {
		return nil, err
	}
	refusal := w.ask(&wire.FileHelper{Outside: outsideLimits}, nil, func(answer wire.Message, files []int) {
		started, _ := answer.(*wire.FileHelper)
		h, err = livefs.NewHelper(started, files[0], files[1])
	})
	return h, cmp.Or(refusal, err)
}

// A FileOp is a kind of change to a file.
type FileOp string

// The changes that a [Watcher] reports.
const (
	FileCreated     FileOp = "create" // also the new name of a file that was moved
	FileWritten     FileOp = "write"
	FileRemoved     FileOp = "remove"
	FileRenamed     FileOp = "rename" // the old name of a file that was moved
	FileModeChanged FileOp = "chmod"  // its permissions, times or other attributes
)

var fileOps = map[uint32]FileOp{
	unix.IN_CREATE: FileCreated, unix.IN_MOVED_TO: FileCreated, unix.IN_MODIFY: FileWritten,
	unix.IN_DELETE: FileRemoved, unix.IN_MOVED_FROM: FileRenamed, unix.IN_ATTRIB: FileModeChanged,
}

// A FileEvent is one change. Its Name is relative to the watched directory.
type FileEvent struct {
	Name string
	Op   FileOp
}

// A Watcher reports the changes in a directory of a workspace.
type Watcher struct {
	workspace *Workspace
	dir       string
	events    *livefs.Watcher
	ctx       context.Context
	close     func()
}

// Watch reports the changes in dir, and with recursive those beneath it, until ctx ends or
// the Watcher or the workspace is closed. It takes one of the workspace's 16 inotify instances.
// A file in a new directory may be reported as created twice.
func (w *Workspace) Watch(ctx context.Context, dir string, recursive bool) (*Watcher, error) {
	events, err := livefs.Watch(func() (*livefs.Helper, error) { return w.newHelper(false) }, inBox(dir), recursive)
	if err != nil {
		return nil, w.fileError("watch", dir, err)
	}
	stopCaller, stopOwner := context.AfterFunc(ctx, events.Close), context.AfterFunc(w.ctx, events.Close)
	return &Watcher{workspace: w, dir: dir, events: events, ctx: ctx, close: func() { stopCaller(); stopOwner(); events.Close() }}, nil
}

// Next waits for a change. It is for one goroutine at a time. An error is final: the
// watcher is closed, its directory is gone, or changes were lost for not being read.
func (w *Watcher) Next() (FileEvent, error) {
	event, err := w.events.Next()
	if err != nil {
		w.close()
		if w.ctx.Err() != nil {
			err = w.ctx.Err()
		}
	}
	return FileEvent{Name: event.Name, Op: fileOps[event.Mask]}, w.workspace.fileError("watch", w.dir, err)
}

// Close ends the watch, and a Next that waits.
func (w *Watcher) Close() error {
	w.close()
	return nil
}
