package httpapi

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/jail/jail/cmd/jaild/internal/queue"
)

// guardAndHandle calls a route's handler if the request may be served.
func (c *requestContext) guardAndHandle(route route) error {
	if answered, err := c.guardOrigin(); answered || err != nil {
		return err
	}
	if route.pattern != healthRoute && !c.hasToken() {
		c.w.Header().Set("WWW-Authenticate", "Bearer")
		return &httpError{http.StatusUnauthorized, "send the token as `Authorization: Bearer TOKEN` or `X-Auth-Token: TOKEN`"}
	}
	if c.r.Method == http.MethodPost {
		defer c.releasePostSlot()
		// A POST with a body takes its slot once that has arrived, so that a stalled
		// upload holds none. Looking first makes a refusal cheap.
		if len(c.postSlots) == cap(c.postSlots) {
			return queue.ErrFull
		} else if c.r.ContentLength == 0 {
			if err := c.takePostSlot(); err != nil {
				return err
			}
		}
	}
	return route.handle(c)
}

// guardOrigin refuses the web pages that may not use the service, and answers a preflight.
func (c *requestContext) guardOrigin() (answered bool, err error) {
	originAllowed := c.shareWithOrigin()
	if isPreflight(c.r) {
		if !originAllowed {
			return false, errForeignOrigin
		}
		c.answerPreflight()
		return true, nil
	}
	// A page cannot send a token that it does not know, so with one, a proxy may pass on
	// any Host and Origin.
	if c.options.Token == "" && !originAllowed {
		return false, checkOrigin(c.r)
	}
	return false, nil
}

func (c *requestContext) takePostSlot() error {
	if c.r.Method != http.MethodPost || c.hasPostSlot {
		return nil
	}
	select {
	case c.postSlots <- struct{}{}:
		c.hasPostSlot = true
		return nil
	default:
		return queue.ErrFull
	}
}

func (c *requestContext) releasePostSlot() {
	if c.hasPostSlot {
		<-c.postSlots
	}
}

func (c *requestContext) hasToken() bool {
	if c.options.Token == "" {
		return true
	}
	scheme, bearer, _ := strings.Cut(c.r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		bearer = ""
	}
	return c.isToken(cmp.Or(c.r.Header.Get("X-Auth-Token"), bearer))
}

func (c *requestContext) isToken(text string) bool {
	// Comparing digests keeps the time taken from revealing the token's length.
	given := sha256.Sum256([]byte(text))
	wanted := sha256.Sum256([]byte(c.options.Token))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}
