package judging_test

import (
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestAStackThatAHardLimitCutIsNamed(t *testing.T) {
	harness.Need(t, "gcc")
	problem := cases("", "").dir(t)
	deep := source(t, "deep.c", `#include <stdio.h>
		int down(int n) { volatile char frame[1024]; frame[0] = 0; return n ? down(n - 1) + frame[0] : 0; }
		int main(void) { down(20000); puts("ok"); }`)
	for _, args := range [][]string{
		{"exec", deep},
		{"judge", "--json", problem, deep},
		{"judge", "--json", "--memory=2g", problem, deep},
	} {
		const note = "cut the stack to 8 MiB"
		if o := harness.JailUnder(t, "ulimit -s 8192", args...); o.Exit == 0 || o.Exit == 125 || !strings.Contains(o.Stdout+o.Stderr, note) {
			t.Errorf("%q: %+v", args, o)
		}
		if o := harness.JailUnder(t, "ulimit -s 32768", args...); o.Exit != 0 || strings.Contains(o.Stdout+o.Stderr, "hard limit") {
			t.Errorf("control: %q: %+v", args, o)
		}
	}
}
