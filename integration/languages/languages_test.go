package languages_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// Each program prints é, its first argument and its input.
var languages = []struct {
	name, extension, program string
	broken                   nsjail.Status
}{
	{"c", ".c", `#include <stdio.h>
int main(int n, char **args) { char in[9]; return scanf("%8s", in) != 1 || printf("é %s %s\n", args[1], in) < 0; }
`, "compile_error"},
	{"cpp", ".cpp", `#include <iostream>
int main(int, char **args) { std::string in; std::cin >> in; std::cout << "é " << args[1] << " " << in << "\n"; }
`, "compile_error"},
	{"go", ".go", goEcho, "compile_error"},
	{"rust", ".rs", `fn main() {
    let input = std::io::stdin().lines().next().unwrap().unwrap();
    println!("é {} {input}", std::env::args().nth(1).unwrap());
}
`, "compile_error"},
	{"java", ".java", `public class Echo {
    public static void main(String[] args) { System.out.println("é " + args[0] + " " + new java.util.Scanner(System.in).next()); }
}
`, "compile_error"},
	{"python", ".py", "#!/usr/bin/env python3\nimport sys\nprint('é', sys.argv[1], input())\n", nsjail.NonzeroExit},
	{"javascript", ".js", "#!/usr/bin/env node\nconsole.log('é', process.argv[2], require('fs').readFileSync(0, 'utf8').trim());\n", nsjail.NonzeroExit},
	{"typescript", ".ts", "import * as fs from 'fs';\nconst input: string = fs.readFileSync(0, 'utf8');\nconsole.log('é', process.argv[2], input.trim());\n", "compile_error"},
	{"bash", ".sh", "read -r input\necho é \"$1\" \"$input\"\n", nsjail.NonzeroExit},
	{"ruby", ".rb", "require 'json'\nputs \"é #{ARGV[0]} #{$stdin.gets}\"\n", nsjail.NonzeroExit},
	{"php", ".php", "<?php\necho \"é $argv[1] \", fgets(STDIN);\n", nsjail.NonzeroExit},
	{"csharp", ".cs", "class A { static void Main(string[] a) { System.Console.WriteLine($\"é {a[0]} {System.Console.ReadLine()}\"); } }\n", "compile_error"},
	{"haskell", ".hs", "import System.Environment\nmain = do { [a] <- getArgs; s <- getLine; putStrLn (unwords [\"é\", a, s]) }\n", "compile_error"},
	{"pascal", ".pas", "var s: string;\nbegin readln(s); writeln('é ', ParamStr(1), ' ', s) end.\n", "compile_error"},
	{"kotlin", ".kt", "fun main(args: Array<String>) = println(\"é ${args[0]} ${readLine()}\")\n", "compile_error"},
	{"lua", ".lua", "print('é ' .. arg[1] .. ' ' .. io.read())\n", nsjail.NonzeroExit},
	{"perl", ".pl", "print \"é $ARGV[0] \", scalar <STDIN>;\n", nsjail.NonzeroExit},
}

const goEcho = `package main

import ("fmt"; "os")

func main() { var in string; fmt.Scan(&in); fmt.Println("é", os.Args[1], in) }
`

func TestEveryLanguage(t *testing.T) {
	needAll(t)
	for _, l := range languages {
		t.Run(l.name, func(t *testing.T) {
			d := newWorkDir(t)
			const want = "é -a b input\n"
			if r := d.prints(want, "--lang", l.name, "-c", l.program, "--", "-a b"); r.Stderr+r.CompileOutput != "" {
				t.Errorf("there is noise: %+v", r)
			}
			windows := "\uFEFF" + strings.ReplaceAll(l.program, "\n", "\r\n")
			d.prints(want, "--", d.save("-größe $1 'x'"+l.extension, windows), "--", "-a b")

			r := d.exec(d.save("broken"+l.extension, "<?php )(\n"))
			if r.Status != l.broken || !strings.Contains(r.CompileOutput+r.Stderr+r.Stdout, "broken"+l.extension) {
				t.Errorf("want %s and the file's name, got %+v", l.broken, r)
			}
		})
	}
}

func TestWasm(t *testing.T) {
	needAll(t)
	d := newWorkDir(t)
	d.save("echo.go", strings.Replace(goEcho, "in) }", `in); a, _ := os.ReadFile("/box/given"); b, _ := os.ReadFile("given"); os.Exit(len(a) + len(b)) }`, 1))
	build := exec.Command("go", "build", "-o", "é cho.wasm", "echo.go")
	build.Dir, build.Env = d.dir, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if built := harness.Finish(t, build); built.Exit != 0 {
		t.Fatalf("%+v", built)
	}
	d.ends(10, "é -a input\n", "", "exec", "--in", d.save("given", "12345"), "é cho.wasm", "--", "-a")
	d.ends(1, "", "broken.wasm: CompileError", "exec", d.save("broken.wasm", "text"))
}

// Each makes 1 GiB of garbage around 40 MiB that stay, and prints its heap limit in MiB.
func TestRuntimesAreToldTheirLimits(t *testing.T) {
	needAll(t)
	for language, c := range map[string]struct{ program, want string }{
		"java": {`class A { public static void main(String[] args) {
	byte[][] kept = new byte[400][];
	for (int i = 0; i < 10000; i++) kept[i % 400] = new byte[100000];
	Runtime r = Runtime.getRuntime();
	System.out.println((r.maxMemory() >> 20 > 80 && r.maxMemory() >> 20 <= 88) + " " + r.availableProcessors());
} }`, "true 1\n"},
		"javascript": {`const kept = [];
for (let i = 0; i < 10000; i++) kept[i % 400] = new Array(12500).fill(i + 0.5);
console.log(process.env.NODE_OPTIONS, require("v8").getHeapStatistics().heap_size_limit < 300 << 20);`, "--max-old-space-size=88 true\n"},
		"go": {`package main
import ("runtime"; "runtime/debug"; "fmt")
var kept [400][]byte
func main() {
	for i := range 10000 { kept[i%400] = make([]byte, 100000); for j := range kept[i%400] { kept[i%400][j] = 1 } }
	fmt.Println(debug.SetMemoryLimit(-1)>>20, runtime.GOMAXPROCS(0))
}`, "88 1\n"},
	} {
		t.Run(language, func(t *testing.T) {
			newWorkDir(t).prints(c.want, "--memory", "128m", "--lang", language, "-c", c.program)
		})
	}
}

func TestJavaFindsTheMainClass(t *testing.T) {
	needAll(t)
	d := newWorkDir(t)
	main := func(word string) string {
		return "public static void main(String[] a) { System.out.println(" + word + "); }"
	}
	d.prints("1\n", "--memory", "unlimited", d.save("1-a.java", "package a.b;\n// public class Wrong {\nclass First { "+main("0")+" }\npublic final class Größe { "+main("1")+" }"))
	d.prints("2\n", d.save("Outer.java", "class Outer { static class Inner { "+main("2")+" } }"))
	d.save("app/Main.java", "public class Main { "+main("lib.Aid.N")+" }")
	d.save("app/lib/Aid.java", "package lib; public class Aid { public static int N = 3; "+main("4")+" }")
	d.prints("3\n", "app")
	d.prints("4\n", "--entry", "lib/Aid.java", "--compiler-flag", "-g", "app")
	if r := d.exec(d.save("None.java", "class None {}")); r.Status != "compile_error" || !strings.Contains(r.CompileOutput, "no class has a main") {
		t.Errorf("got %+v", r)
	}
}

func TestGoBuildsTheStandardLibraryOnce(t *testing.T) {
	needAll(t)
	d := newWorkDir(t).withEmptyCache()
	// With -v, go names each package that it compiles.
	builds := func(packages string, layers int, args ...string) {
		t.Helper()
		r := d.prints("", append([]string{"--compiler-flag", "-v"}, args...)...)
		made, _ := filepath.Glob(d.xdg + "/jail/toolchains/*/layers/*")
		if r.CompileOutput != packages || len(made) != layers {
			t.Errorf("%q: want %q and %d layers, got %q and %d", args, packages, layers, r.CompileOutput, len(made))
		}
	}
	builds("program\n", 1, d.save("a_test.go", "package main\nfunc main() {}"))
	d.save("app/go.mod", "module example.org/app\ngo 1.18")
	d.save("app/lib/lib.go", "package lib\nimport _ \"container/list\"")
	d.save("app/cmd/main.go", "package main\nimport _ \"example.org/app/lib\"\nfunc main() {}")
	for range 2 {
		builds("example.org/app/lib\nexample.org/app/cmd\n", 2, "app")
	}
	// What cannot be cached must not add a layer each time.
	if r := d.exec("--lang", "go", "-c", "package main\nimport (_ \"syscall/js\"; _ \"example.org/far\")\nfunc main() {}"); r.Status != "compile_error" {
		t.Errorf("got %+v", r)
	}
	builds("program\n", 2, "a_test.go")
}

func TestRustTakesModulesAndAnotherEdition(t *testing.T) {
	needAll(t)
	d := newWorkDir(t)
	d.save("src/main.rs", `mod word; fn main() { let async = word::IT; println!("{}", async); }`)
	d.save("src/word.rs", `pub const IT: &str = "old";`)
	d.prints("old\n", "--compiler-flag", "--edition=2015", "src")
}

func TestTheMainFileIsFoundInEachLanguage(t *testing.T) {
	needAll(t)
	for language, files := range map[string]map[string]string{
		"go":   {"a.go": "package main\nconst word = \"ok\"", "b.go": "package main\nimport \"fmt\"\nfunc main() { fmt.Println(word) }"},
		"rust": {"a.rs": "pub const W: &str = \"ok\"; // fn main() {}", "b.rs": `mod a; fn main() { println!("{}", a::W); }`},
		"javascript": {
			"a.js": "exports.word = 'ok';", "b.js": "console.log(require('./a').word);", "b.test.js": "require('./b');",
			"node_modules/x/index.js": "console.log('wrong');",
		},
		"typescript": {"a.ts": "export const word = 'ok';", "b.ts": "import { word } from './a';\nconsole.log(word);", "b.js": "stale"},
		"ruby":       {"a.rb": "WORD = 'ok'", "b.rb": "require_relative 'a'\nputs WORD"},
		"php":        {"a.php": "<?php $word = 'ok';", "b.php": `<?php require __DIR__ . '/a.php'; echo "$word\n";`},
	} {
		t.Run(language, func(t *testing.T) {
			d := newWorkDir(t)
			d.save("run.sh", "exit 1")
			for name, text := range files {
				d.save(name, text)
			}
			d.prints("ok\n", ".")
		})
	}
}
