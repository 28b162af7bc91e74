package shellquote

import (
	"os/exec"
	"testing"
)

func TestTheShellReadsOneWord(t *testing.T) {
	for _, text := range []string{"", "/a/user@1.service", "a b", `a\x2db`, "a$(echo b)c", "/*", "it's", "$HOME", "`id`", "*", "a\nb", "~", "\\", "é", "a;b"} {
		got, err := exec.Command("/bin/sh", "-c", `set -- `+Word(text)+`; printf '%s:%s' "$#" "$1"`).Output()
		if err != nil || string(got) != "1:"+text {
			t.Errorf("%q came back as %q, %v", text, got, err)
		}
	}
	if got := Word("a/b.c"); got != "a/b.c" {
		t.Errorf("a plain word became %s", got)
	}
}
