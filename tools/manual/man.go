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
	"page": page, "roff": roff, "upper": strings.ToUpper, "join": strings.Join, "groups": groups,
	"lines": func(text string) []string { return strings.Split(text, "\n") },
	// The backquotes of a usage hold its placeholder, and elsewhere a command.
	"italic": func(text string) string { return backquoted.ReplaceAllString(roff(text), `\fI$1\fR`) },
	"bold":   func(text string) string { return backquoted.ReplaceAllString(roff(text), `\fB$1\fR`) },
}

var backquoted = regexp.MustCompile("`([^`]*)`")

func page(c describe.Command) string { return strings.Join(c.Path, "-") }

// roff keeps one line of text from being read as a request, and its ASCII from
// being typeset as something that cannot be pasted.
func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`).Replace(text)
	if strings.HasPrefix(text, ".") {
		return `\&` + text
	}
	return text
}

// groups sorts flags by their category. The group that has none comes first, or it
// would seem to belong to the heading above it.
func groups(flags []describe.Flag) (all [][]describe.Flag) {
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
