package cgroup

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/containerd/cgroups/v3"
)

// A controller is an index into the arrays that hold something for each.
type controller int

const (
	memory controller = iota
	cpu
	cpuacct // on v2, cpu.stat is always there
	pids
	cpuset
	controllers
)

var controllerNames = [controllers]string{"memory", "cpu", "cpuacct", "pids", "cpuset"}

// A location is one cgroup in each hierarchy that matters. On v2 they are all the
// same; on v1 some may be.
type location struct {
	unified bool
	mounts  [controllers]string // where the hierarchy is mounted; empty if it is not
	dirs    [controllers]string
	// ancestor is the deepest v2 cgroup that holds both a named location and this
	// process. It is empty for the process's own location.
	ancestor string
}

// locationOf finds the cgroups of a process, given by its name in /proc.
func locationOf(process string) (location, error) {
	membership, err := readFile("/proc/" + process + "/cgroup")
	if err != nil {
		return location{}, err
	}
	mountinfo, err := readFile("/proc/self/mountinfo")
	if err != nil {
		return location{}, err
	}
	return parseLocation(membership, mountinfo)
}

func parseLocation(membership, mountinfo string) (loc location, err error) {
	groups, unifiedGroup, err := cgroups.ParseCgroupFromReaderUnified(strings.NewReader(membership))
	if err != nil {
		return loc, fmt.Errorf("read this process's cgroups: %w", err)
	}
	groups[""] = unifiedGroup // The others go by the name of their controller.
	// A hybrid host mounts v2 as well, without the controllers.
	_, legacy := groups["memory"]
	loc.unified = !legacy
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - cgroup")
		if after == "" {
			continue
		}
		mount, fs := strings.Fields(before), strings.Fields("cgroup"+after)
		if len(mount) < 5 || len(fs) < 3 || loc.unified != (fs[0] == "cgroup2") {
			continue
		}
		root, point := mountinfoEscapes.Replace(mount[3]), mountinfoEscapes.Replace(mount[4])
		for c, name := range controllerNames {
			if loc.unified {
				name = ""
			} else if !slices.Contains(strings.Split(fs[2], ","), name) {
				continue
			}
			// A container's mount may show only part of the hierarchy. Of two
			// mounts at one point, the later hides the earlier.
			if loc.mounts[c] == point {
				loc.mounts[c], loc.dirs[c] = "", ""
			}
			if below, ok := beneath(groups[name], root); ok && loc.mounts[c] == "" {
				loc.mounts[c], loc.dirs[c] = point, path.Join(point, below)
			}
		}
	}
	if loc.dirs[memory] == "" {
		return loc, &UnusableError{errors.New("no mounted cgroup file system shows this process's cgroup"), mountCommand(loc.unified)}
	}
	return loc, nil
}

// mountCommand keeps clear of /sys/fs/cgroup, which may hold a mount from
// another cgroup namespace: the kernel refuses a second one on top of it.
func mountCommand(unified bool) string {
	if unified {
		return asRoot("mkdir -p /run/cgroup && mount -t cgroup2 cgroup2 /run/cgroup")
	}
	return "mount the memory, cpu, cpuacct and pids trees of cgroup v1 under /sys/fs/cgroup"
}

// mountinfoEscapes undoes the only escapes that mountinfo has.
var mountinfoEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// beneath returns what follows dir in p. A path that starts with /.. lies
// outside the cgroup namespace.
func beneath(p, dir string) (string, bool) {
	rest, ok := strings.CutPrefix(p, strings.TrimSuffix(dir, "/"))
	return rest, ok && p != "" && (rest == "" || rest[0] == '/') && !strings.HasPrefix(rest+"/", "/../")
}

// at returns the location that the user has named: a directory of the cgroup file
// system, a cgroup as /proc/PID/cgroup spells it, or a path relative to loc.
func (loc location) at(name string) (location, error) {
	own, from := loc.dirs[memory], loc.dirs
	name = path.Clean(name)
	if path.IsAbs(name) {
		from = loc.mounts
		for _, point := range loc.mounts {
			if rest, ok := beneath(name, point); ok && point != "" {
				name = rest
				break
			}
		}
	}
	for c, dir := range from {
		if dir == "" {
			continue
		}
		loc.dirs[c] = path.Join(dir, name)
		if _, ok := beneath(loc.dirs[c], loc.mounts[c]); !ok {
			return loc, fmt.Errorf("cgroup parent %q lies outside %s", name, loc.mounts[c])
		}
	}
	if loc.unified {
		loc.ancestor = commonAncestor(own, loc.dirs[memory])
	}
	return loc, nil
}

func commonAncestor(a, b string) string {
	for {
		if _, ok := beneath(b, a); ok {
			return a
		}
		a = path.Dir(a)
	}
}
