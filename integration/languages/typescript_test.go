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

func TestTypeScriptAsPeopleWriteIt(t *testing.T) {
	needAll(t)
	harness.Need(t, "tsc")
	d := newWorkDir(t)
	d.prints("input\n", d.save("script.ts", `declare const require: any;
let name = "", status: BufferEncoding = "utf8";
const timer: NodeJS.Timeout = setTimeout(() => {}, 1);
process.stdin.on("data", (chunk: Buffer) => { name += chunk.toString(status); });
process.stdin.on("end", () => setImmediate(() => console.log([name].at(-1).replaceAll("\n", ""))));`))
	r := d.prints("input\n", d.save("module.ts", `import * as readline from "node:readline";
import { Readable } from "stream";
const input: Readable = process.stdin;
const lines: readline.Interface = readline.createInterface({ input });
lines.on("line", (line: string) => console.log(line));`))
	if r.CompileOutput != "" {
		t.Errorf("there is noise: %q", r.CompileOutput)
	}
	d.prints("null\n", d.save("browser.ts", "const element: HTMLElement | null = null;\nconsole.log(element);"))
	r = d.exec(d.save("wrong.ts", "let b: Buffer, t: NodeJS.Timeout;\nconst n: number = 'text';"))
	if r.Status != "compile_error" || strings.Count(r.CompileOutput, "error TS") != 1 || !strings.Contains(r.CompileOutput, "TS2322") {
		t.Errorf("want only the source's own fault, got %+v", r)
	}
}
