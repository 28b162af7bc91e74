package toolchain

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"path"
	"slices"
)

// Judge0 says under which of Judge0's language ids the service offers a profile.
type Judge0 struct {
	IDs []int `json:"ids"`
	// Name is the language's in Judge0's list, without a version.
	Name string `json:"name"`
	// SourceFile is the file in which a submission's source code is saved.
	SourceFile string `json:"source_file"`
}

// notBuiltIn has the ids of Judge0 CE and Extra CE whose languages have no built-in
// profile, by the name that a user's profile needs to get them.
var notBuiltIn = map[string]Judge0{
	"assembly":     {[]int{45}, "Assembly", "main.asm"},
	"basic":        {[]int{47}, "Basic", "main.bas"},
	"clang":        {[]int{1, 13, 75, 104, 110}, "C", "main.c"},
	"clang-cpp":    {[]int{2, 14, 76}, "C++", "main.cpp"},
	"clojure":      {[]int{86}, "Clojure", "main.clj"},
	"cobol":        {[]int{77}, "COBOL", "main.cob"},
	"d":            {[]int{56}, "D", "main.d"},
	"dart":         {[]int{90}, "Dart", "main.dart"},
	"elixir":       {[]int{57}, "Elixir", "script.exs"},
	"erlang":       {[]int{58}, "Erlang", "main.erl"},
	"fortran":      {[]int{59}, "Fortran", "main.f90"},
	"fsharp":       {[]int{24, 87}, "F#", "script.fsx"},
	"groovy":       {[]int{88}, "Groovy", "script.groovy"},
	"lisp":         {[]int{55}, "Common Lisp", "script.lisp"},
	"nim":          {[]int{9}, "Nim", "main.nim"},
	"objective-c":  {[]int{79}, "Objective-C", "main.m"},
	"ocaml":        {[]int{65}, "OCaml", "main.ml"},
	"octave":       {[]int{66}, "Octave", "script.m"},
	"prolog":       {[]int{69}, "Prolog", "main.pro"},
	"scala":        {[]int{81, 112}, "Scala", "Main.scala"},
	"swift":        {[]int{83}, "Swift", "Main.swift"},
	"visual-basic": {[]int{20, 84}, "Visual Basic.Net", "Main.vb"},
}

// UsualJudge0 returns the ids that a profile has by its name alone, even one that
// replaces a built-in profile without extending it.
func UsualJudge0() map[string]Judge0 {
	usual := maps.Clone(notBuiltIn)
	for _, p := range builtins() {
		usual[p.Name] = p.Judge0
	}
	return usual
}

// inheritJudge0 drops what doc does not take from the profile that it extends. A
// variant of a language must not take over its ids, and a language with extensions of
// its own is another language.
func (p *Profile) inheritJudge0(doc *document) {
	p.Judge0.IDs = nil
	if source, _ := doc.values["source"].(map[string]any); source["extensions"] != nil {
		p.Judge0 = Judge0{}
	}
}

// settleJudge0 fills in the defaults, once the names of the main file are known.
func (p *Profile) settleJudge0(d *document) error {
	j := &p.Judge0
	if j.IDs == nil {
		return nil
	} else if p.Extensions == nil {
		return d.errorAt([]string{"judge0"}, errors.New("it needs a [source] table"))
	}
	j.Name = cmp.Or(j.Name, p.Name)
	j.SourceFile = cmp.Or(j.SourceFile, p.Entries[0])
	if !slices.Contains(p.Extensions, path.Ext(j.SourceFile)) {
		return d.errorAt([]string{"judge0", "source_file"}, errors.New("it must end in one of source.extensions"))
	}
	return nil
}

func (j *Judge0) setIDs(_ []string, value any) error {
	errNoIDs := errors.New("write a list of numbers from 1, such as [54, 105]")
	items, ok := value.([]any)
	if !ok {
		return errNoIDs
	}
	for _, item := range items {
		switch id, _ := item.(int64); {
		case id < 1 || id > math.MaxInt32:
			return errNoIDs
		case id == 43 || id == 44 || id == 89:
			return errors.New("43, 44 and 89 are no languages: the profile bash runs them")
		default:
			j.IDs = append(j.IDs, int(id))
		}
	}
	return nil
}

func (j *Judge0) setSourceFile(key []string, value any) error {
	return scalar(&j.SourceFile, func(name string) (string, error) { return path.Clean(name), checkBoxName(name) })(key, value)
}
