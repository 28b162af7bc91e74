package profiles_test

import (
	"context"
	"fmt"
	"log"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/profiles"
)

// Run the host's Python, wherever it is installed.
func Example() {
	profile, err := profiles.Load("python")
	if err != nil {
		log.Fatal(err)
	}
	found, err := profile.Resolve()
	if err != nil {
		log.Fatal(err)
	}
	cmd := found.Cmd(nsjail.Cmd{Args: []string{found.Tools["python"], "-c", "print(2 ** 10)"}})
	res, err := nsjail.Run(context.Background(), found.Config(nsjail.Config{}), cmd)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", res.Stdout)
	// Output: 1024
}
