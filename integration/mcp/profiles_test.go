package mcp_test

import (
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestAProfileSetsUpItsWorkspace(t *testing.T) {
	dir := t.TempDir()
	shared := harness.WriteFile(t, dir, "shared.toml", `extends = "bash"
env.SHARED = "yes"
[workspace]
share_env = true
import_paths.MODULES = ["lib", "."]
import_env.QUIET = "1"`)
	private := harness.WriteFile(t, dir, "private.toml", "extends = 'bash'\nenv.PRIVATE = 'yes'")
	c := connect(t, "--lang", shared, "--lang", private, "--ro", t.TempDir()+":/project", "--workdir", "/project", "--env", "MODULES=/more")
	const line = `echo "$SHARED,$PRIVATE,$MODULES,$QUIET,$PYTHONPATH"`
	c.prints("yes,,/more,,\n", line)
	for language, want := range map[string]string{
		"shared":  "yes,,/project/lib:/project:/more,1,/project\n",
		"private": "yes,yes,/more,,/project\n",
	} {
		r, failure := c.try(t.Context(), "run_code", args{"language": language, "code": line})
		if r.Stdout != want {
			t.Errorf("%s: want %q, got %+v %s", language, want, r, failure)
		}
	}
}
