package install_test

import (
	"os"
	"testing"

	"github.com/jail/jail/integration/harness"
)

const module = "github.com/jail/jail"

const embedder = `package main

import (
	"context"
	"log"
	"os"

	"` + module + `/nsjail"
)

func main() {
	res, err := nsjail.Run(context.Background(), nsjail.Config{}, nsjail.Cmd{Args: os.Args[1:]})
	if err != nil || res.Status != nsjail.OK {
		log.Fatal(res.Status, err)
	}
	os.Stdout.Write(res.Stdout)
}
`

// The module comes from a repository of the test's own, by way of git, and its
// dependencies from what this machine has downloaded.
func TestGoFromGit(t *testing.T) {
	needHost(t)
	repository, home := copySource(t), t.TempDir()
	harness.WriteFile(t, home, ".gitconfig", "[user]\nname = test\nemail = test@example.org\n[url \"file://"+repository+"\"]\ninsteadOf = https://"+module+"\n")
	tools := t.TempDir() // all of PATH, so that there is no C compiler
	harness.NoError(t, os.Symlink(run(t, "go", "env", "GOROOT")+"/bin/go", tools+"/go"))
	harness.NoError(t, os.Symlink(harness.Need(t, "git"), tools+"/git"))
	environment := []string{
		"PATH=" + tools, "HOME=" + home, "GIT_ALLOW_PROTOCOL=file", "GOTOOLCHAIN=local", "GOBIN=" + home + "/bin",
		"GOPRIVATE=github.com/jail", "GOSUMDB=off", "GOPROXY=file://" + run(t, "go", "env", "GOMODCACHE") + "/cache/download",
		"GOCACHE=" + run(t, "go", "env", "GOCACHE"), "GOFLAGS=-modcacherw -trimpath",
	}
	in := func(dir string, argv ...string) string {
		t.Helper()
		return run(t, append(append([]string{"env", "-i", "-C", dir}, environment...), argv...)...)
	}
	if got := in(home, "go", "env", "CGO_ENABLED"); got != "0" {
		t.Fatal("go has found a C compiler")
	}
	in(repository, "git", "init", "--initial-branch", "main")
	in(repository, "git", "add", ".")
	in(repository, "git", "commit", "--message", "Release")
	in(repository, "git", "tag", "v"+release())
	in(repository, "git", "commit", "--allow-empty", "--message", "After it")

	in(home, "go", "install", module+"/cmd/jail@latest", module+"/cmd/jaild@latest")
	checkVersion(t, home+"/bin", release(), "jail", "jaild")
	checkConfines(t, home+"/bin/jail", "run")

	in(home, "go", "install", module+"/cmd/jail@main")
	checkVersion(t, home+"/bin", release()+"+"+in(repository, "git", "rev-parse", "HEAD")[:12], "jail")

	app := t.TempDir()
	harness.WriteFile(t, app, "main.go", embedder)
	in(app, "go", "mod", "init", "example.org/app")
	in(app, "go", "get", module+"/nsjail")
	in(app, "go", "build")
	checkConfines(t, app+"/app")
}
