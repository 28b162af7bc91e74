package cache_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestTheHintAtTheLimitOfLayersCures(t *testing.T) {
	const limit = 1000
	u := newUser(t, false)
	u.compiles("first")
	layer := u.wantLayers(1)[0]
	layers, manifests := filepath.Dir(layer), filepath.Join(layer, "../../manifests")
	manifest := harness.ReadFile(t, filepath.Join(manifests, filepath.Base(layer)))
	for i := range limit - 1 {
		harness.NoError(t, os.CopyFS(filepath.Join(layers, strconv.Itoa(i)), os.DirFS(layer)))
		harness.WriteFile(t, manifests, strconv.Itoa(i), manifest)
	}
	told := u.onTerminal("exec", "--lang", "word", "-c", "second")
	hint := regexp.MustCompile("limit of 1000 layers: run `jail (.*)`").FindStringSubmatch(told.Stdout)
	if told.Exit != 0 || hint == nil {
		t.Fatalf("want a result and a command, got %+v", told)
	}
	u.wantLayers(limit)
	if got := u.jail(strings.Fields(hint[1])...); got.Exit != 0 {
		t.Fatalf("jail %s: %+v", hint[1], got)
	}
	u.compiles("second")
	u.wantLayers(1)
}
