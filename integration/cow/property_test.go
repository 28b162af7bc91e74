package cow

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/internal/shellquote"
	"github.com/jail/jail/nsjail"
)

var oddNames = []string{"a", "b", "c", "a b", "-n", "é\xff", "new\nline", "t\t\"q\\", ".wh.a", "end "}

// randomScript returns commands for a tree that starts with the given paths. Many of them fail.
func randomScript(r *rand.Rand, known []string, count int) string {
	known = slices.Clone(known)
	fresh := func() string {
		name := oddNames[r.IntN(len(oddNames))]
		if parent := known[r.IntN(len(known))]; r.IntN(4) > 0 {
			name = path.Join([]string{parent, path.Dir(parent)}[r.IntN(2)], name)
		}
		known = append(known, name)
		return name
	}
	some := func() string {
		name := known[r.IntN(len(known))]
		if name == "." || r.IntN(3) == 0 {
			name = fresh()
		}
		return shellquote.Word("./" + name)
	}
	// Before a file is changed in place it gets an inode of its own, as it does on an overlay.
	commands := []string{
		"mkdir -p @", "mkdir -p @", "mkdir -p @/a && echo # > @/a/b", "rm -f @; seq # > @", "rm -f @; true > @",
		"own @ && echo # >> @", "own @ && sed -i '2d;$s/^/#/' @", `rm -f @; printf 'a\r\n\351#' > @`,
		`rm -f @; (printf '\0'; seq #00) > @`, "own @ && touch @", "own @ && chmod 755 @", "own @ && chmod 444 @ ; chmod u+w @",
		"test -d @ && chmod 750 @", "rm -rf @", "rm -rf @; mkdir @", "mv -T @ %", "mv -T @ %", "mv -T @ % && mv -T % @",
		"mv -T @ swap && mv -T % @; mv -T swap %", "rm -rf copy; cp -RT @ copy && mv -T copy %", "rm -rf @; ln -s /nowhere/# @", "rm -rf @; ln -s 'no where' @", "ln -PT @ %",
	}
	script := `own() { test -f "$1" && cp -p "$1" own && mv own "$1"; }; rm -rf swap`
	for range count {
		script += "\n" + strings.NewReplacer("@", some(), "%", some(), "#", fmt.Sprint(1+r.IntN(40))).Replace(commands[r.IntN(len(commands))])
	}
	return "set +e; exec 2>/dev/null; " + script + "\ntrue"
}

func pathsIn(tree map[string]entry) (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		paths = append(paths, path.Join(".", name))
	}
	return paths
}

// asGitSees drops the directories, and every permission but the one to execute.
func asGitSees(tree map[string]entry) map[string]entry {
	seen := map[string]entry{}
	for name, e := range tree {
		if !e.mode.IsDir() {
			seen[name] = entry{mode: e.mode & (fs.ModeType | 0o100), content: e.content}
		}
	}
	return seen
}

// differingFiles lists the changes to all but directories.
func differingFiles(before, after map[string]entry) (changes []string) {
	isFile := func(e entry) bool { return e != entry{} && !e.mode.IsDir() }
	all := maps.Clone(before)
	maps.Copy(all, after)
	for name := range all {
		switch old, now := before[name], after[name]; {
		case isFile(old) && !isFile(now):
			changes = append(changes, "deleted "+name[1:])
		case !isFile(old) && isFile(now):
			changes = append(changes, "added "+name[1:])
		case isFile(old) && old != now:
			changes = append(changes, "modified "+name[1:])
		}
	}
	slices.Sort(changes)
	return changes
}

// The same commands run on a plain copy. The list of changes, the patch and the applied
// directory must all agree with that.
func TestChangesMatchAPlainCopy(t *testing.T) {
	harness.Need(t, "git")
	seeds, rounds, commands := uint64(12), 3, 50
	if os.Getenv("JAIL_SOAK") != "" {
		seeds = 400
	} else if harness.InVM() {
		seeds, rounds, commands = 1, 2, 25
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 0))
			dir, plain := project(t, ""), project(t, "")
			onPlain := harness.NewSandbox(t, nsjail.Config{Binds: []nsjail.Bind{{Source: plain, Target: "/work", Writable: true}}})
			sandbox := harness.NewSandbox(t, cowConfig(dir))
			total := 0
			for range rounds {
				before, patched := treeOf(t, dir), project(t, "cp -a "+shellquote.Word(dir)+"/. .")
				script := randomScript(r, pathsIn(before), commands)
				inWork(t, onPlain, script)
				want := treeOf(t, plain)

				var listed []string
				for _, c := range inWork(t, sandbox, script).Changes {
					if !strings.HasSuffix(c.Path, "/") {
						listed = append(listed, string(c.Kind)+" "+c.Path)
					}
				}
				slices.Sort(listed)
				if expected := differingFiles(before, want); !slices.Equal(listed, expected) {
					t.Errorf("got the changes %q, want %q", listed, expected)
				}
				total += len(listed)

				var patch bytes.Buffer
				err := sandbox.Diff(t.Context(), &patch)
				git := exec.Command("git", "apply", "--allow-empty", "--whitespace=nowarn")
				git.Dir, git.Stdin = patched, &patch
				harness.WantOutput(t, harness.Finish(t, git), "")
				// What the patch has put aside takes the place of a directory that holds no file.
				moved := onHost(t, patched, `find . -name '*.sandbox' -print -exec sh -ec 'find "${0%.*}" -type d -delete; mv "$0" "${0%.*}"' {} ';' 2>/dev/null || :`)
				if moved == "" && err != nil || moved != "" && !errors.Is(err, nsjail.ErrConflict) {
					t.Errorf("%q were put aside, with the error %v", moved, err)
				}
				wantTree(t, asGitSees(treeOf(t, patched)), asGitSees(want))
				wantTree(t, treeOf(t, dir), before)

				apply(t, sandbox)
				wantTree(t, treeOf(t, dir), want)
				if t.Failed() {
					t.Fatalf("after:\n%s", script)
				}
			}
			if total == 0 {
				t.Error("no command changed a file")
			}
		})
	}
}
