package main

import (
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/jail/jail/internal/describe"
)

// A completion is what a shell suggests for a flag's value or a command's operand.
// The zero value suggests nothing.
type completion struct {
	Words   string // separated by spaces
	Files   bool
	Dirs    bool
	Program bool // a program's name, after which every word is that program's argument
}

func completionFuncs(profiles []string) template.FuncMap {
	return template.FuncMap{
		"value":        func(f describe.Flag) completion { return completeValue(f, profiles) },
		"operand":      completeOperand,
		"identifier":   func(c describe.Command) string { return strings.ReplaceAll(pageName(c), "-", "_") },
		"flagNames":    flagNames,
		"noBackquotes": func(usage string) string { return strings.ReplaceAll(usage, "`", "") },
		"noDashes":     func(name string) string { return strings.TrimLeft(name, "-") },
		"isLong":       func(name string) bool { return strings.HasPrefix(name, "--") },
		// These escape a text that stands between single quotes.
		"escapeZsh":  strings.NewReplacer(`'`, `'\''`, `\`, `\\`, `[`, `\[`, `]`, `\]`, `:`, `\:`).Replace,
		"escapeFish": strings.NewReplacer(`'`, `\'`, `\`, `\\`).Replace,
	}
}

// Completions are inferred from the help text, so that a flag is defined in one place.
var (
	// A usage lists the choices right after its placeholder: "`MODE` none or host".
	listsChoices    = regexp.MustCompile("`:? (\\w+(?:, \\w+)*),? or (\\w+)")
	takesHostFile   = regexp.MustCompile(`\bFILE\b|^HOST\[:(NAME|PATH)|\bor (a )?(profile's )?file\b`)
	hasFileOperands = regexp.MustCompile(`\b(FILE|PROBLEM|POLICY)\b`)
)

func completeValue(f describe.Flag, profiles []string) completion {
	c := completion{
		Files: takesHostFile.MatchString(f.Value) || takesHostFile.MatchString(f.Usage),
		Dirs:  f.Value == "DIR",
	}
	if match := listsChoices.FindStringSubmatch(f.Usage); match != nil {
		words := strings.ReplaceAll(match[1], ",", "") + " " + match[2]
		// In "default, strict, or a file", the word after "or" is not a choice.
		c.Words = strings.TrimSuffix(words, " a")
	} else if slices.Contains([]string{"--lang", "--language", "--profile"}, f.Names[0]) {
		c.Words = strings.Join(profiles, " ")
	}
	return c
}

func completeOperand(c describe.Command) completion {
	// A lower-case word after the command is typed as it stands, as in "jail profiles show NAME".
	literalWord := regexp.MustCompile(`(?m)^` + c.Line() + ` ([a-z]+)\b`)
	var words []string
	for _, match := range literalWord.FindAllStringSubmatch(c.Synopsis, -1) {
		words = append(words, match[1])
	}
	firstForm, _, _ := strings.Cut(c.Synopsis, "\n")
	return completion{
		Words:   strings.Join(words, " "),
		Files:   hasFileOperands.MatchString(c.Synopsis),
		Program: strings.Contains(firstForm, "PROGRAM"),
	}
}

func flagNames(c describe.Command, onlyWithValue bool) string {
	var names []string
	for _, f := range c.Flags {
		if f.Value != "" || !onlyWithValue {
			names = append(names, f.Names...)
		}
	}
	return strings.Join(names, " ")
}
