package languages_test

import (
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestTypeScriptStartsFromBytecode(t *testing.T) {
	needAll(t)
	harness.Need(t, "tsc")
	d := newWorkDir(t)
	d.install("typescript", `extends = 'typescript'
compile.env.NODE_OPTIONS = '--max-old-space-size={heap_mb} --require /box/watch.cjs'`)
	d.save("app/watch.cjs", `const vm = require("vm");
vm.Script = class extends vm.Script {
	constructor(...args) { super(...args); console.log("rejected:", this.cachedDataRejected); }
};`)
	d.save("app/main.ts", "console.log(1)")
	if r := d.prints("1\n", "--lang", "typescript", "app"); r.CompileOutput != "rejected: false\n" {
		t.Errorf("V8 has not taken the bytecode: %q", r.CompileOutput)
	}
	// With another heap size, V8 may refuse it.
	d.prints("1\n", "--compile-memory", "900m", "--lang", "typescript", "app")
}

func TestTypeErrorsAreAlikeWithoutTheCache(t *testing.T) {
	needAll(t)
	harness.Need(t, "tsc")
	d := newWorkDir(t)
	d.ends(0, "typescript\n", "", "cache", "warm", "typescript")
	main := d.save("main.ts", `const n: number = "text"`)
	with, without := d.exec(main), d.withoutCache().exec(main)
	if !strings.Contains(with.CompileOutput, "TS2322") || with.CompileOutput != without.CompileOutput || with.Status != without.Status {
		t.Errorf("got %+v with the cache, and %+v without", with, without)
	}
}
