package cgroup

import (
	"errors"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// memoryDirs yields the location's memory cgroup, and then each ancestor that is mounted.
func (loc location) memoryDirs(yield func(string) bool) {
	for dir := loc.dirs[memory]; yield(dir) && dir != loc.mounts[memory] && dir != "/"; {
		dir = path.Dir(dir)
	}
}

// CallerOOMKills returns how many processes the kernel has ever killed for lack of
// memory in the calling process's cgroup. The root of cgroup v2 keeps no count, so
// there it is the host's.
func CallerOOMKills() (int64, error) {
	loc, err := locationOf("self")
	if err != nil {
		return 0, err
	}
	file := "/memory.oom_control"
	if loc.unified {
		file = "/memory.events.local"
	}
	for dir := range loc.memoryDirs {
		// A v2 cgroup without the memory controller is counted in its parent.
		if kills, err := numberAt(unix.AT_FDCWD, dir+file, "oom_kill "); !errors.Is(err, fs.ErrNotExist) {
			return kills, err
		}
	}
	return numberAt(unix.AT_FDCWD, "/proc/vmstat", "oom_kill ")
}

// CallerFreeMemory returns how many more bytes the calling process can use before
// the host, or a cgroup that it is in, has nothing left to reclaim. A cgroup that it
// cannot see or read is left out.
func CallerFreeMemory() (int64, error) {
	meminfo, err := readFile("/proc/meminfo")
	if err != nil {
		return 0, err
	}
	free, err := field(strings.ReplaceAll(meminfo, "kB", ""), "MemAvailable:")
	if err != nil {
		return 0, err
	}
	free <<= 10
	if loc, err := locationOf("self"); err == nil {
		for dir := range loc.memoryDirs {
			if left, limited := freeIn(dir, loc.unified); limited {
				free = min(free, left)
			}
		}
	}
	return free, nil
}

// freeIn returns how far a cgroup is below its memory limit, without its file cache.
func freeIn(dir string, unified bool) (free int64, limited bool) {
	name := dir + "/memory.limit_in_bytes"
	if unified {
		name = dir + "/memory.max"
	}
	content, _ := readFile(name) // It is missing, or "max", where there is no limit.
	limit, err := strconv.ParseInt(strings.TrimSpace(content), 10, 64)
	if err != nil {
		return 0, false
	}
	fd, err := openAt(unix.AT_FDCWD, dir, unix.O_PATH)
	if err != nil {
		return 0, false
	}
	defer unix.Close(fd)
	used, _, err := memoryAt(fd, unified)
	return max(limit-used, 0), err == nil
}
