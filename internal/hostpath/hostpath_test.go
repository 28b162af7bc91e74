package hostpath

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// tree makes directories, and links written as NAME>TEXT, and returns their root.
func tree(t *testing.T, entries ...string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	for _, entry := range entries {
		if name, text, link := strings.Cut(entry, ">"); link {
			err = errors.Join(err, os.Symlink(strings.ReplaceAll(text, "ROOT", root), filepath.Join(root, name)))
		} else {
			err = errors.Join(err, os.MkdirAll(filepath.Join(root, name), 0o755))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestResolveAgreesWithTheStandardLibrary(t *testing.T) {
	root := tree(t, "a/a/a", "b/a", "l>a/a", "a/l>../b", "a/a/l>ROOT/l", "b/l>.", "a/b>l/a/..")
	t.Chdir(filepath.Join(root, "l"))
	random, parts, compared := rand.New(rand.NewPCG(1, 2)), []string{"a", "b", "l", "l", "..", ".", ""}, 0
	for range 2000 {
		rest := ""
		for range 1 + random.IntN(6) {
			rest += "/" + parts[random.IntN(len(parts))]
		}
		for name, absolute := range map[string]string{root + rest: root + rest, "." + rest: root + "/a/a" + rest} {
			if want, err := filepath.EvalSymlinks(absolute); err == nil {
				compared++
				if got, err := Resolve(name, nil); got != want || err != nil {
					t.Fatalf("%q: got %q and %v, want %q", name, got, err, want)
				}
			}
		}
	}
	if compared < 1000 {
		t.Errorf("only %d paths existed", compared)
	}
}

func TestResolveRefusesLoopsAndWritableLinks(t *testing.T) {
	root := tree(t, "rw/sub", "rw2", "safe", "rw/sub/link>ROOT/safe", "rw2/link>../safe", "door>rw", "loop>loop", "dangling>safe/new")
	writable := []string{root + "/rw"}
	for name, want := range map[string]string{"door/sub": "rw/sub", "rw2/link": "safe", "dangling/more": "safe/new/more"} {
		if got, err := Resolve(root+"/"+name, writable); got != root+"/"+want || err != nil {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
	for _, name := range []string{"rw/sub/link", "door/sub/link/new", "missing/../rw/sub/link/.."} {
		if got, err := Resolve(root+"/"+name, writable); err == nil {
			t.Errorf("%s was followed to %s", name, got)
		}
		if _, err := Resolve(root+"/"+name, nil); err != nil {
			t.Errorf("control: %v", err)
		}
	}
	if _, err := Resolve(root+"/loop", nil); !errors.Is(err, unix.ELOOP) {
		t.Errorf("a loop: %v", err)
	}
	if got, err := Resolve("", nil); err == nil {
		t.Errorf("an empty path names %q", got)
	}
}

func TestSensitivePlaces(t *testing.T) {
	root := tree(t, "homes/me/project", "homes/me/.config/gh", "homes/me/.config/editor", "vault/keys/old", "homes/me/.ssh>ROOT/vault/keys",
		"other/.aws/cache", "other/project", "plain/.sshx")
	t.Setenv("HOME", root+"/homes/me")
	s := FindSensitive()
	for name, want := range map[string]bool{
		"homes": true, "homes/me": true, "homes/me/.config": true, "homes/me/.config/gh": true,
		"vault": true, "vault/keys": true, "vault/keys/old": true, "other": true, "other/.aws/cache": true,
		"homes/me/project": false, "homes/me/.config/editor": false, "other/project": false, "plain": false, "plain/.sshx": false,
	} {
		if what := s.Holds(root + "/" + name); (what != "") != want {
			t.Errorf("%s holds %q", name, what)
		}
	}
	for name, want := range map[string]bool{"/": true, "/etc": true, "/proc/1": true, "/usr": false} {
		if what := s.Holds(name); (what != "") != want {
			t.Errorf("%s holds %q", name, what)
		}
	}
}
