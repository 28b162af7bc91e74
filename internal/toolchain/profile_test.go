package toolchain

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
)

func write(t testing.TB, name, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o755)); err != nil {
		t.Fatal(err)
	}
	return name
}

// ownDir gives the test a directory of user's profiles.
func ownDir(t *testing.T) string {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	return userDir()
}

func load(t *testing.T, name string) *Profile {
	t.Helper()
	p, err := Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func resolve(t *testing.T, name string) (*Profile, *Resolved) {
	t.Helper()
	p := load(t, name)
	r, err := p.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	return p, r
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestEveryBuiltInProfileLoads(t *testing.T) {
	ownDir(t)
	list, err := List()
	if err != nil {
		t.Fatal(err)
	}
	claims := map[string]string{}
	for _, p := range list {
		if p.Description == "" {
			t.Errorf("%s has no description", p.Name)
		}
		// The same text is checked more closely as a user's file.
		load(t, "builtin/"+p.Name+suffix)
		for _, extension := range p.claimed {
			if !p.Claims(extension) {
				continue
			}
			if claims[extension] != "" {
				t.Errorf("%s and %s both claim %s", claims[extension], p.Name, extension)
			}
			claims[extension] = p.Name
		}
	}
	for extension, name := range map[string]string{
		".c": "c", ".cpp": "cpp", ".go": "go", ".rs": "rust", ".java": "java", ".py": "python",
		".js": "javascript", ".sh": "bash", ".wasm": "wasm", ".rb": "ruby", ".php": "php", ".ts": "typescript",
		".c++": "cpp", ".py3": "python", ".py2": "python2", ".bash": "bash",
	} {
		equal(t, claims[extension], name)
	}
}

// version1 uses every key of version 1. Later releases must read it unchanged.
const version1 = `version = 1
description = "all keys"
extends = "./base.toml"
package = "dash"
requires = ["/no/such/file", "/bin/s*"]
command = ["{shell}", "-c", """
echo ${HOME} {{entry}}
"""]
version_command = ["{shell}", "--version"]
ro = ["data:/data"]
ro_optional = ["/no/such/folder", "/usr/share"]
rw = ["/var/tmp"]
tmpfs = ["/scratch:1m"]
allow_hosts = ["*.example.org:443"]
pass_env = ["PASSED", "UNSET_ON_THE_HOST"]
seccomp = "strict"
[tools]
shell = ["no-such-shell", "/bin/sh"]
[env]
HEAP = "{heap_mb} of {memory_mb} on {cpus}"
[limits]
timeout = 1.5
cpu_time = "1s"
memory = "256m"
stack = "1m"
disk = "2m"
output = 100
cpus = 0.5
pids = 7
open_files = "unlimited"
[source]
extensions = [".x"]
entry = ["start.x"]
binary = true
run = ["{stem}"]
out_of_memory = ["^full$"]
[compile]
command = ["cc", "{compiler_flags}", "{entry}", "{sources}"]
out = ["out"]
env = { A = "b" }
limits = { memory = "2g" }
[cache]
missing = ["true"]
fill = ["true", "{missing}"]
`

func TestVersion1HoweverItIsSaved(t *testing.T) {
	t.Setenv("PASSED", "{heap_mb}")
	for name, text := range map[string]string{
		"plain": version1, "-größe 1": "\uFEFF" + strings.ReplaceAll(version1, "\n", "\r\n"),
	} {
		dir := t.TempDir()
		write(t, dir+"/base.toml", "allow_hosts = ['example.com']\nenv = { KEPT = 1, HEAP = 'replaced' }\nlimits.pids = 9")
		p, r := resolve(t, write(t, dir+"/"+name+".toml", text))
		equal(t, []any{p.Name, p.Description, p.Extensions, p.Entries, p.Binary}, []any{name, "all keys", []string{".x"}, []string{"start.x"}, true})
		equal(t, r.Command.Config(nsjail.Config{}), nsjail.Config{
			Binds: []nsjail.Bind{{Source: dir + "/data", Target: "/data"}, {Source: "/usr/share"}, {Source: "/var/tmp", Writable: true}},
			Tmpfs: []nsjail.Tmpfs{{Target: "/scratch", Size: 1 << 20}}, Disk: 2 << 20,
			AllowHosts: []string{"example.com", "*.example.org:443"}, Seccomp: seccomp.Strict(),
		})
		equal(t, r.Command.Cmd(nsjail.Cmd{Args: []string{"{entry}"}}, Inputs{}), nsjail.Cmd{
			Args: []string{"/bin/sh", "-c", "echo ${HOME} {entry}\n", "{entry}"},
			Env:  []string{"HEAP=192 of 256 on 1", "KEPT=1", "PASSED={heap_mb}"},
			Limits: nsjail.Limits{
				WallTime: 1500 * time.Millisecond, CPUTime: time.Second, Memory: 256 << 20, Stack: 1 << 20,
				Output: 100, CPUs: 0.5, Pids: 7, OpenFiles: nsjail.Unlimited,
			},
		})
		// The compiler has no part in what the program may write, reach or know.
		equal(t, r.Compile.Cmd(nsjail.Cmd{}, Inputs{Entry: "{cpus}.x", Sources: []string{"a b", "c"}}), nsjail.Cmd{
			Args: []string{"cc", "{cpus}.x", "a b", "c"}, Env: []string{"A=b"},
			Limits: nsjail.Limits{WallTime: 30 * time.Second, Memory: 2 << 30, Output: 1 << 20},
		})
		equal(t, r.Compile.Config(nsjail.Config{}), nsjail.Config{
			Binds: []nsjail.Bind{{Source: dir + "/data", Target: "/data"}, {Source: "/usr/share"}},
			Tmpfs: []nsjail.Tmpfs{{Target: "/scratch", Size: 1 << 20}},
		})
		equal(t, r.Cache.Fill.Config(nsjail.Config{}), nsjail.Config{Disk: 1 << 30})
	}
}

// version1Additions uses the optional keys that version 1 has beyond those of
// version1. Later releases must read it unchanged too.
const version1Additions = `extends = "c"
image = "gcc:14"
cow = ["/srv/project:/work"]
[live_env]
FLUSH = "{libstdbuf} {jvm_heap_mb}"
[source]
stack_trace = ['\n#\d+ ']
crash = ["^oops"]
crash_exit_code = 3
check = ["{cc}", "-fsyntax-only", "{entry}", "{entry_class}"]
comments = ['#.*']
main = ['^start']
imports = ['use (\w+)']
shebang.".h" = ['^#!.*tcc']
secondary = true
lookalikes = ['@interface']
sample = "int main() {}"
[compile]
macros = false
include_flags = ["-i", "."]
several_mains = ["two mains"]
[workspace]
share_env = true
import_paths = { MODULES = ["lib", "."] }
import_env = { QUIET = 1 }
[judge0]
ids = [75, 1000]
name = "Old C"
source_file = "prog.c"
[cache]
fill = ["true"]
warm = ["all"]
optional = true
for_programs = true
for_commands = true
depends = ["/usr/include/*.h", "{cc}/../../lib"]
`

func TestVersion1Additions(t *testing.T) {
	ownDir(t)
	p := loadOwn(t, "c", version1Additions)
	equal(t, p.binds[len(p.binds)-1].Bind, nsjail.Bind{Source: "/srv/project", Target: "/work", CopyOnWrite: true})
	equal(t, string(CutStackTrace(p, []byte("oops\n#0 main"))), "oops")
	equal(t, []bool{Crashed(p, 3, []byte("oops")), Crashed(p, 1, []byte("oops"))}, []bool{true, false})
	equal(t, []bool{p.TakesMacros(), p.SharesEnv(), SeveralMains("c", "two mains")}, []bool{false, true, true})
	equal(t, IncludeFlags(".c"), []string{"-i", "."})
	outline := p.Outliner()([]byte("start\nuse a # use b"))
	equal(t, []bool{outline.CanStart, outline.Imports("lib/a.c"), outline.Imports("b.c")}, []bool{true, true, false})
	equal(t, []bool{p.ClaimsByShebang("a.h", []byte("#!/bin/tcc")), p.ClaimsByShebang("a.h", []byte("\n#!/bin/tcc"))}, []bool{true, false})
	equal(t, []any{p.Secondary, p.Sample, p.Disowns([]byte("@interface A")), p.Disowns([]byte("int a;"))}, []any{true, "int main() {}", true, false})
	equal(t, p.Judge0, Judge0{IDs: []int{75, 1000}, Name: "Old C", SourceFile: "prog.c"})
	paths, env := p.Imports()
	equal(t, []any{paths["MODULES"], env["QUIET"]}, []any{[]string{"lib", "."}, "1"})
}

// A key that the frozen profiles lack could be changed without any test failing.
func TestVersion1HasEveryKey(t *testing.T) {
	used := map[string]bool{}
	var collect func(prefix string, values map[string]any)
	collect = func(prefix string, values map[string]any) {
		for name, value := range values {
			used[prefix+name] = true
			inner, _ := value.(map[string]any)
			collect(prefix+name+".", inner)
		}
	}
	for _, text := range []string{version1, version1Additions} {
		d, err := parse("all", "/all.toml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		collect("", d.values)
	}
	var check func(prefix string, keys table)
	check = func(prefix string, keys table) {
		for name, target := range keys {
			if !used[prefix+name] && name != "*" {
				t.Errorf("%s%s is missing", prefix, name)
			} else if inner, ok := target.(table); ok && prefix+name != "compile.limits" { // the same table as limits
				check(prefix+name+".", inner)
			}
		}
	}
	check("", new(Profile).keys(nil))
}

func TestNewExtensionsGetTheirOwnEntry(t *testing.T) {
	ownDir(t)
	for extensions, want := range map[string][]string{"'.sage'": {"main.sage"}, "'.pyw', '.py'": {"main.py", "__main__.py"}} {
		p, err := Load(write(t, t.TempDir()+"/p.toml", "extends = 'python'\nsource.extensions = ["+extensions+"]"))
		if err != nil {
			t.Fatal(err)
		}
		equal(t, p.Entries, want)
	}
}

func TestTheCallerOverridesTheProfile(t *testing.T) {
	_, r := resolve(t, write(t, t.TempDir()+"/p.toml", `ro = ["/usr/share:/a", "/usr/lib:/b"]
seccomp = "strict"
allow_hosts = ["example.org"]
env.HEAP = "{heap_mb}"
limits = { memory = "64m", pids = 5, disk = "1m" }`))
	base := nsjail.Config{Binds: []nsjail.Bind{{Source: "/x", Target: "/a/"}}, Disk: 5, Seccomp: seccomp.Default(), AllowHosts: []string{"example.com"}}
	equal(t, r.Command.Config(base), nsjail.Config{
		Binds: []nsjail.Bind{{Source: "/usr/lib", Target: "/b"}, {Source: "/x", Target: "/a/"}},
		Disk:  5, Seccomp: seccomp.Default(), AllowHosts: []string{"example.org", "example.com"},
	})
	cmd := r.Command.Cmd(nsjail.Cmd{Env: []string{"A=1"}, Limits: nsjail.Limits{Memory: nsjail.Unlimited}}, Inputs{})
	equal(t, cmd, nsjail.Cmd{Env: []string{"A=1"}, Limits: nsjail.Limits{Memory: nsjail.Unlimited, Pids: 5}})
}

func TestErrorsSayWhereAndWhat(t *testing.T) {
	ownDir(t)
	for text, want := range map[string]string{
		"\n\nallow_host = []":                      `:3: allow_host: there is no such key: the nearest is "allow_hosts"`,
		"\uFEFF[limits]\r\n\r\nmemroy = '1g'":      `:3: limits.memroy: there is no such key: the nearest is "memory"`,
		"#\n[limit]\nmemory = '1g'":                `:2: limit: there is no such key: the nearest is "limits"`,
		"#\ncompile.limits = { cpu-time = 1 }":     `:2: compile.limits.cpu-time: there is no such key: the nearest is "cpu_time"`,
		"memory = '1g'":                            ":1: memory: there is no such key here: it belongs under [limits]",
		"[limits]\nro = []":                        ":2: limits.ro: there is no such key here: move it above",
		"[limits]\npids = 1\nmemory = 256":         ":3: limits.memory: that is 256 bytes",
		"[limits]\ntimeout = 'soon'":               ":2: limits.timeout: write a time",
		"[limits]\npids = 0":                       ":2: limits.pids: it must be above zero",
		"limits = 3":                               ":1: limits: write a table",
		"\nro = '/usr'":                            ":2: ro: write a list",
		"ro = ['']":                                ":1: ro: \"\": the path is empty",
		"\nallow_hosts = ['https://example.org/']": ":2: allow_hosts: ",
		"tmpfs = ['here']":                         ":1: tmpfs: \"here\": write PATH",
		"pass_env = ['A=b']":                       ":1: pass_env: ",
		"seccomp = 'stritc'":                       `the nearest is "strict"`,
		"\nextends = 'pyhton'":                     `:2: extends: unknown profile "pyhton": the nearest is "python"`,
		"extends = './p.toml'":                     ":1: extends: \"./p.toml\" leads back",
		"\ncommand = ['{entyr}']":                  ":2: command: there is no placeholder {entyr}: the nearest is {entry}",
		"command = ['-x{compiler_flags}']":         "{compiler_flags} must be an argument by itself",
		"tools.entry = ['sh']":                     ":1: tools.entry: a tool's name",
		"tools.a = []":                             ":1: tools.a: name at least one",
		"\n[source]\nrun = ['x']":                  ":2: source: it needs both",
		"source.extensions = ['py']":               "with its dot",
		"compile.out = ['../x']":                   "stays within /box",
		"source.crash = ['(']":                     ":1: source.crash: \"(\": error parsing regexp",
		"source.crash_exit_code = 256":             ":1: source.crash_exit_code: write an exit code",
		"compile.macros = 'no'":                    ":1: compile.macros: write true or false",
		"workspace.import_paths.A = ['../x']":      "within the project",
		"workspace.import_paths.A = ['a:b']":       "has no colon",
		"workspace.import_env.'A=b' = 1":           "a variable's name",
		"future = 1\nversion = 2":                  ":2: version: the profile is in version 2 of the format, and this release of jail reads up to 1: upgrade",
		"version = '3.12'":                         ":1: version: write the format's version",
		"version = 0":                              ":1: version: write the format's version",
		"ro = []\nro = []":                         ":2: ",
		"\n\nro = [oops]":                          ":3: ",
		"\xff\xfer\x00":                            "save it as UTF-8",
		strings.Repeat("#\n", maxSize):             "larger than the limit of 64 KiB",
		"ro = " + strings.Repeat("[", 60_000):      ":1: ",
	} {
		file := write(t, t.TempDir()+"/p.toml", text)
		if _, err := Load(file); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), file) {
			t.Errorf("%.60q: got %v, want the file's name and %q", text, err, want)
		}
	}
}

func TestExtendsIsBounded(t *testing.T) {
	dir := ownDir(t)
	write(t, dir+"/a.toml", "extends = 'b'")
	write(t, dir+"/b.toml", "\nextends = 'a'")
	if _, err := Load("a"); err == nil || !strings.Contains(err.Error(), `b.toml:2: extends: "a" leads back`) {
		t.Errorf("a cycle gave %v", err)
	}
	write(t, dir+"/0.toml", "")
	for i := range maxExtends + 1 {
		write(t, fmt.Sprintf("%s/%d.toml", dir, i+1), fmt.Sprintf("extends = '%d'", i))
	}
	if _, err := Load(fmt.Sprint(maxExtends)); err != nil {
		t.Error(err)
	}
	if _, err := Load(fmt.Sprint(maxExtends + 1)); err == nil || !strings.Contains(err.Error(), "deep") {
		t.Errorf("too long a chain gave %v", err)
	}
}

func TestTheUsersProfiles(t *testing.T) {
	dir := ownDir(t)
	write(t, dir+"/c.toml", "extends = 'c'\nlimits.pids = 3")
	write(t, dir+"/variant.toml", "extends = 'c'")
	write(t, dir+"/broken.toml", "oops = 1")
	write(t, dir+"/.#c.toml", "an editor's lock")
	list, err := List()
	if err == nil || strings.Count(err.Error(), dir) != 1 || !strings.Contains(err.Error(), "broken.toml:1") {
		t.Errorf("List: %v", err)
	}
	facts := func(name string) []any {
		p := list[slices.IndexFunc(list, func(p *Profile) bool { return p.Name == name })]
		return []any{p.File != "", p.program.limits.Pids, p.Claims(".c")}
	}
	equal(t, facts("c"), []any{true, 3, true})
	equal(t, facts("variant"), []any{true, 3, false})
	equal(t, facts("cpp"), []any{false, 0, false})
	if _, err := Load("nothing"); !errors.Is(err, ErrUnknown) {
		t.Errorf("an unknown name gave %v", err)
	}
}

func TestAMissingToolNamesItsPackage(t *testing.T) {
	p, err := Load(write(t, t.TempDir()+"/p.toml", "package = 'frob-bin'\ntools.frob = ['no-such-frob']"))
	if err == nil {
		_, err = p.Resolve()
	}
	if !errors.Is(err, ErrNotInstalled) || !strings.Contains(err.Error(), "apt install frob-bin") {
		t.Errorf("got %v", err)
	}
}

func TestAMissingLibraryNamesItsPackage(t *testing.T) {
	dir := t.TempDir()
	p, err := Load(write(t, dir+"/p.toml", "package = 'libfrob'\nrequires = ['/no/such/frob*']"))
	if err == nil {
		_, err = p.Resolve()
	}
	if !errors.Is(err, ErrNotInstalled) || !strings.Contains(err.Error(), "apt install libfrob") {
		t.Errorf("got %v", err)
	}
	resolve(t, write(t, dir+"/own.toml", "extends = './p.toml'\nrequires = []"))
	if _, err := Load(write(t, dir+"/bad.toml", "requires = ['frob']")); err == nil || !strings.Contains(err.Error(), "bad.toml:1") {
		t.Errorf("a relative path gave %v", err)
	}
}

func FuzzProfile(f *testing.F) {
	f.Add([]byte(version1))
	f.Add([]byte(version1Additions))
	f.Add([]byte("[[a.b]]\nc = {d = [{}]}\ncommand = ['{{{a}}}}{', '}']"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var p Profile
		d, err := parse("fuzz", "/fuzz.toml", text)
		if err == nil {
			err = errors.Join(p.apply(d), p.check(d))
		}
		if lineErr, ok := errors.AsType[*lineError](err); err != nil && (!ok || lineErr.line < 1) {
			t.Errorf("no line in %v", err)
		}
	})
}

// `jail exec` lists the profiles to find a file's language.
func BenchmarkList(b *testing.B) {
	for b.Loop() {
		if _, err := List(); err != nil {
			b.Fatal(err)
		}
	}
}
