package nsjail

import (
	"errors"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAGroupIsSignaledWithoutTheKernelsFlag(t *testing.T) {
	var pidfd int
	leader, member := exec.Command("sleep", "600"), exec.Command("sleep", "600")
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, PidFD: &pidfd}
	if err := leader.Start(); err != nil {
		t.Fatal(err)
	}
	defer unix.Close(pidfd)
	member.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Process.Pid}
	if err := errors.Join(member.Start(), signalGroupByID(pidfd, unix.SIGKILL)); err != nil {
		t.Fatal(err)
	}
	if leader.Wait() == nil || member.Wait() == nil {
		t.Error("a process was not killed")
	}
	if err := signalGroupByID(pidfd, 0); !errors.Is(err, unix.ESRCH) {
		t.Errorf("after the end: %v", err)
	}
}
