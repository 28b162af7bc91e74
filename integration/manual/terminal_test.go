package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// measurement matches the times and sizes that differ from run to run: in a result object, in a row
// of the judge's table, and in its last line. It does not match a limit.
var measurement = regexp.MustCompile(`(_ms":|_bytes":)[\d.]+| +\d+ ms +[\d.]+ [KM]iB|(slowest) \d+ ms`)

// runInShell runs commands in dir as a user with jail installed would, and returns all that they print.
func runInShell(t *testing.T, dir, commands string) string {
	t.Helper()
	shell := exec.CommandContext(t.Context(), "sh", "-c", "exec 2>&1\n"+commands)
	shell.Dir = dir
	shell.Env = append(os.Environ(),
		"PATH="+filepath.Dir(harness.Binary(t, "jail"))+":"+os.Getenv("PATH"),
		"GOPROXY=off", // the build of jail has fetched every module that the pages need
	)
	return harness.Finish(t, shell).Stdout
}

// sameOutput reports whether two outputs differ in nothing but their measurements.
func sameOutput(a, b string) bool {
	mask := func(output string) string { return measurement.ReplaceAllString(strings.TrimSpace(output), "$1$2#") }
	return mask(a) == mask(b)
}
