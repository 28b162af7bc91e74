// Command jail-unpack fetches and unpacks an image for jail, whose start its
// dependencies would slow down.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/internal/version"
	"github.com/jail/jail/image"
	"github.com/jail/jail/internal/imagestore"
)

const usage = "jail-unpack [--plain-http] IMAGE"

func main() {
	if err := run(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, imagestore.Helper+":", flags.OneLine(err.Error()))
		os.Exit(1)
	}
}

func run(args []string) error {
	var options image.Options
	app := &cli.App{
		Name:            imagestore.Helper,
		Usage:           "fetch and unpack an image for jail image pull and jail run --image",
		UsageText:       usage + "\n\nIf standard output is a terminal, it shows its progress there.",
		Version:         version.String(),
		HideHelpCommand: true,
		Flags:           []cli.Flag{flags.PlainHTTP(&options.PlainHTTP)},
		OnUsageError: func(_ *cli.Context, err error, _ bool) error {
			return fmt.Errorf("%w; usage: %s", err, usage)
		},
		Action: func(c *cli.Context) error {
			if c.NArg() != 1 {
				return errors.New("want one image, after the flags; usage: " + usage)
			}
			// These would otherwise end it before it has deleted its unfinished work.
			signal.Ignore(syscall.SIGPIPE, syscall.SIGXFSZ)
			signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
			if !signal.Ignored(syscall.SIGHUP) {
				signals = append(signals, syscall.SIGHUP)
			}
			ctx, stop := signal.NotifyContext(c.Context, signals...)
			defer stop()
			if term.IsTerminal(syscall.Stdout) && os.Getenv("TERM") != "dumb" {
				erase := showProgress(&options)
				defer erase()
			}
			_, err := image.Pull(ctx, c.Args().First(), options)
			return err
		},
	}
	return app.Run(args)
}

func showProgress(options *image.Options) (erase func()) {
	var bar *progressbar.ProgressBar
	options.Waiting = func() { fmt.Println("jail: waiting for another process that is changing the image store") }
	options.Progress = func(done, total int64) {
		if bar == nil {
			// With a byte to spare, it stays until the files have reached the disk.
			bar = progressbar.NewOptions64(total+1, progressbar.OptionSetDescription("unpacking"), progressbar.OptionSetWidth(15),
				progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond))
		}
		_ = bar.Set64(done) // A bar that cannot be drawn is no reason to stop.
	}
	return func() {
		if bar != nil {
			fmt.Print("\r\x1b[K")
		}
	}
}
