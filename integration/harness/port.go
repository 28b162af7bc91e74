package harness

import (
	"net"
	"testing"
)

// FreePort returns a port of the host's loopback that nothing listens on.
func FreePort(t testing.TB) uint16 {
	t.Helper()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return uint16(listener.Addr().(*net.TCPAddr).Port)
}
