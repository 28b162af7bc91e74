package explain

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/mount"
)

// manySiblings is how many files of one directory are granted as that directory.
const manySiblings = 3

// A proposal is a denied path with the grant that would cure it.
type proposal struct {
	Denial
	flag         string // empty if there is no such grant
	host, inside string
}

// pathDenials compares the notes with the host.
func (w *Watcher) pathDenials() (list []Denial) {
	h := newHost(w.Plan)
	var found []proposal
	for _, note := range w.paths.latestFirst() {
		p, denied := w.propose(h, note)
		if denied && !slices.ContainsFunc(found, func(q proposal) bool { return q.Kind == p.Kind && q.Subject == p.Subject }) {
			found = append(found, p)
		}
		if len(found) == 4*maxDenials {
			break
		}
	}
	w.merge(h, found)
	for _, p := range found {
		list = append(list, p.withFlags())
	}
	return list
}

func (p proposal) withFlags() Denial {
	switch {
	case p.flag == "":
	case p.flag == "--in" || p.flag == "--tmpfs" || p.host == p.inside:
		p.Flags = []string{p.flag, p.host}
	default:
		p.Flags = []string{p.flag, p.host + ":" + p.inside}
	}
	return p.Denial
}

// propose reports false if the call would have failed outside too.
func (w *Watcher) propose(h *host, note pathNote) (p proposal, denied bool) {
	on := w.mountOf(note.path)
	switch {
	case isBox(on) && note.inDir:
		// The program could not make the file, for want of its directory.
		dir := path.Dir(note.path)
		if _, missing := w.resolve(dir, true); missing == 0 {
			return p, false
		}
		return proposeCopy(h, dir)
	case isBox(on):
		return proposeCopy(h, note.path)
	case note.write:
		return proposeWrite(h, note, on)
	case !exists(note.path):
		return p, false
	}
	p = proposal{Denial{Kind: kindMissing, Subject: note.path}, "--ro", note.path, note.path}
	p.Text = strconv.Quote(note.path) + " is on the host, and not in the sandbox"
	if whole := packageOf(note.path); whole != "" && w.canReplace(whole) && h.objection(whole, false) == "" {
		p.host, p.inside = whole, whole
	}
	return p.checked(h.objection(note.path, false)), true
}

func isBox(e mount.Entry) bool { return e.Target == mount.Box && e.Kind == mount.KindTmpfs }

// proposeCopy is for a path in /box. Outside, the program would have started in the caller's working directory.
func proposeCopy(h *host, inside string) (p proposal, denied bool) {
	name := strings.TrimPrefix(inside, mount.Box+"/")
	if !exists(name) {
		return p, false
	}
	p = proposal{Denial{Kind: kindMissing, Subject: inside}, "--in", name, inside}
	p.Text = strconv.Quote(name) + " is in the current directory, and not in /box"
	if strings.Contains(name, "/") {
		p.host = name + ":" + name
	}
	return p.checked(h.objection(name, false)), true
}

func proposeWrite(h *host, note pathNote, on mount.Entry) (p proposal, denied bool) {
	inside := note.path
	if note.inDir {
		inside = path.Dir(inside)
	}
	outside := inside
	if on.Kind == mount.KindBind {
		outside = path.Join(on.Source, strings.TrimPrefix(inside, on.Target))
	}
	if unix.Access(outside, unix.W_OK) != nil || on.Kind == mount.KindBind && !fspath.Within(inside, on.Target) {
		return p, false
	}
	p = proposal{Denial{Kind: kindReadOnly, Subject: note.path}, "--rw", outside, inside}
	if on.Kind == mount.KindBind && !on.Granted && on.Source != on.Target {
		p.Text = strconv.Quote(note.path) + " is in an image or a root file system, which is read-only without --writable-root"
		p.flag, p.Likely = "", !isRoutine(note.path)
		return p, true
	}
	p.Text = strconv.Quote(note.path) + " can be written on the host, and not in the sandbox"
	if on.Kind == mount.KindTmpfs && note.inDir && isPlain(inside) &&
		withinAny(inside, "/var/tmp", "/var/cache", "/var/log", "/var/lock", "/var/run", "/run") {
		// What programs put there need not outlast the run.
		p.flag = "--tmpfs"
		return p.checked(""), true
	}
	return p.checked(h.objection(outside, true)), true
}

// checked takes the grant away if there is an objection to it.
func (p proposal) checked(objection string) proposal {
	if objection == "" && !isPlain(p.inside) {
		objection = oddName
	}
	if objection != "" {
		p.flag = ""
		p.Text += "; it is not proposed, since " + objection
	}
	p.Likely = objection == "" && !isRoutine(p.Subject)
	return p
}

// packageOf returns the directory of which a program that needs one file will need
// more, or "". Granting it at once saves a round for each of them.
func packageOf(name string) string {
	for dir := name; dir != "/"; dir = path.Dir(dir) {
		isInstallation := exists(dir+"/pyvenv.cfg") || exists(dir+"/conda-meta") ||
			withinAny(name, dir+"/bin", dir+"/lib") && exists(dir+"/bin") && exists(dir+"/lib")
		if isInstallation || path.Base(dir) == ".git" || slices.Contains([]string{"/etc", "/var/lib", "/opt"}, path.Dir(dir)) {
			return dir
		}
	}
	return ""
}

// canReplace reports whether a grant of dir would hide nothing that the sandbox has now.
func (s Sandbox) canReplace(dir string) bool {
	return !slices.ContainsFunc(s.Plan, func(e mount.Entry) bool { return !e.Granted && fspath.Within(e.Target, dir) })
}

// merge makes the likely proposals share as few grants as it can.
func (w *Watcher) merge(h *host, all []proposal) {
	var binds []*proposal
	siblings := map[string]map[string]bool{}
	for i := range all {
		if p := &all[i]; p.Likely && (p.flag == "--ro" || p.flag == "--rw") {
			binds = append(binds, p)
			if dir := path.Dir(p.host); siblings[dir] == nil {
				siblings[dir] = map[string]bool{}
			}
			siblings[path.Dir(p.host)][p.host] = true
		}
	}
	for _, p := range binds {
		if dir := path.Dir(p.host); p.flag == "--ro" && len(siblings[dir]) >= manySiblings && w.canReplace(dir) && h.objection(dir, false) == "" {
			p.host, p.inside = dir, dir
		}
	}
	for _, p := range binds {
		for _, wider := range binds {
			if fspath.Within(p.inside, wider.inside) && (wider.flag == "--rw" || p.flag == "--ro") {
				p.flag, p.host, p.inside = wider.flag, wider.host, wider.inside
			}
		}
	}
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

func withinAny(name string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fspath.Within(name, dir) })
}
