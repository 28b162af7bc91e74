package main

import (
	"embed"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jail/jail/profiles"
)

//go:embed testdata
var testdata embed.FS

func sourceOf(file string) string { return string(must(testdata.ReadFile("testdata/" + file))) }

// fresh returns a source with another modulus, so that it compiles to a program that
// no cache has seen. Every sum is far below the modulus, so the answers stay the same.
func fresh(file string) string {
	const modulus = "1000000007"
	code := sourceOf(file)
	if !strings.Contains(code, modulus) {
		log.Panicf("%s has no modulus to change", file)
	}
	return strings.ReplaceAll(code, modulus, strconv.Itoa(1e9+rand.N(1<<30)))
}

// A solution is a file in testdata that counts the distinct numbers of its input, and
// sums each times its rank.
type solution struct {
	language, file string
	// compile and run are what one would type with no sandbox, with the optimisation
	// flags of jail's profile. {NAME} is a tool of that profile.
	compile, run string
}

var (
	bitsSolution       = solution{"cpp", "bits.cpp", "{cc} -std=gnu++20 -O2 -pipe -pthread bits.cpp", "./a.out"}
	iostreamSolution   = solution{"cpp", "iostream.cpp", "{cc} -std=gnu++20 -O2 -pipe -pthread iostream.cpp", "./a.out"}
	javaSolution       = solution{"java", "Main.java", "{javac} Main.java", "{java} Main"}
	pythonSolution     = solution{"python", "main.py", "", "{python} main.py"}
	javaScriptSolution = solution{"javascript", "main.js", "", "{node} main.js"}
	cSolution          = solution{"c", "main.c", "{cc} -O2 -pipe -pthread main.c -lm", "./a.out"}
	goSolution         = solution{"go", "main.go", "{go} build -o a.out main.go", "./a.out"}
	rustSolution       = solution{"rust", "main.rs", "{rustc} --edition=2021 -C opt-level=2 -C strip=debuginfo -o a.out main.rs", "./a.out"}
	typeScriptSolution = solution{"typescript", "main.ts", "{tsc} --target es2020 --module commonjs --skipLibCheck main.ts", "{node} main.js"}
)

// A toolchain holds the programs that jail uses for a language, by name. They are the
// real ones, and not the shims of pyenv or rustup, which would slow the baseline down.
type toolchain map[string]string

func findToolchain(language string) toolchain {
	return must(must(profiles.Load(language)).Resolve()).Tools
}

// command returns a command line to run in dir with no sandbox.
func (t toolchain) command(dir, line string) *exec.Cmd {
	args := strings.Fields(line)
	path := "/usr/bin:/bin"
	for name, tool := range t {
		path = filepath.Dir(tool) + ":" + path // tsc looks for node there
		if args[0] == "{"+name+"}" {
			args[0] = tool
		}
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	// Go keeps its build cache in the home directory.
	cmd.Env = []string{"PATH=" + path, "LANG=C.UTF-8", "HOME=" + os.Getenv("HOME"), "CGO_ENABLED=0", "GOTOOLCHAIN=local"}
	return cmd
}

// output runs a command that must succeed, and returns its stdout.
func output(cmd *exec.Cmd) string {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		log.Panicf("%v: %v\n%.2000s%.2000s", cmd, err, &stdout, &stderr)
	}
	return stdout.String()
}

// writeFiles makes a new directory in parent, with files given by name and content.
func writeFiles(parent string, files map[string]string) string {
	dir := must(os.MkdirTemp(parent, "files"))
	for name, content := range files {
		path := filepath.Join(dir, name)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

// A test is as /v1/judge takes it.
type test struct {
	Input  string `json:"input"`
	Answer string `json:"answer"`
}

// smallTests returns tests of up to 100 numbers, the same ones each time.
func smallTests(count int) []test {
	random := rand.New(rand.NewPCG(1, 2))
	tests := make([]test, count)
	for i := range tests {
		numbers := make([]int, 1+random.IntN(100))
		for j := range numbers {
			numbers[j] = random.IntN(1000)
		}
		tests[i].Input = fmt.Sprintf("%d\n%s\n", len(numbers), strings.Trim(fmt.Sprint(numbers), "[]"))
		slices.Sort(numbers)
		distinct, sum := slices.Compact(numbers), 0
		for j, x := range distinct {
			sum += x * (j + 1)
		}
		tests[i].Answer = fmt.Sprintln(len(distinct), sum)
	}
	return tests
}

// testFiles names the tests as a problem's files, with a prefix such as "data/secret/".
func testFiles(prefix string, tests []test) map[string]string {
	files := map[string]string{}
	for i, t := range tests {
		files[fmt.Sprint(prefix, i, ".in")] = t.Input
		files[fmt.Sprint(prefix, i, ".ans")] = t.Answer
	}
	return files
}
