package queue

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	neturl "net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Connect connects to a NATS server, and reconnects whenever the connection is lost.
// credentials is a NATS credentials file, or empty.
func Connect(url, credentials string) (*Queue, error) {
	var options []nats.Option
	if credentials != "" {
		options = append(options, nats.UserCredentials(credentials))
	}
	return connect(url, options...)
}

func connect(url string, options ...nats.Option) (*Queue, error) {
	conn, err := nats.Connect(url, append(options,
		nats.Name("jaild"), nats.MaxReconnects(-1), nats.Timeout(lease), nats.PingInterval(lease),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				slog.Warn("NATS is lost", "error", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { slog.Info("NATS is back") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { slog.Warn("NATS", "error", err) }),
	)...)
	if parse, ok := errors.AsType[*neturl.Error](err); ok {
		err = fmt.Errorf("the URL is malformed: %w", parse.Err) // leave out the URL, which may hold a password
	}
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(storeTimeout))
	return &Queue{js: js, stopServer: func() {}}, err
}

// Close ends the connection, and the server if that is embedded.
func (q *Queue) Close() {
	_ = q.js.Conn().FlushTimeout(2 * time.Second) // if an acknowledgement is lost, its job is delivered again
	q.js.Conn().Close()
	q.stopServer()
}

// Embed runs a NATS server within this process until Close. It opens no
// port, and keeps its files in dir.
func Embed(dir string) (q *Queue, err error) {
	lock, err := lockDir(dir)
	if err != nil {
		return nil, err
	}
	if err := checkDirFormat(dir); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	embedded, err := server.NewServer(&server.Options{
		ServerName: "jaild", DontListen: true, NoSigs: true, JetStream: true, StoreDir: dir,
		JetStreamMaxStore: math.MaxInt64 / 2, // Settings.Storage is the bound
	})
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	var log natsLog
	embedded.SetLogger(&log, false, false)
	shutDown := func() {
		embedded.Shutdown()
		embedded.WaitForShutdown()
		lock.Close()
	}
	embedded.Start()
	if fatal := log.fatal.Load(); fatal != nil {
		err = fmt.Errorf("open the store in %s: %s", dir, *fatal)
	} else if !embedded.ReadyForConnections(time.Minute) {
		err = fmt.Errorf("the store in %s did not open", dir)
	} else {
		q, err = connect("", nats.InProcessServer(embedded))
	}
	if err != nil {
		shutDown()
		return nil, err
	}
	q.stopServer = shutDown
	return q, nil
}

// lockDir keeps a second server from corrupting the first's files.
func lockDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	// Children do not inherit an fcntl lock, so none can keep it after this process crashes.
	if err := syscall.FcntlFlock(lock.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		lock.Close()
		if err == syscall.EAGAIN {
			return nil, fmt.Errorf("another jaild keeps its data in %s: choose another folder with --data", dir)
		}
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return lock, nil
}

// natsLog passes on what goes wrong in the embedded server.
type natsLog struct{ fatal atomic.Pointer[string] }

func (*natsLog) Noticef(string, ...any) {}
func (*natsLog) Debugf(string, ...any)  {}
func (*natsLog) Tracef(string, ...any)  {}

func (*natsLog) Warnf(format string, args ...any) {
	slog.Warn("store", "message", fmt.Sprintf(format, args...))
}

func (*natsLog) Errorf(format string, args ...any) {
	slog.Error("store", "message", fmt.Sprintf(format, args...))
}

func (l *natsLog) Fatalf(format string, args ...any) {
	l.fatal.Store(new(fmt.Sprintf(format, args...)))
}
