package nsjail

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/imagestore"
	"github.com/jail/jail/internal/sandbox/egress"
	"github.com/jail/jail/internal/sandbox/grants"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/seccomp"
)

const (
	maxLabels    = 32
	maxLabelSize = 256
)

// A Config says what a sandbox can see. The zero value has the host's system
// directories read-only, an empty /box and /tmp, and no network.
type Config struct {
	// RootFS is a directory that replaces the host's system directories, read-only.
	// Empty keeps them.
	RootFS string
	// Image is an OCI image whose files take the place of RootFS: oci:DIR,
	// docker-archive:FILE, or the name or ID of one that has been pulled. It gives
	// defaults for the Args, Env and Dir of each [Cmd]. The program jail-unpack unpacks
	// a directory or an archive on first use, unless package image has. Empty is none.
	Image string
	// WritableRoot lets the program change the files of RootFS or Image, on a layer in memory
	// that goes with the sandbox. False keeps them read-only.
	WritableRoot bool
	// Binds grants files and directories of the host. Nil grants none. If the caller
	// is root, the program stands in for the owner of each.
	Binds []Bind
	// Tmpfs adds writable directories in memory. Nil leaves /box, /tmp and /dev/shm.
	Tmpfs []Tmpfs
	// Disk bounds /box, and the changes to each copy-on-write grant and to a writable
	// root, in bytes. Zero means 256 MiB.
	Disk int64
	// HostNetwork shares the host's network, its loopback and abstract sockets
	// included. False gives the sandbox a loopback of its own and nothing else.
	HostNetwork bool
	// AllowHosts lists what the program may reach through an HTTP proxy, which the
	// usual variables name: example.org, *.example.org or an address, each with an
	// optional :PORT. A name may lead to a loopback, private or link-local address
	// only if that is listed too. Nil grants nothing.
	AllowHosts []string
	// Relay lets a client that ignores the proxy reach the names in AllowHosts, and its
	// loopback addresses that have a port. The program then cannot listen on those
	// ports, or on 80 and 443 for a name without one. False leaves only the proxy.
	Relay bool
	// Publish forwards ports of the host into the sandbox. Nil forwards none. A
	// [Pool] cannot publish.
	Publish []Port
	// Seccomp is the allowlist of system calls. The zero value is the default one.
	Seccomp seccomp.Filter
	// Terminals adds /dev/tty, which [Cmd.Terminal] needs. False leaves it out. The
	// program can open up to 32 terminals of its own in both cases.
	Terminals bool
	// User and Home are the name and the home of the program's user in /etc/passwd. They
	// set no variable and make no directory. Empty means "jail" and /box.
	User, Home string
	// Labels are shown by `jail ps`, to every user of the host. Nil is none.
	Labels map[string]string
	// CgroupParent is the cgroup beneath which each run gets its own. Empty means
	// $JAIL_CGROUP_PARENT, or else the caller's own.
	CgroupParent string
	// BestEffort runs a command although a cgroup limit cannot be enforced, and
	// lists that in [Result.Unenforced]. False makes it an error.
	BestEffort bool
	// AllowSensitive allows granting or copying in /, /etc, a whole home or
	// credentials, and applying a sensitive [Change]. False makes that an [ErrSensitive].
	AllowSensitive bool
	// Explain lists in [Result.Explain] what the sandbox denied. The program is confined
	// as always, but its calls that name a file or an address take longer. Where the host
	// leaves jail no seccomp listener, a run fails with [errors.ErrUnsupported]. False
	// watches nothing.
	Explain bool
}

type (
	// A Bind grants a file or directory of the host.
	Bind = mount.Bind
	// A Tmpfs is an empty, writable directory in memory.
	Tmpfs = mount.Tmpfs
)

// A checkedConfig is a valid Config, with its host paths resolved once.
type checkedConfig struct {
	Config
	plan   mount.Plan
	labels []string // as K=V
	hosts  egress.Grants
	relays egress.Relays
	paths  *grants.Checker
	image  *imagestore.Image // nil without one; RootFS is then its root
}

func checkConfig(config Config, labels []string, image *imagestore.Image) (c *checkedConfig, err error) {
	c = &checkedConfig{Config: config, labels: labels, image: image}
	c.Disk = cmp.Or(config.Disk, defaults.Disk)
	if config.HostNetwork && len(config.AllowHosts)+len(config.Publish) > 0 {
		return nil, errors.New("the host's network cannot be combined with granted hosts or published ports: choose one")
	}
	if c.hosts, err = egress.ParseGrants(config.AllowHosts); err != nil {
		return nil, err
	}
	if err := checkSize("disk", c.Disk); err != nil {
		return nil, err
	}
	for _, t := range config.Tmpfs {
		if err := checkSize("tmpfs size", t.Size); err != nil {
			return nil, err
		}
	}
	spec := mount.Spec{Tmpfs: config.Tmpfs, Disk: c.Disk, Resolver: config.HostNetwork, Terminals: config.Terminals}
	spec.WritableRoot = config.WritableRoot
	if config.Relay {
		c.relays = c.hosts.Relays(publishedPorts(config.Publish))
	}
	spec.Hosts = c.relays.Hosts()
	spec.User, spec.Home = config.User, config.Home
	if c.paths, err = grants.NewChecker(config.Binds, config.AllowSensitive); err != nil {
		return nil, err
	}
	if spec.Binds, err = c.resolveBinds(); err != nil {
		return nil, err
	}
	if err := c.checkImageStore(); err != nil {
		return nil, err
	}
	if image != nil {
		c.RootFS, spec.RootFS = image.Root, image.Root
	} else if config.RootFS != "" {
		if spec.RootFS, err = c.paths.ResolveVisible(config.RootFS); err != nil {
			return nil, fmt.Errorf("root file system: %w", err)
		}
	}
	c.plan, err = mount.NewPlan(spec)
	return c, err
}

func (c *checkedConfig) resolveBinds() ([]Bind, error) {
	binds := slices.Clone(c.Binds)
	for i, b := range binds {
		source, err := c.paths.ResolveVisible(b.Source)
		if err == nil && b.Target == "" {
			binds[i].Target, err = filepath.Abs(b.Source)
		}
		if err != nil {
			return nil, fmt.Errorf("grant: %w", err)
		}
		binds[i].Source = source
	}
	return binds, nil
}

func labelList(labels map[string]string) (list []string, err error) {
	if len(labels) > maxLabels {
		return nil, fmt.Errorf("%d labels are more than the limit of %d", len(labels), maxLabels)
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		label := key + "=" + labels[key]
		if key == "" || strings.Contains(key, "=") || len(label) > maxLabelSize || strings.ContainsFunc(label, unicode.IsControl) {
			return nil, fmt.Errorf("label %.300q must be KEY=VALUE, in at most %d bytes and with no control characters", label, maxLabelSize)
		}
		list = append(list, label)
	}
	return list, nil
}
