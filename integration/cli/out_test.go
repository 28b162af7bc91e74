package cli_test

import (
	"testing"

	"github.com/jail/jail/integration/harness"
)

func (d *desk) wantFiles(names string) {
	d.Helper()
	harness.WantOutput(d.T, d.shell(`shopt -s globstar nullglob; for f in **; do [ -d "$f" ] || printf '%s ' "$f"; done; rm -rf ./*`), names)
}

func TestOutCopiesEveryRegularFileAndNamesTheRest(t *testing.T) {
	d := newDesk(t)
	got := d.jail("run", "--out", ".", "sh", "-c", "echo 1 >a; ln -s a b; echo 2 >c; mkdir d; mkfifo d/e; echo 3 >d/f")
	harness.WantMessage(t, got, 0, `"b": is a symbolic link`, `"d/e": is not a regular file`)
	d.wantFiles("a c d/f ")

	harness.WantMessage(t, d.jail("run", "--out", "b", "--out", "c", "sh", "-c", "ln -s c b; echo 2 >c"), 125, "symbolic link")
	d.wantFiles("c ")

	harness.WriteFile(t, d.dir, "a/in-the-way", "")
	harness.WantMessage(t, d.jail("run", "--out", ".", "touch", "a", "b"), 125, "not a regular file")
	d.wantFiles("a/in-the-way b ")
}

func TestOutTakesPatternsAndOptionalNames(t *testing.T) {
	harness.SkipInVM(t)
	d := newDesk(t)
	run := func(flags ...string) harness.Outcome {
		return d.jail(append(append([]string{"run"}, flags...), "sh", "-c", "mkdir d; touch a.png b.txt d/c.png '[x]' x")...)
	}
	for _, c := range []struct{ flag, value, files string }{
		{"--out", "*.png", "a.png "},
		{"--out", "**/*.png:saved", "saved/a.png saved/d/c.png "},
		{"--out", "[x]", "[x] "},
		{"--out", "[x]:renamed", "renamed "},
		{"--out-optional", "b.txt", "b.txt "},
		{"--out-optional", "absent", ""},
		{"--out-optional", "*.jpg", ""},
	} {
		harness.WantOutput(t, run(c.flag, c.value), "")
		d.wantFiles(c.files)
	}
	harness.WantMessage(t, run("--out", "*.jpg"), 125, "*.jpg", "no such file")
}
