// Command probe is the program that the host confine. Its first argument names
// what it does; each file of this package adds some.
package main

import (
	"fmt"
	"os"
)

var actions = map[string]func(args []string) error{}

func main() {
	if len(os.Args) < 2 || actions[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: probe ACTION [ARG...]")
		os.Exit(2)
	}
	if err := actions[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
