// Package terminal connects a sandboxed program to the terminal that jail runs in.
package terminal

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/jail/jail/nsjail"
)

// Run is sandbox.Run with a terminal of the sandbox's own, which
// follows the size of ours. Keys, Ctrl-C included, go to the program.
func Run(ctx context.Context, sandbox *nsjail.Sandbox, cmd nsjail.Cmd) (nsjail.Result, error) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer close(resized)
	defer signal.Stop(resized)

	cmd.Terminal = new(Size())
	cmd.Env = append([]string{"TERM=" + cmp.Or(os.Getenv("TERM"), "xterm")}, cmd.Env...)
	if term.IsTerminal(syscall.Stdin) {
		saved, err := term.MakeRaw(syscall.Stdin)
		if err != nil {
			return nsjail.Result{}, err
		}
		defer term.Restore(syscall.Stdin, saved) //nolint:errcheck // it fails only on a terminal that is gone
	}
	process, err := sandbox.Start(ctx, cmd)
	if err != nil {
		return nsjail.Result{}, err
	}
	go func() {
		for range resized {
			_ = process.Resize(Size()) // it may have just ended
		}
	}()
	return process.Wait()
}

// Size returns the size of our terminal, or the usual one if there is none.
func Size() nsjail.WindowSize {
	for _, fd := range []int{syscall.Stdout, syscall.Stdin} {
		if columns, rows, err := term.GetSize(fd); err == nil && rows > 0 {
			return nsjail.WindowSize{Rows: uint16(rows), Columns: uint16(columns)}
		}
	}
	return nsjail.WindowSize{Rows: 24, Columns: 80}
}
