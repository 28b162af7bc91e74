package library_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/jail/jail/integration/harness/workload"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestLibraryLargeStreams(t *testing.T) {
	pool, data := harness.NewPool(t, nsjail.Config{}, 1), workload.Bytes(5<<20+1)
	for kind, open := range harness.StdinKinds {
		t.Run("from "+kind, func(t *testing.T) {
			harness.WantStdout(t, harness.RunIn(t, pool, nsjail.Cmd{Args: []string{"cat"}, Stdin: open(t, data)}), string(data))
			harness.WantStdout(t, harness.RunIn(t, pool, nsjail.Cmd{Args: []string{"head", "-c", "9"}, Stdin: open(t, data)}), string(data[:9]))
			harness.WantStdout(t, harness.RunIn(t, pool, nsjail.Cmd{Args: []string{"cat"}, Stdin: open(t, nil)}), "")
		})
	}
	for kind, open := range harness.StdoutKinds {
		t.Run("to "+kind, func(t *testing.T) {
			sink, content := open(t)
			harness.WantStdout(t, harness.RunIn(t, pool, nsjail.Cmd{Args: []string{"cat"}, Stdin: bytes.NewReader(data), Stdout: sink}), "")
			if got := content(); !bytes.Equal(got, data) {
				t.Errorf("%d bytes arrived, and they are not the %d sent", len(got), len(data))
			}
		})
	}
}

func TestLibraryStdinLargerThanMemory(t *testing.T) {
	if harness.InVM() {
		t.Skip("too much data for an emulated CPU; the native run covers it")
	}
	// Above 64 MiB, the copy is made in another way.
	data := make([]byte, 64<<20+1)
	for kind, open := range harness.StdinKinds {
		for _, size := range []int{len(data) - 1, len(data)} {
			t.Run(fmt.Sprint(kind, size), func(t *testing.T) {
				cmd := workload.Cmd(t, nsjail.Limits{Memory: 8 << 20}, "drain /dev/stdin")
				cmd.Stdin = open(t, data[:size])
				harness.WantStdout(t, harness.Run(t, nsjail.Config{}, cmd), fmt.Sprint(size))
			})
		}
	}
}

func TestLibraryStdinStartsAtTheFilesOffset(t *testing.T) {
	file := harness.OpenFile(t, harness.WriteFileMode(t, t.TempDir(), "input", "header\nbody\n", 0o600), os.O_RDONLY)
	if _, err := file.Seek(7, io.SeekStart); err != nil {
		t.Fatal(err)
	}
	harness.WantStdout(t, harness.Run(t, nsjail.Config{}, nsjail.Cmd{Args: []string{"cat"}, Stdin: file}), "body\n")
}

// Each side waits for the other's line, so nothing may be held back.
func TestLibraryOutputIsStreamedAsItComes(t *testing.T) {
	stdin, ask := io.Pipe()
	answers, stdout := harness.Pipe(t)
	cmd := harness.Shell(`while read -r n; do echo $((2 * n)); done; echo done >&2`)
	cmd.Stdin, cmd.Stdout = stdin, struct{ io.Writer }{stdout}
	process := harness.Start(t, harness.NewSandbox(t, nsjail.Config{}), cmd)
	if err := answers.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(answers)
	for n := range 5 {
		fmt.Fprintln(ask, n)
		if line, err := lines.ReadString('\n'); line != fmt.Sprintln(2*n) {
			t.Fatalf("twice %d is %q: %v", n, line, err)
		}
	}
	ask.Close()
	if result := harness.Wait(t, process); result.Status != nsjail.OK || result.Stdout != nil || string(result.Stderr) != "done\n" {
		t.Errorf("%+v", result.Report())
	}
}

func TestLibraryOneWriterKeepsTheOrder(t *testing.T) {
	for kind, open := range harness.StdoutKinds {
		sink, content := open(t)
		cmd := harness.Shell("for i in $(seq 100); do echo out; echo err >&2; done")
		cmd.Stdout, cmd.Stderr = sink, sink
		harness.Run(t, nsjail.Config{}, cmd)
		if got := string(content()); got != strings.Repeat("out\nerr\n", 100) {
			t.Errorf("%s: %q", kind, got)
		}
	}
}

// wellWithinTheTimeLimit leaves room for starting sandboxes, and is a third of a run's default.
const wellWithinTheTimeLimit = 20 * time.Second

func TestLibraryCallersStreamErrorsAreReturned(t *testing.T) {
	defer harness.WantDoneIn(t, wellWithinTheTimeLimit)()
	broken := errors.New("broken on purpose")
	for _, cmd := range []nsjail.Cmd{
		{Args: []string{"cat"}, Stdin: iotest.ErrReader(broken)},
		{Args: []string{"yes"}, Stdout: harness.WriterFunc(func([]byte) error { return broken })},
	} {
		if result, err := nsjail.Run(t.Context(), nsjail.Config{}, cmd); !errors.Is(err, broken) || result.Status == "" {
			t.Errorf("%q: got status %q and error %v", cmd.Args, result.Status, err)
		}
	}
}

func TestLibraryExtraFiles(t *testing.T) {
	dir := t.TempDir()
	input := harness.OpenFile(t, harness.WriteFileMode(t, dir, "input", "file\n", 0o600), os.O_RDONLY)
	output := harness.OpenFile(t, filepath.Join(dir, "output"), os.O_WRONLY|os.O_CREATE)
	pipe, content := harness.StdoutKinds["pipe"](t)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "ours"), os.NewFile(uintptr(pair[1]), "theirs")
	defer ours.Close()
	defer theirs.Close()
	fmt.Fprintln(ours, "socket")

	cmd := harness.Shell(`set -e; cat <&3 >&4; echo pipe >&5; read -r word <&6; echo "$word!" >&6`)
	harness.WantVerdict(t, harness.Run(t, nsjail.Config{}, cmd).Report(), "nonzero_exit")
	cmd.ExtraFiles = []*os.File{input, output, pipe.(*os.File), theirs}
	harness.WantStdout(t, harness.Run(t, nsjail.Config{}, cmd), "")
	theirs.Close()
	reply, err := io.ReadAll(ours)
	if got := harness.ReadFile(t, output.Name()) + string(content()) + string(reply); err != nil || got != "file\npipe\nsocket!\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLibraryMostExtraFilesKeepTheirOrder(t *testing.T) {
	cmd, want := nsjail.Cmd{Args: []string{"bash", "-c", `for ((fd = 3; fd < 203; fd++)); do read -r -u $fd n; echo $n; done`}}, ""
	for n := range 200 {
		r, w := harness.Pipe(t)
		fmt.Fprintln(w, n)
		cmd.ExtraFiles, want = append(cmd.ExtraFiles, r), want+fmt.Sprintln(n)
	}
	harness.WantStdout(t, harness.Run(t, nsjail.Config{}, cmd), want)
}

func TestC17OnlyAPipeIsHandedOverAsAPipeEnd(t *testing.T) {
	pool := harness.NewPool(t, nsjail.Config{}, 1)
	file := harness.OpenFile(t, t.TempDir()+"/file", os.O_RDWR|os.O_CREATE)
	for want, cmd := range map[string]nsjail.Cmd{
		"is not an unnamed pipe": {Args: []string{"true"}, Stdin: nsjail.PipeEnd{File: file}},
		"stdout: bad file":       {Args: []string{"true"}, Stdout: nsjail.PipeEnd{}},
	} {
		if _, err := pool.Run(t.Context(), cmd); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLibraryPipeJoinsTwoSandboxes(t *testing.T) {
	defer harness.WantDoneIn(t, wellWithinTheTimeLimit)()
	pool := harness.NewPool(t, nsjail.Config{}, 2)
	asker := harness.Shell(`n=1; while [ $n -lt 1000 ]; do echo $n; read -r n; done; echo $n >&2`)
	doubler := harness.Shell(`while read -r n; do echo $((2 * n)); done </dev/stdin`)
	doubler.Limits.Output = 1 // a pipe between sandboxes is not limited
	var ends []nsjail.PipeEnd
	for from, to := range map[*nsjail.Cmd]*nsjail.Cmd{&asker: &doubler, &doubler: &asker} {
		r, w, err := nsjail.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		from.Stdout, to.Stdin, ends = w, r, append(ends, r, w)
	}
	first, second := harness.Start(t, pool, asker), harness.Start(t, pool, doubler)
	for _, end := range ends {
		end.Close()
	}
	harness.WantStdout(t, harness.Wait(t, second), "")
	if result := harness.Wait(t, first); result.Status != nsjail.OK || string(result.Stderr) != "1024\n" {
		t.Errorf("%+v", result.Report())
	}
}
