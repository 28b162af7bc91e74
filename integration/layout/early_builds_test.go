package layout_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// A symbolGraph has each function of a binary, and the functions and variables that its code names.
type symbolGraph map[string][]string

func disassemble(t *testing.T, binary string) symbolGraph {
	t.Helper()
	// The runtime is initialised before all else, and is most of the code.
	const allButRuntime = `^([^r]|r[^u])`
	got := harness.Finish(t, exec.Command("go", "tool", "objdump", "-s", allButRuntime, binary))
	if got.Exit != 0 {
		t.Fatal(got.Stderr)
	}
	operand := regexp.MustCompile(`[ \t$](\S+?)(\+\d+)?\(SB\)`)
	graph, function := symbolGraph{}, ""
	for line := range strings.Lines(got.Stdout) {
		if header, ok := strings.CutPrefix(line, "TEXT "); ok {
			function, _, _ = strings.Cut(header, "(SB)")
			graph[function] = []string{}
		} else if strings.Contains(line, "(SB)") {
			for _, match := range operand.FindAllStringSubmatch(line, -1) {
				graph[function] = append(graph[function], match[1])
			}
		}
	}
	return graph
}

// lateVariables returns the variables that the initialisers of the given packages touch
// in their own package.
func (g symbolGraph) lateVariables(packages []string) map[string]bool {
	late := map[string]bool{}
	for _, p := range packages {
		initialiser := regexp.MustCompile(`^` + regexp.QuoteMeta(p) + `\.(map\.)?init(\.\d+)?$`)
		for function, symbols := range g {
			if !initialiser.MatchString(function) {
				continue
			}
			for _, symbol := range symbols {
				if strings.HasPrefix(symbol, p+".") && g[symbol] == nil {
					late[symbol] = true
				}
			}
		}
	}
	return late
}

// usesOf follows the direct calls from the functions whose names start with prefix, and
// describes each use of one of the variables.
func (g symbolGraph) usesOf(variables map[string]bool, prefix string) (uses []string) {
	queue := slices.DeleteFunc(slices.Sorted(maps.Keys(g)), func(function string) bool { return !strings.HasPrefix(function, prefix) })
	seen := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, symbol := range g[queue[0]] {
			if variables[symbol] {
				uses = append(uses, queue[0]+" uses "+symbol)
			} else if !seen[symbol] {
				seen[symbol] = true
				queue = append(queue, symbol)
			}
		}
	}
	return slices.Compact(uses)
}

// Which variables need an initialiser depends on the build: without inlining, even
// io.EOF does. So this reads the machine code of each kind of build, with all that early
// code calls in the standard library and x/sys.
func TestEarlyCodeUsesNothingUninitialisedInAnyBuild(t *testing.T) {
	listPackages(t, takeover) // This skips the test where there is no toolchain.
	harness.Need(t, "gcc")
	for _, flags := range [][]string{{"-gcflags="}, {"-gcflags=all=-N -l"}, {"-race"}, {"-cover", "-coverpkg=./testdata/launcher," + module + "..."}} {
		t.Run(flags[0], func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			binary := filepath.Join(dir, "launcher")
			build := exec.Command("go", slices.Concat([]string{"build", "-ldflags=-w -s=false", "-o", binary}, flags, []string{"./testdata/launcher"})...)
			build.Env = append(os.Environ(), "CGO_ENABLED=1")
			harness.WantOutput(t, harness.Finish(t, build), "")

			start := exec.Command(binary)
			start.Env = []string{"GOCOVERDIR=" + dir}
			order := initOrder(t, start)
			graph := disassemble(t, binary)
			late := graph.lateVariables(order[slices.Index(order, takeover)+1:])
			// Coverage counters work without their package's number, and an init reports none.
			maps.DeleteFunc(late, func(name string, _ bool) bool { return strings.Contains(name, ".goCover_") })

			if uses := graph.usesOf(late, "main.main"); !slices.Contains(uses, "main.main uses os.Stdout") {
				t.Errorf("the control's use of os.Stdout is not among %q", uses)
			}
			for _, use := range graph.usesOf(late, module+"internal/sandbox/") {
				t.Errorf("%s, whose initialiser has not run in the init", use)
			}
		})
	}
}
