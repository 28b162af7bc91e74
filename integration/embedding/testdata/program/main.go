// Program embeds jail in an ordinary executable. With an argument, it first deletes
// its own file, or replaces it with the file that the argument names.
package main

import (
	"log"
	"os"

	_ "github.com/jail/jail/integration/embedding/testdata/early"
	"github.com/jail/jail/integration/embedding/testdata/guest"
)

func main() {
	guest.Announce()
	var err error
	if len(os.Args) > 1 && os.Args[1] == "delete" {
		err = os.Remove(os.Args[0])
	} else if len(os.Args) > 1 {
		err = os.Rename(os.Args[1], os.Args[0])
	}
	if err != nil {
		log.Fatal(err)
	}
	guest.Run()
}
