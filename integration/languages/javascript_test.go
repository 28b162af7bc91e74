package languages_test

import (
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func newJavaScriptDir(t *testing.T) *workDir {
	harness.Need(t, "node")
	d := newWorkDir(t)
	d.ends(0, "javascript\n", "", "cache", "warm", "javascript")
	return d
}

func TestNodeKeepsItsCompiledModules(t *testing.T) {
	d := newJavaScriptDir(t)
	args := []string{"--env", "NODE_DEBUG_NATIVE=CODE_CACHE", d.save("main.js", "console.log(1)")}
	const rejected = "Code cache of net (BufferNotOwned) is rejected"
	if without := d.withoutCache().exec(args...); !strings.Contains(without.Stderr, rejected) {
		t.Skip("needs a Node.js that has compiled modules, and says when it rejects them")
	}
	if with := d.exec(args...); with.Stdout != "1\n" || strings.Contains(with.Stderr, rejected) {
		t.Errorf("got %+v", with)
	}
}

func TestJavaScriptSeesNothingOfItsCache(t *testing.T) {
	d := newJavaScriptDir(t)
	main := d.save("main.js", `const { Worker, isMainThread } = require("worker_threads");
const depth = (n) => n && 1 + depth(n - 1);
console.log(require("v8").getHeapStatistics().heap_size_limit, Object.keys(require.cache), process.noDeprecation);
if (isMainThread) {
	console.log(depth(200000), process.execArgv, require.main === module);
	if (!process.send) new Worker(__filename).on("exit", () => require("child_process").fork(__filename));
}`)
	for _, options := range []string{"", "--max_old_space_size=99 --no-deprecation", "--pending-deprecation --throw-deprecation"} {
		args := []string{main}
		if options != "" {
			args = []string{"--env", "NODE_OPTIONS=" + options, main}
		}
		with, without := d.exec(args...), d.withoutCache().exec(args...)
		if strings.Count(with.Stdout, "200000") != 2 || with.Stdout != without.Stdout || with.Stderr != "" {
			t.Errorf("%q: got %+v with the cache, and %+v without", options, with, without)
		}
	}
}

// The cache would be mounted beneath that path.
func TestJavaScriptWithAGrantInTheCachesPlace(t *testing.T) {
	d := newJavaScriptDir(t)
	main := d.save("main.js", "console.log(1)")
	for _, grant := range [][]string{{"--rw", t.TempDir() + ":/.cache"}, {"--ro", t.TempDir() + ":/.cache/javascript"}} {
		d.prints("1\n", append(grant, main)...)
	}
}

func TestWasmInheritsNoCacheFromJavaScript(t *testing.T) {
	harness.Need(t, "node")
	newWorkDir(t).ends(0, "javascript\n", "", "cache", "warm", "wasm", "javascript")
}
