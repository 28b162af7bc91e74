//go:build describe

package main

import (
	"github.com/urfave/cli/v2"

	"github.com/jail/jail/internal/describe"
)

func init() { cli.HelpPrinter = describe.Print }
