// Package advice tells the user of `jail run` and `jail exec` what to change when the
// sandbox has stood in a program's way. Each command that it writes can be pasted.
package advice

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/internal/shellquote"
)

// A Line is a command line of jail's. Its methods return changed copies.
type Line struct {
	command []string // such as jail run
	flags   []option
	rest    []string // the arguments, with any "--" before them
}

// An option is a flag as it was written.
type option struct {
	name, value string
	words       []string
}

// LineOf returns the command line that c was parsed from.
func LineOf(c *cli.Context) Line {
	start := slices.Index(os.Args[1:], c.Command.Name) + 2
	line, words := Line{command: os.Args[:start]}, os.Args[start:]
	for len(words) > c.NArg() && words[0] != "--" {
		name, value, joined := strings.Cut(strings.TrimLeft(words[0], "-"), "=")
		count := 1
		takesValue := slices.ContainsFunc(c.Command.Flags, func(f cli.Flag) bool {
			valued, ok := f.(flags.ValueFlag)
			return ok && valued.Name == name
		})
		if takesValue && !joined {
			value, count = words[1], 2
		}
		line.flags = append(line.flags, option{name, value, words[:count]})
		words = words[count:]
	}
	line.rest = words
	return line
}

// setting returns what an option decides. Of two options with the same, only one can stand.
func (o option) setting() string {
	switch o.name {
	case "ro", "rw", "cow":
		if i := strings.LastIndex(o.value, ":/"); i >= 0 {
			return "mount " + filepath.Clean(o.value[i+1:])
		}
		target, _ := filepath.Abs(o.value) // The run has resolved it already.
		return "mount " + target
	case "tmpfs":
		target, _, _ := strings.Cut(o.value, ":")
		return "mount " + filepath.Clean(target)
	case "pids", "disk", "memory", "seccomp", "profile", "net":
		return o.name
	}
	return o.name + " " + o.value
}

// With adds pairs of a flag and its value, in place of the flags that they contradict.
func (l Line) With(pairs ...string) Line {
	for pair := range slices.Chunk(pairs, 2) {
		l = l.clearedFor(pair...)
		l.flags = append(l.flags, optionOf(pair))
	}
	return l
}

// clearedFor drops the flags that the pairs contradict or repeat.
func (l Line) clearedFor(pairs ...string) Line {
	for pair := range slices.Chunk(pairs, 2) {
		setting := optionOf(pair).setting()
		l.flags = slices.DeleteFunc(slices.Clone(l.flags), func(o option) bool { return o.setting() == setting })
	}
	return l
}

func optionOf(pair []string) option { return option{strings.TrimPrefix(pair[0], "--"), pair[1], pair} }

func (l Line) without(names ...string) Line {
	l.flags = slices.DeleteFunc(slices.Clone(l.flags), func(o option) bool { return slices.Contains(names, o.name) })
	return l
}

// Renamed names the program in another way, if the line names it.
func (l Line) Renamed(program, to string) Line {
	l.rest = slices.Clone(l.rest)
	if i := slices.Index(l.rest, program); i == 0 || i == 1 && l.rest[0] == "--" {
		l.rest[i] = to
	}
	return l
}

func (l Line) String() string {
	words := slices.Clone(l.command)
	for _, o := range l.flags {
		words = append(words, o.words...)
	}
	return Words(append(words, l.rest...)...)
}

// Words writes arguments for a shell, on one line and with nothing that a terminal acts on.
func Words(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellquote.Word(word)
		if flags.Printable(word) != word {
			quoted[i] = escaped(word)
		}
	}
	return strings.Join(quoted, " ")
}

// escaped writes a word in the $'...' form, which only the user's own arguments can need.
func escaped(word string) string {
	var out strings.Builder
	for _, b := range []byte(word) {
		if b < ' ' || b > '~' || b == '\\' || b == '\'' {
			fmt.Fprintf(&out, `\%03o`, b)
		} else {
			out.WriteByte(b)
		}
	}
	return "$'" + out.String() + "'"
}
