package nsjail

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Signal sends sig to the program. It returns [os.ErrProcessDone] once that has
// ended.
func (p *Process) Signal(sig os.Signal) error { return p.signal(sig, signalProcess) }

// SignalGroup is like Signal, but for the program's whole process group, as Ctrl-C is.
// That holds all that the program has started, unless they have made groups of their own.
func (p *Process) SignalGroup(sig os.Signal) error { return p.signal(sig, signalGroup) }

func (p *Process) signal(sig os.Signal, send signalFunc) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return send.to(-1, sig)
	}
	return send.to(p.instance.child, sig)
}

type signalFunc func(pidfd int, number syscall.Signal) error

// to takes a pidfd of -1 for a process that has ended.
func (send signalFunc) to(pidfd int, sig os.Signal) error {
	number, ok := sig.(syscall.Signal)
	if !ok {
		return fmt.Errorf("unknown signal %v", sig)
	} else if pidfd < 0 {
		return os.ErrProcessDone
	}
	err := send(pidfd, number)
	if errors.Is(err, unix.ESRCH) {
		return os.ErrProcessDone
	}
	return err
}

func signalProcess(pidfd int, number syscall.Signal) error {
	return unix.PidfdSendSignal(pidfd, number, nil, 0)
}

// signalGroup signals the group that a process leads.
func signalGroup(pidfd int, number syscall.Signal) error {
	const toProcessGroup = 4 // PIDFD_SIGNAL_PROCESS_GROUP, since Linux 6.9
	if err := unix.PidfdSendSignal(pidfd, number, nil, toProcessGroup); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return signalGroupByID(pidfd, number)
}

func signalGroupByID(pidfd int, number syscall.Signal) error {
	info, err := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(pidfd))
	if err != nil {
		return err
	}
	_, rest, _ := strings.Cut(string(info), "\nPid:\t")
	field, _, _ := strings.Cut(rest, "\n")
	pid, err := strconv.Atoi(field)
	if err != nil {
		return fmt.Errorf("find the program's process id: %w", err)
	}
	if pid <= 1 { // It has been reaped. These numbers would mean other processes to kill(2).
		return unix.ESRCH
	}
	return unix.Kill(-pid, number)
}
