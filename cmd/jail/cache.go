package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/internal/cachestore"
	"github.com/jail/jail/internal/imagestore"
	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/internal/toolcache"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
)

func cacheCommand() *cli.Command {
	var asJSON, all bool
	var config nsjail.Config
	return flagsAnywhere(&cli.Command{
		Name:        "cache",
		Usage:       "warm, list or prune the cache that makes compiles quick",
		UsageText:   "jail cache warm [--image IMAGE] [PROFILE...]\njail cache list [--json]\njail cache prune [--all]",
		Description: "The cache is in $XDG_CACHE_HOME/jail, and holds at most $JAIL_CACHE_SIZE (default: 2g).",
		Flags: []cli.Flag{
			flags.Switch("", "json", "list one object a line", &asJSON),
			flags.Switch("", "all", "prune everything that is not in use", &all),
			flags.Value("", "image", "warm the caches of the tools in an `IMAGE`", flags.Text(&config.Image)),
			flags.CgroupParent("", &config.CgroupParent),
		},
	}, func(args []string) error {
		switch {
		case len(args) > 0 && args[0] == "warm" && !asJSON && !all:
			return warmCaches(config, args[1:])
		case (len(args) == 0 || slices.Equal(args, []string{"list"})) && !all:
			return listCache(asJSON)
		case slices.Equal(args, []string{"prune"}) && !asJSON:
			return pruneCache(all)
		}
		return errors.New("write `jail cache warm [PROFILE...]`, `jail cache list [--json]` or `jail cache prune [--all]`")
	})
}

// sayOnTerminal tells a person why jail takes long. A script gets the same stderr
// whatever the cache holds.
func sayOnTerminal(message string) {
	if !term.IsTerminal(syscall.Stderr) {
		return
	}
	erase := "\r\x1b[K" // the progress line of jail judge
	if os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" {
		erase = ""
	}
	writeStderr(erase+"jail: "+flags.OneLine(message)+"\n", 2*time.Second)
}

// warmCaches fills the caches of the named profiles, or of all that are installed.
func warmCaches(config nsjail.Config, names []string) error {
	if err := toolcache.CheckSettings(); err != nil {
		return err
	}
	if _, err := pinImage(config.Image); err != nil {
		return err
	}
	var chosen []*toolchain.Profile
	var failures error
	if len(names) == 0 {
		chosen, failures = toolchain.List()
	}
	for _, name := range names {
		profile, err := toolchain.Load(name)
		if err != nil {
			return err
		}
		chosen = append(chosen, profile)
	}
	liftFileSizeLimit()
	ctx := interruptible()
	for _, profile := range chosen {
		found, err := profile.ResolveIn(config.Image)
		if len(names) == 0 && (errors.Is(err, toolchain.ErrNotInstalled) || errors.Is(err, imagestore.ErrNotFound)) {
			continue
		}
		if err == nil && found.Cache != nil && found.Cache.Warm != nil {
			cache := toolcache.New(profile.Name, found, config)
			// It stays open, so that a later one does not prune it to make room.
			defer cache.Close()
			err = cache.Warm(ctx)
			if err == nil {
				fmt.Println(flags.Printable(profile.Name))
			}
		}
		if ctx.Err() != nil {
			return exitStatusOf(ctx, canceled)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

func readCache() (*cachestore.Store, []cachestore.Entry, error) {
	store, err := cachestore.Open()
	if err != nil {
		return nil, nil, err
	}
	entries, err := store.List()
	return store, entries, err
}

type cacheRow struct {
	Kind      string `json:"kind"`
	Profile   string `json:"profile,omitempty"`
	Path      string `json:"path"`
	SizeBytes int64  `json:"size_bytes"`
	LastUsed  string `json:"last_used"`
}

func listCache(asJSON bool) error {
	store, entries, err := readCache()
	if err != nil {
		return err
	}
	if asJSON {
		for _, e := range entries {
			row := cacheRow{string(e.Kind), e.Label, e.Path, e.Size, e.LastUsed.UTC().Format(time.RFC3339)}
			if err := jsonenc.Write(os.Stdout, row); err != nil {
				return err
			}
		}
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KIND\tPROFILE\tKEY\tSIZE\tLAST USED")
	for _, e := range entries {
		fmt.Fprintf(table, "%s\t%s\t%.16s\t%s\t%s\n", e.Kind, flags.Printable(cmp.Or(e.Label, "-")),
			flags.Printable(filepath.Base(e.Path)), units.FormatSize(e.Size), e.LastUsed.Format(time.DateTime))
	}
	fmt.Fprintf(table, "\n%s in %s; its limit is %s\n", units.FormatSize(cachestore.TotalSize(entries)), flags.Printable(store.Dir), units.FormatSize(store.Limit))
	return table.Flush()
}

// pruneCache removes the leftovers, and then what is over the limit.
func pruneCache(all bool) error {
	store, entries, err := readCache()
	if err != nil {
		return err
	}
	var unwanted, wanted []cachestore.Entry
	for _, e := range entries {
		if all || e.Kind == cachestore.Leftover {
			unwanted = append(unwanted, e)
		} else {
			wanted = append(wanted, e)
		}
	}
	removed, err := cachestore.Trim(unwanted, -1)
	if store.Limit >= 0 {
		more, errMore := cachestore.Trim(wanted, store.Limit)
		removed, err = append(removed, more...), errors.Join(err, errMore)
	}
	for _, e := range removed {
		fmt.Println(flags.Printable(e.Path))
	}
	return err
}
