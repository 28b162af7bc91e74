package queue

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// storeTimeout bounds one operation on the store, with all its attempts.
	storeTimeout = 30 * time.Second
	// attemptTimeout bounds the wait for one answer. NATS does not answer at all when a
	// request reaches no leader, or when its disk is full.
	attemptTimeout = 2 * time.Second
	attemptDelay   = 50 * time.Millisecond
)

// errUndecided means that an earlier attempt at a write may still take effect.
var errUndecided = errors.New("a write is still in progress")

// retryRead repeats a request until NATS answers it. It gives up with [ErrUnavailable]
// as soon as the monitor has found that NATS cannot be read.
func (q *Queue) retryRead(ctx context.Context, request func(context.Context) error) error {
	return q.retry(ctx, q.monitor.readError, request)
}

// retryWrite is retryRead for a write. An attempt that got no answer may have taken
// effect, so the request must be one that can be repeated.
func (q *Queue) retryWrite(ctx context.Context, request func(context.Context) error) error {
	return asErrFull(q.retry(ctx, q.monitor.writeError, request))
}

func (q *Queue) retry(ctx context.Context, knownOutage func() error, request func(context.Context) error) error {
	deadline := time.Now().Add(storeTimeout)
	for {
		if err := knownOutage(); err != nil {
			return err
		}
		err := attempt(ctx, request)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			q.monitor.wake()
			return &outage{reason: reasonNotSetUp, cause: err}
		} else if !isTransient(err) {
			return err
		}
		if ctx.Err() == nil {
			q.monitor.suspect()
		}
		if !sleep(ctx, attemptDelay) || time.Now().After(deadline) {
			return &outage{reason: reasonNoAnswer, cause: errors.Join(err, ctx.Err())}
		}
	}
}

// cleanUp removes what a failed operation has left. During an outage that waits for the
// recovery, so that the caller's error does not. If it fails, the leftovers expire.
func (q *Queue) cleanUp(remove func(context.Context) error) {
	if q.monitor.writeError() == nil && attempt(q.monitor.ctx, remove) == nil {
		return
	}
	go func() {
		if q.awaitRecovery(q.monitor.ctx) {
			_ = q.retryWrite(q.monitor.ctx, remove)
		}
	}()
}

func attempt(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return request(ctx)
}

// isTransient reports whether err is about the state of NATS, and not about the request.
func isTransient(err error) bool {
	if _, ok := errors.AsType[*jetstream.APIError](err); ok {
		return hasCode(err,
			server.JSClusterNotAvailErr, server.JSClusterNotLeaderErr, server.JSStreamOfflineErr, server.JSConsumerOfflineErr,
			server.JSNotEnabledErr, server.JSNotEnabledForAccountErr, server.JSStreamTooManyRequests,
			server.JSStreamDuplicateMessageConflict, server.JSStreamStoreFailedF,
		) && !errors.Is(asErrFull(err), ErrFull)
	}
	if _, ok := errors.AsType[net.Error](err); ok { // which context.DeadlineExceeded is too
		return true
	}
	for _, transient := range []error{
		errUndecided, nats.ErrTimeout, nats.ErrNoResponders, jetstream.ErrNoStreamResponse,
		nats.ErrReconnectBufExceeded, nats.ErrConnectionReconnecting, nats.ErrDisconnected, nats.ErrConnectionClosed,
	} {
		if errors.Is(err, transient) {
			return true
		}
	}
	return false
}

// hasCode reports whether err is an answer of JetStream's with one of the codes.
func hasCode(err error, codes ...server.ErrorIdentifier) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, server.ErrorIdentifier(api.ErrorCode))
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
