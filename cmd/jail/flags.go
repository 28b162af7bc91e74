package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
)

// options holds what the flags of a run say. A flag that is not given leaves
// its zero value, which is the library's default.
type options struct {
	config  nsjail.Config
	cmd     nsjail.Cmd
	tty     bool
	json    bool
	report  string
	profile string
}

// A setter is a flag's value. It is called for each use, in order.
type setter func(string) error

func (s setter) Set(text string) error { return s(text) }
func (setter) String() string          { return "" }

func valueFlag(category, name, usage string, set setter) cli.Flag {
	return &cli.GenericFlag{Category: category, Name: name, Usage: usage, Value: set}
}

func switchFlag(category, name, usage string, to *bool) cli.Flag {
	return &cli.BoolFlag{Category: category, Name: name, Usage: usage, Destination: to, DisableDefaultText: true}
}

func parsed[T any](to *T, parse func(string) (T, error)) setter {
	return func(text string) (err error) {
		*to, err = parse(text)
		return err
	}
}

func text(to *string) setter {
	return func(value string) error {
		if *to = value; value == "" {
			return errors.New("it is empty")
		}
		return nil
	}
}

func (o *options) flags() []cli.Flag {
	const limits, files, access, output, host = "Limits (\"unlimited\" lifts one)", "Files", "Access", "Output", "Host"
	l := &o.cmd.Limits
	return []cli.Flag{
		valueFlag(limits, "timeout", "wall `TIME`, such as 2s or 500ms (default: 60s)", parsed(&l.WallTime, units.Duration)),
		valueFlag(limits, "cpu-time", "CPU `TIME` of all threads and children together", parsed(&l.CPUTime, units.Duration)),
		valueFlag(limits, "memory", "`SIZE` of memory, such as 256m or 2g (default: 512m)", parsed(&l.Memory, memorySize)),
		valueFlag(limits, "stack", "`SIZE` of the stack (default: the memory limit, up to 1g)", parsed(&l.Stack, units.Size)),
		valueFlag(limits, "disk", "`SIZE` of /box (default: 256m)", parsed(&o.config.Disk, units.Size)),
		valueFlag(limits, "output", "`SIZE` of each output stream (default: 64m)", parsed(&l.Output, units.Size)),
		valueFlag(limits, "cpus", "CPU `RATE`, such as 0.5 (default: 1)", parsed(&l.CPUs, units.Rate)),
		valueFlag(limits, "cpuset", "pin to a `LIST` of CPUs, such as 0-1", text(&l.CPUSet)),
		valueFlag(limits, "pids", "`COUNT` of processes and threads (default: 128)", parsed(&l.Pids, units.Count)),
		valueFlag(limits, "open-files", "`COUNT` of descriptors in each process (default: 1024)", parsed(&l.OpenFiles, units.Count)),

		valueFlag(files, "in", "copy `HOST[:NAME]` into /box before the run", o.addIn),
		valueFlag(files, "out", "copy `NAME[:HOST]` out of /box after the run", o.addOut),
		valueFlag(files, "ro", "grant `HOST[:PATH]` for reading", o.addBind(false)),
		valueFlag(files, "rw", "grant `HOST[:PATH]` for writing", o.addBind(true)),
		valueFlag(files, "tmpfs", "add an empty folder at `PATH[:SIZE]` (default size: 64m)", o.addTmpfs),
		valueFlag(files, "rootfs", "use `DIR` in place of the host's system folders", text(&o.config.RootFS)),
		valueFlag(files, "workdir", "start in `PATH` (default: /box)", text(&o.cmd.Dir)),

		valueFlag(access, "env", "set `NAME=VALUE`; NAME alone passes the host's value", o.addEnv),
		valueFlag(access, "net", "`MODE` none or host (default: none)", parsed(&o.config.HostNetwork, hostNetwork)),
		valueFlag(access, "allow-host", "let HTTP and HTTPS reach `HOST[:PORT]`, such as example.org or *.example.org", o.addHost),
		valueFlag(access, "publish", "forward `[ADDR:]PORT:PORT` from the host (default address: 127.0.0.1)", o.addPort),
		valueFlag(access, "seccomp", "`POLICY` default, strict, or a file of Docker/OCI JSON or BPF", parsed(&o.config.Seccomp, filter)),
		switchFlag(access, "allow-sensitive", "allow granting /, /etc, a whole home or credentials", &o.config.AllowSensitive),

		switchFlag(output, "json", "capture the output and print one result object", &o.json),
		valueFlag(output, "report", "write the result object to `FILE`", text(&o.report)),
		switchFlag(output, "tty", "give the program a terminal of its own", &o.tty),

		labelFlag(host, "tag the run with `KEY=VALUE`, for ps, kill and prune", &o.config.Labels),
		cgroupParentFlag(host, &o.config.CgroupParent),
		switchFlag(host, "best-effort", "run although a limit cannot be enforced", &o.config.BestEffort),
	}
}

func cgroupParentFlag(category string, to *string) cli.Flag {
	return valueFlag(category, "cgroup-parent", "the cgroup `PATH` that leaves are made in (default: $JAIL_CGROUP_PARENT, or jail's own)", text(to))
}

func labelFlag(category, usage string, labels *map[string]string) cli.Flag {
	return valueFlag(category, "label", usage, func(label string) error {
		key, value, ok := strings.Cut(label, "=")
		if !ok || key == "" {
			return errors.New("write KEY=VALUE")
		}
		if *labels == nil {
			*labels = map[string]string{}
		}
		(*labels)[key] = value
		return nil
	})
}

func memorySize(text string) (int64, error) {
	size, err := units.Size(text)
	if size > 0 && size < 1<<20 {
		err = fmt.Errorf("that is %d bytes, and the least is 1m: write a size such as 256m", size)
	}
	return size, err
}

func hostNetwork(mode string) (bool, error) {
	if mode != "none" && mode != "host" {
		return false, errors.New("write none or host")
	}
	return mode == "host", nil
}

func filter(policy string) (seccomp.Filter, error) {
	switch policy {
	case "default":
		return seccomp.Default(), nil
	case "strict":
		return seccomp.Strict(), nil
	}
	f, err := seccomp.Load(policy)
	if errors.Is(err, os.ErrNotExist) && !exists(policy) {
		err = errors.New("write default, strict, or the path of a policy file")
	}
	return f, err
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// splitHost splits HOST[:REST]. A file whose own name has a colon is taken whole.
func splitHost(spec string, exists func(string) bool) (host, rest string, err error) {
	i := strings.LastIndex(spec, ":")
	if i < 0 || exists(spec) {
		host = spec
	} else if host, rest = spec[:i], spec[i+1:]; rest == "" {
		return "", "", errors.New("nothing follows the colon")
	}
	if host == "" {
		return "", "", errors.New("the host path is empty")
	}
	return host, rest, nil
}

func (o *options) addBind(writable bool) setter {
	return func(spec string) error {
		source, target, err := splitHost(spec, exists)
		if err != nil {
			return err
		} else if target != "" && !path.IsAbs(target) {
			return errors.New("write HOST or HOST:PATH, where PATH starts with /")
		}
		o.config.Binds = append(o.config.Binds, nsjail.Bind{Source: source, Target: target, Writable: writable})
		return nil
	}
}

func (o *options) addTmpfs(spec string) (err error) {
	target, size, sized := strings.Cut(spec, ":")
	tmpfs := nsjail.Tmpfs{Target: target}
	if !path.IsAbs(target) {
		return errors.New("write PATH or PATH:SIZE, where PATH starts with /")
	} else if sized {
		tmpfs.Size, err = units.Size(size)
	}
	o.config.Tmpfs = append(o.config.Tmpfs, tmpfs)
	return err
}

// inBox lets a name be spelled as the program sees it.
func inBox(name string) string {
	if name == mount.Box {
		return "."
	}
	return strings.TrimPrefix(name, mount.Box+"/")
}

func (o *options) addIn(spec string) error {
	host, name, err := splitHost(spec, exists)
	if err != nil {
		return err
	}
	if name = inBox(name); name == "" || strings.HasSuffix(name, "/") && !isDir(host) {
		name += filepath.Base(host)
	}
	name = path.Clean(name)
	if i := slices.IndexFunc(o.cmd.In, func(f nsjail.File) bool { return f.Name == name }); i >= 0 && o.cmd.In[i].Host != host {
		return fmt.Errorf("%q is already copied to %q: give one of them another name, with HOST:NAME", o.cmd.In[i].Host, name)
	}
	o.cmd.In = append(o.cmd.In, nsjail.File{Name: name, Host: host})
	return nil
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

func (o *options) addOut(spec string) error {
	name, host, renamed := strings.Cut(spec, ":")
	if name = inBox(name); !renamed {
		host = name
	}
	if name == "" || host == "" {
		return errors.New("write NAME or NAME:HOST")
	}
	o.cmd.Out = append(o.cmd.Out, nsjail.File{Name: name, Host: host})
	return nil
}

func (o *options) addEnv(entry string) error {
	name, _, assigned := strings.Cut(entry, "=")
	if name == "" {
		return errors.New("write NAME=VALUE, or NAME")
	}
	if assigned {
		o.cmd.Env = append(o.cmd.Env, entry)
	} else if value, set := os.LookupEnv(name); set {
		o.cmd.Env = append(o.cmd.Env, name+"="+value)
	}
	return nil
}
