package profiles_test

import (
	"context"
	"fmt"
	"log"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/profiles"
)

// Run the host's Python, wherever it is installed.
func ExampleProfile_Resolve() {
	profile, err := profiles.Load("python")
	if err != nil {
		log.Fatal(err)
	}
	found, err := profile.Resolve()
	if err != nil {
		log.Fatal(err)
	}
	cmd := found.Command.Cmd(nsjail.Cmd{Args: []string{found.Tools["python"], "-c", "print(2 ** 10)"}}, profiles.Inputs{})
	res, err := nsjail.Run(context.Background(), found.Command.Config(nsjail.Config{}), cmd)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", res.Stdout)
	// Output: 1024
}
