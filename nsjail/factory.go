package nsjail

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/launch"
)

// A factory makes the instances of one Sandbox, Pool or Workspace, and holds what they share.
type factory struct {
	*checkedConfig
	parent    *cgroup.Parent // nil under BestEffort, if there is none
	parentErr error          // why parent is nil
	cleanup   cleanupErrors
	workspace bool // its one instance runs many commands at once, and has no waiting child

	keepsChanges bool // the caller can apply the changes to copy-on-write grants, or get their patch
}

// earlyInits is held for reading while an init exists whose parent cgroup is yet to be found.
var earlyInits sync.RWMutex

// startPoller has Go's runtime open its poller's descriptors, as its first timer does. If it
// found none left later, once a sandbox has taken them, it would end the process.
func startPoller() { time.AfterFunc(time.Hour, func() {}).Stop() }

// open also returns the first instance, prepared for a command with limits.
func (f *factory) open(ctx context.Context, config Config, limits Limits) (*factory, *instance, error) {
	labels, err := labelList(config.Labels)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, nil, err
	}
	image, err := openImage(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	startPoller()
	config.CgroupParent = cmp.Or(config.CgroupParent, os.Getenv("JAIL_CGROUP_PARENT"))
	// The init is started first where that is safe: its runtime takes longer to
	// start than checking the config does.
	var early *launch.Init
	earlyInits.RLock()
	endEarlyStart := sync.OnceFunc(earlyInits.RUnlock)
	defer endEarlyStart()
	if !launch.CanStartEarly(config.CgroupParent != "") {
		launch.DropSpare()
	} else if early, err = startInit(labels); err != nil {
		image.Close()
		return nil, nil, err
	}
	if f.checkedConfig, err = checkConfig(config, labels, image); err != nil {
		image.Close()
		if early != nil {
			early.Close()
		}
		return nil, nil, err
	}
	inst, err := f.firstInstance(ctx, early, endEarlyStart, limits)
	if err != nil {
		return nil, nil, errors.Join(err, f.close())
	}
	return f, inst, nil
}

func (f *factory) firstInstance(ctx context.Context, early *launch.Init, endEarlyStart func(), limits Limits) (*instance, error) {
	if early != nil {
		inst, err := f.setUpInstance(ctx, early, limits)
		if f.parentErr == nil {
			return inst, err
		}
		// The named parent may be our own cgroup, which we can leave only while we are
		// alone in it. Try again without the init.
		f.parentErr = nil
		if inst != nil {
			inst.close()
		}
	}
	endEarlyStart()
	if early != nil && f.CgroupParent != "" {
		// Other goroutines' inits would be in the way too.
		earlyInits.Lock()
		_ = f.findParent() // the call below returns the error
		earlyInits.Unlock()
	}
	if err := f.findParent(); err != nil {
		return nil, err
	}
	return f.newInstance(ctx, limits)
}

// findParent opens the parent cgroup, unless that has been tried already.
func (f *factory) findParent() error {
	if f.parent == nil && f.parentErr == nil {
		f.parent, f.parentErr = cgroup.Open(f.CgroupParent)
	}
	if f.parentErr != nil && !f.BestEffort {
		return cgroupError(f.parentErr)
	}
	return nil
}

func (f *factory) close() error {
	f.image.Close()
	if f.parent == nil {
		return nil
	}
	f.cleanup.add(f.parent.Close())
	return f.cleanup.err()
}

func startInit(labels []string) (*launch.Init, error) {
	init, err := launch.Start(labels)
	if failure, ok := errors.AsType[*wire.Failure](err); ok {
		err = initError(failure)
	}
	return init, err
}
