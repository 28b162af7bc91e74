package judging_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/workload"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

func TestAProblemInsideTheRootFSIsRefused(t *testing.T) {
	root := cases("srv/problem/", "").with(cases("tmp/problem/", "")).dir(t)
	harness.NoError(t, os.Chmod(root, 0o755))
	harness.NoError(t, os.Mkdir(root+"/bin", 0o755))
	harness.WriteProgram(t, root+"/bin", "ok", string(workload.Compile(t, `int puts(const char *); int main(void) { puts("ok"); }`, "-static")))
	link := filepath.Join(t.TempDir(), "link")
	harness.NoError(t, os.Symlink(root, link))
	solution := runner.Source{
		Language: source(t, "own.toml", `source = { extensions = [".own"], run = ["/bin/ok"] }`),
		Files:    []nsjail.File{{Name: "a.own", Data: []byte("x")}},
	}
	for _, c := range []struct {
		rootFS, problem string
		refused         bool
	}{
		{root, root + "/srv/problem", true},
		{link, root + "/srv/problem", true},
		{root, link + "/srv/problem", true},
		{root, root + "/tmp/problem", false}, // a sandbox has a /tmp of its own
		{root, cases("", "").dir(t), false},
	} {
		r := runner.New(runner.Options{Config: nsjail.Config{RootFS: c.rootFS}})
		p, err := judge.Load(c.problem)
		harness.NoError(t, err)
		j, err := judge.New(t.Context(), r, p, judge.Options{Limits: nsjail.Limits{WallTime: time.Minute}})
		harness.NoError(t, err)
		result, err := j.Run(t.Context(), "", solution)
		if c.refused && (err == nil || !strings.Contains(err.Error(), "can read")) || !c.refused && result.Verdict != judge.Accepted {
			t.Errorf("%+v: got %q and %v", c, result.Verdict, err)
		}
		harness.NoError(t, j.Close())
		harness.NoError(t, r.Close())
		p.Close()
	}
}
