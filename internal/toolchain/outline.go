package toolchain

// A profile's patterns tell which of several source files can start a program, and which
// others each one uses. They are only a guess at what the compiler would say, so the
// runner asks for them only where the files' names leave the matter open.

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The patterns run outside any sandbox, so the text that they are matched against is bounded.
const (
	maxOutlinedFile  = 256 << 10
	maxOutlinedTotal = 2 << 20
)

// outlineSpec holds the regular expressions of source.comments, source.main and source.imports.
type outlineSpec struct{ comments, main, imports []string }

// An Outline is what a language's patterns find in one source file.
type Outline struct {
	// CanStart is false if the language has source.main, and the file does not match it.
	CanStart bool

	imported map[string]bool // the words in its imports
}

// Imports reports whether the file seems to import the source file with that name, or the
// directory that holds it.
func (o Outline) Imports(name string) bool {
	for _, module := range []string{Stem(name), path.Base(path.Dir(name))} {
		if parts := words(module); len(parts) > 0 && o.imported[parts[len(parts)-1]] {
			return true
		}
	}
	return false
}

// Stem returns a file's name without its directory and its extension.
func Stem(name string) string { return strings.TrimSuffix(path.Base(name), path.Ext(name)) }

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
	})
}

// Outliner returns a function that outlines a source file's text. Once it has read
// maxOutlinedTotal bytes, every further file can start and imports nothing.
func (p *Profile) Outliner() func(text []byte) Outline {
	comments, main, imports := compileAll(p.outline.comments), compileAll(p.outline.main), compileAll(p.outline.imports)
	total := 0
	return func(text []byte) Outline {
		if total >= maxOutlinedTotal {
			return Outline{CanStart: true}
		}
		if len(text) > maxOutlinedFile {
			// Imports come first, and a main function often last.
			text = slices.Concat(text[:maxOutlinedFile/2], []byte("\n"), text[len(text)-maxOutlinedFile/2:])
		}
		total += len(text)
		for _, comment := range comments {
			text = comment.ReplaceAllLiteral(text, []byte(" "))
		}
		hasMain := slices.ContainsFunc(main, func(pattern *regexp.Regexp) bool { return pattern.Match(text) })
		o := Outline{CanStart: hasMain || main == nil, imported: map[string]bool{}}
		for _, pattern := range imports {
			for _, groups := range pattern.FindAllSubmatch(text, -1) {
				for _, word := range words(string(groups[len(groups)-1])) {
					o.imported[word] = true
				}
			}
		}
		return o
	}
}

// compileAll takes patterns that have passed checkRegexp.
func compileAll(patterns []string) (compiled []*regexp.Regexp) {
	for _, pattern := range patterns {
		compiled = append(compiled, regexp.MustCompile(pattern))
	}
	return compiled
}

// HasMainFunction reports whether a program starts at a function that source.main finds,
// and not at the top of any file, as a script does.
func (p *Profile) HasMainFunction() bool {
	return p.Compiled() && p.outline.main != nil && !p.runsEachFile()
}

// runsEachFile reports whether the compiler makes a file of each source, of which one is run.
func (p *Profile) runsEachFile() bool {
	return slices.ContainsFunc(p.run, func(arg string) bool { return strings.Contains(arg, "{stem}.") })
}

// CompilesTo reports whether the compiler makes a file with the extension of each source.
func (p *Profile) CompilesTo(extension string) bool {
	return slices.ContainsFunc(p.run, func(arg string) bool { return strings.HasSuffix(arg, "{stem}"+extension) })
}

// ClaimsByShebang reports whether a file's first line puts it in this language, although
// its extension is another's.
func (p *Profile) ClaimsByShebang(name string, text []byte) bool {
	line, _, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("\uFEFF")), []byte("\n"))
	return p.claimed != nil && matchesAny(p.shebangs[path.Ext(name)], line)
}

// Disowns reports whether a file's text shows it to be in another language that uses the
// same extension, as Prolog does Perl's.
func (p *Profile) Disowns(text []byte) bool {
	return matchesAny(p.lookalikes, text[:min(len(text), maxOutlinedFile)])
}

func (p *Profile) setShebang(d *document) field {
	return func(key []string, value any) error {
		var patterns []string
		if err := list(&patterns, d.checkRegexp)(key, value); err != nil {
			return err
		}
		if p.shebangs == nil {
			p.shebangs = map[string][]string{}
		}
		extension := key[len(key)-1]
		p.shebangs[extension] = patterns
		return checkExtension(extension)
	}
}

// inheritSyntax drops what doc cannot take from the profile that it extends. A user's
// language with extensions of its own has another syntax, and another interpreter may
// accept what the inherited check would refuse.
func (p *Profile) inheritSyntax(doc *document) {
	source, _ := doc.values["source"].(map[string]any)
	extensions, hasOwn := source["extensions"].([]any)
	sharesOne := slices.ContainsFunc(p.Extensions, func(inherited string) bool { return slices.Contains(extensions, any(inherited)) })
	isAnother := hasOwn && !sharesOne
	if isAnother && doc.file != "" {
		p.outline = outlineSpec{}
	}
	if isAnother || source["run"] != nil {
		p.syntaxCheck = nil
	}
	if hasOwn {
		p.shebangs, p.lookalikes, p.Secondary = nil, nil, false
	}
	// Other commands, settings or limits may refuse the inherited sample with good reason.
	if hasOwn || source["check"] != nil || doc.values["compile"] != nil {
		p.Sample = ""
	}
}
