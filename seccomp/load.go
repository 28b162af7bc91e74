package seccomp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/jail/jail/internal/hostpath"
)

const (
	compiler       = "jail-seccomp"
	compileTimeout = 30 * time.Second
	maxFileSize    = 1 << 20
)

// Load reads a policy of at most 1 MiB: compiled BPF, as for [FromBPF], or Docker/OCI JSON.
// It compiles JSON by running jail-seccomp, from beside the running executable or else from PATH.
func Load(path string) (Filter, error) {
	f, err := load(path)
	if err != nil {
		return Filter{}, fmt.Errorf("seccomp policy %q: %w", path, err)
	}
	return f, nil
}

func load(path string) (Filter, error) {
	data, err := readFile(path)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err // Load names the file
	}
	switch {
	case err != nil:
		return Filter{}, err
	case len(data) > maxFileSize:
		return Filter{}, errors.New("larger than 1 MiB")
	case bytes.HasPrefix(bytes.TrimLeft(data, "\ufeff \t\r\n"), []byte("{")):
		if data, err = compileJSON(data); err != nil {
			return Filter{}, err
		}
	case len(data) < 2 || data[1] != 0: // every opcode fits in its first byte
		return Filter{}, errors.New("neither a JSON object in UTF-8 nor compiled BPF")
	}
	return FromBPF(data)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}

func compileJSON(policy []byte) ([]byte, error) {
	path, err := hostpath.FindHelper(compiler)
	if err != nil {
		return nil, fmt.Errorf("JSON needs %s, beside this program or on PATH: install libseccomp-dev, "+
			"then run: go install github.com/jail/jail/cmd/%[1]s@latest", compiler)
	}
	ctx, cancel := context.WithTimeout(context.Background(), compileTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--arch", nativeABI.Arch, "-")
	cmd.Stdin = bytes.NewReader(policy)
	cmd.WaitDelay = time.Second
	program, err := cmd.Output()
	if err == nil {
		return program, nil
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%s did not finish within %v", path, compileTimeout)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		line, _, _ := strings.Cut(string(exit.Stderr), "\n")
		return nil, errors.New(strings.TrimPrefix(line, compiler+": "))
	}
	return nil, fmt.Errorf("run %s: %w", path, err)
}
