package doctor

import (
	_ "embed"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func setting(name string) string {
	value, _ := os.ReadFile(name) // a setting that the host lacks makes no noise
	return strings.TrimSpace(string(value))
}

// noise looks for what makes the same program take different times.
func noise() (checks []Check) {
	const cpu = "/sys/devices/system/cpu/"
	warn := func(noisy bool, detail, fix string) {
		if noisy {
			checks = append(checks, Check{Name: "timing noise", Status: Warn, Detail: detail, Fix: fix})
		}
	}
	set := func(files, value string) string {
		if os.Geteuid() == 0 {
			return "echo " + value + " | tee " + files
		}
		return "echo " + value + " | sudo tee " + files
	}
	governor := setting(cpu + "cpu0/cpufreq/scaling_governor")
	warn(governor != "" && governor != "performance", "the CPU frequency governor is "+governor,
		set(cpu+"cpu*/cpufreq/scaling_governor", "performance"))
	warn(setting(cpu+"intel_pstate/no_turbo") == "0", "turbo boost is on", set(cpu+"intel_pstate/no_turbo", "1"))
	warn(setting(cpu+"cpufreq/boost") == "1", "frequency boost is on", set(cpu+"cpufreq/boost", "0"))
	warn(setting(cpu+"smt/active") == "1", "hardware threads share cores", set(cpu+"smt/control", "off"))
	const hugePages = "/sys/kernel/mm/transparent_hugepage/enabled"
	warn(strings.Contains(setting(hugePages), "[always]"), "transparent huge pages make memory and time vary", set(hugePages, "madvise"))
	warn(strings.Contains(setting("/proc/cpuinfo"), " hypervisor"), "this is a virtual machine, whose neighbours affect its speed", "")
	recent, _, _ := strings.Cut(setting("/proc/loadavg"), " ")
	load, _ := strconv.ParseFloat(recent, 64)
	warn(load > float64(runtime.NumCPU()), fmt.Sprintf("the load of %s is above the %d CPUs", recent, runtime.NumCPU()), "")
	if checks == nil {
		return []Check{{Name: "timing noise", Status: OK, Detail: "no known source found"}}
	}
	return checks
}

func firstCPU() string {
	var allowed unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed) // then CPU 0 is as good a guess as any
	for cpu := range 1024 {
		if allowed.IsSet(cpu) {
			return strconv.Itoa(cpu)
		}
	}
	return "0"
}

// The packages carry the same file.
//
//go:embed apparmor.profile
var apparmorProfile string

// apparmorFix installs a profile that lets this binary, and no other, use a user
// namespace.
func apparmorFix() string {
	binary, err := os.Executable()
	if err != nil || strings.ContainsAny(binary, "\"\\\n*?[]{}^@") {
		return "install jail as /usr/local/bin/jail, and run `jail doctor` from there"
	}
	return "sudo tee /etc/apparmor.d/jail >/dev/null <<'END'\n" + strings.Replace(apparmorProfile, "/usr/local/bin/jail", binary, 1) +
		"END\nsudo apparmor_parser -r /etc/apparmor.d/jail"
}
