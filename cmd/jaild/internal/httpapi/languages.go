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
}

// languages returns those that a request may name: this machine's, or with a shared
// queue those of any worker.
func (s *service) languages(ctx context.Context) engine.Languages {
	if !s.sharesQueue() {
		return s.engine.Languages()
	}
	const maxAge = 250 * time.Millisecond
	cache := &s.workerLanguages
	cache.Lock()
	defer cache.Unlock()
	if time.Since(cache.askedAt) > maxAge && s.queue.Connected() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), briefWait)
		defer cancel()
		if all, err := queue.Languages[engine.Language](ctx, s.queue); err != nil {
			slog.Warn("cannot list the workers' languages", "error", err)
		} else {
			slices.SortFunc(all, func(a, b engine.Language) int { return strings.Compare(a.Name, b.Name) })
			cache.languages = all
		}
		cache.askedAt = time.Now()
	}
	return cache.languages
}
