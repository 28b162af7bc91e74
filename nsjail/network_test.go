package nsjail

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestASocketThatReachesItselfIsRefused(t *testing.T) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	socket := os.NewFile(uintptr(fd), "socket")
	defer socket.Close()
	bindErr := unix.Bind(fd, &unix.SockaddrInet4{Addr: loopback4})
	own, err := unix.Getsockname(fd)
	if err = errors.Join(bindErr, err); err != nil {
		t.Fatal(err)
	}
	if _, err := connectSocket(socket, own); !errors.Is(err, unix.ECONNREFUSED) {
		t.Errorf("got %v, want a refusal", err)
	}
}
