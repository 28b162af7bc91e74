package service_test

import (
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/oci"
)

func imageWithMark(t *testing.T, mark string) oci.Image {
	return oci.Image{Layers: [][]byte{oci.Bash(t)}, Config: oci.Object{"Env": []string{"MARK=" + mark}, "WorkingDir": "/src"}}
}

func TestTheOperatorPinsAnImage(t *testing.T) {
	oci.NewStore(t)
	l := oci.Layout(t.TempDir())
	name := l.List(t, l.Add(t, imageWithMark(t, "pinned")))
	d := setup{usualLanguages: true}.start(t, "serve", "--image", name)
	d.get(t, "/v1/languages").want(t, 200, "languages.0.name", "bash", "languages.1", absent)

	l.List(t, l.Add(t, imageWithMark(t, "newer")))
	if got := harness.Jail(t, "image", "pull", name); got.Exit != 0 {
		t.Fatalf("got %+v", got)
	}
	d.post(t, "/v1/execute", bash("echo $MARK $PWD")).want(t, 200, "stdout", "pinned /box\n")
	d.post(t, "/v1/judge", bash("echo $MARK", "tests", []object{{"answer": "pinned"}})).want(t, 200, "verdict", "AC")
	refuses(t, "jail image pull", "serve", "--image", "localhost/absent")
}

func TestALanguageHasItsOwnImage(t *testing.T) {
	oci.NewStore(t)
	own := "extends = 'bash'\nimage = '" + imageWithMark(t, "own").Write(t) + "'"
	d := setup{profiles: map[string]string{"own": own}}.start(t, "serve", "--add-lang", "own")
	d.post(t, "/v1/execute", bash("echo $MARK", "language", "own")).want(t, 200, "stdout", "own\n")
	d.post(t, "/v1/execute", bash("echo $MARK")).want(t, 200, "stdout", "\n")
}
