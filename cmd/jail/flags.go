package main

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/internal/toolcache"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// options holds what the flags of a run say. A flag that is not given leaves
// its zero value, which is the library's default.
type options struct {
	config  nsjail.Config
	cmd     nsjail.Cmd
	tty     bool
	json    bool
	report  string
	profile string
	why     explaining
	changes keeping
	cache   *toolcache.Cache // the profile's, and nil unless commands use it
}

// flags returns those of run and exec.
func (o *options) flags() []cli.Flag {
	tty := flags.Switch(outputCategory, "tty", "give the program a terminal of its own", &o.tty)
	return slices.Concat(flags.Sandbox(&o.config, &o.cmd), o.resultFlags(), o.changes.flags(), o.why.flags(), []cli.Flag{tty, o.profileFlag()})
}

const outputCategory = "Output"

func (o *options) resultFlags() []cli.Flag {
	return []cli.Flag{
		flags.Switch(outputCategory, "json", "capture the output and print one result object", &o.json),
		flags.Value(outputCategory, "report", "write the result object to `FILE`", flags.Text(&o.report)),
	}
}

func (o *options) profileFlag() cli.Flag {
	return flags.Profile(&o.profile, "take grants, limits and any command from the profile `NAME` or file")
}

// addProfile adopts the profile of --profile, if there is one.
func (o *options) addProfile() error {
	if o.profile == "" {
		return nil
	}
	profile, err := toolchain.Load(o.profile)
	if err != nil {
		return err
	}
	return o.adopt(profile)
}

// adopt adds a profile's grants, command and limits, wherever no flag overrides them.
func (o *options) adopt(profile *toolchain.Profile) error {
	found, err := profile.ResolveIn(o.config.Image)
	if err != nil {
		return err
	} else if o.config.RootFS != "" && found.Image == "" && len(found.Tools) > 0 {
		return fmt.Errorf("the programs of the profile %s are the host's: drop --rootfs", profile.Name)
	}
	if found.Cache != nil && found.Cache.ForCommands {
		o.cache = toolcache.New(profile.Name, found, o.config)
	}
	o.config, o.cmd = found.Command.Config(o.config), found.Command.Cmd(o.cmd, toolchain.Inputs{Live: true})
	return nil
}
