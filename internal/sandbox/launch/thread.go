package launch

import (
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/wire"
)

// InMountNamespace calls f on a thread that has the caller's privileges and the init's
// mount namespace, with a working directory of its own.
func (i *Init) InMountNamespace(f func() error) (err error) {
	onTemporaryThread(func() {
		err = unix.Unshare(unix.CLONE_FS)
		if err == nil {
			err = unix.Setns(i.PIDFD, unix.CLONE_NEWNS)
		}
		if err != nil {
			err = wire.Fail(wire.Mounts, "enter the sandbox's mount namespace", err)
			return
		}
		err = f()
	})
	return err
}

// onTemporaryThread calls f on a thread that ends with it.
func onTemporaryThread(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			f()
			return
		}
		// The main thread never ends, and /proc/self shows its namespaces. While
		// it is held here, the next goroutine gets another.
		defer runtime.UnlockOSThread()
		onTemporaryThread(f)
	}()
	<-done
}
