package toolcache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/internal/cachestore"
	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

const (
	// warmLayer is the name of the layer that is filled for the profile's warm names.
	warmLayer  = "warm"
	maxMissing = 1000
	maxLayers  = 1000
)

// A need is what one caller wants of the cache.
type need struct {
	query        func() ([]byte, error) // nil stands for the warm names
	mayGoWithout bool
}

func (c *Cache) provide(ctx context.Context, n need) error {
	err := c.checkAndFill(ctx, n)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return fmt.Errorf("the cache of %s: %w", c.name, err)
	}
	return nil
}

func (c *Cache) checkAndFill(ctx context.Context, n need) error {
	layers, err := c.open()
	if err != nil {
		return err
	}
	// Nearly every call ends here, and takes no lock.
	_, names, err := c.lacking(layers, nil, n)
	if names == nil && !errors.Is(err, errDamaged) {
		return err
	}
	writer, err := awaitWriter(ctx, layers)
	if err != nil {
		return err
	}
	defer writer.Close()
	// Ask again, because whoever held the lock may have built the same things.
	present, names, err := c.lacking(layers, writer, n)
	if names == nil {
		return err
	}
	err = c.addLayer(ctx, layers, writer, present, names)
	if err != nil && ctx.Err() == nil {
		c.noteFailure(writer, names)
	}
	return err
}

// lacking checks the layers. It returns those that are present, and the names to fill now.
func (c *Cache) lacking(layers *cachestore.Layers, writer *cachestore.Writer, n need) (present, names []string, err error) {
	present, err = c.check(layers, writer)
	if err != nil {
		return nil, nil, err
	}
	if n.query != nil {
		output, err := n.query()
		if err != nil {
			return nil, nil, err
		}
		names = plainNames(output)
	} else if !slices.Contains(present, warmLayer) {
		names = c.found.Cache.Warm
	}
	if n.mayGoWithout && names != nil && c.failedRecently(layers, names) {
		names = nil
	}
	return present, names, nil
}

// plainNames keeps only the plain names that cache.missing printed, because its sandbox
// holds the untrusted source.
func plainNames(output []byte) (names []string) {
	for name := range strings.FieldsSeq(string(output)) {
		if toolchain.IsCacheName(name) && len(names) < maxMissing {
			names = append(names, name)
		}
	}
	return names
}

// awaitWriter polls, since a blocked flock cannot be canceled. The holder's own time
// limit normally bounds the wait. The timeout is for a holder that has been stopped.
func awaitWriter(ctx context.Context, layers *cachestore.Layers) (*cachestore.Writer, error) {
	timeout := time.After(15 * time.Minute)
	for {
		writer, err := layers.TryWriter()
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return writer, err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-timeout:
			return nil, fmt.Errorf("another process does not finish its fill: %w", err)
		}
	}
}

var errNoLayer = errors.New("the fill left no layer")

func (c *Cache) addLayer(ctx context.Context, layers *cachestore.Layers, writer *cachestore.Writer, present, names []string) error {
	// The fill gets none of the caller's grants.
	config := toolchain.WithoutGrants(c.base)
	if slices.Equal(names, c.found.Cache.Warm) && !slices.Contains(present, warmLayer) {
		// It sees no other layer, so that this one is whole by itself.
		return writer.Add(warmLayer, func(draft string) error {
			err := c.runFill(ctx, config, names, draft)
			if errors.Is(err, errNoLayer) {
				return os.Mkdir(draft, 0o755) // an empty layer keeps the fill from running again
			}
			return err
		})
	}
	if len(present) >= maxLayers {
		return fmt.Errorf("it has reached the limit of %d layers: run `jail cache prune --all`", maxLayers)
	}
	err := writer.Add(strconv.FormatInt(time.Now().UnixNano(), 10), func(draft string) error {
		return c.runFill(ctx, View{layers}.Grant(config, toolchain.CacheDir), names, draft)
	})
	if errors.Is(err, errNoLayer) {
		return nil // nothing that was asked for belongs in the cache
	}
	return err
}

// runFill runs the profile's cache.fill, and copies its layer to draft.
func (c *Cache) runFill(ctx context.Context, config nsjail.Config, names []string, draft string) error {
	var output bytes.Buffer
	fill := c.found.Cache.Fill
	cmd := nsjail.Cmd{Stdout: &output, Stderr: &output, Out: []nsjail.File{{Name: "layer", Host: draft}}}
	cmd = fill.Cmd(cmd, toolchain.Inputs{Missing: names})
	cmd.Limits.CPUWait = defaults.CPUWait(cmd.Limits.WallTime)
	result, err := nsjail.Run(ctx, fill.Config(config), cmd)
	switch {
	case result.Status == nsjail.OK && errors.Is(err, fs.ErrNotExist):
		return errNoLayer
	case result.Status != nsjail.OK && result.Status != "":
		return fmt.Errorf("the fill ended with %s: %.2000s", result.Status, bytes.TrimSpace(output.Bytes()))
	}
	return err
}

// fillID names a fill by its names, so that a source whose names make one fail does not
// keep others from being filled.
func fillID(names []string) string {
	hash := fnv.New64a()
	fmt.Fprint(hash, names)
	return fmt.Sprintf("%016x", hash.Sum64())
}

func (c *Cache) noteFailure(writer *cachestore.Writer, names []string) {
	writer.NoteFailure(fillID(names))
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.failed, func(_ string, at time.Time) bool { return time.Since(at) >= cachestore.RetryAfter })
	c.failed[fillID(names)] = time.Now()
}

func (c *Cache) failedRecently(layers *cachestore.Layers, names []string) bool {
	c.mu.Lock()
	at := c.failed[fillID(names)]
	c.mu.Unlock()
	return time.Since(at) < cachestore.RetryAfter || layers.FailedRecently(fillID(names))
}
