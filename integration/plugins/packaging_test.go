package plugins_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// folders are plugins as people package them.
var folders = map[string]string{
	"esm/package.json":                  `{"type": "module", "exports": {".": {"types": "./x.d.ts", "import": "./src/é.js"}}}`,
	"esm/src/é.js":                      "import twice from 'dep'\nlet calls = 0\nexport const f = async ({a}) => [twice(a), ++calls]\nexport const boom = () => null.x",
	"esm/broken.js":                     "export const a = 1\nf(;",
	"esm/indirect.js":                   "import './broken.js'",
	"esm/script.js":                     "[(await import('dep')).default(a), require('./package.json').type]",
	"esm/node_modules/dep/package.json": `{"type": "module", "exports": "./dep.js"}`,
	"esm/node_modules/dep/dep.js":       "globalThis.loaded = true; export default (x) => 2 * x",
	"cjs/index.js":                      "exports.f = function ({a}) { return this.n * a }; Object.assign(exports, {n: 3})",
	"cjs/global/far.js":                 "globalThis.far = 1",
	"cjs/near.js":                       "far",
	"app/main.py":                       "import dep\ncalls = []\nasync def f(c):\n  calls.append(1)\n  return [dep.twice(c['a']), len(calls)]\ndef boom(c): 1 / 0\nif __name__ == '__main__': a += 10\nglobals().get('a')",
	"app/dep/__init__.py":               "def twice(x): return 2 * x",
	"pkg/__init__.py":                   "from .a import f",
	"pkg/a.py":                          "from pkg.b import n\ndef f(c): return n * c['a']",
	"pkg/b.py":                          "n = 3",
	"deep/__init__.py":                  "VERSION = 7; runs = []; from . import main",
	"deep/main.py":                      "from . import VERSION, runs\nruns.append(1)\ndef f(c): return [VERSION, len(runs)]\ndef boom(c): 1 / 0",
	"deep/in/__init__.py":               "",
	"deep/in/x.py":                      "from .. import VERSION\ndef f(c): return VERSION\nVERSION + 1",
	"json/__init__.py":                  "from .u import v\nv",
	"once/__init__.py":                  "from .main import f",
	"once/main.py":                      "import asyncio; await asyncio.sleep(0)\ndef f(c): return 1\nglobals().get('a')",
	"own/main.py":                       "HostError = 9\ndef f(c): return HostError",
	"json/u.py":                         "v = 4",
	"tool/__init__.py":                  "n = 5",
	"tool/__main__.py":                  "from . import n\nn",
	"both/main.py":                      "try: open('new', 'w')\nexcept OSError as e: error = e.strerror\nerror",
	"both/main.js":                      "1",
	"none/data.txt":                     "",
}

func writeFolders(t *testing.T) string {
	dir := t.TempDir()
	for name, content := range folders {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// wantOutcome compares a call's value with want, or looks for want in its error if
// want starts with "!".
func wantOutcome(t *testing.T, pool *runner.PluginPool, call runner.PluginCall, want string) {
	t.Helper()
	reply, err := pool.Invoke(t.Context(), call)
	matches := err == nil && string(reply.Value) == want && len(reply.Stderr) == 0
	if cause, fails := strings.CutPrefix(want, "!"); fails {
		matches = err != nil && strings.Contains(err.Error(), cause)
	}
	if !matches {
		t.Errorf("%.200q, path %q, function %q gave %.200s, %v; want %s\n%.2000s", call.Source, call.Path, call.Function, reply.Value, err, want, reply.Stderr)
	}
}

func TestModulesFunctionsAndBareMode(t *testing.T) {
	const bare = true
	for language, calls := range map[string][]struct {
		source, function string
		bare             bool
		want             string
	}{
		js: {
			{"import {sep} from 'path'\nexport default [sep, a, await 2, typeof import.meta.url]", "", !bare, `["/",1,2,"string"]`},
			{"[(await import('path')).sep, 'import(', {import: () => 1}.import()] // export", "", !bare, `["/","import(",1]`},
			{"export const f = async (c) => [c, typeof a]", "f", !bare, `[{"a":1},"undefined"]`},
			{"export default ({a}) => a", "default", !bare, "1"},
			{"exports.f = ({a}) => a", "f", !bare, "1"},
			{"const f = ({a}) => a + await_; const await_ = await 1", "f", !bare, "2"},
			{"export const g = () => 1", "f", !bare, `!no function named "f"; it has g`},
			{"export default new (class { apply({a}) { return a } })", "apply", !bare, "1"},
			{"export default () => 1", "apply", !bare, "!no function named"},
			{"export default {}", "toString", !bare, "!no function named"},
			{strings.Repeat("/** @type {import('x').T} */ a += 1;\n", 20_000) + "[a, (await import('path')).sep]", "", !bare, `[20001,"/"]`},
			{"1", "parseInt", !bare, "!no function named"},
			{"export const g = 1", "", !bare, "!export default VALUE"},
			{"export const g = 1\nf(;", "", !bare, "!line 2: SyntaxError"},
			{"[a, typeof require, typeof process, typeof fetch, echo(Math.abs(-2))]", "", bare, `[1,"undefined","undefined","undefined",[2]]`},
			{"export const f = (c) => [c.a, typeof process]", "f", bare, `[1,"undefined"]`},
			{"import 'fs'", "", bare, "!bare plugin cannot import fs"},
			{"await import('fs')", "", bare, "!bare plugin cannot import fs"},
			{"typeof process", "", !bare, `"object"`},
		},
		py: {
			{"async def f(c): return [c, 'a' in globals(), __name__]", "f", !bare, `[{"a":1},false,"plugin"]`},
			{"def g(c): pass", "echo", !bare, `!no function named "echo"; it has g`},
			{"class A: x = abs(-2)\n[a, echo(A.x)]", "", bare, "[1,[2]]"},
			{"def f(c):\n  import os", "f", bare, "!line 2: ImportError: a bare plugin cannot import os"},
			{"open", "", bare, "!NameError"},
			{"callable(open)", "", !bare, "true"},
		},
	} {
		pool := newPool(t, runner.PluginOptions{Language: language, Functions: map[string]runner.HostFunc{"echo": echo}}, 2)
		for _, c := range calls {
			call := runner.PluginCall{Source: []byte(c.source), Function: c.function, Bare: c.bare, Context: map[string]int{"a": 1}}
			wantOutcome(t, pool, call, c.want)
		}
	}
}

func TestCallAFolder(t *testing.T) {
	harness.Need(t, "node")
	harness.Need(t, "python3")
	dir := writeFolders(t)
	for _, c := range []struct {
		args string
		exit int
		want string // all of stdout, or a part of stderr
	}{
		{"esm --function f", 0, "[4,1]"},
		{"esm --entry script.js", 0, `[4,"module"]`},
		{"cjs --function f", 0, "6"},
		{"cjs --entry near.js --env NODE_PATH=/plugin/cjs/global --preload far", 0, "1"},
		{"pkg --entry a.py --function f", 0, "6"},
		{"app/ --function f --preload dep", 0, "[4,1]"},
		{"app", 0, "12"},
		{"pkg --function f", 0, "6"},
		{"deep --function f", 0, "[7,1]"},
		{"deep --function f --preload .", 0, "[7,1]"},
		{"deep --entry in/x.py --function f", 0, "7"},
		{"deep --entry in/x.py", 0, "8"},
		{"deep --function boom", 1, "line 4: ZeroDivisionError"},
		{"once", 0, "2"},
		{"once --function f", 0, "1"},
		{"own --function f", 0, "9"},
		{"json", 0, "4"},
		{"tool", 0, "5"},
		{"both --lang python", 0, `"Read-only file system"`},
		{"esm --function boom", 1, "line 4: TypeError"},
		{"app --function boom", 1, "line 6: ZeroDivisionError"},
		{"esm --entry broken.js", 1, "line 2: SyntaxError"},
		{"esm --entry indirect.js", 1, "/plugin/esm/broken.js:2"},
		{"app/main.py", 1, "give its folder"},
		{"app --preload missing", 1, "preload missing: No module"},
		{"none --lang python", 1, "no main file"},
		{"none", 125, "add --entry"},
		{"both", 125, "add --lang"},
		{"app --entry ../pkg/a.py", 125, "not a file within"},
		{"app/main.py --entry main.py", 125, "is not one"},
		{"app --bare", 125, "single source"},
		{"--program true --bare", 125, "is a program"},
		{"--program true --preload x", 125, "is a program"},
	} {
		cmd := harness.Command(t, append([]string{"call", "--timeout", "2m", "--context", `{"a": 2}`}, strings.Fields(c.args)...)...)
		cmd.Dir = dir
		got := harness.Finish(t, cmd)
		if got.Exit != c.exit || c.exit == 0 && got.Stdout+got.Stderr != c.want+"\n" || c.exit != 0 && !strings.Contains(got.Stderr, c.want) {
			t.Errorf("%s gave %+v", c.args, got)
		}
	}
}

func TestC14APreloadedModuleIsFreshInEachCall(t *testing.T) {
	config := nsjail.Config{Binds: []nsjail.Bind{{Source: writeFolders(t), Target: "/p"}}}
	for language, c := range map[string]struct{ path, isLoaded string }{
		js: {"/p/esm", "'loaded' in globalThis"},
		py: {"/p/app", "import sys; 'dep' in sys.modules"},
	} {
		pool := newPool(t, runner.PluginOptions{Language: language, Config: config, Preload: []string{c.path}}, 1)
		wantValue(t, pool, c.isLoaded, nil, "true")
		for range 2 {
			wantOutcome(t, pool, runner.PluginCall{Path: c.path, Function: "f", Context: map[string]int{"a": 2}}, "[4,1]")
		}
		_, err := runner.NewPluginPool(runner.PluginOptions{Language: language, Preload: []string{"missing"}}, 1)
		if _, thrown := errors.AsType[*runner.PluginError](err); !thrown || !strings.Contains(err.Error(), "preload missing") {
			t.Errorf("%s: a missing module gave %v", language, err)
		}
	}
}

func TestLargeContextsFitTheDefaultLimits(t *testing.T) {
	var rows strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&rows, `{"id":%d,"name":"user %[1]d","score":0.5,"tags":["a","b"]},`, i)
	}
	const last = `[0.3333333333333333,18446744073709551617,"[18446744073709551617]"]`
	markup := strings.Repeat("<", 3<<20)
	for language, c := range map[string]struct{ last, length string }{js: {"x.at(-1)", "x.length"}, py: {"x[-1]", "len(x)"}} {
		pool := newPool(t, runner.PluginOptions{Language: language}, 1)
		wantValue(t, pool, c.last, json.RawMessage(`{"x":[`+rows.String()+last+"]}"), last)
		wantValue(t, pool, c.length, map[string]string{"x": markup}, "3145728")
	}
}
