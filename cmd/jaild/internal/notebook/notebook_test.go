package notebook_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/notebook"
	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestMain(m *testing.M) { harness.Main(m) }

type kernel struct {
	*testing.T
	*notebook.Kernel
	workspace *nsjail.Workspace
}

func start(t *testing.T, language string) kernel {
	t.Parallel()
	harness.Need(t, map[string]string{"python": "/usr/bin/python3", "javascript": "/usr/bin/node"}[language])
	workspace, err := nsjail.NewWorkspace(t.Context(), nsjail.Config{}, nsjail.WorkspaceOptions{
		Limits: nsjail.Limits{Memory: 256 << 20},
		In: []nsjail.File{
			{Name: "mine.py", Data: []byte("N = 4")},
			{Name: "ast.py", Data: []byte("raise SystemExit")},
			{Name: "mine.mjs", Data: []byte("export const n = 4; export default 5")},
			{Name: "node_modules/dep/index.js", Data: []byte("exports.n = 6")},
		},
	})
	harness.NoError(t, err)
	t.Cleanup(func() { harness.NoError(t, workspace.Close()) })
	k, err := notebook.Start(t.Context(), workspace, notebook.Options{Language: language})
	harness.NoError(t, err)
	return kernel{t, k, workspace}
}

// transcript returns stdout with the results and any error in their places, and then stderr.
// It interrupts a cell that prints "now".
func (k kernel) transcript(cell notebook.Cell) (string, notebook.Summary) {
	k.Helper()
	ctx, cancel := context.WithCancel(k.Context())
	defer cancel()
	var out, stderr strings.Builder
	summary, err := k.Kernel.Run(ctx, cell, func(o notebook.Output) {
		switch o.Kind {
		case notebook.Stdout:
			out.WriteString(o.Text)
			if strings.HasSuffix(out.String(), "now\n") {
				cancel()
			}
		case notebook.Stderr:
			stderr.WriteString(o.Text)
		case notebook.Result:
			var text string
			harness.NoError(k, json.Unmarshal(o.Data["text/plain"], &text))
			delete(o.Data, "text/plain")
			fmt.Fprint(&out, map[bool]string{true: "=", false: "+"}[o.IsMain], text, strings.Join(slices.Sorted(maps.Keys(o.Data)), ","))
		case notebook.Error:
			fmt.Fprintf(&out, "!%s(%s)\n%s", o.Name, o.Value, o.Trace)
		}
	})
	if !errors.Is(err, ctx.Err()) {
		k.Fatalf("%.200s: %v", cell.Code, err)
	}
	return out.String() + stderr.String(), summary
}

// gives runs pairs of code and the transcript that it should have, in which … stands for any text.
func (k kernel) gives(pairs ...string) {
	k.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		pattern := regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pair[1]), "…", ".*") + `$`)
		if got, _ := k.transcript(notebook.Cell{Code: pair[0]}); !pattern.MatchString(got) || strings.Contains(got, "jail-kernel") {
			k.Errorf("%.200s\n got %.2000q\nwant %q", pair[0], got, pair[1])
		}
	}
}

func TestPythonCells(t *testing.T) {
	start(t, "python").gives(
		"def half(n):\n    return 1 // n\nx = 20", "",
		"half(0)", "!ZeroDivisionError(…by zero)\nTraceback (most recent call last):\n"+
			`  File "<cell 2>", line 1, in <module>`+"\n    half(0)\n…"+`  File "<cell 1>", line 2, in half`+"\n    return 1 // n\n…",
		"x + 1", "=21", "_ * 2", "=42", "x;", "", "x # a;", "=20", "'ü'; x ; # quiet", "", "None", "", "", "", "'grüße😀'", "='grüße😀'",
		"\n    if x:\n      y = 3\n\n    y\n  ", "=3", "  # comment\nif x:\n  y = 4\ny", "=4",
		"x = = 1", "!SyntaxError(…x = = 1…",
		"import mine, os, sys; mine.N, os.path.exists('__pycache__')", "=(4, False)",
		"import ctypes; print(1, end=''); os.system('echo 2'); ctypes.CDLL(None).printf(b'3'); display(4); print(5); os.write(2, b'6')", "12\n3+45\n=16",
		"input()", "!EOFError(…", "os.system('cat')", "=0", "sys.exit(3)", "!SystemExit(3)…",
		"import asyncio\ny = await asyncio.sleep(0, 2)\nawait asyncio.sleep(0, x + y)", "=22",
		"asyncio.run(asyncio.sleep(0, 1))", "=1",
		"await asyncio.sleep(0)\nraise OSError from KeyError(1)", "!OSError(…KeyError: 1…",
		"import multiprocessing\nwith multiprocessing.Pool(2) as pool: r = pool.map(half, [1, 2])\nr", "=[1, 0]",
		"if os.fork(): os.wait()\n7", "=7",
		"%matplotlib inline\nif x:\n  !echo a\n'''\n!b'''", "a\n='\\n!b'",
		"\ufeff!source /dev/null && echo a \\\n  b\\\r\nc\nx", "a bc\n=20",
		"import io; sys.stdout = io.TextIOWrapper(sys.stdout.buffer); print(1)", "1\n", "sys.stdout = io.TextIOWrapper(sys.stdout.buffer); print(2)", "2\n",
		"sys.stdout = open(1, 'w'); print(3)", "3\n", "sys.stdout = sys.__stdout__; print(4)", "4\n",
		"class Rich:\n  def __repr__(self): return 'r '\n  def _repr_html_(self): return '<b>'\n  def _repr_png_(self): return b'x', {}\n"+
			"  def _repr_json_(self): return {1}\n  def _repr_latex_(self): raise KeyError\nRich()", "=r image/png,text/html_repr_latex_ failed: KeyError()\n",
		"Rich", "=<class '__main__.Rich'>",
		"'x' * 5_000_000", "='xx…\n[3951426 characters omitted]\nxx…'",
		"Rich._repr_html_ = lambda _: 'x' * 20_000_000; Rich()", "…more than 16 MiB was left out…",
		"len('"+strings.Repeat("x", 1<<20)+"')", "=1048576",
		"os.close(1); os.close(2); sys.stdout = None; x", "=20",
	)
}

func TestJavaScriptCells(t *testing.T) {
	start(t, "javascript").gives(
		"function bad() {\n  throw new TypeError('no')\n}\nconst x = 20", "",
		"bad()", "!TypeError(no)\nTypeError: no\n    at bad (<cell-1>:2:9)\n      throw new TypeError('no')\n    at <cell-2>:1:…\n      bad()\n",
		"x + 1", "=21", "null", "=null", "", "", "10n", "=10n", "'grüße😀'", "='grüße😀'", "for (const i of [1]) i", "",
		"let = = 1", "!SyntaxError(…let = = 1…", "throw 5", "!Error(5)…",
		"let x = 1; class K { a = 1 }; const bad = 2; new K", "=K { a: 1 }",
		"let x; class K { b = 1 }\n[x, new K, bad]", "=[ undefined, K { b: 1 }, 2 ]",
		"try { var a = 1 } finally {}\nfor (var b of [2]);\nfor (var c = 0; c < 3; c++) { let a }\nvar d = one(); function one() { var e; return two() } function two() { return 4 }", "",
		"function two() { return 5 }\n([a, b, c, d, one(), typeof e])", "=[ 1, 2, 3, 4, 5, 'undefined' ]",
		"const crypto = require('crypto'), {process, JSON} = {}; typeof crypto.createHash", "='function'",
		"import five, {n as four} from './mine.mjs'\nimport * as dep from 'dep'\nexport const sum = five + four + dep.n; sum", "=15",
		"import {missing} from './mine.mjs'", "!SyntaxError(…no export named \"missing\")…",
		"(await import('./mine.mjs')).n + require('dep').n", "=10",
		"const later = await new Promise(r => setTimeout(r, 1, 3))", "", "Promise.resolve(later)", "=3",
		"console.log(1); require('child_process').execSync('cat; echo 2', {stdio: 'inherit'}); display(3); console.error(5); 4", "1\n2\n+3=45\n",
		"require('fs').readFileSync(0, 'utf8')", "=''",
		"void Promise.reject(new Error('unseen'))", "Uncaught Error: unseen…",
		"console.log('x'.repeat(1e6)); 1", "xx…\n=1", "2", "=2",
		"Buffer.from('89504e47', 'hex')", "=<Buffer 89 50 4e 47>image/png",
	)
}

func TestNoGlobalThatACellDeclaresBreaksTheKernel(t *testing.T) {
	k := start(t, "javascript")
	names, _ := k.transcript(notebook.Cell{Code: "console.log(Object.getOwnPropertyNames(require('vm').runInNewContext('this')).join(' '))"})
	if !strings.Contains(names, " Object ") && !strings.HasPrefix(names, "Object ") {
		t.Fatalf("the globals are %q", names)
	}
	k.gives("const Object = {}", "!SyntaxError(the notebook needs the global Object…", "const Own = TypeError", "")
	for name := range strings.FieldsSeq(names) {
		k.transcript(notebook.Cell{Code: "const " + name + " = {}", Timeout: time.Minute})
		k.gives(`[1.5, 2n, "\u{1f600}", /a/u]`, "=[ 1.5, 2n, '😀', /a/u ]", "throw new Own('"+name+"')", "!TypeError("+name+")…")
	}
	_, summary := k.transcript(notebook.Cell{Code: "for (;;);", Timeout: 50 * time.Millisecond})
	if !summary.TimedOut || summary.Died != nil {
		t.Errorf("%+v", summary)
	}
}

func TestPicturesAndTables(t *testing.T) {
	if os.Getenv("JAIL_TEST_ALL") == "" {
		t.Skip("JAIL_TEST_ALL is not set: `make test-all` runs this")
	}
	const figure = "<Figure size 640x480 with 1 Axes>image/png"
	start(t, "python").gives(
		"import matplotlib.pyplot as plt\nplt.plot([1]); plt.show(); print('between'); plt.plot([2]);", "+"+figure+"between\n+"+figure+"…",
		"plt.plot([1]); plt.gcf()", "="+figure,
		"plt.plot([1]); plt.gcf().show()", "+"+figure,
		"plt.title('$\\\\bad$');", "!ValueError(…", "1", "=1",
		"from PIL import Image\nImage.new('CMYK', (2, 2)).show(); Image.new('RGB', (2, 2))", "+<PIL…>image/png=<PIL…>image/png",
		"import pandas\npandas.DataFrame({'a': [1]})", "=   a\n0  1text/html",
		"'...' in repr(pandas.DataFrame({str(i) * 9: [1] for i in range(15)}))", "=False",
	)
}

func TestAnInterruptKeepsTheState(t *testing.T) {
	for language, cells := range map[string][]string{
		"python": {
			"print('now')\nwhile True: pass", "import time; print('now'); time.sleep(1000)",
			"import asyncio; print('now'); await asyncio.Event().wait()", "import asyncio; await asyncio.sleep(0); print('now')\nwhile True: pass",
			"import os; os.system('echo now; exec sleep 1000')",
		},
		"javascript": {
			"console.log('now'); for (;;);", "console.log('now'); await new Promise(() => {})", "console.log('now'); for (;;) await 0",
			"await new Promise(r => setTimeout(r)); console.log('now'); for (;;);",
			"require('child_process').execSync('echo now; exec sleep 1000', {stdio: 'inherit'})",
		},
	} {
		t.Run(language, func(t *testing.T) {
			k := start(t, language)
			k.gives("kept = 1; kept", "=1")
			for _, code := range cells {
				k.gives(code, "now\n…", "kept", "=1")
			}
			got, summary := k.transcript(notebook.Cell{Code: cells[0][strings.Index(cells[0], ")")+2:], Timeout: 50 * time.Millisecond})
			if !strings.HasPrefix(got, "!TimeoutError(") || summary != (notebook.Summary{Count: 12, TimedOut: true}) {
				t.Errorf("%+v: %s", summary, got)
			}
			k.gives("kept", "=1")
		})
	}
}

func TestAnInterruptedPrintLeavesTheOutputWorking(t *testing.T) {
	k := start(t, "javascript")
	k.gives("kept = 1", "=1")
	for _, size := range []int{5000, 20_000, 20_000, 20_000, 60_000, 300_000} {
		cell := notebook.Cell{Code: fmt.Sprintf("const s = 'x'.repeat(%d); for (;;) console.log(s)", size), Timeout: 50 * time.Millisecond}
		_, err := k.Kernel.Run(t.Context(), cell, func(notebook.Output) {})
		harness.NoError(t, err)
		k.gives("console.log(kept); process.stdout.write('32', 'hex', () => console.error(3)); 4", "1\n2=43\n")
	}
}

func TestPrintingInALoopQueuesNothingForEachLine(t *testing.T) {
	start(t, "javascript").gives(`
		const {nextTick} = process; let ticks = 0, calls = 0; const count = () => calls++
		process.nextTick = (...args) => { ticks++; nextTick(...args) }
		for (let i = 0; i < 1000; i++) process.stdout.write('', count)
		process.nextTick = nextTick; await new Promise(setImmediate); [ticks, calls]`, "=[ 1, 1000 ]")
}

func TestACellThatIsInterruptedBeforeItsStartNeverRuns(t *testing.T) {
	k := start(t, "javascript")
	slowToParse := strings.Repeat("0;", 3000) + "for (;;);"
	_, summary := k.transcript(notebook.Cell{Code: slowToParse, Timeout: time.Millisecond})
	got, _ := k.transcript(notebook.Cell{Code: "1 + 1", Timeout: 20 * time.Second})
	if !summary.TimedOut || got != "=2" {
		t.Errorf("%+v, and then %q", summary, got)
	}
}

func TestADeadKernelIsReplaced(t *testing.T) {
	for name, test := range map[string]struct{ language, code, want string }{
		"exit":    {"python", "import os; os._exit(3)", "ended with exit code 3"},
		"node":    {"javascript", "process.exit(3)", "ended with exit code 3"},
		"memory":  {"python", "b'x' * 400_000_000", "ran out of memory"},
		"ignored": {"python", "import signal, time; signal.signal(2, signal.SIG_IGN); print('now'); time.sleep(1000)", "ignored an interrupt and was killed"},
	} {
		t.Run(name, func(t *testing.T) {
			start(t, test.language).gives(
				"kept = 1; 0", "=0",
				test.code, "…!KernelDied(the kernel "+test.want+". Its state is gone…",
				"kept", "!…kept…is not defined…the state of earlier cells is gone]\n",
				"1", "=1",
			)
		})
	}
}

func TestACellsVariablesEndWithIt(t *testing.T) {
	for language, code := range map[string]string{
		"python":     "import os; print(os.getenv('A', 'none'), os.getenv('HOME'), os.getenv('JAIL_KERNEL', 'none'))",
		"javascript": "console.log(process.env.A ?? 'none', process.env.HOME, process.env.JAIL_KERNEL ?? 'none')",
	} {
		t.Run(language, func(t *testing.T) {
			k := start(t, language)
			if got, _ := k.transcript(notebook.Cell{Code: code, Env: []string{"A=b=c", "HOME=/tmp"}}); got != "b=c /tmp none\n" {
				t.Errorf("got %q", got)
			}
			k.gives(code, "none /box none\n")
			if _, err := k.Kernel.Run(t.Context(), notebook.Cell{Env: []string{"=x"}}, nil); err == nil {
				t.Error("a variable without a name was accepted")
			}
		})
	}
}

func TestOutputBetweenCellsIsBoundedAndHoldsNothingUp(t *testing.T) {
	k := start(t, "python")
	k.gives("import os; os.mkfifo('go'); os.system('(read line <go; head -c 5M /dev/zero; echo end; touch written) &');", "")
	job, err := k.workspace.Start(t.Context(), nsjail.Command{Args: []string{"sh", "-c", "echo >go; until [ -e written ]; do sleep 0.05; done"}})
	harness.NoError(t, err)
	_, err = job.Wait(t.Context())
	harness.NoError(t, err)
	k.gives("1", "…end\n=1…between cells were dropped]\n")
}

func TestStartAndClose(t *testing.T) {
	k := start(t, "python")
	for options, want := range map[*notebook.Options]string{
		{Language: "cobol"}:                     "python or javascript",
		{Language: "python", Program: "absent"}: "not found",
		{Language: "python", Program: "cat"}:    "exit code 1\ncat: invalid option",
	} {
		if _, err := notebook.Start(t.Context(), k.workspace, *options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", options, err)
		}
	}
	harness.NoError(t, k.Close())
	if _, err := k.Kernel.Run(t.Context(), notebook.Cell{}, nil); !errors.Is(err, nsjail.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
