package explain

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxPath is the length of the longest path that is noted.
const maxPath = 1024

// A caller is a thread that is held in a call. All that it yields is untrusted.
type caller struct {
	*Notification
	listener int
}

// isHeld reports that the call still waits. Otherwise its pid may be another process's by now.
func (c caller) isHeld() bool {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(c.listener), unix.SECCOMP_IOCTL_NOTIF_ID_VALID, uintptr(unsafe.Pointer(&c.id)))
	return errno == 0
}

// read returns as many of size bytes as are mapped.
func (c caller) read(address, size uint64) []byte {
	if size == 0 {
		return nil
	}
	buf := make([]byte, size)
	local := []unix.Iovec{{Base: &buf[0], Len: size}}
	n, err := unix.ProcessVMReadv(int(c.pid), local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(buf)}}, 0)
	if err != nil || !c.isHeld() {
		return nil
	}
	return buf[:n]
}

// isFirefox goes by the name of the caller's executable.
func (c caller) isFirefox() bool {
	name, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", c.pid))
	return err == nil && strings.HasPrefix(path.Base(name), "firefox") && c.isHeld()
}

// pathOf returns the path in the sandbox of a descriptor or of AT_FDCWD, or "".
func (c caller) pathOf(fd int32) string {
	link := fmt.Sprintf("/proc/%d/fd/%d", c.pid, fd)
	if fd == unix.AT_FDCWD {
		link = fmt.Sprintf("/proc/%d/cwd", c.pid)
	}
	name, err := os.Readlink(link)
	if err != nil || !strings.HasPrefix(name, "/") || !c.isHeld() {
		return ""
	}
	return name
}

// path returns the absolute form of the call's path, or "". It is not cleaned,
// since ".." may follow a link.
func (c caller) path(call watchedCall) string {
	name, _, ended := bytes.Cut(c.read(c.arg(call.arg), maxPath), []byte{0})
	if !ended || len(name) == 0 {
		return ""
	} else if name[0] == '/' {
		return string(name)
	}
	from := int32(unix.AT_FDCWD)
	if call.at {
		from = int32(c.arg(call.arg - 1))
	}
	dir := c.pathOf(from)
	if dir == "" {
		return ""
	}
	return dir + "/" + string(name)
}
