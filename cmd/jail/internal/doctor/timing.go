package doctor

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
)

func setting(name string) string {
	value, _ := os.ReadFile(name) // a setting that the host lacks gives no warning
	return strings.TrimSpace(string(value))
}

// timingNoise looks for what makes the same program take different times.
func timingNoise() (checks []Check) {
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
