package imagestore

import (
	"os"
	"strings"
	"testing"
)

func TestSpellingsHaveOneName(t *testing.T) {
	dir, digest := t.TempDir(), "sha256:"+strings.Repeat("0a", 32)
	t.Chdir(dir)
	if err := os.Mkdir("with:colon", 0o755); err != nil {
		t.Fatal(err)
	}
	for want, spellings := range map[Ref][]string{
		{Kind: Registry, Name: "docker.io/library/gcc:latest"}: {
			"gcc", "gcc:latest", "library/gcc", "docker.io/gcc", "index.docker.io/library/gcc", "docker://gcc",
		},
		{Kind: Registry, Name: "docker.io/library/gcc@" + digest}:       {"gcc@" + digest, "gcc:14@" + digest},
		{Kind: Registry, Name: "docker.io/team/app:V1.0"}:               {"team/app:V1.0"},
		{Kind: Registry, Name: "localhost/app:latest"}:                  {"localhost/app"},
		{Kind: Registry, Name: "host:5000/a/b/c:latest"}:                {"host:5000/a/b/c"},
		{Kind: Registry, Name: "[::1]:5000/app:1"}:                      {"[::1]:5000/app:1"},
		{Kind: ByID, Name: digest[:19]}:                                 {digest[:19], digest[7:19]},
		{Layout, "oci:" + dir + "/d", dir + "/d", ""}:                   {"oci:d", "oci:./d/", "oci:" + dir + "/d"},
		{Layout, "oci:" + dir + "/with:colon", dir + "/with:colon", ""}: {"oci:with:colon"},
		{Archive, "docker-archive:/a.tar:app:1", "/a.tar", "app:1"}:     {"docker-archive:/a.tar:app:1"},
		{}: {"", "Gcc", "gcc:", "gcc@14", "./dir", "/dir", "-v", "a//b", "a b", "https://host/app", "docker://", "oci:", "a\n", strings.Repeat("z", 5000)},
	} {
		for _, text := range spellings {
			if got, err := Parse(text); got != want || (err != nil) != (want == Ref{}) {
				t.Errorf("%.50q gives %+v, %v; want %+v", text, got, err, want)
			}
		}
	}
}
