package explain

import (
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/mount"
)

// usage returns the bytes that a tmpfs or an overlay holds, and whether it has run out of pages or of inodes.
func (v view) usage(e mount.Entry) (used int64, full bool) {
	if e.Kind != mount.KindTmpfs && !e.CopyOnWrite {
		return 0, false
	}
	fd, err := v.open(e.Target, unix.O_PATH)
	if err != nil {
		return 0, false
	}
	defer unix.Close(fd)
	var st unix.Statfs_t
	if unix.Fstatfs(fd, &st) != nil || st.Blocks == 0 {
		return 0, false
	}
	return int64(st.Blocks-st.Bfree) * st.Bsize, st.Bfree == 0 || st.Files > 0 && st.Ffree == 0
}

func (w *Watcher) noteFull() {
	for _, e := range w.Plan {
		if _, full := w.usage(e); full {
			w.full[e.Target] = true
		}
	}
}

func (w *Watcher) noteExecution(resolved string) {
	if on := w.mountOf(resolved); on.NoExec {
		w.noExec[on.Target] = true
	}
}

func (w *Watcher) scratchDenials() (list []Denial) {
	w.noteFull()
	for _, e := range w.Plan {
		cure := []string{"--tmpfs", e.Target}
		if w.full[e.Target] {
			list = append(list, w.fullDenial(e, "was full"))
			cure = list[len(list)-1].Flags // The larger tmpfs allows execution too.
		}
		if w.noExec[e.Target] {
			list = append(list, Denial{Kind: kindNoExec, Subject: e.Target, Text: "a file in " + e.Target + " could not be executed", Likely: true, Flags: cure})
		}
	}
	return list
}

// fullDenial proposes four times the size, and the memory for that, since the files count as such.
func (s Sandbox) fullDenial(e mount.Entry, state string) Denial {
	mebibytes := max(4*e.Size>>20, 64)
	size := strconv.FormatInt(mebibytes, 10) + "m"
	flags := []string{"--tmpfs", e.Target + ":" + size}
	if e.Target == mount.Box || e.CopyOnWrite {
		flags = []string{"--disk", size}
	}
	if memory := s.Memory >> 20; s.Memory > 0 && mebibytes >= memory {
		flags = append(flags, "--memory", strconv.FormatInt(memory+mebibytes, 10)+"m")
	}
	text := fmt.Sprintf("%s %s at %s", e.Target, state, units.FormatSize(e.Size))
	return Denial{Kind: kindFull, Subject: e.Target, Text: text, Likely: true, Flags: flags}
}
