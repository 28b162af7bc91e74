package e2b

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path"
	"slices"

	"github.com/jail/jail/cmd/jaild/internal/languages"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// defaultTemplates are those that the SDKs ask for when their user names none.
var defaultTemplates = []string{"base", "code-interpreter-v1"}

// A Template is what the operator offers under a name. With neither a Profile nor an
// Image it is the default one.
type Template struct{ Name, Profile, Image string }

// A template is what each of its sandboxes starts from.
type template struct {
	config     nsjail.Config
	limits     nsjail.Limits
	env        []string
	toolchains []*toolchain.Resolved
}

func loadTemplates(ctx context.Context, options Options) (map[string]*template, error) {
	base, err := loadTemplate(ctx, options, Template{})
	if err != nil {
		return nil, fmt.Errorf("try a workspace: %w", err)
	}
	templates := map[string]*template{}
	for _, name := range defaultTemplates {
		templates[name] = base
	}
	for _, offer := range options.Templates {
		if templates[offer.Name], err = loadTemplate(ctx, options, offer); err != nil {
			return nil, fmt.Errorf("the template %s: %w", offer.Name, err)
		}
	}
	return templates, nil
}

// loadTemplate lets a profile lower the operator's limits, and not raise them.
func loadTemplate(ctx context.Context, options Options, offer Template) (*template, error) {
	config, choice := options.Config, options.Languages
	if offer != (Template{}) {
		choice = languages.Choice{Only: []string{}}
	}
	config.Image = cmp.Or(offer.Image, config.Image)
	mix, err := choice.Mix(offer.Profile, config, nsjail.Limits{})
	if err != nil {
		return nil, err
	} else if mix.LeftOut != nil {
		slog.Warn("workspaces lack a language", "reason", mix.LeftOut)
	}
	t := &template{config: mix.Config, toolchains: mix.Resolved}
	t.limits = nsjail.Limits{
		Memory: lower(mix.Limits.Memory, options.Limits.Memory), Pids: lower(mix.Limits.Pids, options.Limits.Pids),
		CPUs: mix.Limits.CPUs, Stack: mix.Limits.Stack, OpenFiles: mix.Limits.OpenFiles,
	}
	t.env = slices.Concat(mix.Env, []string{"HOME=" + home, "USER=" + userName, "LOGNAME=" + userName})
	t.config.User, t.config.Home, t.config.Terminals = userName, home, true
	t.config.WritableRoot = t.config.Image != ""
	for _, dir := range []string{home, "/tmp"} { // unlike the usual /tmp, these let programs run
		if !slices.ContainsFunc(t.config.Binds, func(b nsjail.Bind) bool { return path.Clean(cmp.Or(b.Target, b.Source)) == dir }) {
			t.config.Tmpfs = slices.DeleteFunc(slices.Clone(t.config.Tmpfs), func(own nsjail.Tmpfs) bool { return path.Clean(own.Target) == dir })
			t.config.Tmpfs = append(t.config.Tmpfs, nsjail.Tmpfs{Target: dir, Size: t.config.Disk})
		}
	}
	trial, err := nsjail.NewWorkspace(ctx, t.config, nsjail.WorkspaceOptions{Limits: t.limits})
	if err != nil {
		return nil, err
	}
	return t, trial.Close()
}

// lower returns most in place of a limit that is higher, unset or unlimited.
func lower[T ~int | ~int64](limit, most T) T {
	if limit <= 0 {
		return most
	}
	return min(limit, most)
}
