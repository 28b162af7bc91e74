package mcp

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
)

func (s *setup) replacesTmp() bool {
	return slices.ContainsFunc(s.config.Tmpfs, func(t nsjail.Tmpfs) bool { return path.Clean(t.Target) == "/tmp" }) ||
		slices.ContainsFunc(s.config.Binds, func(b nsjail.Bind) bool { return path.Clean(cmp.Or(b.Target, b.Source)) == "/tmp" })
}

// instructions tell the model what it has, so that it need not find out by failing.
func (s *setup) instructions() string {
	lines := []string{
		"These tools run code in a Linux sandbox. Each workspace keeps its files in /box, its background commands and its notebooks until it is reset or has been idle for long; " +
			"new_workspace in a result means that the call found none of them.",
		"Commands start in " + s.workdir() + ".",
	}
	if s.config.WritableRoot {
		lines = append(lines, "The system's folders are writable, and what is written there ends with the workspace.")
	} else {
		lines = append(lines, "The system's folders are read-only.")
	}
	if s.config.Image != "" {
		lines = append(lines, "The system is the image "+s.config.Image+", and the shell is "+s.shell+".")
	}
	limits := s.cmd.Limits.WithDefaults()
	if limits.WallTime > 0 {
		lines = append(lines, fmt.Sprintf("A run may take %v.", limits.WallTime))
	}
	if limits.Memory > 0 {
		lines = append(lines, "A run may use "+units.FormatSize(limits.Memory)+" of memory, with the files that it writes to /box and /tmp. "+
			"While background commands or notebooks are alive, they and all runs share that.")
	}
	for _, b := range s.config.Binds {
		access := "Readable: "
		if b.Writable {
			access = "Writable, and kept on the host: "
		} else if b.CopyOnWrite {
			access = "Copy-on-write, so that the user's own folder stays as it is until the changes are applied: "
		}
		target, _ := filepath.Abs(cmp.Or(b.Target, b.Source)) // checkStarts has refused a bad one
		lines = append(lines, access+target)
	}
	if s.copyOnWriteGrants() > 1 {
		lines = append(lines, "Changes that are not applied are lost when this server ends.")
	} else if s.copyOnWriteGrants() == 1 && !s.allowApply {
		lines = append(lines, "Only the user can apply changes. They get them as a patch when this server ends.")
	}
	for _, p := range s.config.Publish {
		address := net.JoinHostPort(cmp.Or(p.Address, "127.0.0.1"), fmt.Sprint(p.Host))
		lines = append(lines, fmt.Sprintf("The user reaches port %d of the default workspace at %s.", p.Sandbox, address))
	}
	switch {
	case s.config.HostNetwork:
		lines = append(lines, "The network is the host's.")
	case len(s.config.AllowHosts) > 0:
		lines = append(lines, "The proxy in $https_proxy reaches only: "+strings.Join(s.config.AllowHosts, ", "))
	default:
		lines = append(lines, "There is no network, apart from each workspace's own localhost.")
	}
	return strings.Join(append(lines, "Only the user can change these grants and limits, in this server's configuration."), "\n")
}
