package cgroup

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"
)

const systemdTimeout = 20 * time.Second

func systemdRuns() bool { return exists("/run/systemd/system") }

// delegated reports whether systemd has promised to leave p alone. In any other
// cgroup it may switch our controllers off again, under a running program.
func delegated(p place) bool {
	for dir := p.dirs[memory]; len(dir) > len(p.mounts[memory]); dir = path.Dir(dir) {
		name := path.Base(dir)
		if !strings.HasSuffix(name, ".service") && !strings.HasSuffix(name, ".scope") {
			continue
		}
		for _, mark := range []string{"user.delegate", "trusted.delegate"} {
			if _, err := unix.Getxattr(dir, mark, nil); err == nil {
				return true
			}
		}
		return ownerOf(name) > 0 // before version 251, systemd marks nothing
	}
	// No unit: a cgroup made by hand, or the root of a container that sees the host's /run.
	return !strings.HasSuffix(p.dirs[memory], ".slice")
}

// joinNewScope has systemd move this process into a delegated scope, which
// lasts as long as the process does.
func joinNewScope() error {
	ctx, cancel := context.WithTimeout(context.Background(), systemdTimeout)
	defer cancel()
	connect, fix := systemd.NewWithContext, "systemd-run --scope -p Delegate=yes COMMAND"
	if uid := os.Geteuid(); uid != 0 {
		connect, fix = connectUser, fmt.Sprintf("sudo loginctl enable-linger %d", uid)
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
	return systemd.NewConnection(func() (*dbus.Conn, error) {
		return dbus.Connect(fmt.Sprintf("unix:path=/run/user/%d/bus", os.Geteuid()), dbus.WithContext(ctx))
	})
}

func startScope(ctx context.Context, conn *systemd.Conn) error {
	ended := make(chan string, 1)
	_, err := conn.StartTransientUnitContext(ctx, newName("0")+".scope", "fail", []systemd.Property{
		systemd.PropDescription("jail sandboxes"),
		systemd.PropPids(uint32(os.Getpid())),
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
