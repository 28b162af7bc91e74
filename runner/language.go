package runner

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync/atomic"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/hostpath"
	"github.com/jail/jail/internal/imagestore"
	"github.com/jail/jail/internal/toolcache"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
)

// A language is a profile that has been found on this host, with its sandboxes.
type language struct {
	*toolchain.Profile
	steps               *toolchain.Resolved
	image               *imagestore.Image // held so that a pull cannot delete it; nil without one
	programs, compilers executor
	cache               *toolcache.Cache // nil if it has none
	compileSlots        chan struct{}    // holds a value for each compile, up to the Concurrency
	hasCompiled         atomic.Bool
}

// language returns the named language, which it looks for on first use.
func (r *Runner) language(name string) (*language, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed.Err() != nil {
		return nil, nsjail.ErrClosed
	} else if l := r.languages[name]; l != nil {
		return l, nil
	}
	p, err := toolchain.LoadLanguage(name)
	if err != nil {
		return nil, err
	} else if p.Extensions == nil && !p.IsExecutable() {
		return nil, fmt.Errorf("%w for source code: %s is no language", toolchain.ErrUnknown, p.Name)
	}
	steps, err := p.ResolveIn(r.options.Config.Image)
	if err != nil {
		return nil, err
	}
	l := &language{Profile: p, steps: steps}
	l.programs = executor{runner: r, config: steps.Run.Config(r.options.Config)}
	if l.programs.config.RootFS != "" && len(steps.Tools) > 0 {
		return nil, fmt.Errorf("the toolchain of %s is the host's, so it cannot run in another root file system", p.Name)
	} else if slices.ContainsFunc(l.programs.config.Binds, func(b nsjail.Bind) bool { return path.Clean(b.Target) == mount.Box }) {
		return nil, errors.New("the source is copied to /box, so no host folder can be granted there: choose another path")
	}
	if steps.Image != "" {
		if l.image, err = imagestore.Open(r.closed, steps.Image); err != nil {
			return nil, err
		}
	}
	l.cache = toolcache.New(p.Name, steps, r.options.Config)
	if l.cache != nil && steps.Cache.ForPrograms && !toolchain.Occupies(l.programs.config, steps.Cache.ProgramDir) {
		l.programs.cache, l.programs.cacheDir = l.cache, steps.Cache.ProgramDir
	}
	if steps.Compile != nil {
		base := toolchain.WithoutGrants(r.options.Config)
		base.Binds, base.Tmpfs = r.options.Config.Binds, r.options.Config.Tmpfs
		l.compilers = executor{runner: r, config: steps.Compile.Config(base), cache: l.cache, cacheDir: toolchain.CacheDir}
		l.compileSlots = make(chan struct{}, max(r.options.Concurrency, 1))
	}
	r.languages[name] = l
	return l, nil
}

// checkHidden refuses secrets that a grant or the root file system would expose. The
// compiler's grants count too, because its messages quote what it includes.
func (l *language) checkHidden(secrets []string) error {
	if len(secrets) == 0 {
		return nil
	}
	grants, err := rootGrants(l.programs.config.RootFS)
	if err != nil {
		return err
	}
	grants = slices.Concat(grants, l.programs.config.Binds, l.compilers.config.Binds)
	for _, secret := range secrets {
		for _, grant := range grants {
			if fspath.Within(withoutLinks(secret), withoutLinks(grant.Source)) {
				return fmt.Errorf("%s is in %s, which programs in %s can read: move it elsewhere", secret, grant.Source, l.Name)
			} else if fspath.Within(withoutLinks(grant.Source), withoutLinks(secret)) {
				return fmt.Errorf("%s holds %s, which programs in %s can read: move them apart", secret, grant.Source, l.Name)
			}
		}
	}
	return nil
}

// rootGrants returns the parts of a root file system that a sandbox sees.
func rootGrants(rootFS string) (grants []nsjail.Bind, err error) {
	if rootFS == "" {
		return nil, nil
	}
	plan, err := mount.NewPlan(mount.Spec{RootFS: withoutLinks(rootFS), Disk: 1 << 20})
	if err != nil {
		return nil, fmt.Errorf("root file system: %w", err)
	}
	for _, entry := range plan {
		if entry.Kind == mount.KindBind {
			grants = append(grants, nsjail.Bind{Source: entry.Source})
		}
	}
	return grants, nil
}

// withoutLinks resolves the links in name. If it cannot, nor can a sandbox reach
// anything by that name, which is then returned as it is.
func withoutLinks(name string) string {
	real, _ := hostpath.Resolve(name, nil)
	return cmp.Or(real, name)
}
