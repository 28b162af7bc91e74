package toolchain

import (
	"bytes"
	"cmp"
	"embed"
	"maps"
	"slices"
	"strings"
	"sync"
)

//go:embed builtin/*.toml
var builtinFiles embed.FS

// builtins returns the built-in profiles, including any that a user's file of the
// same name hides from [List].
var builtins = sync.OnceValue(func() (all []*Profile) {
	for _, name := range slices.Sorted(maps.Keys(builtinLoaders())) {
		all = append(all, builtinLoaders()[name]())
	}
	return all
})

// builtinLoaders holds, by name, a function that parses a built-in profile once.
var builtinLoaders = sync.OnceValue(func() map[string]func() *Profile {
	loaders := map[string]func() *Profile{}
	entries, _ := builtinFiles.ReadDir("builtin") // an embedded directory is always readable
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), suffix)
		loaders[name] = sync.OnceValue(func() *Profile {
			// TestEveryBuiltInProfileLoads rules out both errors.
			doc, _ := openBuiltin(name)
			p, _ := merge(doc)
			return p
		})
	}
	return loaders
})

// builtinMentions reports whether a built-in profile's text has one of the extensions,
// in quotes. Otherwise it claims none of them.
func builtinMentions(name string, extensions []string) bool {
	text, _ := builtinFiles.ReadFile("builtin/" + name + suffix) // nil for any other name
	return slices.ContainsFunc(extensions, func(extension string) bool {
		return bytes.Contains(text, []byte(`"`+extension+`"`)) || bytes.Contains(text, []byte(`"`+strings.ToLower(extension)+`"`))
	})
}

func openBuiltin(name string) (*document, error) {
	text, err := builtinFiles.ReadFile("builtin/" + name + suffix)
	if err != nil {
		return nil, err
	}
	return parse(name, "", text)
}

// builtinsAnd returns the built-in profiles, and then own unless it is nil.
func builtinsAnd(own *Profile) []*Profile {
	if own == nil {
		return builtins()
	}
	return append(slices.Clip(builtins()), own)
}

// defaults returns the built-in profile that claims p's first extension, or an empty
// one. It supplies the optional keys that p leaves unset, so that a profile for
// .java files gets no macros even if it extends nothing.
func (p *Profile) defaults() *Profile {
	if p.Extensions == nil {
		return &Profile{}
	}
	var candidates []*Profile
	for name, load := range builtinLoaders() {
		if builtinMentions(name, p.Extensions[:1]) {
			candidates = append(candidates, load())
		}
	}
	return cmp.Or(LanguageOf(p.Extensions[0], candidates), &Profile{})
}

// TakesMacros reports whether the language's compiler understands -D and -U.
func (p *Profile) TakesMacros() bool { return *cmp.Or(p.macros, p.defaults().macros, new(true)) }

// SharesEnv reports whether every command in a workspace gets the profile's variables.
func (p *Profile) SharesEnv() bool { return *cmp.Or(p.shareEnv, p.defaults().shareEnv, new(false)) }

// IncludeFlags returns the flags with which the compiler of files with the
// extension finds a header in /box. They are nil if the language has no headers.
func IncludeFlags(extension string) []string {
	known, _ := ListFor(extension) // the compile reports a profile that it needs and cannot read
	p := cmp.Or(LanguageOf(extension, known), &Profile{})
	return slices.Clone(*cmp.Or(p.includeFlags, p.defaults().includeFlags, new([]string)))
}

// Imports says how code in the language finds the modules of a project. paths maps
// the variables that are search paths to directories within the project, and env
// holds any others. Those of the built-in profiles are among them, because the code
// may start a program in another language.
func (p *Profile) Imports() (paths map[string][]string, env map[string]string) {
	paths, env = map[string][]string{}, map[string]string{}
	for _, each := range builtinsAnd(p) {
		maps.Copy(paths, each.importPaths)
		maps.Copy(env, each.importEnv)
	}
	maps.DeleteFunc(paths, func(_ string, dirs []string) bool { return dirs == nil })
	return paths, env
}
