package httpapi

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/queue"
)

// A languageCache keeps the workers' languages between requests, and while NATS
// cannot be reached.
type languageCache struct {
	sync.Mutex
	languages engine.Languages
	askedAt   time.Time
	answered  bool // NATS answered when it was last asked
}

// languages returns those that a request may name: this machine's, or with a shared
// queue those of any worker. It fails if it knows none and NATS cannot tell, since a
// client would otherwise hear that its language does not exist.
func (s *service) languages(ctx context.Context) (engine.Languages, error) {
	if !s.sharesQueue() {
		return s.engine.Languages(), nil
	}
	const maxAge = 250 * time.Millisecond
	cache := &s.workerLanguages
	cache.Lock()
	defer cache.Unlock()
	if time.Since(cache.askedAt) > maxAge && s.queue.Connected() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), briefWait)
		defer cancel()
		all, err := queue.Languages[engine.Language](ctx, s.queue)
		if err != nil {
			slog.Warn("cannot list the workers' languages", "error", err)
		} else {
			slices.SortFunc(all, func(a, b engine.Language) int { return strings.Compare(a.Name, b.Name) })
			cache.languages = all
		}
		cache.askedAt, cache.answered = time.Now(), err == nil
	}
	if len(cache.languages) == 0 && (!cache.answered || !s.queue.Connected()) {
		return nil, errNoQueue
	}
	return cache.languages, nil
}
