package mount_test

import (
	"fmt"
	"log"

	"github.com/jail/jail/mount"
)

// Where could a program write?
func Example() {
	plan, err := mount.NewPlan(mount.Spec{Binds: []mount.Bind{
		{Source: "/srv/data", Target: "/data"},
		{Source: "/srv/results", Target: "/box/out", Writable: true},
	}})
	if err != nil {
		log.Fatal(err)
	}
	for _, entry := range plan {
		if entry.Writable {
			fmt.Println(entry.Target)
		}
	}
	// Output:
	// /box
	// /tmp
	// /dev/shm
	// /box/out
}
