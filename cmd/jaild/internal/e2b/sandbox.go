package e2b

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
)

// The one user of a sandbox.
const (
	userName = "user"
	home     = "/home/" + userName
)

// A sandbox is a workspace with what E2B's protocol knows about it.
type sandbox struct {
	*nsjail.Workspace
	// The id is a secret too: it opens the ports, unless those need trafficToken.
	id, accessToken, trafficToken string
	request                       createRequest
	template                      *template
	env                           []string
	started                       time.Time
	hostUID                       func() uint32 // the id that the files of the user have in a FileInfo

	// ctx ends with the sandbox, or by end. gone is closed once nothing is left of it.
	ctx  context.Context
	end  context.CancelFunc
	gone chan struct{}

	clients, visitors *semaphore.Weighted // hold clientAllowance and portAllowance
	listing           sync.Mutex          // held while directories are read, which takes up to listingMemory

	mu        sync.Mutex
	processes map[int]*process
	watchers  map[string]*polledWatcher
	contexts  []*codeContext
	samples   []sample
}

func openSandbox(ctx context.Context, t *template, request createRequest, ttl time.Duration) (*sandbox, error) {
	env, err := envList(request.EnvVars)
	if err != nil {
		return nil, err
	}
	config := t.config
	if request.offline() {
		config.AllowHosts, config.Relay = nil, false
	}
	workspace, err := nsjail.NewWorkspace(ctx, config, nsjail.WorkspaceOptions{Limits: t.limits, TTL: ttl})
	if err != nil {
		return nil, err
	}
	box := &sandbox{
		Workspace: workspace, id: newID(), accessToken: rand.Text(), trafficToken: rand.Text(),
		request: request, template: t, started: time.Now(), gone: make(chan struct{}),
		clients: semaphore.NewWeighted(clientAllowance), visitors: semaphore.NewWeighted(portAllowance),
		processes: map[int]*process{}, watchers: map[string]*polledWatcher{}, contexts: defaultContexts(),
	}
	box.env = slices.Concat(t.env, []string{"E2B_SANDBOX=true", "E2B_SANDBOX_ID=" + box.id, "E2B_TEMPLATE_ID=" + request.TemplateID}, env)
	box.hostUID = sync.OnceValue(func() uint32 {
		info, _ := box.Stat(mount.Box)
		return uidOf(info)
	})
	box.ctx, box.end = context.WithCancel(context.Background())
	return box, nil
}

// newID returns a secret that can be part of a host name.
func newID() string { return strings.ToLower(rand.Text()) }

// live measures the sandbox until it ends, and then removes it.
func (box *sandbox) live() {
	for ticks := time.Tick(sampleInterval); !box.hasEnded(); {
		select {
		case <-ticks:
			box.measure()
		case <-box.Done():
		case <-box.ctx.Done():
		}
	}
	box.end()
	if err := box.Close(); err != nil {
		slog.Error("cannot clean up a workspace", "error", err)
	}
}

func (box *sandbox) hasEnded() bool { return box.ctx.Err() != nil || box.Err() != nil }

// absolute resolves a path of a request, which starts at the home.
func absolute(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return path.Join(home, name[1:])
	} else if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(home, name)
}

func envList(variables map[string]string) (list []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(variables[name], 0) {
			return nil, invalid("the variable %.100q: a name is not empty and has no =, and neither it nor its value has a NUL byte", name)
		}
		list = append(list, name+"="+variables[name])
	}
	return list, nil
}

func sameSecret(given, wanted string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(wanted)) == 1
}
