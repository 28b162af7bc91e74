package headers

import (
	"fmt"
	"testing"
)

func TestFind(t *testing.T) {
	files := map[string]string{
		"p/check.cpp":       "#include <vector>\n # include \"a.h\"\n#include <testlib.h>\n#include \"secret.txt\"\n#include \"absent.h\"",
		"p/a.h":             `#include "sub\b.hpp"`,
		"p/sub/b.hpp":       `#include "../a.h"`,
		"p/secret.txt":      "",
		"files/testlib.h":   "",
		"/top/q/check.cpp":  `#include "../lib/common.h"`,
		"/top/lib/common.h": "",
	}
	read := func(name string) []byte {
		if text, ok := files[name]; ok {
			return []byte(text + "\n")
		}
		return nil
	}
	for source, want := range map[string]string{
		"p/check.cpp":      "[{p/check.cpp check.cpp} {p/a.h a.h} {files/testlib.h testlib.h} {p/sub/b.hpp sub/b.hpp}]",
		"/top/q/check.cpp": "[{/top/q/check.cpp q/check.cpp} {/top/lib/common.h lib/common.h}]",
	} {
		if got := fmt.Sprint(Find(source, read)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFindIsBounded(t *testing.T) {
	for size, most := range map[int]int{0: maxTries, maxBytes / 4: 6} {
		reads := 0
		endless := func(name string) []byte {
			reads++
			return append(fmt.Appendf(nil, "#include <%d.h>\n#include <%[1]d.hpp>\n", reads), make([]byte, size)...)
		}
		if found := Find("a.c", endless); len(found) < 3 || reads > most {
			t.Errorf("of %d bytes, it found %d in %d reads", size, len(found), reads)
		}
	}
}
