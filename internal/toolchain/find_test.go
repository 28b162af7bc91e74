package toolchain

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// makeHome builds a home from lines of "path", "path = content", "path -> link"
// and "path == hard link". ~ is the home itself.
func makeHome(t *testing.T, lines []string) string {
	home, err := filepath.EvalSymlinks(t.TempDir())
	for _, line := range lines {
		words := append(strings.SplitN(strings.ReplaceAll(line, "~", home), " ", 3), "=", "")
		name := filepath.Join(home, words[0])
		write(t, name, words[2])
		switch words[1] {
		case "->":
			err = errors.Join(err, os.Remove(name), os.Symlink(words[2], name))
		case "==":
			err = errors.Join(err, os.Remove(name), os.Link(words[2], name))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return home
}

func TestToolchainsAreFoundWherePeopleKeepThem(t *testing.T) {
	prefix := func(dirs ...string) (files []string) {
		for _, dir := range dirs {
			files = append(files, dir+"/bin/prog", dir+"/lib/x")
		}
		return files
	}
	pyenv := func(more ...string) []string {
		return slices.Concat(prefix(".pyenv/versions/3.9.1", ".pyenv/versions/3.11.2", ".pyenv/versions/3.11.10", "other"),
			[]string{".pyenv/shims/prog", ".pyenv/version = 3.9.1\n"}, more)
	}
	rustup := func(proxy string) []string {
		return append(prefix(".rustup/toolchains/stable-x86", ".rustup/toolchains/nightly-x86"), ".cargo/bin/rustup",
			".cargo/credentials.toml", proxy, ".rustup/settings.toml = default_toolchain = 'stable-x86'")
	}
	const shims = "PATH=~/.pyenv/shims:~/other/bin"
	for _, c := range []struct {
		name  string
		files []string
		env   string
		place string
		want  string // the program, then its grants; a prefix alone stands for its bin/prog too
	}{
		{"pyenv", pyenv(), shims, "prog", "~/.pyenv/versions/3.9.1"},
		{"pyenv by variable", pyenv(), shims + " PYENV_VERSION=3.11", "prog", "~/.pyenv/versions/3.11.10"},
		{"pyenv by a parent's file", pyenv("work/.python-version = \uFEFF3.11.2\r\n"), shims, "prog", "~/.pyenv/versions/3.11.2"},
		{"pyenv on system", pyenv(), shims + " PYENV_VERSION=system", "prog", "~/other"},
		{"a version file picks no other directory", pyenv(append(prefix("work"), "work/.python-version = ../../work")...), shims, "prog", "~/other"},
		{"rustup by link", rustup(".cargo/bin/prog -> rustup"), "PATH=~/.cargo/bin", "prog", "~/.rustup/toolchains/stable-x86"},
		{"rustup by hard link", rustup(".cargo/bin/prog == ~/.cargo/bin/rustup"), "PATH=~/.cargo/bin RUSTUP_TOOLCHAIN=nightly", "prog", "~/.rustup/toolchains/nightly-x86"},
		{"nvm in use", prefix(".nvm/versions/node/v9.1.0", ".nvm/versions/node/v20.2.0"), "PATH=~/.nvm/versions/node/v9.1.0/bin", "prog", "~/.nvm/versions/node/v9.1.0"},
		{"nvm not loaded", prefix(".nvm/versions/node/v9.1.0", ".nvm/versions/node/v20.2.0"), "PATH=", "~/.nvm/versions/node/*/bin/prog", "~/.nvm/versions/node/v20.2.0"},
		{"conda", prefix("conda", "conda/envs/ml"), "PATH=~/conda/envs/ml/bin:~/conda/bin", "prog", "~/conda/envs/ml"},
		{"a link to a prefix", append(prefix("opt/1"), "bin/prog -> ../opt/1/bin/prog"), "PATH=~/bin", "prog", "~/opt/1"},
		{
			"virtualenv", append(prefix("base"), "work/bin/prog -> ~/base/bin/prog", "work/lib/x", "work/pyvenv.cfg", "work/.env"), "PATH=~/work/bin", "prog",
			"~/work/bin/prog ~/base ~/work/bin ~/work/lib ~/work/pyvenv.cfg",
		},
		{"a lone program", []string{"work/bin/prog"}, "PATH=~/work/bin", "prog", "~/work/bin/prog ~/work/bin/prog"},
		{"never the home", prefix("."), "PATH=~/bin", "prog", "~/bin/prog ~/bin/prog ~/lib"},
		{"never all of .local", prefix(".local"), "PATH=~/.local/bin", "prog", "~/.local/bin/prog ~/.local/bin/prog ~/.local/lib"},
		{"never the working directory", append(prefix("other"), "work/sub/prog"), "PATH=.::~/other/bin", "prog", "~/other"},
		{"the system needs no grant", nil, "PATH=/usr/bin", "env", "/usr/bin/env"},
	} {
		t.Run(c.name, func(t *testing.T) {
			home := makeHome(t, append(c.files, "work/sub/main"))
			t.Chdir(home + "/work/sub")
			at := strings.NewReplacer("~", home).Replace
			for entry := range strings.FieldsSeq("HOME=~ PYENV_VERSION= RUSTUP_HOME= RUSTUP_TOOLCHAIN= " + c.env) {
				name, value, _ := strings.Cut(entry, "=")
				t.Setenv(name, at(value))
			}
			if c.want[0] == '~' && !strings.Contains(c.want, " ") {
				c.want += "/bin/prog " + c.want
			}
			found, _ := findTool([]string{at(c.place)})
			equal(t, strings.Join(append([]string{found.path}, found.grants...), " "), at(c.want))
		})
	}
}
