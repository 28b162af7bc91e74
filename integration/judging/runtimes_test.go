package judging_test

import (
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestRuntimesAreToldTheStackLimit(t *testing.T) {
	harness.Need(t, "node")
	harness.Need(t, "javac")
	js := source(t, "deep.js", `const down = n => n ? down(n - 1) + 1 : 0; down(200000); console.log("ok")`)
	// Even compiled frames take 16 bytes, so this needs more than 64 MiB.
	java := source(t, "Deep.java", `class Deep {
	static int down(int n) { return n == 0 ? 0 : down(n - 1) + 1; }
	public static void main(String[] a) { down(10000000); System.out.println("ok"); } }`)
	problem := cases("", "").folder(t)
	expect(t, judged(t, 0, "--cpu-time=1m", problem, js)[0], "AC")
	for _, r := range judged(t, 0, "--cpu-time=1m", "--memory=2g", problem, js, java) { // past the JVM's largest stack
		expect(t, r, "AC")
	}

	endless := source(t, "endless.js", `const down = () => down() + 1; try { down() } catch (e) { console.log(e.name) }`)
	for _, stack := range []string{"--stack=1m", "--stack=32m"} {
		if o := harness.Jail(t, "exec", stack, endless); o.Exit != 0 || o.Stdout != "RangeError\n" {
			t.Errorf("%s: Node must stop short of the kernel's limit: %+v", stack, o)
		}
	}
}
