package queue

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// diskReserve is the free space below which nothing is stored. NATS needs some to
// remove what has expired, and to open its files.
const diskReserve = 1 << 20

var errDiskShort = fmt.Errorf("%w: its disk has too little free space", ErrFull)

// An embeddedServer is a NATS server within this process. After one failed write NATS
// takes no more, so the server is replaced when its disk works again.
type embeddedServer struct {
	dir     string
	lock    *os.File
	current atomic.Pointer[server.Server]
}

// Embed runs a NATS server within this process until Close. It opens no
// port, and keeps its files in dir.
func Embed(dir string) (q *Queue, err error) {
	lock, err := lockDir(dir)
	if err != nil {
		return nil, err
	}
	e := &embeddedServer{dir: dir, lock: lock}
	defer func() {
		if err != nil {
			e.close()
		}
	}()
	if err := e.checkDisk(0); err != nil {
		return nil, explain(err)
	}
	if err := checkDirFormat(dir); err != nil {
		return nil, err
	}
	if err := e.start(); err != nil {
		return nil, err
	}
	q, err = connect("", nats.InProcessServer(e))
	if err != nil {
		return nil, err
	}
	q.embedded = e
	return q, nil
}

// InProcessConn lets the client reconnect to whichever server is the current one.
func (e *embeddedServer) InProcessConn() (net.Conn, error) { return e.current.Load().InProcessConn() }

func (e *embeddedServer) streamDir(name string) string {
	return filepath.Join(e.dir, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams", name)
}

func (e *embeddedServer) start() error {
	if err := e.removeRebuildable(); err != nil {
		return fmt.Errorf("open the store in %s: %w", e.dir, err)
	}
	next, err := server.NewServer(&server.Options{
		ServerName: "jaild", DontListen: true, NoSigs: true, JetStream: true, StoreDir: e.dir,
		JetStreamMaxStore: math.MaxInt64 / 2, // Settings.Storage is the bound
	})
	if err != nil {
		return err
	}
	var log natsLog
	next.SetLogger(&log, false, false)
	blocks := e.statBlocks()
	next.Start()
	e.current.Store(next)
	if fatal := log.fatal.Load(); fatal != nil {
		return fmt.Errorf("open the store in %s: %s", e.dir, *fatal)
	} else if !next.ReadyForConnections(time.Minute) {
		return fmt.Errorf("the store in %s did not open", e.dir)
	}
	// NATS cuts a damaged file back to its last whole message, and does not say which.
	for name, now := range e.statBlocks() {
		if before := blocks[name]; os.SameFile(before, now) && now.Size() < before.Size() {
			slog.Warn("the end of a damaged file is lost: send again the jobs that are not found, or restore the data from a backup", "file", name)
		}
	}
	return e.checkStreamsOpened()
}

// statBlocks describes the files that hold messages, by their paths.
func (e *embeddedServer) statBlocks() map[string]fs.FileInfo {
	blocks := map[string]fs.FileInfo{}
	for _, name := range allStreams {
		dir := filepath.Join(e.streamDir(name), "msgs")
		entries, _ := os.ReadDir(dir) // NATS reports a directory that it cannot read
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == ".blk" {
				blocks[filepath.Join(dir, entry.Name())] = info
			}
		}
	}
	return blocks
}

// removeRebuildable removes the files that could keep NATS from opening a stream, and
// that hold no job.
func (e *embeddedServer) removeRebuildable() error {
	// Consumers only know which jobs are with a worker. Without them, every job that
	// is left is delivered at once.
	err := os.RemoveAll(filepath.Join(e.streamDir(streamName), "obs"))
	for _, name := range allStreams {
		settings := filepath.Join(e.streamDir(name), server.JetStreamMetaFile)
		checksum := filepath.Join(e.streamDir(name), server.JetStreamMetaFileSum)
		const checksumLength = 16
		var damaged string
		switch {
		case isDamaged(settings, json.Valid):
			damaged = settings
		case isDamaged(checksum, func(text []byte) bool { return len(text) == checksumLength }):
			damaged = checksum
		default:
			continue
		}
		// A stream that is created in the same directory takes over its messages.
		slog.Warn("a damaged file is made again, and no job is lost", "file", damaged)
		err = errors.Join(err, os.RemoveAll(settings), os.RemoveAll(checksum))
	}
	return err
}

// isDamaged reports whether a file is invalid, or is missing from a directory that exists.
func isDamaged(name string, valid func([]byte) bool) bool {
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return exists(filepath.Dir(name))
	}
	return err == nil && !valid(text)
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// checkStreamsOpened fails for a stream that NATS has skipped.
func (e *embeddedServer) checkStreamsOpened() error {
	report, err := e.current.Load().Jsz(&server.JSzOptions{Accounts: true, Streams: true})
	if err != nil {
		return err
	}
	opened := map[string]bool{}
	for _, account := range report.AccountDetails {
		for _, stream := range account.Streams {
			opened[stream.Name] = true
		}
	}
	for _, name := range allStreams {
		settings := filepath.Join(e.streamDir(name), server.JetStreamMetaFile)
		if !opened[name] && exists(settings) {
			return fmt.Errorf("NATS cannot open %s, and has logged why: if %s is damaged, remove it, which loses no job; otherwise restore the directory, or move it away and lose its jobs",
				e.streamDir(name), settings)
		}
	}
	return nil
}

func (e *embeddedServer) stop() {
	if current := e.current.Load(); current != nil {
		current.Shutdown()
		current.WaitForShutdown()
	}
}

func (e *embeddedServer) close() {
	e.stop()
	e.lock.Close()
}

// checkDisk returns an outage if the disk is full, and errDiskShort if it only lacks room
// for that many more bytes. That is no outage, since all that is smaller still works.
func (e *embeddedServer) checkDisk(size int) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(e.dir, &disk); err != nil {
		return e.diskOutage(err)
	}
	free := disk.Bavail * uint64(disk.Bsize)
	switch {
	case disk.Blocks == 0: // some file systems report no size at all
	case free < diskReserve:
		return e.diskOutage(syscall.ENOSPC)
	case free < uint64(size)+diskReserve:
		return errDiskShort
	}
	return nil
}

func (e *embeddedServer) diskOutage(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return &outage{reason: "its disk is full", readable: true, cause: fmt.Errorf("free some space for %s", e.dir)}
	}
	return &outage{reason: "its disk cannot be written", readable: true, cause: fmt.Errorf("repair %s: %w", e.dir, err)}
}

// repair replaces a server that has stopped writing. It returns an outage while the disk
// is still at fault. Any other error is for good.
func (e *embeddedServer) repair() error {
	if !exists(e.lock.Name()) {
		return fmt.Errorf("the data in %s has been removed: start jaild again, with an empty queue", e.dir)
	}
	if err := e.checkDisk(0); err != nil {
		return err
	}
	cause := e.failure()
	if cause == nil {
		return nil
	}
	// The free space does not show a quota, a lack of inodes or a disk that is read-only.
	trial := filepath.Join(e.dir, "trial")
	err := os.WriteFile(trial, make([]byte, diskReserve/2), 0o600)
	_ = os.Remove(trial) // the next trial replaces it
	if err != nil {
		return e.diskOutage(err)
	}
	slog.Warn("the store has failed, and is opened again", "error", cause)
	e.stop()
	return e.start()
}

// failure returns nil while the server has its files, and none of its writes has failed.
func (e *embeddedServer) failure() error {
	report, err := e.current.Load().Jsz(nil)
	switch {
	case err != nil:
		return err
	case report.Disabled:
		return errors.New("JetStream has stopped")
	case report.Streams < len(streams): // they are about to be created
		return nil
	}
	for _, name := range streams {
		if !exists(e.streamDir(name)) {
			return fmt.Errorf("%s is gone", e.streamDir(name))
		}
	}
	for _, found := range e.current.Load().Healthz(&server.HealthzOptions{Details: true}).Errors {
		// NATS gives its check of connections one millisecond, which a busy host can miss.
		if found.Type != server.HealthzErrorConn {
			return errors.New(found.Error)
		}
	}
	return nil
}

// lockDir keeps a second server from corrupting the first's files.
func lockDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data directory: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	// Children do not inherit an fcntl lock, so none can keep it after this process crashes.
	if err := syscall.FcntlFlock(lock.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		lock.Close()
		if err == syscall.EAGAIN {
			return nil, fmt.Errorf("another jaild keeps its data in %s: choose another directory with --data", dir)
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
