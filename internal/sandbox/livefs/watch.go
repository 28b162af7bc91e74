package livefs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	watchedEvents = unix.IN_CREATE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_DELETE | unix.IN_MOVE | unix.IN_EXCL_UNLINK
	// maxFound bounds what is reported of the files that a new directory holds already.
	maxFound = 4096
)

// An Event is one of inotify's, with its name relative to the watched directory.
type Event struct {
	Name string
	Mask uint32
}

// A Watcher reports the changes in a directory. Its inotify instance is the helper's
// work, so it counts toward the sandbox's quotas and memory.
type Watcher struct {
	inotify   *os.File
	root      string
	rootInfo  fs.FileInfo // what was at root when the watch began
	recursive bool
	helper    func() (*Helper, error)
	dirs      map[int]string // by watch descriptor, relative to root
	queue     []Event
	rootGone  bool // its path leads nowhere or elsewhere, so new directories cannot be watched
}

// Watch starts watching. It calls helper for a new Helper now, and for each new directory.
func Watch(helper func() (*Helper, error), dir string, recursive bool) (*Watcher, error) {
	h, err := helper()
	if err != nil {
		return nil, err
	}
	defer h.Close()
	fd, err := h.call(unix.SYS_INOTIFY_INIT1, unix.IN_NONBLOCK)
	if err == nil {
		fd, err = h.fetch(fd)
	}
	if err != nil {
		return nil, err
	}
	w := &Watcher{inotify: os.NewFile(uintptr(fd), "inotify"), root: dir, recursive: recursive, helper: helper, dirs: map[int]string{}}
	if err := w.addFromRoot(h, "."); err != nil {
		w.Close()
		return nil, err
	}
	w.queue = nil // Those files are not new.
	return w, nil
}

func (w *Watcher) addFromRoot(h *Helper, name string) error {
	root, err := h.openDir(unix.AT_FDCWD, w.root, 0)
	if err != nil {
		return err
	}
	defer root.release()
	if w.rootInfo == nil {
		w.rootInfo = root.info
	} else if !os.SameFile(w.rootInfo, root.info) {
		return unix.ENOENT
	}
	return w.add(h, root.remote, name, name)
}

// add watches a directory, and with recursive those in it. It queues an event for what
// they hold, which may have been made before the watch was.
func (w *Watcher) add(h *Helper, parent int, name, fullName string) error {
	if strings.Count(fullName, "/") >= maxDepth {
		return errDeep
	}
	dir, err := h.openDir(parent, name, unix.RESOLVE_NO_SYMLINKS)
	if fullName != "." && (isElsewhere(err) || errors.Is(err, fs.ErrPermission)) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.release()
	var watch int
	if closed := w.control(func(fd int) {
		watch, err = unix.InotifyAddWatch(fd, "/proc/self/fd/"+strconv.Itoa(int(dir.Fd())), watchedEvents)
	}); closed != nil || err != nil {
		return errors.Join(closed, err)
	}
	w.dirs[watch] = fullName
	if !w.recursive {
		return nil
	}
	entries, err := dir.list()
	for _, entry := range entries {
		child := path.Join(fullName, entry.Name())
		if len(w.queue) < maxFound {
			w.queue = append(w.queue, Event{child, unix.IN_CREATE})
		}
		if entry.IsDir() && err == nil {
			err = w.add(h, dir.remote, entry.Name(), child)
		}
	}
	return ignoreMissing(err)
}

func (w *Watcher) control(use func(fd int)) error {
	raw, err := w.inotify.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(func(fd uintptr) { use(int(fd)) })
}

// Next waits for an event. It is for one goroutine at a time.
func (w *Watcher) Next() (Event, error) {
	for len(w.queue) == 0 {
		if len(w.dirs) == 0 || w.rootGone {
			return Event{}, unix.ENOENT
		}
		buf := make([]byte, 4096)
		n, err := w.inotify.Read(buf)
		for buf = buf[:n]; len(buf) > 0 && err == nil; {
			order := binary.NativeEndian
			end := unix.SizeofInotifyEvent + order.Uint32(buf[12:])
			err = w.note(int(int32(order.Uint32(buf))), order.Uint32(buf[4:]), string(bytes.TrimRight(buf[unix.SizeofInotifyEvent:end], "\x00")))
			buf = buf[end:]
		}
		if err != nil {
			return Event{}, err
		}
	}
	event := w.queue[0]
	w.queue = w.queue[1:]
	return event, nil
}

func (w *Watcher) note(watch int, mask uint32, name string) error {
	dir, known := w.dirs[watch]
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		return errors.New("changes came faster than they were read, and some are lost")
	case mask&unix.IN_IGNORED != 0:
		delete(w.dirs, watch)
	}
	if !known || name == "" { // An event about a directory itself also comes from its parent.
		return nil
	}
	name = path.Join(dir, name)
	w.queue = append(w.queue, Event{name, mask &^ unix.IN_ISDIR})
	switch {
	case !w.recursive || mask&unix.IN_ISDIR == 0:
	case mask&unix.IN_MOVED_FROM != 0:
		for watch, dir := range w.dirs {
			if strings.HasPrefix(dir+"/", name+"/") {
				delete(w.dirs, watch)
				_ = w.control(func(fd int) { _, _ = unix.InotifyRmWatch(fd, uint32(watch)) }) // It may be gone already.
			}
		}
	case mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0:
		h, err := w.helper()
		if err != nil {
			return err
		}
		defer h.Close()
		err = w.addFromRoot(h, name)
		w.rootGone = w.rootGone || errors.Is(err, unix.ENOENT)
		return ignoreMissing(err)
	}
	return nil
}

// Close ends a Next that waits. It may be called from any goroutine.
func (w *Watcher) Close() { w.inotify.Close() }
