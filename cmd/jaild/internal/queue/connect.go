package queue

import (
	"errors"
	"fmt"
	"log/slog"
	neturl "net/url"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const credentialsHint = "check the password in the URL, or --nats-credentials"

// Connect connects to a NATS server, and reconnects whenever the connection is lost.
// credentials is a NATS credentials file, or empty.
func Connect(url, credentials string) (*Queue, error) {
	// A node that has stopped is left well within a lease, so that the worker keeps its jobs.
	const silentBeats = 3
	options := []nats.Option{
		nats.Timeout(attemptTimeout), nats.PingInterval(heartbeat), nats.MaxPingsOutstanding(silentBeats),
		nats.FlusherTimeout(silentBeats * heartbeat), nats.ReconnectOnFlusherError(),
	}
	if credentials != "" {
		options = append(options, nats.UserCredentials(credentials))
	}
	return connect(url, options...)
}

func connect(url string, options ...nats.Option) (*Queue, error) {
	m := newMonitor()
	conn, err := nats.Connect(url, append([]nats.Option{
		nats.Name("jaild"), nats.Timeout(lease), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(), // by default, two refusals close the connection for good
		nats.ReconnectBufSize(-1),   // a write that was reported as failed must not be sent later
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { m.disconnected(err) }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { m.disconnected(err) }),
		nats.ReconnectHandler(func(*nats.Conn) { m.wake() }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if isRefusedLogin(err) {
				m.disconnected(err)
			} else {
				slog.Warn("NATS", "error", err)
			}
		}),
	}, options...)...)
	if parse, ok := errors.AsType[*neturl.Error](err); ok {
		err = fmt.Errorf("the URL is malformed: %w", parse.Err) // leave out the URL, which may hold a password
	} else if isRefusedLogin(err) {
		err = fmt.Errorf("%w: %s", err, credentialsHint)
	}
	if err != nil {
		m.stop()
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(storeTimeout))
	return &Queue{js: js, monitor: m, evictor: new(evictor)}, err
}

func isRefusedLogin(err error) bool {
	return errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthExpired) ||
		errors.Is(err, nats.ErrAuthRevoked) || errors.Is(err, nats.ErrAccountAuthExpired)
}

// Close ends the connection, and the server if that is embedded.
func (q *Queue) Close() {
	q.monitor.stop()
	if q.Connected() {
		_ = q.js.Conn().FlushTimeout(attemptTimeout) // if an acknowledgement is lost, its job is delivered again
	}
	q.js.Conn().Close()
	if q.embedded != nil {
		q.embedded.close()
	}
}

// checkDisk fails unless that many more bytes fit on the embedded server's disk.
func (q *Queue) checkDisk(size int) error {
	if q.embedded == nil {
		return nil
	}
	return q.embedded.checkDisk(size)
}
