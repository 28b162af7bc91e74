package confinement_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// declaredTests returns the names of the repository's tests.
func declaredTests(t *testing.T) map[string]bool {
	declaration := regexp.MustCompile(`(?m)^func (Test\w+)\(`)
	tests := map[string]bool{}
	harness.NoError(t, filepath.WalkDir("../..", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "../.." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		} else if err == nil && strings.HasSuffix(name, "_test.go") {
			for _, match := range declaration.FindAllStringSubmatch(harness.ReadFile(t, name), -1) {
				tests[match[1]] = true
			}
		}
		return err
	}))
	return tests
}

func TestSecurityPageNamesRealTestsForEveryPromise(t *testing.T) {
	page, tests := harness.ReadFile(t, "../../docs/security.md"), declaredTests(t)
	testName := regexp.MustCompile(`\bTest[A-Z]\w*`)
	for _, name := range testName.FindAllString(page, -1) {
		if !tests[name] {
			t.Errorf("%s does not exist", name)
		}
	}
	rows := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^\| ([CVL]\d+) \|.*`).FindAllStringSubmatch(page, -1) {
		rows[match[1]] = match[0]
		if !testName.MatchString(match[0]) {
			t.Errorf("%s names no test", match[1])
		}
	}
	for group, count := range map[string]int{"C": 20, "V": 9, "L": 7} {
		for i := range count {
			if promise := fmt.Sprint(group, i+1); rows[promise] == "" {
				t.Errorf("%s is missing", promise)
			}
		}
	}
}
