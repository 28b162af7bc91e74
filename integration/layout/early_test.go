package layout_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

const (
	early    = module + "internal/sandbox/early"
	takeover = early + "/takeover"
)

// worksUninitialised lists what early code may import from elsewhere.
var worksUninitialised = []string{
	"bytes", "cmp", "encoding/binary", "errors", "io", "path", "runtime", "slices", "strconv", "strings",
	"sync", "sync/atomic", "syscall", "unsafe", "golang.org/x/sys/unix", module + "internal/fspath", module + "mount",
}

// earlyPackages returns all of ours whose code runs before it is initialised: in the
// init or, for package launch, in the CLI's head start.
func earlyPackages(t *testing.T) []goPackage {
	return listPackages(t, early+"/...", module+"internal/fspath", module+"internal/sandbox/launch")
}

func parse(t *testing.T, p goPackage) (files []*ast.File) {
	t.Helper()
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	return files
}

func TestEarlyCodeImportsLittle(t *testing.T) {
	for _, p := range earlyPackages(t) {
		for _, imported := range p.Imports {
			if !strings.HasPrefix(imported, early+"/") && !slices.Contains(worksUninitialised, imported) {
				t.Errorf("%s imports %s, which is not initialised in the init", p.ImportPath, imported)
			}
		}
	}
}

// Package mount imports os, so the init may use only its types and constants.
func TestEarlyCodeRunsNothingOfMount(t *testing.T) {
	var code []string
	for _, file := range parse(t, listPackages(t, module+"mount")[0]) {
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Name.IsExported() {
				code = append(code, f.Name.Name)
			}
			for _, spec := range variables(decl) {
				for _, name := range spec.Names {
					code = append(code, name.Name)
				}
			}
		}
	}
	if !slices.Contains(code, "NewPlan") {
		t.Fatalf("package mount declares %q", code)
	}
	for _, p := range earlyPackages(t) {
		for _, file := range parse(t, p) {
			for node := range ast.Preorder(file) {
				if s, ok := node.(*ast.SelectorExpr); ok && ast.IsExported(s.Sel.Name) && slices.Contains(code, s.Sel.Name) {
					t.Errorf("%s uses %s of package mount", p.ImportPath, s.Sel.Name)
				}
			}
		}
	}
}

func variables(decl ast.Decl) (specs []*ast.ValueSpec) {
	if general, ok := decl.(*ast.GenDecl); ok && general.Tok == token.VAR {
		for _, spec := range general.Specs {
			specs = append(specs, spec.(*ast.ValueSpec))
		}
	}
	return specs
}

// An optimised build may work out a call such as errors.New while it compiles. A
// debug build leaves it to the initialiser.
func TestEarlyVariablesNeedNoCall(t *testing.T) {
	for _, p := range earlyPackages(t) {
		for _, file := range parse(t, p) {
			for _, decl := range file.Decls {
				for _, spec := range variables(decl) {
					ast.Inspect(spec, func(node ast.Node) bool {
						if _, ok := node.(*ast.CallExpr); ok {
							t.Errorf("%s sets %s by a call", p.ImportPath, spec.Names)
						}
						_, runsLater := node.(*ast.FuncLit)
						return !runsLater
					})
				}
			}
		}
	}
}

// initOrder returns the packages that cmd initialises.
func initOrder(t *testing.T, cmd *exec.Cmd) (packages []string) {
	cmd.Env = append(cmd.Env, "GODEBUG=inittrace=1")
	for line := range strings.Lines(harness.Finish(t, cmd).Stderr) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "init" {
			packages = append(packages, fields[1])
		}
	}
	return packages
}

// initPositions returns the place of each package among those that jail initialises, from 1.
func initPositions(t *testing.T) map[string]int {
	position := map[string]int{}
	for i, name := range initOrder(t, harness.Command(t, "--version")) {
		position[name] = i + 1
	}
	return position
}

// The init and the CLI's head start run before other packages are initialised.
// That is sound only while nothing that they use has an initialiser of its own.
func TestEarlyCodeNeedsNoInitialiser(t *testing.T) {
	position := initPositions(t)
	for _, p := range earlyPackages(t) {
		if position[p.ImportPath] != 0 && p.ImportPath != takeover {
			t.Errorf("%s has an initialiser, which will not have run when it is used", p.ImportPath)
		}
	}
}

func TestEarlyCodeIsInitialisedFirst(t *testing.T) {
	position := initPositions(t)
	for _, order := range [][2]string{{takeover, "os"}, {module + "cmd/jail/internal/headstart", "github.com/urfave/cli/v2"}} {
		if first, second := position[order[0]], position[order[1]]; first == 0 || first > second {
			t.Errorf("%s is initialised at position %d, and %s at %d", order[0], first, order[1], second)
		}
	}
}
