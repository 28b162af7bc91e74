package mcp_test

import (
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/oci"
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

func TestAnImageWithoutBashOrOtherTools(t *testing.T) {
	oci.NewStore(t)
	// The second layer renames Bash.
	renamed := oci.Tar(t, oci.File("bin/sh", 0o755, harness.ReadFile(t, "/bin/bash")), oci.File("bin/.wh.bash", 0, ""), oci.File("mark", 0o644, "old"))
	c := connect(t, "--image", oci.Image{Layers: [][]byte{oci.Bash(t), renamed}}.Write(t), "--writable-root")
	c.call("edit_file", args{"path": "/mark", "old_text": "old", "new_text": "new"})
	c.prints("sh new /box\n", `echo $0 $(</mark) $PWD`)
	if _, failure := c.try(t.Context(), "run_cell", args{"language": "python", "code": ""}); !strings.Contains(failure, "unknown tool") {
		t.Errorf("the image has no Python: %q", failure)
	}
}
