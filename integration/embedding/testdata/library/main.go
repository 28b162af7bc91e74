// Library offers jail to C, as a shared object or an archive.
package main

import "C"

import "github.com/jail/jail/integration/embedding/testdata/guest"

//export RunGuest
func RunGuest() { guest.Run() }

func main() {}
