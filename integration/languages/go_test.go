package languages_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// With any flag, the profile calls `go build` instead of the compiler and the linker.
const throughGoBuild = "--compiler-flag=-tags=unused"

func TestLoneGoFileEndsAsThroughGoBuild(t *testing.T) {
	needAll(t)
	harness.Need(t, "go")
	d := newWorkDir(t)
	addresses := regexp.MustCompile(`0x[0-9a-f]+`)
	for _, c := range []struct {
		name, code string
		status     nsjail.Status
	}{
		{"main.go", `package main; func main() { var m map[int]int; m[0] = 1 }`, nsjail.NonzeroExit},
		{"a b.go", `package main; func main() { println("ran") }`, nsjail.OK},
		{"main.go", `package main; func main() { unused := 1 }`, "compile_error"},
		{"main.go", `package main; import _ "internal/cpu"; func main() {}`, "compile_error"},
		{"main.go", `package other; func main() {}`, "compile_error"},
		{"main.go", "//go:build ignore\n\npackage main; func main() {}", "compile_error"},
		{"main.go", "// +build ignore\n\npackage main; func main() {}", "compile_error"},
		{"main.go", `package main; func undefined(); func main() {}`, "compile_error"},
	} {
		name := d.save(c.name, c.code)
		text := func(r result) string { return addresses.ReplaceAllString(r.CompileOutput+r.Stdout+r.Stderr, "") }
		got, want := d.exec(name), d.exec(throughGoBuild, name)
		if got.Status != c.status || want.Status != c.status || text(got) != text(want) {
			t.Errorf("%s: want %s twice, got %+v and, through go build, %+v", c.code, c.status, got, want)
		}
	}
}

// Only `go build` gives each program a build ID of its own, which shows who has built one.
func TestLoneGoFileNeedsNoGoBuild(t *testing.T) {
	needAll(t)
	harness.Need(t, "go")
	d := newWorkDir(t)
	const code = `package main
import "os"
func main() {
	self, _ := os.ReadFile(os.Args[0])
	for i := range self[:8192] {
		if string(self[i:i+4]) == "Go\x00\x00" {
			os.Stdout.Write(self[i+4 : i+84])
			os.Exit(0)
		}
	}
}
`
	one, other := d.save("one.go", code), d.save("other.go", code+"var unused = 1")
	id := d.exec(one).Stdout
	if strings.Count(id, "/") != 3 {
		t.Fatalf("%q is no build ID", id)
	}
	d.prints(id, other)
	if r := d.exec(throughGoBuild, other); r.Status != nsjail.OK || r.Stdout == id {
		t.Errorf("want another ID from go build, got %+v", r)
	}
}

// newSmallGoDir returns a workDir whose Go profile has these keys, and little to warm.
func newSmallGoDir(t *testing.T, keys string) *workDir {
	needAll(t)
	harness.Need(t, "go")
	d := newWorkDir(t)
	d.install("go", "extends = 'go'\ncache.warm = ['errors']\n"+keys)
	return d
}

func TestGoTakesLinkerFlagsFromTheProfile(t *testing.T) {
	d := newSmallGoDir(t, "compile.env.GOFLAGS = '-ldflags=-X=main.word=linked'")
	main := d.save("main.go", `package main; var word = "unset"; func main() { print(word) }`)
	for _, args := range [][]string{{main}, {throughGoBuild, main}} {
		if r := d.exec(args...); r.Stderr != "linked" {
			t.Errorf("%q: got %+v", args, r)
		}
	}
}

func TestGoWarmsForAnotherPlatform(t *testing.T) {
	d := newSmallGoDir(t, "compile.env.GOOS = 'js'\ncompile.env.GOARCH = 'wasm'")
	d.ends(0, "go\n", "", "cache", "warm", "go")
}
