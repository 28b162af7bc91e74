package mcp

import (
	"cmp"
	"fmt"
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
		"These tools run code in a Linux sandbox. Each workspace keeps its files in /box until it is reset or has been idle for long; " +
			"new_workspace in a result means that the call found none of the earlier files. The system's folders are read-only.",
		"Commands start in " + s.workdir() + ".",
	}
	limits := s.cmd.Limits.WithDefaults()
	if limits.WallTime > 0 {
		lines = append(lines, fmt.Sprintf("A run may take %v.", limits.WallTime))
	}
	if limits.Memory > 0 {
		lines = append(lines, "A run may use "+units.FormatSize(limits.Memory)+" of memory.")
	}
	for _, b := range s.config.Binds {
		access := "Readable: "
		if b.Writable {
			access = "Writable, and kept on the host: "
		}
		target, _ := filepath.Abs(cmp.Or(b.Target, b.Source)) // checkStarts has refused a bad one
		lines = append(lines, access+target)
	}
	switch {
	case s.config.HostNetwork:
		lines = append(lines, "The network is the host's.")
	case len(s.config.AllowHosts) > 0:
		lines = append(lines, "The proxy in $https_proxy reaches only: "+strings.Join(s.config.AllowHosts, ", "))
	default:
		lines = append(lines, "There is no network.")
	}
	return strings.Join(append(lines, "Only the user can change these grants and limits, in this server's configuration."), "\n")
}
