// Package layout_test holds the source tree to the rules of docs/architecture.md.
package layout_test

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

const module = "github.com/jail/jail/"

func TestMain(m *testing.M) { harness.Main(m) }

// layers lists directories from the top down. A package belongs to the longest
// that holds it, and imports only from its own layer and those below.
var layers = [][]string{
	{"api", "integration", "tools"},
	{"cmd"},
	{"judge"},
	{"runner"},
	{"profiles"},
	{"internal/programcache"},
	{"internal/toolcache"},
	{"internal/toolchain", "internal/cachestore", "internal/ending", "internal/execresult"},
	{"nsjail", "image"},
	{"internal/sandbox"},
	{"internal/sandbox/early"},
	{"cgroup", "mount", "seccomp"},
	{"internal"},
}

// layerOf returns -1 for a package that is in no layer.
func layerOf(name string) int {
	found, longest := -1, ""
	for i, layer := range layers {
		for _, dir := range layer {
			if strings.HasPrefix(name+"/", module+dir+"/") && len(dir) > len(longest) {
				found, longest = i, dir
			}
		}
	}
	return found
}

// A goPackage is what go list says of a package, without its tests.
type goPackage struct {
	ImportPath, Dir  string
	GoFiles, Imports []string
}

func listPackages(t *testing.T, patterns ...string) (packages []goPackage) {
	t.Helper()
	if harness.InVM() {
		t.Skip("the virtual machine has no Go toolchain; the native run covers it")
	}
	args := append([]string{"list", "-buildvcs=false", "-json=ImportPath,Dir,GoFiles,Imports"}, patterns...)
	outcome := harness.Finish(t, exec.Command(harness.Need(t, "go"), args...))
	for decoder := json.NewDecoder(strings.NewReader(outcome.Stdout)); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	if outcome.Exit != 0 || len(packages) == 0 {
		t.Fatalf("go list %s: %+v", patterns, outcome)
	}
	return packages
}

func TestImportsPointDown(t *testing.T) {
	for _, p := range listPackages(t, module+"...") {
		layer := layerOf(p.ImportPath)
		if layer < 0 {
			t.Errorf("%s is in no layer", p.ImportPath)
		}
		for _, imported := range p.Imports {
			if strings.HasPrefix(imported, module) && layerOf(imported) < layer {
				t.Errorf("%s imports %s, which is above it", p.ImportPath, imported)
			}
		}
	}
}

// Every import of cmd/jail is initialised on every start.
func TestTheCLILinksNoHeavyDependency(t *testing.T) {
	heavy := []string{"net/http", "github.com/nats-io/", "github.com/prometheus/", "github.com/modelcontextprotocol/", "github.com/seccomp/",
		"github.com/google/go-containerregistry/"}
	for _, p := range listPackages(t, "-deps", module+"cmd/jail") {
		if slices.ContainsFunc(heavy, func(prefix string) bool { return strings.HasPrefix(p.ImportPath, prefix) }) {
			t.Errorf("jail links %s", p.ImportPath)
		}
	}
}
