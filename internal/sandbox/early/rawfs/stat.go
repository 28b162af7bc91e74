package rawfs

import (
	"strconv"
	"strings"
)

// A ProcStat is the fields of a task's stat file in /proc.
type ProcStat []string

// Some of the fields, numbered as in proc_pid_stat(5).
const (
	StatName      = 2
	StatState     = 3
	StatFlags     = 9
	StatStartCode = 26
	StatEndCode   = 27
)

// ReadProcStat reads the stat file in a task's directory.
func ReadProcStat(dir int, task string) (ProcStat, error) {
	line, err := ReadFile(dir, task+"/stat")
	pid, rest, _ := strings.Cut(line, " (")
	end := strings.LastIndexByte(rest, ')') // The name may hold spaces and brackets.
	return append(ProcStat{pid, rest[:max(end, 0)]}, strings.Fields(rest[end+1:])...), err
}

// Text returns a field, or nothing if it is missing.
func (s ProcStat) Text(field int) string {
	if field > len(s) {
		return ""
	}
	return s[field-1]
}

// Number returns a field, or zero if it is missing.
func (s ProcStat) Number(field int) uint64 {
	number, _ := strconv.ParseUint(s.Text(field), 10, 64)
	return number
}
