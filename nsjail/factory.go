package nsjail

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/launch"
)

// A site is what the boxes of one Sandbox or Pool share.
type site struct {
	*layout
	parent   *cgroup.Parent // nil under BestEffort, if there is none
	noParent error
}

// openSite returns a site with its first box, which is fit for limits.
func openSite(ctx context.Context, config Config, limits Limits) (*site, *box, error) {
	labels, err := labelList(config.Labels)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, nil, err
	}
	config.CgroupParent = cmp.Or(config.CgroupParent, os.Getenv("JAIL_CGROUP_PARENT"))
	// The init's runtime takes longer to start than all that is done here.
	var early *launch.Init
	if !launch.Early(config.CgroupParent != "") {
		launch.DropSpare()
	} else if early, err = startInit(labels); err != nil {
		return nil, nil, err
	}
	s := new(site)
	if s.layout, err = newLayout(config, labels); err != nil {
		if early != nil {
			early.Close()
		}
		return nil, nil, err
	}
	b, err := s.firstBox(ctx, early, limits)
	if err != nil {
		return nil, nil, errors.Join(err, s.close())
	}
	return s, b, nil
}

func (s *site) firstBox(ctx context.Context, early *launch.Init, limits Limits) (*box, error) {
	if early != nil {
		b, err := s.adopt(ctx, early, limits)
		if s.noParent == nil {
			return b, err
		}
		// The parent may be our own cgroup, and the init what kept us from leaving it.
		if s.noParent = nil; b != nil {
			_ = b.close() // it has no leaf
		}
	}
	if err := s.findParent(); err != nil {
		return nil, err
	}
	return s.newBox(ctx, limits)
}

// findParent does its work for the first box only.
func (s *site) findParent() error {
	if s.parent == nil && s.noParent == nil {
		s.parent, s.noParent = cgroup.Open(s.CgroupParent)
	}
	if s.noParent != nil && !s.BestEffort {
		return cgroupError(s.noParent)
	}
	return nil
}

func (s *site) close() error {
	if s.parent == nil {
		return nil
	}
	return s.parent.Close()
}

func startInit(labels []string) (*launch.Init, error) {
	init, err := launch.Start(labels)
	if failure, ok := errors.AsType[*wire.Failure](err); ok {
		err = initError(failure)
	}
	return init, err
}
