package runner

// A compiler's cache is a directory of layers that never change. No sandbox can
// write to it. A layer is made by the profile's fill command, which is told the
// names of what is missing and never sees the source; jail copies it out and
// renames it into place.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

const (
	cacheTarget = "/cache"
	maxMissing  = 1000
	maxLayers   = 1000
)

func makeCacheDir(key string) (string, error) {
	base, err := os.UserCacheDir()
	dir := filepath.Join(base, "jail", "compile", key)
	if err == nil {
		err = os.MkdirAll(filepath.Join(dir, "layers"), 0o755)
	}
	if err != nil {
		return "", fmt.Errorf("the compiler's cache: %w; set XDG_CACHE_HOME to a writable folder", err)
	}
	return dir, nil
}

func (l *language) cacheGrant() nsjail.Bind {
	return nsjail.Bind{Source: filepath.Join(l.cacheDir, "layers"), Target: cacheTarget}
}

// fillCache runs query, the profile's cache.missing, and adds a layer with what it names.
func (r *Runner) fillCache(ctx context.Context, l *language, query nsjail.Cmd) error {
	missing, err := l.missing(ctx, query)
	if err != nil || missing == nil {
		return err
	}
	lock, err := r.lockFile(ctx, filepath.Join(l.cacheDir, "lock"))
	if err != nil {
		return fmt.Errorf("the compiler's cache: %w", err)
	}
	defer lock.Close()
	// Ask again, because whoever held the lock may have built the same things.
	missing, err = l.missing(ctx, query)
	if err != nil || missing == nil {
		return err
	}
	if err := r.addLayer(ctx, l, missing); err != nil {
		return fmt.Errorf("fill the cache of %s: %w", l.Name, err)
	}
	return nil
}

// missing runs query and keeps only the plain names that it prints, because its
// sandbox holds the untrusted source. If it fails, the compiler will explain why.
func (l *language) missing(ctx context.Context, query nsjail.Cmd) (names []string, err error) {
	result, err := l.compilers.run(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("compile: %w", err)
	} else if result.Status != nsjail.OK {
		return nil, nil
	}
	for name := range strings.FieldsSeq(string(result.Stdout)) {
		if isCacheName(name) && len(names) < maxMissing {
			names = append(names, name)
		}
	}
	return names, nil
}

func isCacheName(name string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return len(name) <= 200 && strings.Contains(alphanumeric, name[:1]) &&
		strings.Trim(name, alphanumeric+"_-./") == "" && !strings.Contains(name, "..")
}

func (r *Runner) addLayer(ctx context.Context, l *language, missing []string) (err error) {
	layers, err := os.ReadDir(l.cacheGrant().Source)
	if err != nil {
		return err
	} else if len(layers) >= maxLayers {
		return fmt.Errorf("it has reached the limit of %d layers: remove %s", maxLayers, l.cacheDir)
	}
	// A process that was killed may have left its draft behind.
	draft := filepath.Join(l.cacheDir, "draft")
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(draft)) }()

	config := withoutGrants(r.options.Config)
	config.Binds = []nsjail.Bind{l.cacheGrant()}
	var output bytes.Buffer
	cmd := nsjail.Cmd{Stdout: &output, Stderr: &output, Out: []nsjail.File{{Name: "layer", Host: draft}}}
	cmd = allowWaiting(l.steps.Fill.Cmd(cmd, toolchain.Inputs{Missing: missing}))
	result, err := r.runCold(ctx, l.steps.Fill.Config(config), cmd)
	switch {
	case result.Status == nsjail.Canceled:
		return cancelCause(ctx)
	case result.Status == nsjail.OK && errors.Is(err, fs.ErrNotExist):
		return nil // nothing that was asked for belongs in the cache
	case err != nil:
		return err
	case result.Status != nsjail.OK:
		return fmt.Errorf("%s: %.2000s", result.Status, output.Bytes())
	}
	return os.Rename(draft, filepath.Join(l.cacheGrant().Source, strconv.FormatInt(time.Now().UnixNano(), 10)))
}

// lockFile polls, since a blocked flock cannot be canceled. The holder's own time
// limit normally bounds the wait. The timeout is for a holder that has been stopped.
func (r *Runner) lockFile(ctx context.Context, name string) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	timeout := time.After(15 * time.Minute)
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		} else if errors.Is(err, syscall.EWOULDBLOCK) {
			select {
			case <-time.After(50 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			case <-r.closed.Done():
				err = nsjail.ErrClosed
			case <-timeout:
				err = fmt.Errorf("another process does not release %s", name)
			}
		}
		file.Close()
		return nil, err
	}
}
