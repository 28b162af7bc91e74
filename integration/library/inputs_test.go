package library_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/workload"
	"github.com/jail/jail/nsjail"
)

func zeros(t *testing.T, size int64) *os.File {
	name := harness.WriteFile(t, t.TempDir(), "input", "")
	harness.NoError(t, os.Truncate(name, size))
	return harness.OpenFile(t, name, os.O_RDONLY)
}

func TestV8InputsOfAnySizeCanBeMapped(t *testing.T) {
	mapper := workload.Compile(t, workload.Mapper)
	pool := harness.NewPool(t, nsjail.Config{}, 1)
	run := func(stdin io.Reader) nsjail.Result {
		return harness.RunIn(t, pool, nsjail.Cmd{
			Args: []string{"./mapper"}, In: []nsjail.File{{Name: "mapper", Data: mapper, Mode: 0o755}},
			Stdin: stdin, Limits: nsjail.Limits{Memory: 8 << 20},
		})
	}
	for _, size := range []int64{0, 1, 65 << 20} {
		harness.WantStdout(t, run(zeros(t, size)), fmt.Sprintln(size))
		harness.WantStdout(t, run(bytes.NewReader(make([]byte, size))), fmt.Sprintln(size))
	}
	harness.WantVerdict(t, run(io.MultiReader()).Report(), "nonzero_exit 3") // the control, on a pipe

	cli := harness.Command(t, "run", "--in", harness.WriteProgram(t, t.TempDir(), "mapper", string(mapper)), "/box/mapper")
	cli.Stdin = zeros(t, 65<<20)
	harness.WantOutput(t, harness.Finish(t, cli), fmt.Sprintln(65<<20))

	// A file of /proc has no size, and is not empty.
	version := harness.OpenFile(t, "/proc/version", os.O_RDONLY)
	harness.WantStdout(t, harness.RunIn(t, pool, nsjail.Cmd{Args: []string{"cat"}, Stdin: version}), harness.ReadFile(t, "/proc/version"))
}

func TestL6AnInputWithNoRoomForACopyIsPiped(t *testing.T) {
	const script = "[ -p /dev/stdin ] && head -c 5 | wc -c"
	huge := harness.Shell(script)
	huge.Stdin = zeros(t, 8<<40)
	harness.WantStdout(t, harness.Run(t, nsjail.Config{}, huge), "5\n")

	tracker := harness.NewTracker(t)
	tracker.LimitMemory(64 << 20)
	confined := tracker.Inside("run", "sh", "-c", script)
	confined.Stdin = zeros(t, 100<<20)
	harness.WantOutput(t, harness.Finish(t, confined), "5\n")
	tracker.PruneAll()
}
