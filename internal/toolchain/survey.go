package toolchain

import (
	"context"
	"runtime"
	"sync"

	"github.com/jail/jail/nsjail"
)

// An Installation is what this host has of one profile's toolchain.
type Installation struct {
	// Version is empty if the profile has no version_command, and beside an error.
	Version string
	// Err is an [ErrNotInstalled], or says why the version is unknown.
	Err error
}

// Survey returns the Installation of each profile, in order. The version commands
// run side by side, in sandboxes made from base.
func Survey(ctx context.Context, base nsjail.Config, list []*Profile) []Installation {
	all := make([]Installation, len(list))
	slots := make(chan struct{}, runtime.NumCPU())
	var group sync.WaitGroup
	for i, p := range list {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			found, err := p.ResolveIn(base.Image)
			if err == nil {
				all[i].Version, err = found.Version(ctx, base)
			}
			all[i].Err = err
		})
	}
	group.Wait()
	return all
}
