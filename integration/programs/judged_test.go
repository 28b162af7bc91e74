package programs_test

import (
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestSolutionsThatWorkOnTheHostAreJudgedAlike(t *testing.T) {
	harness.SkipInVM(t)
	problem := t.TempDir()
	harness.WriteFile(t, problem, "1.in", "3\n")
	harness.WriteFile(t, problem, "1.out", "3\n")
	for name, c := range map[string]struct{ needs, flags, verdict, code string }{
		"Big.java": {"javac", "", "AC", `class Big { public static void main(String[] x) {
			int[] t = new int[130 << 18]; java.util.Arrays.fill(t, 3); System.out.println(t[7]); } }`},
		"lift_stack.py": {"python3", "", "AC", "import resource\nresource.setrlimit(resource.RLIMIT_STACK, (-1, -1))\nprint(input())"},
		"endless.c": {"gcc", "", "MLE", `#include <sys/resource.h>
			int down(void) { volatile char page[4096]; page[0] = 1; return down() + page[0]; }
			int main() { struct rlimit none = {-1, -1}; return setrlimit(RLIMIT_STACK, &none) || down(); }`},
		"buf.ts":      {"tsc", "", "AC", `process.stdin.on("data", (chunk: Buffer) => console.log(chunk.toString().trim()));`},
		"sanitized.c": {"gcc", "--compiler-flag=-fsanitize=address", "AC", "#include <stdio.h>\nint main() { puts(\"3\"); }"},
	} {
		t.Run(name, func(t *testing.T) {
			harness.Need(t, c.needs)
			solution := harness.WriteFile(t, t.TempDir(), name, c.code)
			args := strings.Fields("judge --json --memory=256m --cpu-time=1m " + c.flags)
			if got := harness.Jail(t, append(args, problem, solution)...); !strings.Contains(got.Stdout, `"verdict":"`+c.verdict+`"`) {
				t.Errorf("want %s, got %+v", c.verdict, got)
			}
		})
	}
}
