package images_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/oci"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/profiles"
)

func script(name, text string) oci.Entry { return oci.File(name, 0o700, "#!/bin/sh\n"+text+"\n") }

func withDefaults(t *testing.T) string {
	return withBash(t, oci.Object{
		"Env": []string{"PATH=/opt/bin:/bin", "A=image", "B=image", "no assignment"}, "WorkingDir": "/app/missing", "User": "nobody",
		"Entrypoint": []string{"show", "first"}, "Cmd": []string{"default"},
	}, script("opt/bin/show", `echo "$* $A $B $PWD $HOME"`), oci.Dir("root", 0o700), oci.File("root/private", 0o600, "read")).Write(t)
}

func TestTheImageGivesTheDefaults(t *testing.T) {
	oci.NewStore(t)
	name := withDefaults(t)
	t.Chdir(t.TempDir())
	harness.WriteProgram(t, ".", "own", "#!/bin/sh\necho $0 in $PWD\n")
	for want, args := range map[string][]string{
		"first default image image /app/missing /box": nil,
		"first -v image image /app/missing /box":      {"--", "-v"},
		"named image flag /box /box":                  {"--env", "B=flag", "--workdir", "/box", "show", "named"},
		"/box/own in /app/missing":                    {"./own"},
		"read":                                        {"sh", "-c", "echo $(</root/private)"},
		"127.0.0.1 localhost jail":                    {"sh", "-c", "read line </etc/hosts; echo $line"},
		"confined":                                    {"sh", "-c", "[ ! -w . -a ! -w /opt/bin/show -a ! -e /usr/bin/env -a -w /box ] && echo confined"},
	} {
		harness.WantOutput(t, harness.Jail(t, append([]string{"run", "--image", name}, args...)...), want+"\n")
	}
	harness.WantMessage(t, harness.Jail(t, "run", "--image", name, "env"), 127, `"env" is not on the sandbox's PATH`)
	harness.WantMessage(t, harness.Jail(t, "run", "--image", name, "--rootfs", "."), 125, "choose one")
	harness.WantMessage(t, harness.Jail(t, "run", "--image", marked(t, "").Write(t)), 125, "no command of its own")
}

func TestAnEmptyEntryPointIsNone(t *testing.T) {
	oci.NewStore(t)
	name := withBash(t, oci.Object{"Entrypoint": []string{""}, "Cmd": []string{"sh", "-c", "echo ran"}}).Write(t)
	harness.WantOutput(t, harness.Jail(t, "run", "--image", name), "ran\n")
}

func TestAWritableRootLeavesTheStoreAlone(t *testing.T) {
	harness.NeedOverlays(t)
	oci.NewStore(t)
	name := withDefaults(t)
	root := pull(t, name)
	before := describe(t, root)
	const change = "echo changed >/root/private && : >new && echo $(</root/private)"
	harness.WantOutput(t, harness.Jail(t, "run", "--image", name, "--writable-root", "sh", "-c", change), "changed\n")
	wantFiles(t, describe(t, root), before)
}

func TestAnImagesCommandTakesNoFileOfTheHost(t *testing.T) {
	harness.SkipInVM(t)
	oci.NewStore(t)
	name := withBash(t, oci.Object{"WorkingDir": "/app", "Cmd": []string{"./start"}}, script("app/start", "echo the image")).Write(t)
	t.Chdir(t.TempDir())
	harness.WriteProgram(t, ".", "start", "#!/bin/sh\necho the host\n")
	harness.WantOutput(t, harness.Jail(t, "run", "--image", name), "the image\n")
}

func TestAWorkingDirectoryThatIsNotShownBecomesBox(t *testing.T) {
	harness.SkipInVM(t)
	oci.NewStore(t)
	for dir, want := range map[string]string{"/": "/box", "/tmp/build": "/box", "/tmp": "/tmp", "app": "/app"} {
		name := withBash(t, oci.Object{"WorkingDir": dir}).Write(t)
		pull(t, name)
		harness.WantStdout(t, harness.Run(t, nsjail.Config{Image: name}, harness.Shell("pwd")), want+"\n")
	}
}

func TestTheLibraryRunsInAnImage(t *testing.T) {
	oci.NewStore(t)
	config := nsjail.Config{Image: withDefaults(t)}
	t.Setenv("PATH", filepath.Dir(harness.Binary(t, "jail-unpack"))+":"+os.Getenv("PATH"))
	cmd, want := nsjail.Cmd{Env: []string{"A=own"}}, "first default own image /app/missing /box\n"
	harness.WantStdout(t, harness.Run(t, config, cmd), want)
	for _, runner := range []harness.Runner{harness.NewSandbox(t, config), harness.NewPool(t, config, 1)} {
		harness.WantStdout(t, harness.RunIn(t, runner, cmd), want)
		harness.WantStdout(t, harness.Wait(t, harness.Start(t, runner, cmd)), want)
	}
	profile, err := profiles.Load("bash")
	harness.NoError(t, err)
	found, err := profile.ResolveIn(config.Image)
	harness.NoError(t, err)
	harness.WantStdout(t, harness.Run(t, found.Config(nsjail.Config{}), found.Cmd(nsjail.Cmd{Args: []string{found.Tools["bash"], "-c", "echo $0 $A"}})), "/bin/bash image\n")
}

func TestExplainProposesNoGrantOfTheImage(t *testing.T) {
	harness.SkipInVM(t)
	oci.NewStore(t)
	name, saved := withDefaults(t), filepath.Join(t.TempDir(), "saved.toml")
	got := harness.Jail(t, "run", "--image", name, "--save-profile", saved, "sh", "-c", ": >new")
	if !strings.Contains(got.Stderr, "read-only without --writable-root") || strings.Contains(got.Stderr, storeDir()) {
		t.Errorf("got %+v", got)
	}
	harness.WantOutput(t, harness.Jail(t, "run", "--profile", saved, "sh", "-c", "echo $A"), "image\n")
}

// withCompiler has a gcc behind an absolute link, whose every program prints the answer.
func withCompiler(t *testing.T, answer string) oci.Image {
	built := withBash(t, oci.Object{"Env": []string{"PATH=/opt/cc/bin:/bin"}, "WorkingDir": "/src", "Entrypoint": []string{"false"}},
		oci.Link("opt/cc", "/opt/cc-9.1"), oci.Link("opt/cc-9.1/bin/gcc", "/opt/real"), oci.Link("bin/python3", "/usr/bin/env"),
		script("opt/real", `[ "$1" != --version ] || { echo 9.1; exit; }; printf '#!/bin/sh\necho `+answer+`\n' >a.out; chmod +x a.out`))
	built.Layers[0] = oci.Bash(t, "chmod")
	return built
}

func TestLanguagesUseTheImagesTools(t *testing.T) {
	harness.SkipInVM(t)
	oci.NewStore(t)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Chdir(t.TempDir())
	l := oci.Layout("compiler")
	name := l.List(t, l.Add(t, withCompiler(t, "42")))
	harness.WriteFile(t, ".", "main.c", "no C at all")
	harness.WantOutput(t, harness.Jail(t, "exec", "--image", name, "main.c"), "42\n")
	// Its link leads to a file that only the host has.
	harness.WantMessage(t, harness.Jail(t, "exec", "--image", name, "--lang", "python", "-c", "1"), 125, "python3 is not installed in the image "+name)
	if got := harness.Jail(t, "profiles", "--json", "--image", name).Stdout; !strings.Contains(got, `"extensions":[".c"],"installed":true,"version":"9.1"`) {
		t.Errorf("the profiles are %s", got)
	}

	harness.WriteFile(t, "problem", "1.in", "")
	harness.WriteFile(t, "problem", "1.out", "42\n")
	judge := func(exit int, flags ...string) {
		t.Helper()
		if got := harness.Jail(t, append([]string{"judge", "--image", name, "--cache-solutions", "problem", "main.c"}, flags...)...); got.Exit != exit {
			t.Errorf("got %+v, want exit %d", got, exit)
		}
	}
	judge(0)
	harness.WriteFile(t, ".", "checker.sh", "[ -e /opt/real ]")
	judge(1, "--checker", "checker.sh")
	judge(0, "--checker", "checker.sh", "--checker-image", name)
	// The cached program is the earlier compiler's, though the name and the paths are the same.
	l.List(t, l.Add(t, withCompiler(t, "43")))
	judge(1)
}

func TestAProfileNamesItsImage(t *testing.T) {
	harness.SkipInVM(t)
	oci.NewStore(t)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	dir := t.TempDir()
	l := oci.Layout(filepath.Join(dir, "compiler"))
	l.List(t, l.Add(t, withCompiler(t, "42")))
	profile := harness.WriteFile(t, dir, "pinned.toml", `extends = "c"
image = "oci:compiler"
requires = ["/opt/cc/bin/g*"]
tools.cc = ["/opt/cc-*/bin/gcc"]`)
	harness.WantOutput(t, harness.Jail(t, "exec", "--lang", profile, "-c", ""), "42\n")
	harness.WantOutput(t, harness.Jail(t, "exec", "--lang", profile, "--image", withCompiler(t, "43").Write(t), "-c", ""), "43\n")
	harness.WantOutput(t, harness.Jail(t, "run", "--profile", profile, "sh", "-c", "echo $PWD $PATH"), "/src /opt/cc-9.1/bin:/opt/cc/bin:/bin\n")
	if got := harness.Jail(t, "profiles", "show", profile).Stdout; !strings.Contains(got, "oci:"+string(l)+" (sha256:") {
		t.Errorf("it shows %s", got)
	}
	bad := harness.WriteFile(t, dir, "bad.toml", `image = "Two Words"`)
	harness.WantMessage(t, harness.Jail(t, "run", "--profile", bad, "true"), 125, "bad.toml:1", "image", "lower case")
}

func TestAPluginRunsInAnImage(t *testing.T) {
	harness.SkipInVM(t)
	oci.NewStore(t)
	plugin := harness.WriteFile(t, t.TempDir(), "plugin.py", "1")
	name := withBash(t, oci.Object{"WorkingDir": "/src"}, script("usr/local/bin/python3", "echo started in $PWD >&2; exit 1")).Write(t)
	if got := harness.Jail(t, "call", "--image", name, plugin); !strings.Contains(got.Stderr, "started in /box") {
		t.Errorf("got %+v", got)
	}
}

func TestEachImageHasItsOwnToolchainCache(t *testing.T) {
	harness.SkipInVM(t)
	oci.NewStore(t)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	profile := harness.WriteFile(t, t.TempDir(), "cached.toml", `tools.sh = ["sh"]
source = { extensions = [".x"], run = ["{sh}", "-c", "echo $(<{cache}/warm/made)"] }
cache = { warm = ["all"], for_programs = true, fill = ["{sh}", "-c", "mkdir layer && echo $MARK >layer/made"] }`)
	for _, mark := range []string{"one", "two"} {
		name := oci.Image{Layers: [][]byte{oci.Bash(t, "mkdir")}, Config: oci.Object{"Env": []string{"MARK=" + mark}, "WorkingDir": "/src"}}.Write(t)
		harness.WantOutput(t, harness.Jail(t, "exec", "--image", name, "--lang", profile, "-c", ""), mark+"\n")
	}
}

func TestC22ADebianImageRunsAndHasNoSpecialFile(t *testing.T) {
	harness.SkipInVM(t)
	tree := harness.RootFS(t)
	oci.NewStore(t)
	// An ordinary user cannot read all of the tree. What is left out is half of its size.
	base, err := exec.Command("tar", "--create", "--ignore-failed-read", "--exclude=apt", "--exclude=share/locale", "--exclude=gconv",
		"--exclude=systemd", "--exclude=zoneinfo", "--exclude=man", "--directory", tree, ".").Output()
	harness.NoError(t, err)
	s := newServer(t)
	s.logIn(t, password)
	top := oci.Tar(t, file("bin/.wh.tac", ""), file("usr/share/doc/.wh..wh..opq", ""), file("usr/share/doc/only", ""))
	name := s.pushImage(t, oci.Image{Layers: [][]byte{base, top}, Config: oci.Object{"Cmd": []string{"bash"}}}, "debian")
	root := pull(t, name)

	cmd := harness.Command(t, "run", "--image", name)
	cmd.Stdin = strings.NewReader(`dpkg --verify coreutils perl-base | grep -v /usr/share/; ls /usr/share/doc; id -un; echo a b | awk '{print $2}'`)
	if got := harness.Finish(t, cmd); got.Stderr != "" || strings.Join(strings.Fields(got.Stdout), " ") != "missing /usr/bin/tac only jail b" {
		t.Errorf("got %+v", got)
	}
	harness.WantOutput(t, harness.Jail(t, "exec", "--image", name, "--lang", "perl", "-c", `print -e "/usr/bin/tac" ? "host" : "image"`), "image")
	harness.WantOutput(t, harness.Finish(t, exec.Command("find", root, "-perm", "/6022", "!", "-type", "l", "-o", "-type", "b,c,p,s")), "")
}

func TestAWorkspacesCommandsGetTheImagesDefaults(t *testing.T) {
	harness.SkipInVM(t)
	oci.NewStore(t)
	name := withDefaults(t)
	pull(t, name)
	w, err := nsjail.NewWorkspace(t.Context(), nsjail.Config{Image: name}, nsjail.WorkspaceOptions{})
	harness.NoError(t, err)
	defer w.Close()
	job, err := w.Start(t.Context(), nsjail.Command{Env: []string{"B=own"}})
	harness.NoError(t, err)
	result, err := job.Wait(t.Context())
	harness.NoError(t, err)
	harness.WantStdout(t, result, "first default image own /app/missing /box\n")
}
