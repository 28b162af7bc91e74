package fspath

import "testing"

func TestWithin(t *testing.T) {
	for paths, want := range map[[2]string]bool{{"/a", "/a"}: true, {"/a/b", "/a"}: true, {"/a", "/"}: true, {"/ab", "/a"}: false, {"/", "/a"}: false} {
		if Within(paths[0], paths[1]) != want {
			t.Errorf("%q: want %t", paths, want)
		}
	}
}
