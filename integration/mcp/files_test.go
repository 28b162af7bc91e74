package mcp_test

import (
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestEditingChangesOnlyWhatIsMeant(t *testing.T) {
	t.Parallel()
	c := connect(t, "--lang", "bash")
	c.run(`printf 'a = 1\nb = 1\n\xff' >file; chmod 750 file; ln -s file link; printf 'a\r\nb\r\n' >dos; chmod 666 dos; echo a >locked; chmod 444 locked`)
	edit := func(path, from, to string) args { return args{"path": path, "old_text": from, "new_text": to} }
	c.refuses("occurs 2 times", "edit_file", edit("file", "= 1", ""))
	c.call("write_file", args{"path": "/tmp/braces", "content": "}\n}\n}\n"})
	c.refuses("occurs 2 times", "edit_file", edit("/tmp/braces", "}\n}\n", ""))
	c.refuses("does not occur", "edit_file", edit("file", "c", ""))
	c.refuses("write_file", "edit_file", edit("file", "", "x"))
	c.refuses("No such file", "edit_file", edit("missing", "a", "b"))
	c.refuses("Permission denied", "edit_file", edit("locked", "a", "b"))
	c.refuses("larger than 16 MiB", "edit_file", args{"path": "file", "old_text": " ", "new_text": strings.Repeat("x", 5<<20), "replace_all": true})
	c.call("edit_file", edit("link", "1\nb", "2\nc"))
	if r := c.call("edit_file", args{"path": "file", "old_text": " = ", "new_text": "", "replace_all": true}); r.Replacements != 2 {
		t.Errorf("%+v", r)
	}
	c.call("edit_file", edit("dos", "a\nb", "c\nd"))
	c.prints("c\r\nd\r\na2\nc1\n"+`\xff`+"666 dos\n750 file\n777 link\n444 locked\n", "cat dos file; stat -c '%a %n' $(ls -A)")
}

func TestListingIsShallowestFirstAndBounded(t *testing.T) {
	t.Parallel()
	c := connect(t, "--lang", "bash")
	c.run(`mkdir -p a/b/c .git/objects z; echo hi >a/file; touch $'two\nlines'; ln -s /usr link; mkfifo z/fifo`)
	const top = ".git/\na/\na/b/\na/file (3)\nlink -> /usr\ntwo\\nlines (0)\nz/\nz/fifo (special)\n"
	if r := c.call("list_files", nil); r.Listing != top || r.Truncated {
		t.Errorf("%+v", r)
	}
	for path, want := range map[string]string{"a/": "b/\nb/c/\nfile (3)\n", "/box/.git": "objects/\n"} {
		if r := c.call("list_files", args{"path": path, "depth": 9}); r.Listing != want {
			t.Errorf("%s: %+v", path, r)
		}
	}
	c.run("touch a/b/{1..3000}")
	if r := c.call("list_files", args{"depth": 3}); !r.Truncated || len(r.Listing) > 20_000 || !strings.Contains(r.Listing, "z/fifo") {
		t.Errorf("%+.100v", r)
	}
	c.refuses("No such file", "list_files", args{"path": "missing"})
	c.refuses("Not a directory", "list_files", args{"path": "a/file"})
}

func TestAFailedWriteRemovesNothingThatWasThere(t *testing.T) {
	t.Parallel()
	c := connect(t, "--lang", "bash")
	c.run("mkdir src; echo a >src/file; echo b >locked; chmod 444 locked")
	c.refuses("not a regular file", "write_file", args{"path": "new/../src", "content": ""})
	c.refuses("Permission denied", "write_file", args{"path": "newer/../locked", "content": ""})
	c.prints("a\nb\n", "cat src/file locked")
}

func TestAWriteKeepsAFilesOwnerAndItsOtherNames(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	dir := t.TempDir()
	theirs := harness.WriteFile(t, dir, "theirs", "old\n")
	harness.NoError(t, os.Chown(theirs, 1234, 1234))
	c := connect(t, "--lang", "bash", "--rw", dir+":/project", "--workdir", "/project")
	c.run("echo old >mine; ln mine other")
	c.refuses("Permission denied", "write_file", args{"path": "theirs", "content": "new\n"})
	c.call("write_file", args{"path": "mine", "content": "new\n"})
	c.prints("mine\nother\ntheirs\nold\nnew\n", "ls -A; cat theirs other")
}
