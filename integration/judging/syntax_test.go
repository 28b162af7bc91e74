package judging_test

import (
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
)

func TestASyntaxErrorIsCE(t *testing.T) {
	problem := cases("", "1", "2").dir(t)
	for _, c := range []struct {
		tool, blamed string
		files        tree
	}{
		{"python3", "a.py", tree{"a.py": "print('ok')\n  print(\n"}},
		{"python3", "a.py", tree{"a.py": "return 1\n"}},
		{"python3", "lib.py", tree{"a.py": "import lib\nprint('ok')", "lib.py": "def f(:"}},
		{"node", "a.js", tree{"a.js": "console.log('ok'"}},
		{"node", "lib.mjs", tree{"a.mjs": "import './lib.mjs';\nconsole.log('ok');", "lib.mjs": "export let let;"}},
		{"ruby", "a.rb", tree{"a.rb": "puts('ok'"}},
		{"php", "a.php", tree{"a.php": "<?php echo 'ok' 1;"}},
	} {
		t.Run(c.blamed, func(t *testing.T) {
			harness.Need(t, c.tool)
			r := judged(t, 1, "--cpu-time=1m", problem, c.files.dir(t))[0]
			if r.Verdict != judge.CompileError || len(r.Tests) != 0 || !strings.Contains(r.CompileOutput, c.blamed) || strings.Contains(r.CompileOutput, "    at ") {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestAScriptThatStartsIsNeverCE(t *testing.T) {
	problem := cases("", "1", "2").dir(t)
	const failsFirst = "assert input() == '2'\nprint('ok')\n"
	for _, files := range []tree{
		{"main.py": failsFirst, "unused.py": "def f(:"},
		{"a.py": "if input() == '1': eval('(')\nprint('ok')"},
		{"a.sh": "read -r n; [ $n = 2 ] && echo ok; exit\n)("},
	} {
		expect(t, judged(t, 1, "--cpu-time=1m", problem, files.dir(t))[0], "RE AC")
	}
	if o := harness.Jail(t, "exec", "--json", source(t, "a.py", "(")); !strings.Contains(o.Stdout, `"status":"nonzero_exit"`) {
		t.Errorf("jail exec gave %+v", o)
	}
}
