package toolcache

import (
	"context"
	"fmt"
	"os"

	"github.com/jail/jail/internal/cachestore"
)

// With fillVariable set to onlyRequired, nothing is filled that a caller can go without.
const (
	fillVariable = "JAIL_CACHE_FILL"
	onlyRequired = "required"
)

// CheckSettings fails if a variable that concerns the cache has a value with no meaning.
func CheckSettings() error {
	if value := os.Getenv(fillVariable); value != "" && value != "all" && value != onlyRequired {
		return fmt.Errorf("%s=%.80q: it must be all or %s", fillVariable, value, onlyRequired)
	}
	_, err := cachestore.Limit()
	return err
}

type messagesKey struct{}

// WithMessages returns a context under which say is told why a call takes long, as when
// it fills a cache. Several goroutines may call say at once.
func WithMessages(ctx context.Context, say func(message string)) context.Context {
	return context.WithValue(ctx, messagesKey{}, say)
}

func tell(ctx context.Context, format string, args ...any) {
	if say, ok := ctx.Value(messagesKey{}).(func(string)); ok {
		say(fmt.Sprintf(format, args...))
	}
}
