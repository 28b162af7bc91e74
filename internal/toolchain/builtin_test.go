package toolchain

import (
	"maps"
	"strings"
	"testing"
)

// ownLanguage is the text of a language that extends nothing.
func ownLanguage(extensions string) string {
	return "source.run = ['x']\nsource.extensions = [" + extensions + "]\n"
}

// loadOwn saves text among the user's profiles, and loads it.
func loadOwn(t *testing.T, name, text string) *Profile {
	t.Helper()
	write(t, userDir()+"/"+name+suffix, text)
	return load(t, name)
}

func TestWhichBuiltInLanguagesTakeMacros(t *testing.T) {
	ownDir(t)
	for name, want := range map[string]bool{"c": true, "cpp": true, "go": false, "java": false, "rust": false, "typescript": false} {
		if load(t, name).TakesMacros() != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

func TestMacrosGoByTheFirstExtensionUnlessSet(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       bool
	}{
		{"own", "extends = 'java'", false},
		{"own", ownLanguage("'.java'"), false},
		{"java", ownLanguage("'.java'"), false},
		{"own", ownLanguage("'.F90'"), true},
		{"own", ownLanguage("'.scala', '.java'"), true},
		{"own", "extends = 'java'\nsource.extensions = ['.kt']", false},
		{"own", "extends = 'c'\nsource.extensions = ['.rs']", false},
		{"own", "extends = 'java'\ncompile.macros = true", true},
		{"own", "extends = 'parent'\nsource.extensions = ['.c']", false},
	} {
		ownDir(t)
		loadOwn(t, "parent", "extends = 'c'\ncompile.macros = false")
		if loadOwn(t, c.name, c.text).TakesMacros() != c.want {
			t.Errorf("%s, %q: want %v", c.name, c.text, c.want)
		}
	}
}

func TestSharingVariablesGoesByTheFirstExtensionUnlessSet(t *testing.T) {
	ownDir(t)
	equal(t, []bool{load(t, "go").SharesEnv(), load(t, "javascript").SharesEnv()}, []bool{true, false})
	for _, c := range []struct {
		name, text string
		want       bool
	}{
		{"go", "extends = 'go'", true},
		{"go", ownLanguage("'.go'"), true},
		{"go", "extends = 'go'\nworkspace.share_env = false", false},
		{"variant", "extends = 'go'", true},
		{"variant", ownLanguage("'.go'"), true},
		{"variant", "extends = 'go'\nsource.extensions = ['.x']", true},
		{"variant", "extends = 'bash'\nworkspace.share_env = true", true},
		{"go", ownLanguage("'.x'"), false},
		{"go", "", false},
	} {
		ownDir(t)
		if loadOwn(t, c.name, c.text).SharesEnv() != c.want {
			t.Errorf("%s, %q: want %v", c.name, c.text, c.want)
		}
	}
}

func TestIncludeFlagsGoByTheFirstExtensionUnlessSet(t *testing.T) {
	ownDir(t)
	for _, extension := range []string{".c", ".C", ".cc", ".cpp", ".CPP", ".cxx"} {
		equal(t, IncludeFlags(extension), []string{"-I."})
	}
	for _, c := range []struct {
		text, extension string
		want            []string
	}{
		{"", ".py", nil},
		{"", "", nil},
		{ownLanguage("'.cpp', '.x'"), ".x", []string{"-I."}},
		{ownLanguage("'.x', '.cpp'"), ".cpp", nil},
		{"extends = 'cpp'\nsource.extensions = ['.x']", ".x", []string{"-I."}},
		{ownLanguage("'.x'") + "compile.include_flags = ['-i', '.']", ".x", []string{"-i", "."}},
		{"extends = 'cpp'\ncompile.include_flags = []", ".cpp", nil},
	} {
		loadOwn(t, "cpp", c.text)
		equal(t, IncludeFlags(c.extension), c.want)
	}
}

func TestImportsAddToTheBuiltInOnes(t *testing.T) {
	ownDir(t)
	loadOwn(t, "python", ownLanguage("'.py'")) // hides the built-in one from List
	want := map[string][]string{"NODE_PATH": {"node_modules", "."}, "PYTHONPATH": {"."}, "RUBYLIB": {"."}}
	for _, name := range []string{"bash", "python"} {
		paths, env := load(t, name).Imports()
		equal(t, paths, want)
		equal(t, env, map[string]string{"PYTHONDONTWRITEBYTECODE": "1"})
	}
	paths, _ := loadOwn(t, "own", "workspace.import_paths = { PERL5LIB = ['lib'], PYTHONPATH = ['src'], RUBYLIB = [] }").Imports()
	maps.Copy(want, map[string][]string{"PERL5LIB": {"lib"}, "PYTHONPATH": {"src"}})
	delete(want, "RUBYLIB")
	equal(t, paths, want)
}

func TestListForFindsWhatListDoes(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	for _, p := range builtins() {
		for _, extension := range p.Extensions {
			for _, spelling := range []string{extension, strings.ToUpper(extension)} {
				few, err := ListFor(spelling)
				got, want := LanguageOf(spelling, few), LanguageOf(spelling, builtins())
				if err != nil || len(few) == len(builtins()) || (got == nil) != (want == nil) || got != nil && got.Name != want.Name {
					t.Errorf("%s: got %v among %d profiles, %v; want %v", spelling, got, len(few), err, want)
				}
			}
		}
	}
}

func TestWhatIsInheritedOfTheSyntax(t *testing.T) {
	for _, c := range []struct {
		text            string
		checks, hasMain bool
	}{
		{"tools.python = ['pypy3']", true, true},
		{"source.extensions = ['.pyw', '.py']", true, true},
		{"source.run = ['sage', '{entry}']", false, true},
		{"source.extensions = ['.hy']", false, false},
	} {
		ownDir(t)
		p := loadOwn(t, "own", "extends = 'python'\n"+c.text)
		equal(t, []any{c.text, p.syntaxCheck != nil, p.outline.main != nil}, []any{c.text, c.checks, c.hasMain})
	}
	variant := loadOwn(t, "variant", "extends = 'python2'")
	equal(t, variant.ClaimsByShebang("a.py", []byte("#!/usr/bin/python2")), false)
}

// jaild offers, and the runner detects, only profiles that have extensions.
func TestExecutableIsInNoListOfLanguages(t *testing.T) {
	ownDir(t)
	p := load(t, "executable")
	equal(t, []bool{p.IsExecutable(), p.Extensions == nil}, []bool{true, true})
}

func TestOutlinesAreBounded(t *testing.T) {
	ownDir(t)
	outline := load(t, "java").Outliner()
	long := []byte(strings.Repeat("int a;\n", maxOutlinedFile))
	equal(t, outline(append(long, "void main("...)).CanStart, true)
	// If these matched nothing, every later match would read the rest of the text again.
	for _, unclosed := range []string{"/* void main(", `" void main(`} {
		equal(t, outline([]byte(unclosed)).CanStart, false)
	}
	for range maxOutlinedTotal/maxOutlinedFile - 1 {
		equal(t, outline(long).CanStart, false)
	}
	equal(t, outline(long).CanStart, true)
}
