package rawtask

import (
	"errors"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// finish runs s in a process of its own, and returns that and its exit status.
func finish(t *testing.T, s *Sequence) (pid, status int) {
	t.Helper()
	task, err := Clone(unix.CLONE_PIDFD|uintptr(unix.SIGCHLD), s.First())
	if err != nil {
		t.Fatal(err)
	}
	defer task.Await()
	pid, pidfd := task.PID, task.PIDFD
	if err := unix.Close(pidfd); err != nil {
		t.Errorf("no pidfd: %v", err)
	}
	var ended unix.WaitStatus
	if _, err := unix.Wait4(pid, &ended, 0, nil); err != nil {
		t.Fatal(err)
	}
	runtime.KeepAlive(s)
	return pid, ended.ExitStatus()
}

func TestAFailedStepEndsTheChain(t *testing.T) {
	s := &Sequence{OnError: Exit(0, 9)}
	before := s.Add("before", unix.SYS_GETPID)
	s.Add("close nothing", unix.SYS_CLOSE, 1<<30)
	after := s.Add("after", unix.SYS_GETPID)
	after.Then(Exit(0, 0))
	pid, status := finish(t, s)
	if name, errno := s.Failed(); status != 9 || name != "close nothing" || errno != unix.EBADF || before.Result() != pid || after.Result() != 0 {
		t.Errorf("exit status %d; %q failed with %v; the steps around it gave %d and %d", status, name, errno, before.Result(), after.Result())
	}
}

func TestPinnedArgumentsOutliveTheCollector(t *testing.T) {
	s := &Sequence{OnError: Exit(0, 127)}
	s.Add("execute", unix.SYS_EXECVE, s.String("/bin/sh"), s.Strings([]string{"sh", "-c", "exit $(($0 + $N))", "2"}), s.Strings([]string{"N=40"}))
	runtime.GC()
	if _, status := finish(t, s); status != 42 {
		t.Errorf("exit status %d", status)
	}
}

func TestKeyIsTheSixthArgument(t *testing.T) {
	// That of mmap is an offset, which must be a whole number of pages.
	for key, want := range map[uint64]unix.Errno{0: unix.EBADF, 1: unix.EINVAL} {
		s := &Sequence{Key: key, OnError: Exit(0, 1)}
		s.Add("map", unix.SYS_MMAP, 0, 1, unix.PROT_READ, unix.MAP_PRIVATE, 1<<30).Then(Exit(0, 0))
		finish(t, s)
		if _, errno := s.Failed(); errno != want {
			t.Errorf("key %d: got %v, want %v", key, errno, want)
		}
	}
}

func TestOnlyTheTaskHasItsSignalsBlocked(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	mask := func() (set unix.Sigset_t) {
		if err := unix.PthreadSigmask(unix.SIG_BLOCK, nil, &set); err != nil {
			t.Fatal(err)
		}
		return set
	}
	before, s, blocked := mask(), &Sequence{OnError: Exit(0, 1)}, new(uint64)
	s.Add("read the mask", unix.SYS_RT_SIGPROCMASK, unix.SIG_BLOCK, 0, Pin(s, blocked), 8).Then(Exit(0, 0))
	finish(t, s)
	if unblockable := uint64(1<<(unix.SIGKILL-1) | 1<<(unix.SIGSTOP-1)); *blocked != ^unblockable {
		t.Errorf("the task's mask is %#x", *blocked)
	}
	if _, err := Clone(unix.CLONE_THREAD, Exit(0, 0)); !errors.Is(err, unix.EINVAL) {
		t.Errorf("a thread without CLONE_SIGHAND: %v", err)
	}
	if after := mask(); after != before {
		t.Errorf("our mask went from %#x to %#x", before.Val[0], after.Val[0])
	}
}
