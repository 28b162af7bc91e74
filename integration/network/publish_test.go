package network_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// upperCaseServer serves one connection on port 80 of an address: it waits for the end of
// the input, and returns it in capitals.
const upperCaseServer = `import socket, sys
server = socket.create_server((sys.argv[1], 80), family=socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET)
print("ready", flush=True)
conn, _ = server.accept()
conn.sendall(conn.makefile("rb").read().upper())`

func awaitReady(t *testing.T, from io.Reader) {
	t.Helper()
	if line, err := bufio.NewReader(from).ReadString('\n'); line != "ready\n" {
		t.Fatalf("the server said %q, %v", line, err)
	}
}

func dial(t *testing.T, port uint16) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp4", fmt.Sprint("127.0.0.1:", port))
	harness.NoError(t, err)
	harness.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn.(*net.TCPConn)
}

func checkUpperCase(t *testing.T, port uint16) {
	t.Helper()
	conn, text := dial(t, port), strings.Repeat("hello ", 20_000)
	defer conn.Close()
	_, err := io.WriteString(conn, text)
	harness.NoError(t, err)
	harness.NoError(t, conn.CloseWrite())
	if got, err := io.ReadAll(conn); err != nil || string(got) != strings.ToUpper(text) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

// listenersOn returns the host's listening addresses for a port, as /proc spells them.
func listenersOn(t *testing.T, port uint16) (addresses []string) {
	for _, file := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, err := os.ReadFile(file)
		if !os.IsNotExist(err) {
			harness.NoError(t, err)
		}
		for line := range strings.Lines(string(table)) {
			fields := strings.Fields(line)
			if address, ok := strings.CutSuffix(fields[1], fmt.Sprintf(":%04X", port)); ok && fields[3] == "0A" {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

func TestPublishFromTheCLI(t *testing.T) {
	harness.Need(t, "/usr/bin/python3")
	for _, inside := range []string{"127.0.0.1", "0.0.0.0", "::1"} {
		t.Run(inside, func(t *testing.T) {
			if _, err := os.Stat("/proc/net/tcp6"); err != nil && inside == "::1" {
				t.Skip("the kernel has no IPv6")
			}
			port := harness.FreePort(t)
			cmd := harness.Command(t, "run", "--publish", fmt.Sprint(port, ":80"), "python3", "-c", upperCaseServer, inside)
			cmd.Stderr = t.Output()
			stdout, err := cmd.StdoutPipe()
			harness.NoError(t, err)
			harness.NoError(t, cmd.Start())
			awaitReady(t, stdout)
			if got := listenersOn(t, port); len(got) != 1 || got[0] != "0100007F" {
				t.Errorf("the host listens on %q, and not on 127.0.0.1 alone", got)
			}
			checkUpperCase(t, port)
			harness.NoError(t, cmd.Wait())
			if got := listenersOn(t, port); got != nil {
				t.Errorf("the host still listens on %q", got)
			}
		})
	}
}

func TestAPublishedPortLastsAsLongAsItsSandbox(t *testing.T) {
	harness.Need(t, "/usr/bin/python3")
	defer checkNothingIsLeft(t)()
	port := harness.FreePort(t)
	config := nsjail.Config{Publish: []nsjail.Port{{Host: port, Sandbox: 80}}}
	if pool, err := nsjail.NewPool(config, 1); err == nil {
		t.Error("a pool publishes a port", pool.Close())
	}
	sandbox, err := nsjail.NewSandbox(t.Context(), config)
	harness.NoError(t, err)
	defer sandbox.Close()

	early := dial(t, port)
	defer early.Close()
	if got, err := io.ReadAll(early); len(got) != 0 || err != nil {
		t.Errorf("with no server inside: %q, %v", got, err)
	}
	serve := func() *nsjail.Process {
		stdout, writer := io.Pipe()
		process, err := sandbox.Start(t.Context(), nsjail.Cmd{Args: []string{"python3", "-uc", upperCaseServer, "127.0.0.1"}, Stdout: writer, Stderr: t.Output()})
		harness.NoError(t, err)
		awaitReady(t, stdout)
		return process
	}
	for range 2 {
		process := serve()
		checkUpperCase(t, port)
		_, err := process.Wait()
		harness.NoError(t, err)
	}
	serve()
	idle := dial(t, port)
	defer idle.Close()
	harness.NoError(t, sandbox.Close())
	if _, err := io.ReadAll(idle); os.IsTimeout(err) || listenersOn(t, port) != nil {
		t.Errorf("after Close: %v, listening on %q", err, listenersOn(t, port))
	}
}

func TestAFailedPublishFreesTheOtherPorts(t *testing.T) {
	defer checkNothingIsLeft(t)()
	port := harness.FreePort(t)
	_, err := nsjail.NewSandbox(t.Context(), nsjail.Config{Publish: []nsjail.Port{{Host: port, Sandbox: 80}, {Host: port, Sandbox: 81}}})
	if err == nil || !strings.Contains(err.Error(), "in use") || listenersOn(t, port) != nil {
		t.Errorf("got %v, listening on %q", err, listenersOn(t, port))
	}
}
