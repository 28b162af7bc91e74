package harness

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"
)

var portsTried atomic.Int32

// FreePort returns a port of the host's loopback that nothing listens on. It lies below those
// that the kernel hands out by itself, and no two calls get the same. Each test process
// starts at a place of its own, since they run side by side.
func FreePort(t testing.TB) uint16 {
	t.Helper()
	const first, count, perProcess = 12_000, 20_000, 50
	for range count {
		port := first + (os.Getpid()*perProcess+int(portsTried.Add(1)))%count
		if listener, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", port)); err == nil {
			listener.Close()
			return uint16(port)
		}
	}
	t.Fatal("no port is free")
	return 0
}
