package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/internal/imagestore"
	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/internal/units"
)

func imageCommand() *cli.Command {
	var asJSON, plainHTTP bool
	return flagsAnywhere(&cli.Command{
		Name:      "image",
		Usage:     "pull, list or remove the OCI images that --image runs in",
		UsageText: "jail image pull [--plain-http] IMAGE...\njail image list [--json]\njail image remove IMAGE...",
		Description: "An IMAGE is a name such as gcc:14 or ghcr.io/org/tool@sha256:DIGEST, or oci:DIR[:TAG] or docker-archive:FILE[:NAME].\n" +
			"A pull uses the credentials of `docker login`, and takes an image of at most $JAIL_IMAGE_SIZE (default: 32g).\n" +
			"Images are kept in $XDG_DATA_HOME/jail/images.",
		Flags: []cli.Flag{flags.Switch("", "json", "list one object a line", &asJSON), flags.PlainHTTP(&plainHTTP)},
	}, func(args []string) error {
		switch {
		case len(args) > 1 && args[0] == "pull" && !asJSON:
			return forEachImage(args[1:], func(ctx context.Context, name string) error { return pullImage(ctx, name, plainHTTP) })
		case len(args) > 1 && (args[0] == "remove" || args[0] == "rm") && !asJSON && !plainHTTP:
			return forEachImage(args[1:], imagestore.Remove)
		case (len(args) == 0 || len(args) == 1 && (args[0] == "list" || args[0] == "ls")) && !plainHTTP:
			return listImages(asJSON)
		}
		return errors.New("write `jail image pull IMAGE...`, `jail image list [--json]` or `jail image remove IMAGE...`")
	})
}

// forEachImage goes on after a failure.
func forEachImage(names []string, do func(context.Context, string) error) (failures error) {
	liftFileSizeLimit()
	ctx := interruptible()
	for _, name := range names {
		failures = errors.Join(failures, do(ctx, name))
		if ctx.Err() != nil {
			return exitStatusOf(ctx, canceled)
		}
	}
	return failures
}

// pullImage prints the image's ID.
func pullImage(ctx context.Context, name string, plainHTTP bool) error {
	if err := imagestore.RunHelper(ctx, name, fmt.Sprint("--plain-http=", plainHTTP)); err != nil {
		return err
	}
	image, err := imagestore.Open(ctx, name)
	if err != nil {
		return err
	}
	_, err = fmt.Println(image.ID)
	return err
}

func listImages(asJSON bool) error {
	store, err := imagestore.Find()
	if err != nil {
		return err
	}
	images, err := store.List()
	if asJSON {
		for _, image := range images {
			err = errors.Join(err, jsonenc.Write(os.Stdout, image))
		}
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSIZE\tNAME")
	for _, image := range images {
		id := strings.TrimPrefix(image.ID, "sha256:")[:imagestore.ShortID]
		if len(image.Names) == 0 {
			image.Names = []string{"-"}
		}
		for _, name := range image.Names {
			fmt.Fprintf(table, "%s\t%s\t%s\n", id, units.FormatSize(image.Size), flags.Printable(name))
		}
	}
	return errors.Join(err, table.Flush())
}

// pinImage opens an image ahead of its first use, and returns nil for an empty name. It is
// called before jail catches signals, so that one can end a long unpacking.
func pinImage(name string) (*imagestore.Image, error) {
	if name == "" {
		return nil, nil
	}
	return imagestore.Open(context.Background(), name)
}
