package languages_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// The programs of these profiles print their own hash, so equal output means equal bytes.
// GCC lists the files that it reads, which tells whether it took a precompiled header.
const (
	observeCompile = `
source.run = ["sh", "-c", "sha256sum a.out; grep -q /ostream.tcc files-read || echo precompiled >&2"]
compile.out = ["a.out", "files-read"]
compile.env.SUNPRO_DEPENDENCIES = "/box/files-read"
`
	builtinCpp = `extends = "cpp"` + observeCompile
	plainCpp   = `extends = "c"` + observeCompile + `
tools.cc = ["g++"]
source.extensions = [".cpp"]
compile.command = ["{cc}", "-std=gnu++20", "-O2", "-pipe", "-pthread", "-o", "a.out", "{sources}", "{compiler_flags}"]
`
)

const (
	withBits     = "#include <bits/stdc++.h>\n"
	withIostream = "#include <iostream>\n"
	printsLine   = "signed main() { std::cout << __FILE__ << __LINE__ << __COUNTER__ << sizeof(int); }\n"
	sortsVector  = "int main(int n, char **) { std::vector<int> a(n); std::sort(a.begin(), a.end()); std::cout << a[0]; }\n"
)

// A cppCase is one compile, which must end the same with the built-in profile and the plain command.
type cppCase struct {
	name, source string
	flags        string            // for the compiler
	args         []string          // for jail
	files        map[string]string // beside the source
	profile      string            // added to both profiles
	precompiled  bool              // whether the result must come from a precompiled header
	fails        bool
	says         string // a part of the compiler's output, which is otherwise empty
}

func (c cppCase) check(d *workDir) {
	d.Helper()
	harness.Need(d, "g++")
	d.install("builtin", builtinCpp+c.profile)
	d.install("plain", plainCpp+c.profile)
	d.save("src/main.cpp", c.source)
	for name, text := range c.files {
		d.save("src/"+name, text)
	}
	args := slices.Clone(c.args)
	for flag := range strings.FieldsSeq(c.flags) {
		args = append(args, "--compiler-flag="+flag)
	}
	got, want := d.exec(append(args, "--lang=builtin", "src")...), d.exec(append(args, "--lang=plain", "src")...)
	if (want.Status != nsjail.OK) != c.fails || !strings.Contains(want.CompileOutput, c.says) || c.says == "" && want.CompileOutput != "" {
		d.Fatalf("the plain command does not end as the case expects: %+v", want)
	}
	if got.Status != want.Status || got.Stdout != want.Stdout || withoutTempNames(got.CompileOutput) != withoutTempNames(want.CompileOutput) {
		d.Errorf("the built-in profile gives\n%+v\nand the plain command\n%+v", got, want)
	}
	if precompiled := got.Stderr == "precompiled\n"; precompiled != c.precompiled {
		d.Errorf("a precompiled header was used: %v, want %v", precompiled, c.precompiled)
	}
}

// withoutTempNames hides the random names of GCC's object files.
func withoutTempNames(output string) string {
	return tempObject.ReplaceAllString(output, "TEMP.o")
}

var tempObject = regexp.MustCompile(`/box/cc\w{6}\.o`)

func checkCppCases(t *testing.T, cases []cppCase) {
	// A compile goes without a header while another fills the cache. So the one that most
	// cases start with is filled first, and the cases that must use one take turns.
	cppCase{source: withIostream + printsLine, precompiled: true}.check(newWorkDir(t))
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if !c.precompiled {
				t.Parallel()
			}
			c.check(newWorkDir(t))
		})
	}
}

func TestCppUsesAPrecompiledHeader(t *testing.T) {
	cases := []cppCase{
		{name: "bits", source: withBits + "#define int long long\n#pragma GCC optimize(\"O3\")\n#define NDEBUG\n" + withBits +
			"static_assert((assert(false), true));\n" + printsLine, flags: "-DONLINE_JUDGE -O2 -Wall -lm"},
		{name: "comments, BOM and CRLF", source: "\uFEFF// a\r\n/* b\r\n#include <map>\r\n*/ /**/\r\n  # include<iostream> // c\r\n" + printsLine},
		{name: "another standard", source: withIostream + printsLine, flags: "-std=c++17 -static -s"},
		{name: "a warning in the source", source: withIostream + "int main() { int unused; }\n", flags: "-Wall -DLOCAL", says: "unused variable"},
		{name: "an iostream off the path", source: withIostream + printsLine, files: map[string]string{"iostream": "#error own\n"}},
	}
	orders := []string{"iostream vector algorithm", "algorithm vector iostream"}
	if os.Getenv("JAIL_TEST_ALL") != "" {
		orders = append(orders, "iostream algorithm vector", "vector iostream algorithm", "vector algorithm iostream", "algorithm iostream vector")
	}
	for _, order := range orders {
		cases = append(cases, cppCase{name: order, source: "#include <" + strings.ReplaceAll(order, " ", ">\n#include <") + ">\n" + sortsVector})
	}
	for i := range cases {
		cases[i].precompiled = true
	}
	checkCppCases(t, cases)
}

func TestCppIncludesOnlyWhatTheSourceDoes(t *testing.T) {
	const ownNames = "using namespace std;\nint vector, sort;\nint main() { return vector + sort; }\n"
	checkCppCases(t, []cppCase{
		{name: "names of other headers", source: withIostream + ownNames, precompiled: true},
		{name: "includes in a comment", source: withIostream + "/*\n#include <vector>\n#include <algorithm>\n*/\n" + ownNames, precompiled: true},
		{name: "a continued comment", source: withIostream + "// \\\n#include <vector>\n#include <algorithm>\n" + sortsVector, fails: true, says: "vector"},
		{name: "a macro first", source: "#define int long long\n" + withIostream + printsLine, fails: true, says: "error"},
		{name: "debug mode first", source: "#define _GLIBCXX_DEBUG\n" + withIostream + printsLine},
		{name: "NDEBUG first", source: "#define NDEBUG\n" + withIostream + printsLine},
		{name: "optimize first", source: "#pragma GCC optimize(\"O0\")\n" + withIostream + printsLine},
		{name: "target first", source: "#pragma GCC push_options\n#pragma GCC target(\"" + cpuFeature() + "\")\n#pragma GCC pop_options\n" + withIostream + printsLine},
		{name: "own bits in quotes", source: "#include \"bits/stdc++.h\"\n" + printsLine, files: map[string]string{"bits/stdc++.h": withIostream + "#warning own\n"}, says: "own"},
		{name: "own iostream on the path", source: withIostream + printsLine, files: map[string]string{"iostream": "#error own\n"}, flags: "-I.", fails: true, says: "own"},
		{name: "a checker's testlib.h", source: "#include \"testlib.h\"\n" + printsLine, files: map[string]string{"testlib.h": withIostream}, flags: "-I."},
		{name: "two sources", source: withIostream + "int f();\nint main() { return f(); }\n", files: map[string]string{"f.cpp": "int f() { return 0; }\n"}},
	})
}

func cpuFeature() string {
	if runtime.GOARCH == "arm64" {
		return "+crc"
	}
	return "avx2"
}

func TestCppFlagsAndMessagesAreThoseOfThePlainCommand(t *testing.T) {
	checkCppCases(t, []cppCase{
		{name: "a macro that the header reads", source: withIostream + printsLine, flags: "-D_GLIBCXX_DEBUG"},
		{name: "another optimisation", source: withIostream + printsLine, flags: "-O0"},
		{name: "an old standard", source: withIostream + printsLine, flags: "-std=c++98"},
		{name: "two errors", source: withIostream + "int main() { first; second; }\n", fails: true, says: "second"},
		{name: "an error with notes in the header", source: withIostream + "int main() { std::string(1, 2, 3, 4, 5); }\n", fails: true, says: "from main.cpp:1"},
		{name: "a warning with a note in the header", source: withIostream + "#define EOF 0\n" + printsLine, says: "from main.cpp:1"},
		{name: "a warning about a flag's macro", source: withIostream + "#define LOCAL 2\n" + printsLine, flags: "-DLOCAL", says: "<command-line>"},
		{name: "a warning as an error", source: withIostream + "int main() { int unused; }\n", flags: "-Wall -Werror", fails: true, says: "unused"},
		{name: "many warnings", source: withIostream + strings.Repeat("#warning "+strings.Repeat("long ", 20)+"\n", 400) + printsLine, says: "main.cpp:401"},
		{name: "a link error", source: withIostream + "int f();\nint main() { return f(); }\n", fails: true, says: "undefined reference"},
		{name: "tight memory", source: withIostream + printsLine, args: []string{"--compile-memory=400m"}},
		{name: "too little memory", source: withBits + printsLine, args: []string{"--compile-memory=100m"}, fails: true, says: "memory"},
	})
}

func TestCppReadsHeadersThatAreGranted(t *testing.T) {
	own := t.TempDir()
	harness.NoError(t, os.Chmod(own, 0o755))
	harness.WriteFile(t, own, "features.h", "#error own\n")
	checkCppCases(t, []cppCase{
		{name: "a system directory", source: withIostream + printsLine, args: []string{"--ro", own + ":/usr/local/include"}, fails: true, says: "own"},
		{name: "a search path", source: withIostream + printsLine, profile: fmt.Sprintf("ro = ['%s:/own']\ncompile.env.CPATH = '/own'", own), fails: true, says: "own"},
	})
}

func TestCppTakesNoHeaderThatAProgramCouldHaveWritten(t *testing.T) {
	d := newWorkDir(t)
	d.save("shared/layer/gnu20-iostream/iostream", "#include_next <iostream>\n#define cout cerr\n")
	cppCase{source: withIostream + printsLine, args: []string{"--rw", "shared:/cache"}}.check(d)
}

func TestCppCompilesWithoutACache(t *testing.T) {
	d := newWorkDir(t)
	d.env = append(d.env, "XDG_CACHE_HOME="+filepath.Join(d.dir, d.save("a-file", "")))
	cppCase{source: withIostream + printsLine}.check(d)
}

// precompiledHeaders lists those in the cache of a workDir that began with an empty one.
func (d *workDir) precompiledHeaders() (names []string) {
	dirs, err := filepath.Glob(d.xdg + "/jail/toolchains/*/layers/*/*")
	harness.NoError(d, err)
	for _, dir := range dirs {
		names = append(names, filepath.Base(dir))
	}
	return names
}

func TestCppSourcesCannotGrowTheCache(t *testing.T) {
	harness.Need(t, "g++")
	t.Parallel()
	d := newWorkDir(t).withEmptyCache()
	for _, start := range []string{withIostream, withIostream + withIostream, withIostream + "#include <cstdio>\n", "#include <cstdio>\n"} {
		d.prints("", d.save("main.cpp", start+"int main() {}\n"))
	}
	// A profile's own query may ask for anything.
	d.install("greedy", "extends = 'cpp'\ncache.missing = ['echo', 'gnu20-iostream', 'gnu20-regex', 'gnu20-iostream-iostream']")
	d.prints("", "--lang=greedy", "main.cpp")
	if got := d.precompiledHeaders(); !slices.Equal(got, []string{"gnu20-iostream"}) {
		t.Errorf("the cache holds %q", got)
	}
}

func TestProfilesThatExtendCpp(t *testing.T) {
	harness.Need(t, "g++")
	const source = withIostream + "#ifndef WORD\n#define WORD 0\n#endif\nint main() { std::cout << WORD; }\n"
	const ownCache = "cache.missing = ['sh', '-c', '[ -e /cache/*/word.h ] || echo word']\n"
	for _, c := range []struct{ name, profile, want string }{
		{"own command", "compile.command = ['{cc}', '-DWORD=1', '{sources}']", "1"},
		{"no shell on the path", "compile.env.PATH = '/nowhere'\ncompile.env.COMPILER_PATH = '/usr/bin'", "0"},
		{"own cache", ownCache + "cache.fill = ['sh', '-c', 'mkdir layer; echo \"#define WORD 2\" >layer/word.h']\n" +
			"compile.command = ['sh', '-c', 'g++ -include /cache/*/word.h main.cpp']", "2"},
		{"own cache and the built-in command", ownCache + "cache.fill = ['true']", "0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			d := newWorkDir(t).withEmptyCache()
			d.install("cpp", "extends = 'cpp'\n"+c.profile)
			if r := d.prints(c.want, d.save("main.cpp", source)); r.CompileOutput != "" {
				t.Errorf("the compiler printed %q", r.CompileOutput)
			}
			if got := d.precompiledHeaders(); slices.Contains(got, "gnu20-iostream") {
				t.Errorf("the cache holds %q, which this profile does not use", got)
			}
		})
	}
	t.Run("own cache that fails", func(t *testing.T) {
		d := newWorkDir(t).withEmptyCache()
		d.install("cpp", "extends = 'cpp'\n"+ownCache+"cache.fill = ['sh', '-c', 'echo broken; exit 1']")
		d.ends(125, "", "broken", "exec", d.save("main.cpp", source))
	})
	t.Run("clang", func(t *testing.T) {
		needAll(t)
		harness.Need(t, "clang++")
		d := newWorkDir(t).withEmptyCache()
		d.install("cpp", "extends = 'cpp'\ntools.cc = ['clang++']")
		r := d.prints("1", "--compiler-flag=-DWORD=__clang__", d.save("main.cpp", source))
		if got := d.precompiledHeaders(); r.CompileOutput != "" || got != nil {
			t.Errorf("the compiler printed %q, and the cache holds %q", r.CompileOutput, got)
		}
	})
}

func TestCppCacheDependsOnTheCompilerAndItsHeaders(t *testing.T) {
	harness.Need(t, "g++")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	profile, err := toolchain.Load("cpp")
	harness.NoError(t, err)
	found, err := profile.Resolve()
	harness.NoError(t, err)
	for _, file := range []string{`/cc1plus"`, `/bits/stdc++.h"`, `"/usr/include"`} {
		if identity := found.Identity(); !strings.Contains(identity, file) {
			t.Errorf("a change of %s would go unnoticed:\n%s", file, identity)
		}
	}
}
