package plugins_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

func TestValues(t *testing.T) {
	const exact = `[12345678901234567890123,-9007199254740993,9007199254740991,0.1234567890123456,"12345678901234567890","\"12345678901234567890\\","é😀\ud800",null]`
	long := `"` + strings.Repeat("é", 1<<20) + `"`
	type call struct{ source, context, want string }
	both := []call{
		{"a + b", `{"a": 1, "b": 2}`, "3"},
		{"\ufeffx = a\r\nx + 1\r\n", `{"a": 1}`, "2"},
		{"#!/usr/bin/env anything\n'é'", "null", `"é"`},
		{"", "null", "null"},
		{"x", `{"x":` + strings.Replace(exact, `\ud800`, `\uD800`, 1) + "}", exact},
		{"x", `{"x":` + long + "}", long},
		{"x", `{"x": {"__proto__": {"a": 1}}}`, `{"__proto__":{"a":1}}`},
	}
	for language, calls := range map[string][]call{
		js: {
			{"let x = 1", "null", "null"},
			{"if (a) { 'yes' } else { 'no' } // last", `{"a": true}`, `"yes"`},
			{"const fs = require('path'), main = 1; fs.sep", "null", `"/"`},
			{"new Promise(done => setTimeout(done, 1, [1]))", "null", "[1]"},
			{"const x = await Promise.resolve(a)\nPromise.resolve({x}) // last", `{"a": 1}`, `{"x":1}`},
			{"await (2n ** 64n)", "null", "18446744073709551616"},
			{"await undefined", "null", "null"},
			{"setInterval(() => {}, 1); ({a: undefined, b: new Date(0)})", "null", `{"b":"1970-01-01T00:00:00.000Z"}`},
			{"[__proto__.a, typeof a, globalThis['my-key']]", `{"__proto__": {"a": 1}, "my-key": 2}`, `[1,"undefined",2]`},
			{"await [JSON, Object, process, require]", `{"JSON": 1, "Object": 2, "process": 3, "require": 4, "Buffer": 5, "Promise": 6}`, "[1,2,3,4]"},
		},
		py: {
			{"1\nx = 2", "null", "null"},
			{"10 ** 5000", "null", "1" + strings.Repeat("0", 5000)},
			{"import asyncio\nx = await asyncio.sleep(0.001, a)\nx + 1", `{"a": 1}`, "2"},
			{"import asyncio\nasync def f():\n  asyncio.create_task(asyncio.sleep(600))\n  return 1\nf()", "null", "1"},
			{"import asyncio\nasyncio.run(asyncio.sleep(0, 1))", "null", "1"},
			{"import pickle\nclass A: x = 1\n[pickle.loads(pickle.dumps(A())).x, __name__]", "null", `[1,"__main__"]`},
			{"import os\npid = os.fork()\nif pid: os.wait()\npid > 0", "null", "true"},
			{"[globals()['my-key'], json, type]", `{"my-key": 1, "json": 2, "type": 3}`, "[1,2,3]"},
		},
	} {
		t.Run(language, func(t *testing.T) {
			pool := newPool(t, runner.PluginOptions{Language: language}, 2)
			for _, c := range append(calls, both...) {
				result := wantValue(t, pool, c.source, json.RawMessage(c.context), c.want).Result()
				if result.Status != nsjail.OK || result.ExitCode != 0 || result.Signal != 0 || result.PeakMemory < 1<<20 || len(result.Stderr) > 0 {
					t.Errorf("%.200q ended as %+v", c.source, result)
				}
			}
		})
	}
}

func TestExceptions(t *testing.T) {
	for language, calls := range map[string][]struct {
		source, kind, message string
		line                  int
	}{
		js: {
			{"function f() {\r\n  throw new RangeError('at plugin.js:9')\r\n}\r\nf()", "RangeError", "at plugin.js:9", 2},
			{"1\nf(;\n3", "SyntaxError", "Unexpected token", 2},
			{"await 1\nf(;\n3", "SyntaxError", "Unexpected token", 2},
			{"await 1\nf(", "SyntaxError", "Unexpected end", 2},
			{"await 1\n\nJSON.parse('{')", "SyntaxError", "JSON", 3},
			{"1\nPromise.reject(new Error('no'))", "Error", "no", 2},
			{"setTimeout(() =>\nnull.x); new Promise(() => {})", "TypeError", "null", 2},
			{"const f = () => f() + 1\nf()", "RangeError", "call stack", 1},
			{"throw 'text'", "", "text", 0},
			{"await new Promise(() => {})", "Error", "nothing can settle", 0},
			{"({a: [NaN]})", "TypeError", "NaN", 0},
			{"new Map()", "TypeError", "Map", 0},
			{"() => 1", "TypeError", "function", 0},
			{"const x = []; x.push(x); x", "TypeError", "circular", 0},
		},
		py: {
			{"def f():\r\n  raise ValueError('é')\r\nf()", "ValueError", "é", 2},
			{"1\nf(;\n3", "SyntaxError", "syntax", 2},
			{"1\nreturn 2", "SyntaxError", "return", 2},
			{"import json\n\njson.loads('{')", "JSONDecodeError", "Expecting", 3},
			{"import asyncio\nawait asyncio.sleep(0)\n1 / 0", "ZeroDivisionError", "zero", 3},
			{"def f(): f()\nf()", "RecursionError", "recursion", 1},
			{"float('nan')", "ValueError", "JSON", 0},
			{"{1}", "TypeError", "set", 0},
			{"x = []; x.append(x); x", "ValueError", "Circular", 0},
		},
	} {
		t.Run(language, func(t *testing.T) {
			pool := newPool(t, runner.PluginOptions{Language: language}, 2)
			for _, c := range calls {
				reply, err := pool.Call(t.Context(), []byte(c.source), nil)
				thrown, ok := errors.AsType[*runner.PluginError](err)
				if !ok || thrown.Type != c.kind || !strings.Contains(thrown.Message, c.message) || thrown.Line != c.line {
					t.Errorf("%q gave %s, %#v", c.source, reply.Value, err)
				} else if result := reply.Result(); result.Status != nsjail.NonzeroExit || result.ExitCode != 1 {
					t.Errorf("%q ended as %+v", c.source, result)
				}
			}
		})
	}
}

func TestBadCallsAreRefused(t *testing.T) {
	pool := newPool(t, runner.PluginOptions{Language: py, Functions: map[string]runner.HostFunc{"echo": echo}}, 1)
	for cause, c := range map[string]struct {
		source  string
		globals any
	}{
		"UTF-8":         {"\xff\xfe1\x00", nil},
		"object":        {"1", []int{1}},
		"unsupported":   {"1", make(chan int)},
		"host function": {"1", map[string]any{"echo": nil}},
		"larger":        {strings.Repeat(" ", 16<<20), nil},
		"nested":        {"1", json.RawMessage(strings.Repeat(`{"a":`, 200) + "1" + strings.Repeat("}", 200))},
	} {
		if _, err := pool.Call(t.Context(), []byte(c.source), c.globals); !errors.Is(err, runner.ErrBadCall) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", cause, err)
		}
	}
	wantValue(t, pool, "1", nil, "1")
}

func TestAllThatIsPrintedComesBackApartFromTheValue(t *testing.T) {
	want := "result 1\n" + strings.Repeat("x", 1<<20)
	for language, source := range map[string]string{
		js: `console.log("result 1"); process.stdout.write("x".repeat(1 << 20)); process.stderr.write("e"); 2`,
		py: `import sys; print("result 1"); print("x" * (1 << 20), end=""); sys.stderr.write("e"); 2`,
	} {
		pool := newPool(t, runner.PluginOptions{Language: language}, 2)
		for range 5 {
			if reply := wantValue(t, pool, source, nil, "2"); string(reply.Stdout) != want || string(reply.Stderr) != "e" {
				t.Errorf("%s printed %d bytes and %q", language, len(reply.Stdout), reply.Stderr)
			}
		}
	}
}
