package main

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/jail/jail/internal/describe"
)

var manFuncs = template.FuncMap{
	"pageName":   pageName,
	"roff":       roff,
	"upper":      strings.ToUpper,
	"join":       strings.Join,
	"byCategory": byCategory,
	"lines":      func(text string) []string { return strings.Split(text, "\n") },
	// Backquotes mark a placeholder in a flag's usage, and a command in a description.
	"italic": func(text string) string { return backquoted.ReplaceAllString(roff(text), `\fI$1\fR`) },
	"bold":   func(text string) string { return backquoted.ReplaceAllString(roff(text), `\fB$1\fR`) },
}

var backquoted = regexp.MustCompile("`([^`]*)`")

func pageName(c describe.Command) string { return strings.Join(c.Path, "-") }

// roff escapes one line of text. A leading dot would start a formatting request, and
// hyphens and quotes would be typeset as characters that cannot be pasted into a shell.
func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`).Replace(text)
	if strings.HasPrefix(text, ".") {
		return `\&` + text
	}
	return text
}

// byCategory groups flags by their category. The group that has none comes first, or it
// would seem to belong to the heading above it.
func byCategory(flags []describe.Flag) (all [][]describe.Flag) {
	rank := func(f describe.Flag) int {
		if f.Category == "" {
			return -1
		}
		return slices.IndexFunc(flags, func(other describe.Flag) bool { return other.Category == f.Category })
	}
	sorted := slices.SortedStableFunc(slices.Values(flags), func(a, b describe.Flag) int { return cmp.Compare(rank(a), rank(b)) })
	for i, f := range sorted {
		if i == 0 || f.Category != sorted[i-1].Category {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], f)
	}
	return all
}
