package main

import (
	"log"
	"os"
	"os/exec"
	"slices"
)

// underSystemd times a cold run on the host that most users have, cgroup v2 under
// systemd. It starts a service, and so runs only in the virtual machine.
func underSystemd() {
	if os.Getenv("JAIL_TEST_SYSTEMD") == "" {
		log.Fatal("this section runs in the virtual machine: use make bench-systemd")
	}
	// docs/hosts.md has the same command.
	const parent = "/sys/fs/cgroup/system.slice/jail-parent.service"
	output(exec.Command("systemd-run", "--unit", "jail-parent", "-p", "Delegate=yes", "-p", "Type=notify", "-p", "NotifyAccess=all",
		"sh", "-c", "cd "+parent+" && mkdir idle && echo 0 >idle/cgroup.procs && systemd-notify --ready && exec sleep infinity"))

	bubblewrap, inScope := bwrap(truePath), jailRun(truePath)
	inParent := slices.Insert(slices.Clone(inScope), 2, "--cgroup-parent", parent)
	race("/usr/bin/true on cgroup v2 under systemd", 100, spacing,
		timed(bwrapName, func() { bare(nil, bubblewrap...) }),
		timed(cliName+", in a new scope", func() { bare(nil, inScope...) }),
		timed(cliName+", with --cgroup-parent", func() { bare(nil, inParent...) }),
	)
}
