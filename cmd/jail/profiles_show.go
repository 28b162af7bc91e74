package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/internal/cachestore"
	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
)

func showProfile(name, image string) error {
	p, err := toolchain.Load(name)
	if err != nil {
		return err
	}
	found, err := p.ResolveIn(image)
	if err != nil {
		return err
	}
	var out strings.Builder
	showLine(&out, "profile", p.Name+" ("+cmp.Or(p.File, "built in")+")")
	showLine(&out, "about", p.Description)
	showLine(&out, "files", strings.Join(p.Extensions, " "))
	system := "the host's system folders"
	if found.Image != "" {
		system = "the image's files"
		showLine(&out, "image", cmp.Or(image, p.Image)+" ("+found.Image+")")
	}
	showLine(&out, "always", system+" read-only; empty /box, /tmp and /dev/shm")

	out.WriteString("\nThe program\n")
	showLine(&out, "command", commandOf(found.Command))
	showLine(&out, "source", commandOf(found.Run))
	if found.Cache != nil && (found.Cache.ForPrograms || found.Cache.ForCommands) {
		showCache(&out, found, found.Cache.ProgramDir)
	}
	showStep(&out, found.Command, p.PassEnv)
	if found.Compile != nil {
		out.WriteString("\nThe compiler\n")
		showLine(&out, "command", commandOf(found.Compile))
		if found.Cache != nil {
			showCache(&out, found, toolchain.CacheDir)
		}
		showStep(&out, found.Compile, nil)
	}
	_, err = io.WriteString(os.Stdout, out.String())
	return err
}

func showCache(out *strings.Builder, found *toolchain.Resolved, target string) {
	store := cachestore.Store{Dir: "$XDG_CACHE_HOME/jail"}
	showLine(out, "ro", store.LayersDir(found.CacheKey(""))+" at "+target)
}

func showLine(out *strings.Builder, label, value string) {
	if value != "" {
		fmt.Fprintf(out, "  %-8s %s\n", label, flags.Printable(value))
	}
}

func commandOf(step *toolchain.Step) string {
	if step == nil {
		return ""
	}
	args := step.Cmd(nsjail.Cmd{}, toolchain.Inputs{Entry: "FILE", Stem: "STEM", Sources: []string{"FILE..."}}).Args
	for i, arg := range args {
		if arg == "" || strings.ContainsAny(arg, " \t\n\"") {
			args[i] = strconv.Quote(arg)
		}
	}
	return strings.Join(args, " ")
}

// shortenScript shows only the length of a variable of many lines, which would hide the rest.
func shortenScript(entry string) string {
	name, value, _ := strings.Cut(entry, "=")
	if lines := strings.Count(value, "\n"); lines > 2 {
		return fmt.Sprintf("%s=... (%d lines)", name, lines)
	}
	return entry
}

func showStep(out *strings.Builder, step *toolchain.Step, passEnv []string) {
	config, cmd := step.Config(nsjail.Config{}), step.Cmd(nsjail.Cmd{}, toolchain.Inputs{})
	for _, b := range config.Binds {
		access, where := "ro", b.Source
		if b.Writable {
			access = "rw"
		} else if b.CopyOnWrite {
			access = "cow"
		}
		if b.Target != "" {
			where += " at " + b.Target
		}
		showLine(out, access, where)
	}
	for _, t := range config.Tmpfs {
		showLine(out, "tmpfs", t.Target+", "+units.FormatSize(cmp.Or(t.Size, defaults.Tmpfs)))
	}
	showLine(out, "hosts", cmp.Or(strings.Join(config.AllowHosts, " "), "none"))
	for _, entry := range cmd.Env {
		// The host's values may be secrets.
		if name, _, _ := strings.Cut(entry, "="); !slices.Contains(passEnv, name) {
			showLine(out, "env", shortenScript(entry))
		}
	}
	for _, name := range passEnv {
		showLine(out, "env", name+", from the host")
	}
	switch config.Seccomp {
	case seccomp.Strict():
		showLine(out, "seccomp", "strict")
	case seccomp.Debug():
		showLine(out, "seccomp", "debug")
	case (seccomp.Filter{}):
		showLine(out, "seccomp", "default")
	default:
		showLine(out, "seccomp", "the policy file that the profile names")
	}
	l := cmd.Limits.WithDefaults()
	limits := []string{
		"timeout " + units.FormatLimit(l.WallTime), "cpu_time " + units.FormatLimit(l.CPUTime), "memory " + units.FormatSize(l.Memory),
		"disk " + units.FormatSize(cmp.Or(config.Disk, defaults.Disk)), "output " + units.FormatSize(l.Output),
		"cpus " + units.FormatLimit(l.CPUs), "pids " + units.FormatLimit(l.Pids),
	}
	if l.Stack != 0 {
		limits = append(limits, "stack "+units.FormatSize(l.Stack))
	}
	if l.OpenFiles != 0 {
		limits = append(limits, "open_files "+units.FormatLimit(l.OpenFiles))
	}
	showLine(out, "limits", strings.Join(limits, ", "))
}
