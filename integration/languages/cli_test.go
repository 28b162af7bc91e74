package languages_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestExecTakesFilesCodeAndArguments(t *testing.T) {
	d := newWorkDir(t)
	d.save("app/main.py", "import sys, word; print(word.it, *sys.argv[1:]); sys.exit(3)")
	d.save("app/word.py", "it = 'hi'")
	d.save("app/other.py", "print(open('/box/given').read())")
	d.save("given", "data")
	d.ends(3, "hi -x --\n", "", "exec", "app", "--", "-x", "--")
	d.ends(3, "hi\n", "", "exec", "app/word.py", "app/main.py")
	d.ends(0, "data\n", "", "exec", "--in", "given", "--workdir", "/tmp", "--entry", "other.py", "app")
	d.ends(0, "data\n", "", "exec", "--in", "given", "--entry", "app/other.py", "app")
	d.ends(0, "-a input\n", "", "exec", "--lang", "bash", "-c", "echo $1 $(cat)", "--", "-a")
	d.ends(0, "", "", "exec", "--lang", "bash", "-c", "")
	d.ends(137, "", "--timeout", "exec", "--timeout", "100ms", "--lang", "bash", "-c", "sleep 60")
	d.ends(0, "", "", "exec", "--out", "made", "--lang", "bash", "-c", "echo echo back >made")
	d.ends(0, "back\n", "", "exec", "--lang", "bash", "made")
	// The directory is given by an absolute path, and its entry by a relative one.
	d.save("two/a.sh", "echo a")
	d.ends(0, "b\n", "", "exec", "--entry", d.save("two/b.sh", "echo b"), d.dir+"/two")
}

func TestExecSaysWhatToDo(t *testing.T) {
	d := newWorkDir(t)
	d.save("a.py", "")
	d.install("absent", "extends = 'c'\ntools.cc = ['no-such-cc']")
	for want, args := range map[string][]string{
		"no source":           {},
		"needs a language":    {"-c", "1"},
		`nearest is "python"`: {"--lang", "pyhton", "a.py"},
		"lists with --lang":   {d.save("a.txt", "")},
		"arguments after --":  {"a.py", "--timeout", "1"},
		"none.py":             {"none.py"},
		"apt install gcc":     {"--lang", "absent", "a.py"},
		"choose another path": {"--rw", ".:/box", "a.py"},
	} {
		d.ends(125, "", want, append([]string{"exec"}, args...)...)
	}
}

func TestExecReportsTheCompiler(t *testing.T) {
	d := newWorkDir(t)
	d.save("bad.c", "#error \x1b[2J")
	d.ends(1, "", `#error \x1b[2J`, "exec", "--report", "report", "bad.c")
	if report, _ := os.ReadFile(d.dir + "/report"); !strings.Contains(string(report), `"status":"compile_error"`) {
		t.Errorf("the report is %s", report)
	}
	d.save("good.c", "#warning careful\nint main(void) { return CODE; }")
	d.ends(4, "", "careful", "exec", "--compiler-flag", "-DCODE=4", "--memory", "8m", "--pids", "1", "--seccomp", "strict", "good.c")
	d.ends(137, "", "--compile-memory", "exec", "--compile-memory", "2m", "good.c")
	d.ends(137, "", "--compile-timeout", "exec", "--compile-timeout", "1ms", "good.c")
}

func TestRunWithAProfile(t *testing.T) {
	d := newWorkDir(t)
	d.env = append(d.env, "TOKEN=secret", "OTHER=hidden")
	d.save("data/f", "granted\n")
	d.save("outside", "canary\n")
	d.save("my tool.toml", "command = ['{sh}', '-c']\ntools.sh = ['sh']\nro = ['data:/data']\npass_env = ['TOKEN']\n"+
		"seccomp = 'strict'\nenv.MODE = 'own'\nlimits.output = 20")
	run := func(args ...string) []string { return append([]string{"run", "--profile", "my tool.toml"}, args...) }
	d.ends(0, "granted\n", "", run("exec cat /data/f")...)
	d.ends(1, "", "No such file", run("--output", "1k", "exec cat "+d.dir+"/outside")...)
	d.ends(0, "canary\n", "", run("--ro", "outside:/o", "exec cat /o")...)
	d.ends(0, "secret own\n", "", run("echo $TOKEN $OTHER $MODE")...)
	d.ends(0, "flag\n", "", run("--env", "MODE=flag", "echo $MODE")...)
	d.ends(137, strings.Repeat("0", 20), "20 B", run("printf %030d 0")...)
	d.ends(0, strings.Repeat("0", 30), "", run("--output", "1k", "printf %030d 0")...)
	d.ends(159, "", "forbidden", run("/bin/true; :")...)
	d.ends(0, "", "", run("--seccomp", "default", "/bin/true; :")...)
	d.ends(125, "", "command of its own", "exec", "--profile", "my tool.toml", d.save("a.sh", "cat /data/f"))

	d.ends(0, "granted\n", "", "exec", "--profile", d.save("grants.toml", "ro = ['data:/data']"), "a.sh")
	d.ends(0, "2\n", "", "run", "--profile", "python", "python3", "-c", "print(1 + 1)")

	shown := d.jail("profiles", "show", "my tool.toml").Stdout
	for _, want := range []string{d.dir + "/data at /data", "TOKEN, from the host", "MODE=own", "strict", "output 20 B"} {
		if !strings.Contains(shown, want) || strings.Contains(shown, "secret") {
			t.Errorf("want %q and no secret in:\n%s", want, shown)
		}
	}
}

func TestANewLanguageIsOneFile(t *testing.T) {
	d := newWorkDir(t)
	d.install("sed", "version_command = ['{sed}', '--version']\ntools.sed = ['sed']\nsource = { extensions = ['.sed'], run = ['{sed}', '-f', '{entry}'] }")
	d.install("absent", "tools.a = ['no-such-program']\npackage = 'a-bin'")
	d.prints("output\n", d.save("a.sed", "s/in/out/"))

	listed := map[string]map[string]any{}
	outcome := d.jail("profiles", "--json")
	for line := range strings.Lines(outcome.Stdout) {
		var row map[string]any
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		listed[row["name"].(string)] = row
	}
	banner, _, _ := strings.Cut(harness.Finish(t, exec.Command("sed", "--version")).Stdout, "\n")
	if version, _ := listed["sed"]["version"].(string); version == "" || !strings.HasSuffix(banner, " "+version) {
		t.Errorf("sed is %q, and is listed as %v", banner, listed["sed"])
	}
	if outcome.Exit != 0 || listed["absent"]["installed"] != false || listed["c"]["installed"] != true {
		t.Errorf("got %+v", outcome)
	}
}

func TestAVirtualenvBringsItsPackagesAndNotItsProject(t *testing.T) {
	d := newWorkDir(t)
	if made := harness.Finish(t, exec.Command(harness.Need(t, "python3"), "-m", "venv", "--without-pip", d.dir)); made.Exit != 0 {
		t.Fatalf("%+v", made)
	}
	site := harness.Finish(t, exec.Command(d.dir+"/bin/python3", "-c", "import site; print(site.getsitepackages()[0], end='')")).Stdout
	d.save(strings.TrimPrefix(site, d.dir)+"/installed.py", "")
	d.save(".env", "canary")
	d.env = append(d.env, "PATH="+d.dir+"/bin:"+os.Getenv("PATH"))
	d.prints("False False\n", "--lang", "python", "-c",
		"import installed, os, sys; print(os.path.exists(sys.prefix + '/.env'), os.access(installed.__file__, os.W_OK))")
}

func TestExecReadsTheSourceFromStdin(t *testing.T) {
	d := newWorkDir(t)
	cmd := harness.Command(t, "exec", "--lang", "bash", "-", "--", "arg")
	cmd.Env, cmd.Stdin = d.env, strings.NewReader("\uFEFFecho $1\r\ncat\r\n")
	if got := harness.Finish(t, cmd); got.Exit != 0 || got.Stdout != "arg\n" {
		t.Errorf("%+v", got)
	}
	d.ends(125, "", "needs a language", "exec", "-")
	d.ends(125, "", "the only source", "exec", "--lang", "bash", "-", d.save("a.sh", ""))
}
