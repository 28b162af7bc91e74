package harness

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// ProcFile returns a file of /proc/PROCESS, or nothing if the process is gone.
func ProcFile(process any, file string) string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%v/%s", process, file)) // the process may be gone
	return string(content)
}

// ProcStatus returns a figure of /proc/PID/status, or zero.
func ProcStatus(pid int, key string) (n int) {
	_, rest, _ := strings.Cut(ProcFile(pid, "status"), "\n"+key+":")
	_, _ = fmt.Sscan(rest, &n)
	return n
}

// PIDsWhere returns the processes of the host that match.
func PIDsWhere(match func(pid int) bool) (pids []int) {
	entries, _ := os.ReadDir("/proc") // the controls notice if nothing can be found
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && match(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}
