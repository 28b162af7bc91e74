package sockmem

import (
	"bufio"
	"errors"
	"fmt"
	"iter"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A reader reads the files of one /proc/PID/net, and keeps the first error.
type reader struct {
	dir string
	err error
}

// fail ignores a missing file: the kernel lacks IPv6, or the process has ended.
func (r *reader) fail(err error) {
	if r.err == nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ESRCH) {
		r.err = err
	}
}

func (r *reader) read(file string) string {
	content, err := os.ReadFile(r.dir + file)
	r.fail(err)
	return string(content)
}

// figure returns a word of what follows label on its line, or zero if no line has it.
func (r *reader) figure(text, label string, word int) int64 {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), label); ok {
			return r.number(strings.Fields(rest), word, 10)
		}
	}
	return 0
}

func (r *reader) number(row []string, column, base int) int64 {
	if column >= len(row) {
		r.fail(fmt.Errorf("a row in %s is too short: %q", r.dir, row))
		return 0
	}
	n, err := strconv.ParseInt(row[column], base, 64)
	r.fail(err)
	return n
}

// sockets yields the rows of a protocol, for those IP versions of which counts shows any.
func (r *reader) sockets(counts, protocol string) iter.Seq[[]string] {
	var tables []string
	for _, table := range []string{protocol, protocol + "6"} {
		if r.figure(counts, strings.ToUpper(table)+":", 1) > 0 {
			tables = append(tables, table)
		}
	}
	return r.rows(tables...)
}

// rows yields the words of each line but the headings.
func (r *reader) rows(tables ...string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for _, table := range tables {
			if !r.yieldRows(table, yield) {
				return
			}
		}
	}
}

func (r *reader) yieldRows(table string, yield func([]string) bool) (more bool) {
	file, err := os.Open(r.dir + table)
	if err != nil {
		r.fail(err)
		return true
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Scan() // the heading
	for lines.Scan() {
		if !yield(strings.Fields(strings.ReplaceAll(lines.Text(), ":", " "))) {
			return false
		}
	}
	r.fail(lines.Err())
	return true
}
