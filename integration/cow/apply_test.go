package cow

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestApplyWritesOnlyInsideTheDirectory(t *testing.T) {
	outside := project(t, "mkdir d; echo canary > f; echo canary > d/f; echo canary > hard")
	dir := project(t, "o="+outside+"; ln -s $o/f file; ln -s $o/d dir; ln $o/hard hard; ln $o/hard mode; mkdir real; echo 1 > real/f")
	before := treeOf(t, outside)
	apply(t, changed(t, dir, "rm file dir; echo x > file; mkdir dir; echo x > dir/f; echo x >> hard; chmod 700 mode; rm -r real; ln -s "+outside+"/d real"))
	wantTree(t, treeOf(t, outside), before)
	if got := onHost(t, dir, "cat file dir/f hard; stat -c %a mode; readlink real"); got != "x\nx\ncanary\nx\n700\n"+outside+"/d\n" {
		t.Errorf("the changes are missing: %q", got)
	}
}

func TestApplyLeavesNoSetuidOrSpecialFile(t *testing.T) {
	dir := project(t, "echo 1 > old; chmod 4755 old; echo 1 > replaced; mkfifo kept")
	sandbox := changed(t, dir, "mv old moved; echo 1 > new; chmod 6755 new || chmod 755 new; rm replaced; mkfifo replaced fifo; touch kept")
	changes, err := sandbox.Apply(t.Context())
	harness.NoError(t, err)
	wantChanges(t, changes, "added moved", "added new", "deleted old", "deleted replaced")
	wantTree(t, treeOf(t, dir), treeOf(t, project(t, "echo 1 > moved; echo 1 > new; chmod 755 moved new; mkfifo kept")))
}

func TestApplyKeepsOwnersTimesAndHardLinks(t *testing.T) {
	dir := project(t, "mkdir shared; echo 1 > f; chmod 640 f; echo 1 > theirs; chmod 666 theirs")
	owner := onHost(t, dir, "stat -c %u:%g .")
	other, shared := owner, owner
	if os.Geteuid() == 0 {
		owner, other, shared = "1234:2345\n", "77:88\n", "1234:99\n"
		onHost(t, dir, "chown -R 1234:2345 .; chown 77:88 theirs; chgrp 99 shared; chmod 2755 shared")
	}
	apply(t, changed(t, dir, "echo 2 >> f; echo 2 >> theirs; mkdir d; ln -s f link; echo 1 > shared/f; touch -d @1000000000 d/old; ln d/old d/again"))
	got := onHost(t, dir, "stat -c %u:%g f d d/old link theirs shared/f; stat -c %a f; stat -c '%Y %h' d/old")
	if want := strings.Repeat(owner, 4) + other + shared + "640\n1000000000 2\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFilesWithoutPermissionsAreApplied(t *testing.T) {
	dir := project(t, "mkdir ro gone; echo 1 > ro/f; echo 1 > gone/f; chmod 555 ro gone")
	sandbox := changed(t, dir, "chmod 755 ro gone; rm -r gone ro/f; echo 2 > ro/g; chmod 555 ro; mkdir -p shut/d; echo 3 > shut/d/f; chmod 0 shut/d/f shut/d shut")
	harness.NoError(t, sandbox.Diff(t.Context(), io.Discard))
	harness.WantStdout(t, inWork(t, sandbox, "stat -c %a shut"), "0\n")
	apply(t, sandbox)
	got := onHost(t, dir, "ls; ls ro; for f in ro shut shut/d shut/d/f; do stat -c %a $f; chmod 700 $f; done; cat shut/d/f")
	if want := "ro\nshut\ng\n555\n0\n0\n0\n3\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSensitiveChangesNeedConsent(t *testing.T) {
	sensitive := []string{".envrc", ".git/commondir", ".git/config", ".git/hooks/pre-commit", ".git/modules/m/config", ".vscode/tasks.json",
		"bare/config", "bare/hooks/update", "ci/hooks/pre-push", "scripts/hook", "sub/.GIT/config", "worktree/.git"}
	harmless := []string{".git/HEAD", ".git/ORIG_HEAD", ".git/index", ".git/modules/m/index", ".git/objects/ab/cd", ".git/refs/heads/main", ".gitignore",
		"bare/HEAD", "node_modules/x/.vscode/tasks.json", "scripts/other", "src/config", "src/hooks/use.js"}
	dir := project(t, `mkdir -p .git/hooks .git/modules/m scripts; touch scripts/hook .git/modules/m/HEAD; ln -s ../../scripts/hook .git/hooks/linked; printf '[core]\n\thooksPath = ci/hooks\n' > .git/config`)
	script := "for f in " + strings.Join(slices.Concat(sensitive, harmless), " ") + `; do mkdir -p "$(dirname $f)"; echo x >> $f; done`
	sandbox := harness.NewSandbox(t, cowConfig(dir))
	var named []string
	for _, c := range inWork(t, sandbox, script).Changes {
		if c.Sensitive {
			named = append(named, c.Path)
		}
	}
	if !slices.Equal(named, sensitive) {
		t.Errorf("got the sensitive changes %q, want %q", named, sensitive)
	}
	wantRefusal(t, sandbox, dir, nsjail.ErrSensitive, ".git/hooks/pre-commit", "7 more")

	config := cowConfig(dir)
	config.AllowSensitive = true
	sandbox = harness.NewSandbox(t, config)
	inWork(t, sandbox, script)
	apply(t, sandbox)
	if harness.ReadFile(t, filepath.Join(dir, ".git/hooks/pre-commit")) != "x\n" {
		t.Error("the hook was not applied")
	}
}

func TestTheHooksOfEveryRepositoryNeedConsent(t *testing.T) {
	harness.Need(t, "git")
	const repository = "git init -q main; cd main; git config core.hooksPath tools/hooks; mkdir tools; "
	for name, c := range map[string]struct{ setUp, grant, hooks string }{
		"within the grant": {"", ".", "main/tools/hooks"},
		"around the grant": {"", "main/tools", "hooks"},
		"a worktree":       {"git -c user.name=a -c user.email=a@example.org commit -qm first --allow-empty; git worktree add -q ../other", "other", "tools/hooks"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(project(t, repository+c.setUp), c.grant)
			sandbox := changed(t, dir, "mkdir -p "+c.hooks+"; cd "+c.hooks+"; touch pre-commit ../harmless")
			wantRefusal(t, sandbox, dir, nsjail.ErrSensitive, c.hooks+`/pre-commit" is`)
			harness.NoError(t, sandbox.Discard(t.Context()))
			inWork(t, sandbox, "touch harmless")
			apply(t, sandbox)
		})
	}
}

func TestACommitNeedsNoConsent(t *testing.T) {
	harness.Need(t, "git")
	const git = "git -c user.name=a -c user.email=a@example.org "
	dir := project(t, "git init -q; echo 1 > f; git add f; "+git+"commit -qm first; git config rerere.enabled true")
	looked := inWork(t, harness.NewSandbox(t, cowConfig(dir)), "cp .git/index /tmp; touch -d @1000000000 f; git status; ! cmp .git/index /tmp/index")
	wantChanges(t, looked.Changes)
	wantChanges(t, inWork(t, harness.NewSandbox(t, cowConfig(dir)), "git update-index --chmod +x f").Changes, "modified .git/index")
	sandbox := changed(t, dir, "touch -d @1000000000 f; git status")
	onHost(t, dir, "touch g; git add g")
	apply(t, sandbox)
	onHost(t, dir, "git rm -qf g")
	apply(t, changed(t, dir, "git checkout -qb next; echo 2 > f; "+git+"commit -qam second; git gc -q"))
	if got := onHost(t, dir, "git fsck --no-dangling; git status --short; git log --format=%s"); got != "second\nfirst\n" {
		t.Errorf("got %q", got)
	}
}

func TestAnIndexWithIntendedFilesIsComparedToo(t *testing.T) {
	harness.Need(t, "git")
	dir := project(t, "git init -q; touch a f; git add f; git add -N a")
	wantChanges(t, inWork(t, harness.NewSandbox(t, cowConfig(dir)), "cp .git/index /tmp; touch -d @1000000000 f; git status; ! cmp .git/index /tmp/index").Changes)
	wantChanges(t, inWork(t, harness.NewSandbox(t, cowConfig(dir)), "git update-index --skip-worktree f").Changes, "modified .git/index")
}

func TestHugeSparseFileIsRefused(t *testing.T) {
	dir := project(t, "")
	sandbox := changed(t, dir, "echo 1 > a; truncate -s 1T sparse")
	wantRefusal(t, sandbox, dir, nil, "sparse", "disk limit")
	if err := sandbox.Diff(t.Context(), io.Discard); err == nil {
		t.Error("a patch was written")
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	sandbox := harness.NewSandbox(t, cowConfig(project(t, "")))
	result, err := sandbox.Run(t.Context(), harness.Shell("mkdir -p /work"+strings.Repeat("/d", 200)))
	if result.Status != nsjail.OK || err == nil || !strings.Contains(err.Error(), "nested more than 128") {
		t.Errorf("got %s and %v", result.Status, err)
	}
}

// A canceledWhileStaging is a context that ends once a file is staged in dir.
type canceledWhileStaging struct {
	context.Context
	dir string
}

func (c canceledWhileStaging) Err() error {
	if staged, _ := filepath.Glob(c.dir + "/.jail-apply-*/*"); len(staged) > 0 {
		return context.Canceled
	}
	return nil
}

func TestCanceledApplyWritesNothing(t *testing.T) {
	dir := project(t, "echo 1 > a; echo 1 > b; echo 1 > c")
	before := treeOf(t, dir)
	sandbox := changed(t, dir, "rm a; echo 2 > b; echo 2 > c")
	if _, err := sandbox.Apply(canceledWhileStaging{t.Context(), dir}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	wantTree(t, treeOf(t, dir), before)
	apply(t, sandbox)
}

func TestKilledApplyLeavesEachFileWhole(t *testing.T) {
	harness.SkipInVM(t)
	const fill = "for i in $(seq 300); do yes $1 | head -c 30000 > $i; done"
	dir := project(t, "set -- old; "+fill)
	jail := harness.Command(t, "run", "--cow", dir+":/box", "--apply", "sh", "-c", fill, "sh", "new")
	harness.NoError(t, jail.Start())
	for deadline := time.Now().Add(time.Minute); !strings.HasPrefix(harness.ReadFile(t, dir+"/1"), "new"); {
		if time.Now().After(deadline) {
			t.Fatal("nothing was applied")
		}
	}
	harness.KillSupervisor(t, jail)
	whole := []string{strings.Repeat("old\n", 7500), strings.Repeat("new\n", 7500)}
	files, err := filepath.Glob(dir + "/[1-9]*")
	if err != nil || len(files) != 300 {
		t.Fatalf("%d files are left: %v", len(files), err)
	}
	for _, name := range files {
		if !slices.Contains(whole, harness.ReadFile(t, name)) {
			t.Errorf("%s is neither old nor new", name)
		}
	}
}

func TestAnAppliedLinkIsNotFollowedLater(t *testing.T) {
	dir, outside := project(t, ""), t.TempDir()
	sandbox := changed(t, dir, "echo 1 > /box/f; ln -s "+outside+" out")
	apply(t, sandbox)
	_, err := sandbox.CopyOut(t.Context(), nsjail.File{Name: "f", Host: dir + "/out/f"})
	if err == nil || len(treeOf(t, outside)) != 1 {
		t.Errorf("the link was followed: %v", err)
	}
}
