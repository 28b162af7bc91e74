package hosts_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
)

func TestDoctorChecklist(t *testing.T) {
	needVM(t, false)
	const hugePages = "/sys/kernel/mm/transparent_hugepage/enabled"
	harness.NoError(t, os.WriteFile(hugePages, []byte("always"), 0))
	s := host{}.shell(t)
	o := s.jail(t, "doctor")
	for _, name := range []string{"user namespaces", "mounts", "seccomp", "cgroup", "memory", "swap accounting", "cpu", "cpu time", "pids", "cpuset", "default run"} {
		if line := fmt.Sprintf("ok    %-16s ", name); o.Exit != 0 || !strings.Contains(o.Stdout, line) {
			t.Errorf("want exit 0 and %q; got %+v", line, o)
		}
	}
	_, rest, _ := strings.Cut(o.Stdout, "huge pages make memory and time vary\n      fix:\n")
	fix, _, _ := strings.Cut(rest, "\n")
	s.paste(t, fix)
	if !strings.Contains(read(hugePages), "[madvise]") {
		t.Errorf("after %q, huge pages are %s", fix, read(hugePages))
	}
	if o := s.jail(t, "doctor", "--cgroup-parent", "/missing"); o.Exit != 1 || strings.Contains(o.Stdout, "huge pages") || !strings.Contains(o.Stdout, "fail  cgroup ") {
		t.Errorf("want exit 1, a failed cgroup and no word of huge pages; got %+v", o)
	}
}

// If the default run does not need a missing controller, both it and the doctor pass.
func TestDoctorOnlyWarnsOfCpuset(t *testing.T) {
	needVM(t, false)
	h := host{cgroup: newCgroup(t, "+cpu +memory +pids")}
	checkRuns(t, h)
	if report := runDoctor(t, h); !report.OK || checkNamed(t, report, "cpuset").Status != "warn" {
		t.Errorf("got %+v", report)
	}
	if o := h.jail(t, "run", "--cpuset", "0", "true"); o.Exit != 125 || !strings.Contains(o.Stderr, "cpuset controller") {
		t.Errorf("--cpuset: %+v", o)
	}
}

// simulateUbuntu returns a script that makes Ubuntu's sysctl appear.
func simulateUbuntu(t *testing.T) string {
	t.Helper()
	dir := publicDir(t)
	// The second /proc keeps jail from taking these mounts for a masked /proc.
	return "mkdir -p " + dir + "/proc; mount -t proc proc " + dir + "/proc; mount -t tmpfs tmpfs /proc/sys/kernel\n" +
		"echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns\n"
}

// The guest's kernel lacks Ubuntu's restriction. A file stands in for its sysctl,
// and a filter refuses a call that it would refuse.
func TestAppArmorRestriction(t *testing.T) {
	needVM(t, false)
	ubuntu := simulateUbuntu(t)
	restricted := func(t *testing.T, via []string) host {
		h := userHost(t)
		h.setUp, h.via = ubuntu, slices.Concat(via, h.via)
		return h
	}
	t.Run("the sysctl alone refuses nothing", func(t *testing.T) { checkRuns(t, restricted(t, nil)) })
	t.Run("another profile", func(t *testing.T) {
		h := restricted(t, refusing(unix.SYS_MOVE_MOUNT, unix.EACCES))
		h.setUp += "mount -t tmpfs tmpfs /proc/$$/attr; mkdir /proc/$$/attr/apparmor; echo 'docker-default (enforce)' > /proc/$$/attr/apparmor/current"
		refusal(t, h, "apparmor=unconfined")
	})
	for check, via := range map[string][]string{
		"user namespaces": refusing(unix.SYS_SETHOSTNAME, unix.EPERM),
		"mounts":          refusing(unix.SYS_MOVE_MOUNT, unix.EACCES),
	} {
		t.Run(check, func(t *testing.T) {
			h := restricted(t, via)
			refusal(t, h, "AppArmor restricts")
			report := runDoctor(t, h)
			got := checkNamed(t, report, check)
			if report.OK || got.Status != "fail" || !strings.Contains(got.Detail, "AppArmor") {
				t.Fatalf("got %+v", report)
			}
			s := host{setUp: "mkdir -p /etc/apparmor.d; mount -t tmpfs -o mode=755 tmpfs /etc/apparmor.d", via: asUser}.shell(t)
			harness.NoError(t, os.WriteFile(s.dir+"/apparmor_parser", []byte("#!/bin/sh\ncat \"$2\"\n"), 0o755))
			want := "abi <abi/4.0>,\ninclude <tunables/global>\nprofile jail \"" + harness.Binary(t, "jail") + "\" flags=(unconfined) {\n  userns,\n}\n"
			if o := s.enter(t, got.Fix); o != (harness.Outcome{Stdout: want}) {
				t.Errorf("the parser was given %+v, want %q", o, want)
			}
		})
	}
}

// The guest's CPUs have none of these settings, so files stand in for them.
func TestDoctorsFixesQuietTheCPUs(t *testing.T) {
	needVM(t, false)
	const cpu = "/sys/devices/system/cpu"
	s := host{setUp: "mount -t tmpfs tmpfs " + cpu + "; cd " + cpu + `; mkdir -p cpu0/cpufreq cpu1/cpufreq intel_pstate cpufreq smt
		echo powersave | tee cpu0/cpufreq/scaling_governor >cpu1/cpufreq/scaling_governor
		echo 0 >intel_pstate/no_turbo; echo 1 | tee cpufreq/boost >smt/active; echo on >smt/control`}.shell(t)
	for _, check := range runDoctor(t, s).Checks {
		if strings.Contains(check.Fix, cpu) {
			s.paste(t, check.Fix)
		}
	}
	harness.WantOutput(t, s.enter(t, "cat cpu?/cpufreq/scaling_governor intel_pstate/no_turbo cpufreq/boost smt/control"), "performance\nperformance\n1\n0\noff\n")
}
