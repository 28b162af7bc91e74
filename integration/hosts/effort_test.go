package hosts_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// bestEffort runs with --best-effort, which must list exactly what is missing.
func bestEffort(t *testing.T, at jailRunner, missing []string, args ...string) (report nsjail.Report) {
	t.Helper()
	o := at.jail(t, append([]string{"run", "--json", "--best-effort"}, args...)...)
	if err := json.Unmarshal([]byte(o.Stdout), &report); err != nil {
		t.Fatalf("%v: %+v", err, o)
	}
	said := strings.Contains(o.Stderr, "not enforced: "+strings.Join(missing, ", ")+" (")
	if !slices.Equal(report.Unenforced, missing) || said != (missing != nil) || missing == nil && strings.Contains(o.Stdout+o.Stderr, "enforced") {
		t.Errorf("want %q as unenforced and on stderr; got %+v", missing, o)
	}
	return report
}

func TestBestEffortWithoutCgroup(t *testing.T) {
	needVM(t, false)
	canary := publicDir(t)
	for name, h := range map[string]func(*testing.T) host{
		"root with no mount":       func(*testing.T) host { return host{setUp: "umount " + cgroupRoot} },
		"user with no subtree":     func(*testing.T) host { return host{via: asUser} },
		"user outside the subtree": func(t *testing.T) host { return host{via: withParent(userHost(t).cgroup, asUser...)} },
		"read-only container":      func(t *testing.T) host { return container(t, readOnlyCgroups) },
	} {
		t.Run(name, func(t *testing.T) {
			h := h(t)
			refusal(t, h, "--best-effort")
			report := bestEffort(t, h, []string{"memory", "cpus", "cpuset", "pids", "cpu_time"}, "--cpuset", "0", "--cpu-time", "50", "--seccomp", "strict",
				"sh", "-c", `[ -e "$0" ] || echo hidden; [ -w /usr ] || echo read-only; echo $PPID; : & wait`, canary)
			if report.Stdout != "hidden\nread-only\n1\n" || report.Status != nsjail.ForbiddenSyscall {
				t.Errorf("the program was not isolated: %+v", report)
			}
			report = bestEffort(t, h, []string{"memory", "cpus", "pids"}, "--timeout", "0.5", "sh", "-c", "sleep 987 & sleep 987")
			if report.Status != nsjail.WallTimeLimit {
				t.Errorf("the watchdog did not end the run: %+v", report)
			}
			for pid := range cgroupsByPID() {
				if strings.HasPrefix(read("/proc/"+pid+"/cmdline"), "sleep\x00987") {
					t.Errorf("process %s has outlived its run", pid)
				}
			}
		})
	}
}

func TestBestEffortKeepsWhatItCan(t *testing.T) {
	needVM(t, false)
	for _, c := range []struct {
		offered string
		missing []string
	}{{"+memory", []string{"cpus", "pids"}}, {"+pids", []string{"memory", "cpus"}}, {"", []string{"memory", "cpus", "pids"}}, {allControllers, nil}} {
		t.Run("offered "+c.offered, func(t *testing.T) {
			h := host{cgroup: newCgroup(t, c.offered)}
			if c.missing != nil {
				refusal(t, h, "is not offered")
			}
			report := bestEffort(t, h, c.missing, append(slices.Clone(tightFlags), "sh", "-c", overLimitScript)...)
			if (report.Status == nsjail.MemoryLimit) == slices.Contains(c.missing, "memory") || report.PidsLimitHit == slices.Contains(c.missing, "pids") {
				t.Errorf("with only %q missing: %+v", c.missing, report)
			}
			checkNothingLeft(t)
		})
	}
}

func TestLiftedLimitNeedsNoController(t *testing.T) {
	needVM(t, false)
	h := host{cgroup: newCgroup(t, "+memory +pids")}
	checkRefuses(t, h, "cpu", "not offered the cpu controller")
	checkRuns(t, h, "--cpus", "unlimited")
}

// The guest's kernel always accounts for swap, so the file that shows it is hidden.
func TestSwapWithoutAccounting(t *testing.T) {
	needVM(t, false)
	parent, link := newCgroup(t, allControllers), publicDir(t)+"/link"
	harness.NoError(t, os.Symlink("/missing", link))
	s := host{setUp: quote(self(), "hide", link, parent+"/memory.swap.max"), via: withParent(parent)}.shell(t)
	bestEffort(t, s, []string{"swap"}, "true")
	t.Cleanup(func() { admin(t, "grep -q vdb /proc/swaps || swapon /dev/vdb") })
	checkFix(t, s, "swap accounting", "does not account")
	if report := runDoctor(t, s); !report.OK || checkNamed(t, report, "memory").Status != "ok" {
		t.Errorf("with no swap: %+v", report)
	}
}
