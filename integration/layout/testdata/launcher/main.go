// Launcher links all early code and little else. Its main reads a variable that an
// initialiser sets, which the test must find.
package main

import (
	"os"

	"github.com/jail/jail/internal/sandbox/launch"
)

func main() {
	if len(os.Args) > 1 {
		launch.KeepSpare(false)
		launch.DropSpare()
		_ = os.Stdout.Close()
	}
}
