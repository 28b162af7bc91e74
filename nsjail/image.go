package nsjail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jail/jail/internal/imagestore"
)

// openImage returns nil if config has no image.
func openImage(ctx context.Context, config Config) (*imagestore.Image, error) {
	if config.Image == "" {
		return nil, nil
	} else if config.RootFS != "" {
		return nil, errors.New("an image cannot be combined with a root file system: choose one")
	}
	return imagestore.Open(ctx, config.Image)
}

// withDefaults fills cmd from an image, which may be nil.
func withDefaults(cmd Cmd, image *imagestore.Image) Cmd {
	if image != nil {
		cmd.Args = image.Command(cmd.Args)
		cmd.Env = slices.Concat(image.Env, cmd.Env)
		cmd.Dir = cmp.Or(cmd.Dir, image.Dir)
	}
	return cmd
}

// checkImageStore keeps a program from changing the images that later sandboxes run in.
func (c *checkedConfig) checkImageStore() error {
	switch dir, store := imagestore.Overlap(c.paths.Writable()); {
	case dir == "":
	case c.Image != "":
		return fmt.Errorf("the program could change its image through %q: grant a folder apart from %s", dir, store)
	case !c.AllowSensitive:
		return fmt.Errorf("grant: %q %w: the program could change the images in %s", dir, ErrSensitive, store)
	}
	return nil
}
