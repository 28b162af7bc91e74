package flags

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/internal/sandbox/transfer"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
)

type sandbox struct {
	config *nsjail.Config
	cmd    *nsjail.Cmd
}

// Sandbox returns the flags for limits, grants and the host. One that is not given
// leaves its zero value, which is the library's default.
func Sandbox(config *nsjail.Config, cmd *nsjail.Cmd) []cli.Flag {
	return sandbox{config, cmd}.flags("60s", "512m")
}

// PluginSandbox is Sandbox for a plugin call, which has lower defaults and no --out.
func PluginSandbox(config *nsjail.Config, cmd *nsjail.Cmd) []cli.Flag {
	all := sandbox{config, cmd}.flags("5s", "128m")
	return slices.DeleteFunc(all, func(f cli.Flag) bool { return f.Names()[0] == "out" || f.Names()[0] == "out-optional" })
}

// flags takes the defaults only to show them in the help.
func (o sandbox) flags(defaultTimeout, defaultMemory string) []cli.Flag {
	const limits, files, access, host = "Limits (\"unlimited\" lifts one)", "Files", "Access", "Host"
	l := &o.cmd.Limits
	return []cli.Flag{
		Value(limits, "timeout", "wall `TIME`, such as 2s or 500ms (default: "+defaultTimeout+")", Parsed(&l.WallTime, units.Duration)),
		Value(limits, "cpu-time", "CPU `TIME` of all threads and children together", Parsed(&l.CPUTime, units.Duration)),
		Value(limits, "memory", "`SIZE` of memory, such as 256m or 2g (default: "+defaultMemory+")", Parsed(&l.Memory, units.Memory)),
		Value(limits, "stack", "`SIZE` of the stack (default: the memory limit, up to 1g)", Parsed(&l.Stack, units.Size)),
		Value(limits, "disk", "`SIZE` of /box, and of the changes to each --cow grant or --writable-root (default: 256m)", Parsed(&o.config.Disk, units.Size)),
		Value(limits, "output", "`SIZE` of each output stream (default: 64m)", Parsed(&l.Output, units.Size)),
		Value(limits, "cpus", "CPU `RATE`, such as 0.5 (default: 1)", Parsed(&l.CPUs, units.Rate)),
		Value(limits, "cpuset", "pin to a `LIST` of CPUs, such as 0-1", Text(&l.CPUSet)),
		Value(limits, "pids", "`COUNT` of processes and threads (default: 128)", Parsed(&l.Pids, units.Count)),
		Value(limits, "open-files", "`COUNT` of descriptors in each process (default: 1024)", Parsed(&l.OpenFiles, units.Count)),

		Value(files, "in", "copy `HOST[:NAME]` into /box before the run", o.addIn),
		Value(files, "out", "copy `NAME[:HOST]` out of /box after the run; NAME may be a pattern such as '*.png'", o.addOut),
		Value(files, "out-optional", "as --out, for a `NAME[:HOST]` that may be missing", o.addOptionalOut),
		Value(files, "ro", "grant `HOST[:PATH]` for reading; without PATH, at its absolute path on the host", o.addBind(nsjail.Bind{})),
		Value(files, "rw", "grant `HOST[:PATH]` for writing; for a project, --rw . --workdir \"$PWD\"", o.addBind(nsjail.Bind{Writable: true})),
		Value(files, "cow", "grant `HOST[:PATH]` copy-on-write: the program can change it, and the host's stays as it is", o.addBind(nsjail.Bind{CopyOnWrite: true})),
		Value(files, "tmpfs", "add an empty directory at `PATH[:SIZE]` (default size: 64m)", o.addTmpfs),
		Value(files, "rootfs", "use `DIR` in place of the host's system directories", Text(&o.config.RootFS)),
		Image(files, &o.config.Image),
		Switch(files, "writable-root", "let the program change the files of --image or --rootfs, on a layer that is thrown away", &o.config.WritableRoot),
		Value(files, "workdir", "start in `PATH` (default: /box)", Text(&o.cmd.Dir)),

		Env(access, &o.cmd.Env),
		Value(access, "net", "`MODE` none, host, or relay for clients that ignore the proxy of --allow-host (default: none)", o.setNetwork),
		Value(access, "allow-host", "let HTTP and HTTPS reach `HOST[:PORT]`, such as example.org or *.example.org", Append(&o.config.AllowHosts)),
		Value(access, "publish", "forward `[ADDR:]PORT:PORT` from the host (default address: 127.0.0.1)", o.addPort),
		Seccomp(access, &o.config.Seccomp),
		Switch(access, "allow-sensitive", "allow granting /, /etc, a whole home or credentials, and applying changes such as git hooks", &o.config.AllowSensitive),

		Label(host, "tag the run with `KEY=VALUE`, for ps, kill and prune", &o.config.Labels),
		CgroupParent(host, &o.config.CgroupParent),
		Switch(host, "best-effort", "run although a limit cannot be enforced", &o.config.BestEffort),
	}
}

// Image is --image.
func Image(category string, to *string) cli.Flag {
	return Value(category, "image", "use the files of an `IMAGE` in place of the host's: a pulled name, oci:DIR or docker-archive:FILE", Text(to))
}

// PlainHTTP is --plain-http.
func PlainHTTP(to *bool) cli.Flag {
	return Switch("", "plain-http", "let a registry on another machine answer without TLS", to)
}

// Env is --env.
func Env(category string, to *[]string) cli.Flag {
	return Value(category, "env", "set `NAME=VALUE`; NAME alone passes the host's value", addEnv(to))
}

func addEnv(to *[]string) Setter {
	return func(entry string) error {
		name, _, assigned := strings.Cut(entry, "=")
		if name == "" {
			return errors.New("write NAME=VALUE, or NAME")
		}
		if assigned {
			*to = append(*to, entry)
		} else if value, set := os.LookupEnv(name); set {
			*to = append(*to, name+"="+value)
		}
		return nil
	}
}

// Seccomp is --seccomp.
func Seccomp(category string, to *seccomp.Filter) cli.Flag {
	return Value(category, "seccomp", "`POLICY` default, strict, debug, or a file of Docker/OCI JSON or BPF", Parsed(to, filter))
}

// CompileTimeout is --compile-timeout. It takes the default only to show it in the help.
func CompileTimeout(category, byDefault string, to *nsjail.Limits) cli.Flag {
	usage := "the compiler's `TIME`, less any wait for a CPU (default: " + byDefault + ")"
	return Value(category, "compile-timeout", usage, Parsed(&to.WallTime, units.Duration))
}

// CacheSolutions is --cache-solutions.
func CacheSolutions(category string, to *bool) cli.Flag {
	return Switch(category, "cache-solutions", "keep compiled solutions in the cache, as checkers are, and compile an equal one only once", to)
}

// CompileMemory is --compile-memory. It takes the default only to show it in the help.
func CompileMemory(category, byDefault string, to *nsjail.Limits) cli.Flag {
	return Value(category, "compile-memory", "the compiler's `SIZE` of memory (default: "+byDefault+")", Parsed(&to.Memory, units.Memory))
}

func (o sandbox) setNetwork(mode string) error {
	if mode != "none" && mode != "host" && mode != "relay" {
		return errors.New("write none or host, or relay beside --allow-host")
	}
	o.config.HostNetwork, o.config.Relay = mode == "host", mode == "relay"
	return nil
}

func filter(policy string) (seccomp.Filter, error) {
	switch policy {
	case "default":
		return seccomp.Default(), nil
	case "strict":
		return seccomp.Strict(), nil
	case "debug":
		return seccomp.Debug(), nil
	}
	f, err := seccomp.Load(policy)
	if errors.Is(err, os.ErrNotExist) && !Exists(policy) {
		err = errors.New("write default, strict, debug, or the path of a policy file")
	}
	return f, err
}

// splitHost splits HOST[:REST]. A file whose own name has a colon is taken whole.
func splitHost(spec string) (host, rest string, err error) {
	host = spec
	if i := strings.LastIndex(spec, ":"); i >= 0 && !Exists(spec) {
		host, rest = spec[:i], spec[i+1:]
		if rest == "" {
			return "", "", errors.New("nothing follows the colon")
		}
	}
	if host == "" {
		return "", "", errors.New("the host path is empty")
	}
	return host, rest, nil
}

func (o sandbox) addBind(kind nsjail.Bind) Setter {
	return func(spec string) error {
		source, target, err := splitHost(spec)
		if err != nil {
			return err
		} else if target != "" && !path.IsAbs(target) {
			return errors.New("write HOST or HOST:PATH, where PATH starts with /")
		}
		kind.Source, kind.Target = source, target
		o.config.Binds = append(o.config.Binds, kind)
		return nil
	}
}

func (o sandbox) addTmpfs(spec string) error {
	tmpfs, err := toolchain.ParseTmpfs(spec)
	if err != nil {
		return err
	}
	o.config.Tmpfs = append(o.config.Tmpfs, tmpfs)
	return nil
}

// relativeToBox makes a name relative to /box, so that it may be given as the program sees it.
func relativeToBox(name string) string {
	if name == mount.Box {
		return "."
	}
	return strings.TrimPrefix(name, mount.Box+"/")
}

func (o sandbox) addIn(spec string) error {
	host, name, err := splitHost(spec)
	if err != nil {
		return err
	}
	name = relativeToBox(name)
	if name == "" || strings.HasSuffix(name, "/") && !IsDir(host) {
		name += filepath.Base(host)
	}
	name = path.Clean(name)
	if i := slices.IndexFunc(o.cmd.In, func(f nsjail.File) bool { return f.Name == name }); i >= 0 && o.cmd.In[i].Host != host {
		return fmt.Errorf("%q is already copied to %q: give one of them another name, with HOST:NAME", o.cmd.In[i].Host, name)
	}
	o.cmd.In = append(o.cmd.In, nsjail.File{Name: name, Host: host})
	return nil
}

func (o sandbox) addOut(spec string) error {
	name, host, renamed := strings.Cut(spec, ":")
	name = relativeToBox(name)
	if !renamed {
		host = name
	}
	if name == "" || host == "" {
		return errors.New("write NAME or NAME:HOST")
	}
	file := nsjail.File{Name: name, Host: host, Glob: isPattern(name)}
	if file.Glob && !renamed {
		file.Host = "."
	}
	o.cmd.Out = append(o.cmd.Out, file)
	return nil
}

func (o sandbox) addOptionalOut(spec string) error {
	if err := o.addOut(spec); err != nil {
		return err
	}
	o.cmd.Out[len(o.cmd.Out)-1].Optional = true
	return nil
}

func isPattern(name string) bool {
	_, err := transfer.ParsePatterns([]string{name})
	return err == nil && strings.ContainsAny(name, "*?[") && !strings.HasPrefix(name, "!")
}

func (o sandbox) addPort(spec string) error {
	i := strings.LastIndex(spec, ":")
	outside, inside := spec[:max(i, 0)], spec[i+1:]
	var port nsjail.Port
	if address, number, err := net.SplitHostPort(outside); err == nil {
		port.Address, outside = address, number
	}
	hostPort, errHost := strconv.ParseUint(outside, 10, 16)
	sandboxPort, errSandbox := strconv.ParseUint(inside, 10, 16)
	if errHost != nil || errSandbox != nil || hostPort == 0 || sandboxPort == 0 {
		return errors.New("write the host's port and the sandbox's, such as 8080:80 or 0.0.0.0:8080:80")
	}
	port.Host, port.Sandbox = uint16(hostPort), uint16(sandboxPort)
	o.config.Publish = append(o.config.Publish, port)
	return nil
}
