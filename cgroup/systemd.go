package cgroup

import (
	"context"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"
)

const systemdTimeout = 20 * time.Second

func systemdRuns() bool { return exists("/run/systemd/system") }

// delegated reports whether systemd has promised to leave loc alone. In any other
// cgroup it may switch our controllers off again, under a running program.
func delegated(loc location) bool {
	for dir := loc.dirs[memory]; len(dir) > len(loc.mounts[memory]); dir = path.Dir(dir) {
		name := path.Base(dir)
		if !strings.HasSuffix(name, ".service") && !strings.HasSuffix(name, ".scope") {
			continue
		}
		for _, mark := range []string{"user.delegate", "trusted.delegate"} {
			if _, err := unix.Getxattr(dir, mark, nil); err == nil {
				return true
			}
		}
		if ownerOf(name) > 0 {
			return true
		} else if strings.Contains(dir, "/user@") {
			return userManagerDelegates(name, loc.dirs[memory])
		}
		// Before version 251 an ordinary user sees no mark, but the system's manager
		// gives a unit's directory away only to delegate it.
		var st unix.Stat_t
		return unix.Stat(dir, &st) == nil && st.Uid != 0
	}
	// No unit: a cgroup made by hand, or the root of a container that sees the host's /run.
	return !strings.HasSuffix(loc.dirs[memory], ".slice")
}

// userManagerDelegates asks, since a user's manager may mark nothing. A shared
// cgroup, as a terminal's is, would be of no use and is not worth the round trip.
func userManagerDelegates(unit, dir string) bool {
	if members, err := membersOf(dir); err != nil || len(members) > 0 && !onlyUs(members) {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), systemdTimeout)
	defer cancel()
	conn, err := connectUser(ctx)
	if err != nil {
		return false
	}
	defer conn.Close()
	kind := "Service"
	if strings.HasSuffix(unit, ".scope") {
		kind = "Scope"
	}
	property, err := conn.GetUnitTypePropertyContext(ctx, unit, kind, "Delegate")
	return err == nil && property.Value.Value() == true
}

func isOurScope(name string) bool {
	return strings.HasSuffix(name, ".scope") && ownerOf(name) == os.Getpid()
}

// delegateToUsersCommand is the command that gives every user's manager our controllers.
// A running manager looks for them only when it starts again, and a user who has
// not logged in lacks the variable that leads to it.
func delegateToUsersCommand() string {
	const dir = "/etc/systemd/system/user@.service.d"
	return asRoot("mkdir -p "+dir+` && printf "[Service]\nDelegate=cpu cpuset memory pids\n" > `+dir+"/jail.conf && systemctl daemon-reload") +
		fmt.Sprintf(" && XDG_RUNTIME_DIR=/run/user/%d systemctl --user daemon-reexec", os.Geteuid())
}

// joinNewScope has systemd move this process into a delegated scope, which
// lasts as long as the process does.
func joinNewScope() error {
	ctx, cancel := context.WithTimeout(context.Background(), systemdTimeout)
	defer cancel()
	connect, fix := systemd.NewWithContext, "give the service Delegate=yes, or name an empty cgroup with --cgroup-parent"
	if uid := os.Geteuid(); uid != 0 {
		connect, fix = connectUser, asRoot(fmt.Sprintf("loginctl enable-linger %d && systemctl start user@%[1]d.service", uid))
	}
	conn, err := connect(ctx)
	if err == nil {
		defer conn.Close()
		err = startScope(ctx, conn)
	}
	if err != nil {
		return &UnusableError{fmt.Errorf("this process's cgroup is not delegated to it, and systemd gave it no scope: %w", err), fix}
	}
	return nil
}

// connectUser goes to the user's manager by its fixed address. The session bus
// of the environment may be another user's, or none, after su.
func connectUser(ctx context.Context) (*systemd.Conn, error) {
	dir := fmt.Sprintf("/run/user/%d", os.Geteuid())
	return systemd.NewConnection(func() (*dbus.Conn, error) {
		if exists(dir+"/bus") || !exists(dir+"/systemd/private") {
			return dbus.Connect("unix:path="+dir+"/bus", dbus.WithContext(ctx))
		}
		// A server may have no session bus. The manager's own socket takes no Hello.
		conn, err := dbus.Dial("unix:path="+dir+"/systemd/private", dbus.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		if err := conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err != nil {
			conn.Close()
			return nil, err
		}
		return conn, nil
	})
}

func startScope(ctx context.Context, conn *systemd.Conn) error {
	ended := make(chan string, 1)
	_, err := conn.StartTransientUnitContext(ctx, newName("")+".scope", "fail", []systemd.Property{
		systemd.PropDescription("jail sandboxes"),
		// Zero is the sender. In a pid namespace, our number is somebody else's to systemd.
		systemd.PropPids(0),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "TasksMax", Value: dbus.MakeVariant(^uint64(0))}, // each leaf has its own
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}, ended)
	if err != nil {
		return err
	}
	select {
	case result := <-ended:
		if result != "done" {
			return fmt.Errorf("its job ended as %q", result)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
