package verdicts_test

import (
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness/workload"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestLimitWallTime(t *testing.T) {
	limits := nsjail.Limits{WallTime: harness.Scaled(250)}
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		over := run(t, limits, fmt.Sprint("sleep ", harness.ScaledMS(255)))
		harness.WantVerdict(t, over, "wall_time_limit")
		if over.WallTimeMS < float64(harness.ScaledMS(250)) {
			t.Errorf("ended early, after %v ms", over.WallTimeMS)
		}
		// Were the watchdog to miss it, the init would end the run half a second later.
		harness.Usually(t, "a kill soon after the limit", func() (nsjail.Report, bool) {
			killed := run(t, nsjail.Limits{WallTime: harness.Scaled(100)}, "sleep "+workload.Forever)
			harness.WantVerdict(t, killed, "wall_time_limit SIGKILL")
			if killed.WallTimeMS < float64(harness.ScaledMS(100)) {
				t.Errorf("killed early, after %v ms", killed.WallTimeMS)
			}
			return killed, killed.WallTimeMS < float64(harness.ScaledMS(130))
		})
		harness.Usually(t, "a pass just under the limit", func() (nsjail.Report, bool) {
			under := run(t, limits, fmt.Sprint("sleep ", harness.ScaledMS(190)))
			return under, under.Status == nsjail.OK && under.WallTimeMS >= float64(harness.ScaledMS(190))
		})
	})
}

func TestLimitCPUTime(t *testing.T) {
	limits := nsjail.Limits{CPUTime: harness.Scaled(200)}
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		over := run(t, limits, fmt.Sprint("burn ", harness.ScaledMS(215)))
		harness.WantVerdict(t, over, "cpu_time_limit")
		if over.CPUTimeMS < float64(harness.ScaledMS(200)) {
			t.Errorf("ended early, after %v ms", over.CPUTimeMS)
		}
		harness.Usually(t, "a kill soon after the limit", func() (nsjail.Report, bool) {
			killed := run(t, nsjail.Limits{CPUTime: harness.Scaled(100)}, "burn "+workload.Forever)
			harness.WantVerdict(t, killed, "cpu_time_limit SIGKILL")
			return killed, killed.CPUTimeMS < float64(harness.ScaledMS(130))
		})
		// The workload burns by its own clock, which checks the figure that jail reports.
		harness.Usually(t, "a pass just under the limit, with the CPU time that was used", func() (nsjail.Report, bool) {
			used := harness.ScaledMS(180)
			under := run(t, limits, fmt.Sprint("burn ", used))
			return under, under.Status == nsjail.OK && math.Abs(under.CPUTimeMS/float64(used)-1) < 0.05
		})
	})
}

func TestLimitMemory(t *testing.T) {
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		// Down and up again, which a pool must follow.
		for _, mib := range []int64{24, 8, 16} {
			limits := nsjail.Limits{Memory: mib << 20}
			harness.WantVerdict(t, run(t, limits, fmt.Sprint("touch ", mib)), "memory_limit")
			under := run(t, limits, fmt.Sprint("touch ", mib-2))
			harness.WantVerdict(t, under, "ok")
			if peak := under.PeakMemoryBytes; peak < (mib-2)<<20 || peak > mib<<20 {
				t.Errorf("the peak is %d bytes after touching %d MiB", peak, mib-2)
			}
		}
	})
}

func TestLimitMemoryHasNoSwap(t *testing.T) {
	if swaps, err := os.ReadFile("/proc/swaps"); err != nil || strings.Count(string(swaps), "\n") < 2 {
		if harness.InVM() {
			t.Fatal("the virtual machine has no swap")
		}
		t.Skip("this host has no swap; the virtual machine has")
	}
	outside := harness.Finish(t, exec.Command(workload.OnHost(t), "swap", "8"))
	if kib, _ := strconv.Atoi(outside.Stdout); kib == 0 {
		t.Fatalf("control: nothing is swapped out even outside: %+v", outside)
	}
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		harness.WantVerdict(t, run(t, nsjail.Limits{Memory: 16 << 20}, "swap 8 touch 18"), "memory_limit")
	})
}

func TestLimitMemoryCountsScratchFiles(t *testing.T) {
	for mib, want := range map[int]string{8: "ok", 17: "memory_limit"} {
		cmd := nsjail.Cmd{Args: strings.Fields(fmt.Sprint("dd if=/dev/zero of=file bs=64k count=", 16*mib))}
		cmd.Limits.Memory = 16 << 20
		harness.WantVerdict(t, harness.Run(t, nsjail.Config{}, cmd).Report(), want)
	}
}

func TestLimitStack(t *testing.T) {
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		limits := nsjail.Limits{Stack: 1 << 20}
		harness.WantVerdict(t, run(t, limits, "recurse 960"), "ok")
		harness.WantVerdict(t, run(t, limits, "recurse 1024"), "signaled SIGSEGV")
	})
}

func TestLimitPids(t *testing.T) {
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		for _, c := range []struct {
			pids  int
			steps string
			hit   bool
		}{
			{5, "linger 5", true}, {5, "linger 4", false},
			{1, "threads 1", true}, {2, "threads 1", false},
		} {
			report := run(t, nsjail.Limits{Pids: c.pids}, c.steps)
			if report.PidsLimitHit != c.hit || (report.Status == nsjail.OK) == c.hit {
				t.Errorf("%+v: got %+v", c, report)
			}
		}
	})
}

func TestLimitOpenFiles(t *testing.T) {
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		limits := nsjail.Limits{OpenFiles: 20}
		harness.WantVerdict(t, run(t, limits, "open 20"), "ok")
		harness.WantVerdict(t, run(t, limits, "open 21"), "nonzero_exit 1")
	})
}

func TestLimitCPURate(t *testing.T) {
	steps := fmt.Sprint("burn ", harness.ScaledMS(80))
	// At a tenth of a CPU the ratio is below ten, as the first period is not throttled.
	slowed := func(r nsjail.Report) bool { return r.WallTimeMS > 6*r.CPUTimeMS }
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		report := run(t, nsjail.Limits{CPUs: 0.1}, steps)
		if report.Status != nsjail.OK || !slowed(report) {
			t.Errorf("at a tenth of a CPU: %+v", report)
		}
		harness.Usually(t, "full speed at the default rate", func() (nsjail.Report, bool) {
			report := run(t, nsjail.Limits{}, steps)
			return report, report.Status == nsjail.OK && !slowed(report)
		})
	})
}

// The workload asks for every CPU before it lists those that it has.
func TestLimitCPUSet(t *testing.T) {
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		all := run(t, nsjail.Limits{}, "cpus -").Stdout
		cpus := strings.Fields(all)
		if len(cpus) < 2 {
			t.Skipf("pinning shows only with two CPUs, and there are %q", cpus)
		}
		for _, cpu := range cpus[:2] {
			if got := run(t, nsjail.Limits{CPUSet: cpu}, "cpus -"); got.Stdout != cpu+" " {
				t.Errorf("pinned to %s: %+v", cpu, got)
			}
		}
		if got := run(t, nsjail.Limits{}, "cpus -"); got.Stdout != all {
			t.Errorf("the next run has the CPUs %q, want %q", got.Stdout, all)
		}
	})
}

func TestLimitDiskAndTmpfs(t *testing.T) {
	config := nsjail.Config{Disk: 1 << 20, Tmpfs: []nsjail.Tmpfs{{Target: "/scratch", Size: 2 << 20}}}
	pool := harness.NewPool(t, config, 1)
	for name, run := range map[string]func(args []string) nsjail.Report{
		"Run":  func(args []string) nsjail.Report { return harness.Run(t, config, nsjail.Cmd{Args: args}).Report() },
		"Pool": func(args []string) nsjail.Report { return harness.RunIn(t, pool, nsjail.Cmd{Args: args}).Report() },
		"CLI": func(args []string) nsjail.Report {
			report, _ := harness.RunJSON(t, append([]string{"--disk", "1m", "--tmpfs", "/scratch:2m"}, args...)...)
			return report
		},
	} {
		for dir, size := range map[string]int{"/box": 1 << 20, "/scratch": 2 << 20} {
			fill := func(n int) nsjail.Report {
				return run([]string{"sh", "-c", fmt.Sprintf("head -c %d /dev/zero >%s/file", n, dir)})
			}
			if over := fill(size + 1); over.Status != nsjail.NonzeroExit || !strings.Contains(over.Stderr, "No space left") {
				t.Errorf("%s: one byte too many in %s: %+v", name, dir, over)
			}
			if under := fill(size); under.Status != nsjail.OK {
				t.Errorf("%s: filling %s exactly: %+v", name, dir, under)
			}
		}
	}
}

func TestLimitDefaults(t *testing.T) {
	script := `ulimit -n; ulimit -s; ulimit -c; for d in /box /tmp; do echo $(($(stat -f -c '%b * %S' $d) >> 20)); done`
	got := harness.Run(t, nsjail.Config{}, nsjail.Cmd{Args: []string{"sh", "-c", script}})
	if want := "1024\n524288\n0\n256\n64\n"; string(got.Stdout) != want {
		t.Errorf("descriptors, stack, core, /box and /tmp are %q, want %q", got.Stdout, want)
	}
	harness.WantVerdict(t, workload.ByRun(t, nsjail.Limits{}, "linger 127"), "ok")
	harness.WantVerdict(t, workload.ByRun(t, nsjail.Limits{}, "linger 128"), "nonzero_exit 1")
	harness.WantVerdict(t, workload.ByCLI(t, nsjail.Limits{Pids: nsjail.Unlimited}, "linger 128"), "ok")
}

func TestLimitDefaultMemoryAndOutput(t *testing.T) {
	if harness.InVM() {
		t.Skip("half a gigabyte takes too long on an emulated CPU; the native run covers it")
	}
	harness.WantVerdict(t, workload.ByRun(t, nsjail.Limits{}, "touch 505"), "ok")
	harness.WantVerdict(t, workload.ByRun(t, nsjail.Limits{}, "touch 512"), "memory_limit")
	harness.WantVerdict(t, workload.ByCLI(t, nsjail.Limits{Memory: nsjail.Unlimited}, "touch 512"), "ok")
	for _, c := range []struct {
		limit, written int64
		want           nsjail.Status
	}{{0, 64 << 20, nsjail.OK}, {0, 64<<20 + 1, nsjail.OutputLimit}, {nsjail.Unlimited, 64<<20 + 1, nsjail.OK}} {
		cmd := nsjail.Cmd{Args: []string{"head", "-c", fmt.Sprint(c.written), "/dev/zero"}, Stdout: io.Discard}
		cmd.Limits.Output = c.limit
		if got := harness.Run(t, nsjail.Config{}, cmd); got.Status != c.want {
			t.Errorf("%+v: got %s", c, got.Status)
		}
	}
}
