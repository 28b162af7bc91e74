// Loader runs the plugin that $PLUGIN names. With the tag "linked" it holds jail itself.
package main

import (
	"fmt"
	"log"
	"os"
	"plugin"
	"runtime"
)

// This has the plugin initialised on the main thread, as an executable is.
func init() { runtime.LockOSThread() }

func main() {
	fmt.Fprintln(os.Stderr, "main runs")
	loaded, err := plugin.Open(os.Getenv("PLUGIN"))
	if err != nil {
		log.Fatal(err)
	}
	run, err := loaded.Lookup("RunGuest")
	if err != nil {
		log.Fatal(err)
	}
	run.(func())()
}
