package toolcache

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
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
	warmLayer = "warm"
	// otherLayers names the lock under which the rest are added.
	otherLayers = "other"

	maxMissing  = 1000
	maxLayers   = 1000
	maxAttempts = 3
)

// A need is what one caller wants of the cache.
type need struct {
	query func() ([]byte, error) // nil stands for the warm names
	// With mayGoWithout, the caller waits for nobody else's fill, and repeats none that
	// has failed recently.
	mayGoWithout bool
}

// A commandError comes from a command of the profile, so another store would not help.
type commandError struct{ error }

func (e commandError) Unwrap() error { return e.error }

func (c *Cache) provide(ctx context.Context, n need) error {
	for attempt := 1; ; attempt++ {
		layers, err := c.open()
		if err == nil {
			err = c.checkAndFill(ctx, layers, n)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("the cache of %s: %w", c.name, err)
		}
		// Another compile may have moved on to other layers, which this one will then see.
		if c.isCurrent(layers) || attempt == maxAttempts {
			return nil
		}
	}
}

func (c *Cache) checkAndFill(ctx context.Context, layers *cachestore.Layers, n need) error {
	// Nearly every call ends here, and takes no lock.
	_, names, err := c.lacking(layers, nil, n)
	if names == nil && !errors.Is(err, errDamaged) {
		return err
	}
	background := backgroundOf(ctx)
	if n.mayGoWithout && background != nil {
		background.add(c, names)
		return nil
	}
	// A compile that cannot go without a few names need not wait for all the warm ones.
	lock := otherLayers
	if c.found.Cache.Optional || n.query == nil || slices.Equal(names, c.found.Cache.Warm) {
		lock = warmLayer
	}
	writer, err := layers.TryWriter(lock)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		if n.mayGoWithout {
			return nil
		}
		tell(ctx, "waiting for the cache of %s, which is being filled", c.name)
		writer, err = awaitWriter(ctx, layers, lock)
	}
	if err != nil {
		return err
	}
	defer writer.Close()
	// Ask again, because whoever held the lock may have built the same things.
	present, names, err := c.lacking(layers, writer, n)
	if names == nil {
		return err
	}
	if lock == warmLayer && slices.Equal(names, c.found.Cache.Warm) && !slices.Contains(present, warmLayer) {
		err = c.addWarmLayer(ctx, writer)
	} else {
		err = c.addLayer(ctx, layers, writer, len(present), names)
	}
	if err != nil && ctx.Err() == nil {
		writer.NoteFailure(fillID(names))
		if n.mayGoWithout {
			tell(ctx, "going on without the cache of %s: %v", c.name, err)
		}
		return err
	}
	_, errCheck := c.check(layers, writer)
	return cmp.Or(err, errCheck)
}

// lacking checks the layers. It returns those that are present, and the names to fill now.
func (c *Cache) lacking(layers *cachestore.Layers, writer *cachestore.Writer, n need) (present, names []string, err error) {
	present, err = c.check(layers, writer)
	if err != nil || n.mayGoWithout && os.Getenv(fillVariable) == onlyRequired {
		return present, nil, err
	}
	if n.query != nil {
		output, err := n.query()
		if err != nil {
			return nil, nil, commandError{err}
		}
		names = plainNames(output)
	} else if !slices.Contains(present, warmLayer) {
		names = c.found.Cache.Warm
	}
	if n.mayGoWithout && names != nil && layers.FailedRecently(fillID(names)) {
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
func awaitWriter(ctx context.Context, layers *cachestore.Layers, lock string) (*cachestore.Writer, error) {
	timeout := time.After(15 * time.Minute)
	for {
		writer, err := layers.TryWriter(lock)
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

// addWarmLayer shows the fill no other layer, so that this one is whole by itself.
func (c *Cache) addWarmLayer(ctx context.Context, writer *cachestore.Writer) error {
	return writer.Add(warmLayer, func(draft string) error {
		err := c.runFill(ctx, View{}, c.found.Cache.Warm, draft)
		if errors.Is(err, errNoLayer) {
			return os.Mkdir(draft, 0o755) // an empty layer keeps the fill from running again
		}
		return err
	})
}

func (c *Cache) addLayer(ctx context.Context, layers *cachestore.Layers, writer *cachestore.Writer, present int, names []string) error {
	if present >= maxLayers {
		return fmt.Errorf("it has reached the limit of %d layers: run `jail cache prune --all`", maxLayers)
	}
	err := writer.Add(strconv.FormatInt(time.Now().UnixNano(), 10), func(draft string) error {
		return c.runFill(ctx, View{layers}, names, draft)
	})
	if errors.Is(err, errNoLayer) {
		return nil // nothing that was asked for belongs in the cache
	}
	return err
}

// runFill runs the profile's cache.fill, and copies its layer to draft. The fill sees
// earlier, and none of the caller's grants.
func (c *Cache) runFill(ctx context.Context, earlier View, names []string, draft string) error {
	tell(ctx, "filling the cache of %s (%s); later runs will not have to", c.name, abridge(names))
	var output bytes.Buffer
	fill := c.found.Cache.Fill
	cmd := nsjail.Cmd{Stdout: &output, Stderr: &output, Limits: c.fillLimits, Out: []nsjail.File{{Name: "layer", Host: draft}}}
	cmd = fill.Cmd(cmd, toolchain.Inputs{Missing: names})
	cmd.Limits.CPUWait = defaults.CPUWait(cmd.Limits.WallTime)
	config := earlier.Grant(toolchain.WithoutGrants(c.base), toolchain.CacheDir)
	result, err := nsjail.Run(ctx, fill.Config(config), cmd)
	switch {
	case result.Status == "" || errors.Is(err, nsjail.ErrOverloaded):
		return commandError{err}
	case result.Status != nsjail.OK:
		return commandError{fmt.Errorf("the fill ended with %s: %.2000s", result.Status, bytes.TrimSpace(output.Bytes()))}
	case errors.Is(err, fs.ErrNotExist):
		return errNoLayer
	}
	return err
}

func abridge(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// fillID names a fill by its names, so that a source whose names make one fail does not
// keep others from being filled.
func fillID(names []string) string {
	hash := fnv.New64a()
	fmt.Fprint(hash, names)
	return fmt.Sprintf("%016x", hash.Sum64())
}
