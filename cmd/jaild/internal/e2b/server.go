// Package e2b answers E2B's SDKs from [nsjail.Workspace]s. What E2B calls a sandbox is
// one workspace here.
//
// The SDKs speak to three servers, which routes.go tells apart: the API for the life
// cycle, a daemon in each sandbox for processes and files ("envd"), and the code
// interpreter. This package plays all three from outside the sandbox, and passes
// requests for any other port to the inside. docs/e2b.md lists what differs from E2B.
package e2b

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/languages"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// Options are the operator's choices.
type Options struct {
	// Count is the most sandboxes at once. Zero refuses every one.
	Count int
	// MaxTTL bounds the time-out that a client may set.
	MaxTTL time.Duration
	// Limits holds the most memory and tasks of each sandbox. Both are required.
	Limits nsjail.Limits
	// Timeout bounds each command and cell, and MaxOutput each stream that a request gets
	// of one. Zero means no bound.
	Timeout   time.Duration
	MaxOutput int64
	// Config is the base of every template, and Languages are the toolchains of the
	// default ones.
	Config    nsjail.Config
	Languages languages.Choice
	// Templates are offered beside the default ones, or in their place.
	Templates []Template
	// Domain is the one beneath which ports have their host names. Empty takes it from each request.
	Domain string

	// Token is the service's own, which no sandbox may see. It may be empty.
	Token string
	// ClientTimeout bounds each read and write, and MaxBody each request. Both are required.
	ClientTimeout time.Duration
	MaxBody       int64
}

// What this process holds for a sandbox, in bytes. Each sandbox has its own allowance,
// so that its clients cannot shut out those of another.
const (
	requestMemory   = 128 << 10 // the buffers and stacks of one request
	clientAllowance = 256 * requestMemory
	portAllowance   = 64 * requestMemory
	listingMemory   = 32 << 20

	// ConnectionsEach is the most requests that one sandbox has in progress.
	ConnectionsEach = (clientAllowance + portAllowance) / requestMemory
)

// MemoryEach returns the most that one sandbox takes of the host's memory, in this
// process and outside it.
func (o Options) MemoryEach() int64 {
	const (
		initMemory   = 8 << 20
		recentOutput = 640 << 10 // of each command that runs, and of the last that ended
		endedKept    = 64
	)
	commands := int64(o.Limits.Pids + endedKept)
	return o.Limits.Memory + initMemory + clientAllowance + portAllowance + listingMemory + maxPolledWatchers*maxUnpolled + commands*(recentOutput+maxSettings)
}

// A Server holds the sandboxes of one process. It is safe for concurrent use.
type Server struct {
	options   Options
	templates map[string]*template
	draining  context.Context
	// lives counts the sandboxes from before they are made until nothing is left of them.
	lives sync.WaitGroup
	// keyedCreation is held by a request with an Idempotency-Key, so that its repeat waits for it.
	keyedCreation sync.Mutex

	mu        sync.Mutex
	count     int                 // what lives counts
	sandboxes map[string]*sandbox // nil once closed
}

// New tries each template. Once draining ends, requests that would never end by
// themselves are cut off. The caller must Close the Server.
func New(draining context.Context, options Options) (*Server, error) {
	s := &Server{options: options, draining: draining, sandboxes: map[string]*sandbox{}}
	if options.Count == 0 {
		return s, nil
	}
	var err error
	s.templates, err = loadTemplates(draining, options)
	return s, err
}

// Toolchains returns those that the templates have.
func (s *Server) Toolchains() (all []*toolchain.Resolved) {
	for _, t := range s.templates {
		all = append(all, t.toolchains...)
	}
	return all
}

// Len returns how many sandboxes there are.
func (s *Server) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count
}

// Close ends every sandbox, and returns once nothing is left of them.
func (s *Server) Close() {
	s.mu.Lock()
	for _, box := range s.sandboxes {
		box.end()
	}
	s.sandboxes = nil
	s.mu.Unlock()
	s.lives.Wait()
}

// add makes a sandbox with open, if there is room for one more.
func (s *Server) add(open func() (*sandbox, error)) (*sandbox, error) {
	if err := s.takePlace(); err != nil {
		return nil, err
	}
	box, err := open()
	if err != nil {
		s.leavePlace()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sandboxes == nil {
		box.end()
	} else {
		s.sandboxes[box.id] = box
	}
	go func() {
		box.live()
		s.mu.Lock()
		delete(s.sandboxes, box.id)
		s.mu.Unlock()
		s.leavePlace()
		close(box.gone)
	}()
	return box, nil
}

func (s *Server) takePlace() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.sandboxes == nil:
		return errDraining
	case s.count >= s.options.Count:
		return tooMany("this server has its %d sandboxes: kill one, or wait for one to time out", s.options.Count)
	}
	s.count++
	s.lives.Add(1)
	return nil
}

func (s *Server) leavePlace() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count--
	s.lives.Done()
}

// find returns nil unless the sandbox is running.
func (s *Server) find(id string) *sandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	if box := s.sandboxes[id]; box != nil && !box.hasEnded() {
		return box
	}
	return nil
}

func (s *Server) running() []*sandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(s.sandboxes)), (*sandbox).hasEnded)
}
