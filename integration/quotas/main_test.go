// Package quotas_test checks what a program can make the kernel hold: promises C18 and C19.
package quotas_test

import (
	"bufio"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/workload"
	"github.com/jail/jail/nsjail"
)

func TestMain(m *testing.M) { harness.Main(m) }

const mib = 1 << 20

//go:embed testdata/hoard.c
var hoardSource string

// hoardBinary is compiled by the first test that needs it. No test here is parallel.
var hoardBinary []byte

func compiledHoard(t *testing.T) []byte {
	t.Helper()
	if hoardBinary == nil {
		hoardBinary = workload.Compile(t, hoardSource)
	}
	return hoardBinary
}

// A hoard is a run of testdata/hoard.c that has taken all it could.
type hoard struct {
	*nsjail.Process
	held  int64 // -1 if it was killed before it could say
	stdin *os.File
}

// startHoard takes the program's arguments, separated by spaces.
func startHoard(t *testing.T, in harness.Runner, memory int64, args string) *hoard {
	t.Helper()
	stdin, toStdin, err := os.Pipe()
	harness.NoError(t, err)
	fromStdout, stdout, err := os.Pipe()
	harness.NoError(t, err)
	t.Cleanup(func() { stdin.Close(); toStdin.Close(); fromStdout.Close() })
	h := &hoard{held: -1, stdin: toStdin}
	h.Process = harness.Start(t, in, nsjail.Cmd{
		Args:  strings.Fields("./hoard " + args),
		In:    []nsjail.File{{Name: "hoard", Data: compiledHoard(t), Mode: 0o755}},
		Stdin: stdin, Stdout: stdout,
		Limits: nsjail.Limits{Memory: memory, WallTime: 2 * time.Minute},
	})
	go func() {
		_, _ = h.Wait() // The test waits too, and checks the result.
		stdout.Close()
	}()
	if line, err := bufio.NewReader(fromStdout).ReadString('\n'); err == nil {
		h.held = number(t, line)
	}
	return h
}

// release lets the program exit.
func (h *hoard) release(t *testing.T) nsjail.Result {
	t.Helper()
	h.stdin.Close()
	return harness.Wait(t, h.Process)
}

// hoardOutside returns how much the program gets without a sandbox. It keeps nothing.
func hoardOutside(t *testing.T, args string) int64 {
	t.Helper()
	path := filepath.Join(t.TempDir(), "hoard")
	harness.NoError(t, os.WriteFile(path, compiledHoard(t), 0o755))
	return number(t, harness.Finish(t, exec.Command(path, strings.Fields(args)...)).Stdout)
}

func number(t *testing.T, line string) (n int64) {
	t.Helper()
	_, err := fmt.Sscan(line, &n)
	harness.NoError(t, err)
	return n
}
