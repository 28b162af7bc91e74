package imagestore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/internal/hostpath"
)

// Helper is the program that fetches and unpacks images.
const Helper = "jail-unpack"

// FindHelper returns its path, or an error that says how to install it.
func FindHelper() (string, error) {
	path, err := hostpath.FindHelper(Helper)
	if err != nil {
		return "", fmt.Errorf("unpacking an image needs %s, beside this program or on PATH; "+
			"to install it: go install github.com/jail/jail/cmd/%[1]s@latest", Helper)
	}
	return path, nil
}

// RunHelper has the helper bring an image into the store, with the given flags.
func RunHelper(ctx context.Context, text string, flags ...string) error {
	path, err := FindHelper()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, path, append(flags, "--", text)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if pins.images != nil {
		cmd.Stdout = os.Stderr // It draws its progress there, if that is a terminal.
	}
	// On SIGTERM it deletes what it has unpacked so far.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 30 * time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	// The kernel sends that signal when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = cmd.Run()
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	for line := range strings.Lines(stderr.String()) {
		if message, ok := strings.CutPrefix(line, Helper+": "); ok {
			return errors.New(strings.TrimSpace(message))
		}
	}
	return fmt.Errorf("run %s: %w: %.500s", path, err, stderr.String())
}
