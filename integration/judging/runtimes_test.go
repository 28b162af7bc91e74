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
	problem := cases("", "").dir(t)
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

func TestRuntimeThatRunsOutOfMemoryGetsMLE(t *testing.T) {
	for _, program := range []string{"node", "python3", "javac", "g++"} {
		harness.Need(t, program)
	}
	problem := cases("", "").dir(t)
	for _, c := range []struct{ name, code, verdict, message string }{
		{"A.java", `class A { public static void main(String[] a) { int[] b = new int[100000000]; } }`, "MLE", "256 MiB: Exception"},
		{"a.js", `const a = []; for (let i = 0; i < 500; i++) a.push(new Array(1e5).fill(1))`, "MLE", "heap out of memory"},
		{"a.py", `bytearray(1 << 60)`, "MLE", "MemoryError"},
		{"a.cpp", "char *volatile p; int main() { p = new char[1L << 60]; }", "MLE", "bad_alloc"},
		{"a.py", `raise ValueError("MemoryError")`, "RE", "ValueError"},
		{"a.py", "try: bytearray(1 << 60)\nexcept MemoryError: 1 / 0", "RE", "ZeroDivisionError"},
		{"a.py", `import sys; print("MemoryError", file=sys.stderr)`, "WA", "expected"},
		{"a.sh", `echo MemoryError >&2; exit 1`, "RE", "MemoryError"},
	} {
		expect(t, judged(t, 1, "--cpu-time=1m", problem, source(t, c.name, c.code))[0], c.verdict, c.message)
	}
}
