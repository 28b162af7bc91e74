package judging_test

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestExamplesGetTheirFoldersVerdicts(t *testing.T) {
	harness.Need(t, "g++")
	harness.Need(t, "python3")
	for problem, want := range map[string][]string{
		"sum": {"AC AC AC AC AC", "AC AC AC AC AC", "", "AC MLE AC AC AC", "AC AC OLE AC AC", "AC AC RE AC AC",
			"AC AC AC AC TLE", "AC AC AC WA WA"},
		"circle":  {"AC AC AC", "AC AC AC", "AC AC RE", "WA WA WA"},
		"factors": {"AC AC AC AC AC", "AC AC AC AC TLE", "AC AC WA AC WA"},
		"streak":  {"AC AC AC AC AC", "AC AC AC WA WA"},
		"guess":   {"AC AC AC", "AC RE RE", "TLE AC TLE", "WA WA AC"},
	} {
		t.Run(problem, func(t *testing.T) {
			args := []string{examples + problem}
			if problem == "guess" { // it has a deadlock to wait out
				args = append(args, "--timeout=5s", "--jobs=3")
			}
			results := judged(t, 0, args...)
			if len(results) != len(want) {
				t.Fatalf("%+v", results)
			}
			for i, r := range results {
				expect(t, r, want[i])
			}
		})
	}
}

func TestExamplesCompileWithoutWarnings(t *testing.T) {
	compilers, seen := map[string]string{".c": harness.Need(t, "gcc"), ".cpp": harness.Need(t, "g++")}, 0
	harness.NoError(t, filepath.WalkDir(examples, func(name string, _ fs.DirEntry, err error) error {
		if compiler := compilers[filepath.Ext(name)]; compiler != "" {
			seen++
			output, err := exec.Command(compiler, "-O2", "-Wall", "-Wextra", "-Werror", "-S", "-o", "-", name).CombinedOutput()
			if (err != nil) != strings.Contains(name, "/compile_error/") {
				t.Errorf("%s: %v\n%.2000s", name, err, output)
			}
		}
		return err
	}))
	if seen == 0 {
		t.Error("there are no examples")
	}
}
