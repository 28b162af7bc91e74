package launch

// This file notices an init in which our code has not taken over: the loader, a C
// constructor or an earlier package initialiser has ended it, or is keeping it.

import (
	"errors"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/rawtask"
	"github.com/jail/jail/internal/sandbox/early/wire"
)

const (
	samplePeriodMS = 50
	// An init may sleep for two seconds before it takes over. Nothing else counts, as a
	// busy host stretches it: in a virtual machine, even the init's CPU time.
	maxSleepingSamples = 2000 / samplePeriodMS
	// As long as the socket waits for any other answer.
	maxSamples = 60 * 1000 / samplePeriodMS
)

func foreignError(what string) error {
	return errors.New("the sandbox's init, which is this executable started again, " + what +
		" before jail's code took over: look at its shared libraries, C constructors and earliest package initialisers")
}

// AwaitTakeover returns nil once the init runs our code, has answered or has died.
// It kills an init that does something else.
func (i *Init) AwaitTakeover() error {
	socket := []unix.PollFd{{Fd: int32(i.Conn.FD), Events: unix.POLLIN}}
	for samples, sleeping := 0, 0; !i.ours; samples++ {
		n, err := unix.Poll(socket, samplePeriodMS)
		for errors.Is(err, unix.EINTR) {
			n, err = unix.Poll(socket, samplePeriodMS)
		}
		if n != 0 {
			i.ours = socket[0].Revents == unix.POLLIN
			return err
		}
		i.examine()
		if i.ours {
			break
		}
		if i.asleep() {
			sleeping++
		}
		if sleeping >= maxSleepingSamples || samples >= maxSamples {
			i.Kill()
			return foreignError("got stuck")
		}
	}
	return nil
}

// ExplainFailure kills an init that could not be set up. If it had ended before our code
// took over, the error says so. Otherwise the error is err.
func (i *Init) ExplainFailure(err error) error {
	i.Kill()
	death, waitErr := rawtask.AwaitDeath(unix.P_PIDFD, i.PIDFD, 0)
	if waitErr != nil || death.Signal == unix.SIGKILL {
		return err
	}
	i.examine()
	if i.ours {
		return err
	}
	return foreignError(death.String())
}

// examine sets i.ours from the init's name, which our code changes first of all.
func (i *Init) examine() {
	stat, err := rawfs.ReadProcStat(unix.AT_FDCWD, "/proc/"+strconv.Itoa(i.PID))
	// Our init makes itself untraceable, which hides it in a /proc with hidepid.
	i.ours = i.ours || err != nil || stat.Text(rawfs.StatName) == wire.InitName
}

// asleep reports whether no thread of the init runs, or waits for a CPU or the disk.
func (i *Init) asleep() bool {
	tasks := "/proc/" + strconv.Itoa(i.PID) + "/task/"
	threads, err := rawfs.List(unix.AT_FDCWD, tasks)
	return err == nil && !slices.ContainsFunc(threads, func(thread string) bool {
		stat, _ := rawfs.ReadProcStat(unix.AT_FDCWD, tasks+thread) // One that has just ended was not asleep.
		return stat.Text(rawfs.StatState) != "S"
	})
}
