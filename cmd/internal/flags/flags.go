// Package flags holds what the command lines of jail and jaild share: their
// common flags, their usage errors, and the escaping of what they print.
package flags

import (
	"errors"
	"strings"

	"github.com/urfave/cli/v2"
)

// A Setter is a flag's value. It is called for each use, in order.
type Setter func(string) error

func (s Setter) Set(text string) error { return s(text) }
func (Setter) String() string          { return "" }

// Value is a flag that takes a value.
func Value(category, name, usage string, set Setter) cli.Flag {
	return ValueFlag{&cli.GenericFlag{Category: category, Name: name, Usage: usage, Value: set}}
}

// A ValueFlag is what Value returns.
type ValueFlag struct{ *cli.GenericFlag }

// Names replaces urfave/cli's, which runs a regular expression and is called for
// each pair of flags. That would slow down every start.
func (f ValueFlag) Names() []string { return []string{f.Name} }

// A switchFlag has a Names method for the same reason.
type switchFlag struct{ *cli.BoolFlag }

func (f switchFlag) Names() []string { return append([]string{f.Name}, f.Aliases...) }

func init() {
	cli.HelpFlag = switchFlag{cli.HelpFlag.(*cli.BoolFlag)}
	cli.VersionFlag = switchFlag{cli.VersionFlag.(*cli.BoolFlag)}
}

// Switch is a flag that takes no value.
func Switch(category, name, usage string, to *bool) cli.Flag {
	return switchFlag{&cli.BoolFlag{Category: category, Name: name, Usage: usage, Destination: to, DisableDefaultText: true}}
}

// Parsed stores what parse makes of the value.
func Parsed[T any](to *T, parse func(string) (T, error)) Setter {
	return func(text string) (err error) {
		*to, err = parse(text)
		return err
	}
}

// Append stores each value of a flag that may be repeated.
func Append(to *[]string) Setter {
	return func(value string) error {
		*to = append(*to, value)
		return nil
	}
}

// Text stores a value that is not empty.
func Text(to *string) Setter {
	return func(value string) error {
		*to = value
		if value == "" {
			return errors.New("it is empty")
		}
		return nil
	}
}

// Profile is --profile.
func Profile(to *string, usage string) cli.Flag {
	return Value("Access", "profile", usage, func(name string) error {
		if *to != "" {
			return errors.New("there can be only one: write a profile that extends the other")
		}
		return Text(to)(name)
	})
}

// CgroupParent is --cgroup-parent.
func CgroupParent(category string, to *string) cli.Flag {
	return Value(category, "cgroup-parent", "the cgroup `PATH` that leaves are made in (default: $JAIL_CGROUP_PARENT, or jail's own)", Text(to))
}

// Label is --label.
func Label(category, usage string, labels *map[string]string) cli.Flag {
	return Value(category, "label", usage, func(label string) error {
		key, value, ok := strings.Cut(label, "=")
		if !ok || key == "" {
			return errors.New("write KEY=VALUE")
		}
		if *labels == nil {
			*labels = map[string]string{}
		}
		(*labels)[key] = value
		return nil
	})
}
