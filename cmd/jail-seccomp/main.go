// Command jail-seccomp compiles a Docker/OCI seccomp policy to BPF for jail run --seccomp.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"github.com/jail/jail/cmd/internal/version"
	"github.com/jail/jail/seccomp/compile"
)

const (
	usage   = "jail-seccomp [--arch ARCH] [--output FILE] POLICY.json"
	timeout = 10 * time.Second
)

func main() {
	if err := run(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, "jail-seccomp:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	var arch, output string
	app := &cli.App{
		Name:            "jail-seccomp",
		Usage:           "compile a Docker/OCI seccomp policy to BPF for jail run --seccomp",
		UsageText:       usage + "\n\nWith - as POLICY.json, it reads standard input.",
		Version:         version.String(),
		HideHelpCommand: true,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "arch", Value: runtime.GOARCH, Destination: &arch, Usage: "compile for `ARCH`: amd64 or arm64"},
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Destination: &output, Usage: "write to `FILE` instead of standard output"},
		},
		OnUsageError: func(_ *cli.Context, err error, _ bool) error {
			return fmt.Errorf("%w; usage: %s", err, usage)
		},
		Action: func(c *cli.Context) error {
			if c.NArg() != 1 {
				return errors.New("want one policy, after the flags; usage: " + usage)
			}
			return compileFile(c.Args().First(), arch, output)
		},
	}
	return app.Run(args)
}

func compileFile(path, arch, output string) error {
	input := os.Stdin
	if path != "-" {
		var err error
		if input, err = os.Open(path); err != nil {
			return err
		}
		defer func() { _ = input.Close() }()
	}
	data, err := io.ReadAll(io.LimitReader(input, compile.MaxSize+1))
	if err != nil {
		return err
	}
	program, err := compileWithin(timeout, data, arch)
	if err != nil {
		return err
	}
	if output != "" {
		return os.WriteFile(output, program, 0o644)
	}
	if _, err := unix.IoctlGetTermios(unix.Stdout, unix.TCGETS); err == nil {
		return errors.New("the policy is valid, but BPF is binary: write it to a file with --output")
	}
	_, err = os.Stdout.Write(program)
	return err
}

// compileWithin gives up on libseccomp, which loops for ever on some rules. Only exiting stops it.
func compileWithin(limit time.Duration, data []byte, arch string) ([]byte, error) {
	var program []byte
	done := make(chan error, 1)
	go func() {
		var err error
		program, err = compile.JSON(data, arch)
		done <- err
	}()
	select {
	case err := <-done:
		return program, err
	case <-time.After(limit):
		return nil, fmt.Errorf("libseccomp did not finish within %v: simplify the rules that test several arguments of one call", limit)
	}
}
