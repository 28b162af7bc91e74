package main

import (
	"regexp"
	"strings"
	"text/template"

	"github.com/jail/jail/internal/describe"
)

// An offer is what completes a flag's value or a command's operand. The zero value
// offers nothing.
type offer struct {
	Words   string // divided by spaces
	Files   bool
	Folders bool
	Program bool // and whatever follows it is that program's
}

func completionFuncs(profiles []string) template.FuncMap {
	names := strings.Join(profiles, " ")
	return template.FuncMap{
		"value":    func(f describe.Flag) offer { return valueOffer(f, names) },
		"operand":  operandOffer,
		"ident":    func(c describe.Command) string { return strings.ReplaceAll(page(c), "-", "_") },
		"allNames": flagNames,
		"plain":    func(usage string) string { return strings.ReplaceAll(usage, "`", "") },
		"undash":   func(name string) string { return strings.TrimLeft(name, "-") },
		"long":     func(name string) bool { return strings.HasPrefix(name, "--") },
		// Each of these is for the inside of single quotes.
		"zsh":  strings.NewReplacer(`'`, `'\''`, `\`, `\\`, `[`, `\[`, `]`, `\]`, `:`, `\:`).Replace,
		"fish": strings.NewReplacer(`'`, `\'`, `\`, `\\`).Replace,
	}
}

var (
	// A usage lists the choices right after its placeholder: "`MODE` none or host".
	choices  = regexp.MustCompile("`:? (\\w+(?:, \\w+)*),? or (\\w+)")
	hostFile = regexp.MustCompile(`\bFILE\b|^HOST\[:(NAME|PATH)|\bor (a )?(profile's )?file\b`)
	operands = regexp.MustCompile(`\b(FILE|PROBLEM|POLICY)\b`)
)

func valueOffer(f describe.Flag, profiles string) offer {
	o := offer{Files: hostFile.MatchString(f.Value) || hostFile.MatchString(f.Usage), Folders: f.Value == "DIR"}
	if match := choices.FindStringSubmatch(f.Usage); match != nil {
		o.Words = strings.TrimSuffix(strings.ReplaceAll(match[1], ",", "")+" "+match[2], " a") // of "or a file"
	} else if name := f.Names[0]; name == "--lang" || name == "--language" || name == "--profile" {
		o.Words = profiles
	}
	return o
}

func operandOffer(c describe.Command) (o offer) {
	first, _, _ := strings.Cut(c.Synopsis, "\n")
	o.Program, o.Files = strings.Contains(first, "PROGRAM"), operands.MatchString(c.Synopsis)
	// A word of its own, as in "jail profiles show NAME".
	for _, match := range regexp.MustCompile(`(?m)^`+c.Line()+` ([a-z]+)\b`).FindAllStringSubmatch(c.Synopsis, -1) {
		o.Words = strings.TrimSpace(o.Words + " " + match[1])
	}
	return o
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
