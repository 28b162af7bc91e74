// Plugin offers jail to a Go program that does not link it.
package main

import "github.com/jail/jail/integration/embedding/testdata/guest"

// RunGuest is what the loader looks up.
func RunGuest() { guest.Run() }

func main() {}
