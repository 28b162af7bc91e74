package main

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"log"
	"os"
	"os/exec"
	"sync"

	"github.com/criyle/go-sandbox/container"
	peermount "github.com/criyle/go-sandbox/pkg/mount"
	"github.com/criyle/go-sandbox/runner"

	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
)

const (
	bareName      = "bare os/exec"
	poolName      = "Pool.Run"
	goSandboxName = "go-sandbox v0.13.6"
	coldName      = "nsjail.Run"
	cliName       = "jail run"
	bwrapName     = "bubblewrap"

	truePath = "/usr/bin/true"
)

var (
	ctx = context.Background()
	env = []string{"PATH=/usr/bin:/bin", "LANG=C.UTF-8"}
	// make bench builds it.
	jailPath = cmp.Or(os.Getenv("JAIL_BENCH_BIN"), "../../bin") + "/jail"
	// Every contender's streams go here unless a workload has some.
	null = sync.OnceValue(func() *os.File { return must(os.OpenFile(os.DevNull, os.O_RDWR, 0)) })
)

// bare runs a command and returns what it wrote for the given input.
func bare(input []byte, args ...string) []byte {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, null(), null(), null()
	var output bytes.Buffer
	if input != nil {
		cmd.Stdin, cmd.Stdout = bytes.NewReader(input), &output
	}
	if err := cmd.Run(); err != nil {
		log.Panicf("%q: %v", args, err)
	}
	return output.Bytes()
}

func ok(result nsjail.Result, err error) nsjail.Result {
	check(err)
	if result.Status != nsjail.OK {
		log.Panicf("a run ended as %s: %s", result.Status, result.Stderr)
	}
	return result
}

// limited adds the one limit that is not on by default.
func limited(args ...string) nsjail.Cmd {
	return nsjail.Cmd{Args: args, Limits: nsjail.Limits{CPUTime: 30e9}}
}

func newPool(size int) *nsjail.Pool { return must(nsjail.NewPool(nsjail.Config{}, size)) }

func jailRun(args ...string) []string {
	return append([]string{jailPath, "run", "--cpu-time", "30s", "--"}, args...)
}

func defaultPlan() mount.Plan { return must(mount.NewPlan(mount.Spec{})) }

// bwrap returns the command line that gives bubblewrap jail's mounts, less the
// three generated files.
func bwrap(args ...string) []string {
	line := []string{must(exec.LookPath("bwrap")), "--unshare-all", "--die-with-parent", "--new-session", "--proc", "/proc"}
	for _, e := range defaultPlan() {
		switch e.Kind {
		case mount.KindBind:
			line = append(line, "--ro-bind", e.Source, e.Target)
		case mount.KindDevice:
			line = append(line, "--dev-bind", e.Source, e.Target)
		case mount.KindLink:
			line = append(line, "--symlink", e.Source, e.Target)
		case mount.KindTmpfs:
			line = append(line, "--tmpfs", e.Target)
		}
	}
	return append(append(line, "--remount-ro", "/", "--chdir", mount.Box), args...)
}

// A goSandbox is a reused container, with no cgroup and no filter.
type goSandbox struct {
	container.Environment
	root string
}

func newGoSandbox() goSandbox {
	root := must(os.MkdirTemp("", "bench-root"))
	mounts := peermount.NewDefaultBuilder().WithTmpfs("w", "").WithTmpfs("tmp", "").WithProc().FilterNotExist().Mounts
	return goSandbox{must((&container.Builder{Root: root, Mounts: mounts}).Build()), root}
}

func (s goSandbox) close() {
	check(s.Destroy())
	check(os.Remove(s.root))
}

func (s goSandbox) exec(stdin, stdout *os.File, args ...string) {
	result := s.Execve(ctx, container.ExecveParam{Args: args, Env: env, Files: []uintptr{stdin.Fd(), stdout.Fd(), null().Fd()}})
	if result.Status != runner.StatusNormal {
		log.Panicf("go-sandbox: %v", result)
	}
	check(s.Reset())
}

func (s goSandbox) run(args ...string) { s.exec(null(), null(), args...) }

// filter passes input that fits in a pipe through a command.
func (s goSandbox) filter(input []byte, args ...string) []byte {
	stdin, feed := pipe()
	drain, stdout := pipe()
	defer stdin.Close()
	defer drain.Close()
	must(feed.Write(input))
	check(feed.Close())
	s.exec(stdin, stdout, args...)
	check(stdout.Close())
	return must(io.ReadAll(drain))
}

func pipe() (r, w *os.File) {
	r, w, err := os.Pipe()
	check(err)
	return r, w
}
