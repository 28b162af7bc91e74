package nsjail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/egress"
)

const defaultTTL = 10 * time.Minute

// WorkspaceOptions say how much a [Workspace] may use, and what it starts with.
type WorkspaceOptions struct {
	// Limits bounds all the commands together in Memory, CPUs, CPUSet, Pids and CPUTime,
	// at which the workspace expires. WallTime is the default of [Command.Timeout]. Output
	// is for each stream of a command, and zero means no limit. CPUWait has no effect.
	Limits Limits
	// TTL is the time to live, after which the workspace closes itself. Zero means
	// 10 minutes. It cannot be Unlimited.
	TTL time.Duration
	// Snapshot is read for what [Workspace.Snapshot] has written. Nil starts with no files.
	// If the start is canceled or the workspace expires, one Read may still be under way.
	Snapshot io.Reader
	// In is copied into /box after that, as [Cmd.In] is. Nil is nothing.
	In []File
}

// A Workspace is a sandbox that stays alive. Many commands run in it at once, and share
// its files, processes, loopback and limits. They are protected from nothing that the others
// do. It is safe for concurrent use.
type Workspace struct {
	inst       *instance
	limits     Limits
	unenforced []string
	started    int64 // as wire.Now counts
	proxy      *egress.Proxy

	ctx       context.Context // ends when the init has gone
	cancel    context.CancelFunc
	users     sync.RWMutex   // held for reading by whoever uses inst
	comparing chan struct{}  // full while the overlays are read or replaced
	running   sync.WaitGroup // the goroutines that read output
	turn      chan struct{}  // full while a request to the init is under way
	requests  chan request
	woken     chan struct{} // tells the monitor that a command has started
	done      chan struct{}
	closeErr  error

	helperKilled atomic.Int64 // when a file method within the limits last ended, as wire.Now counts
	claimedKills int64        // how many of the leaf's OOM kills are accounted for; only for the receiving goroutine

	mu        sync.Mutex
	err       error  // why it has ended, or is about to
	endStatus Status // what its commands get for that; empty for an error
	deadline  int64  // as wire.Now counts
	expires   time.Time
	jobs      []*Job            // oldest first
	endedJobs []*Job            // those of jobs that have ended, in that order
	outputs   map[*os.File]bool // those that are being read
}

// NewWorkspace starts a workspace, which the caller should Close. The context covers
// only the start. [Config.Explain] is not supported.
func NewWorkspace(ctx context.Context, config Config, options WorkspaceOptions) (*Workspace, error) {
	limits, ttl := options.Limits.WithDefaults(), cmp.Or(options.TTL, defaultTTL)
	limits.Output = cmp.Or(options.Limits.Output, Unlimited)
	in, err := checkFiles(options.In)
	if err = cmp.Or(err, limits.check(), checkTTL(ttl)); err != nil {
		return nil, err
	} else if config.Explain {
		return nil, fmt.Errorf("a workspace cannot explain what it denies: %w", errors.ErrUnsupported)
	}
	f, inst, err := (&factory{workspace: true, keepsChanges: true}).open(ctx, config, limits)
	if err != nil {
		return nil, err
	}
	w := &Workspace{
		inst: inst, limits: limits, started: wire.Now(), outputs: map[*os.File]bool{}, comparing: make(chan struct{}, 1),
		turn: make(chan struct{}, 1), requests: make(chan request, 1), woken: make(chan struct{}, 1), done: make(chan struct{}),
	}
	if err := w.connect(); err != nil {
		inst.close()
		return nil, errors.Join(err, f.close())
	}
	stop := context.AfterFunc(ctx, func() { w.end(ErrClosed, Canceled) })
	err = w.SetTTL(ttl)
	if err == nil && options.Snapshot != nil {
		err = w.restore(ctx, options.Snapshot)
	}
	if err == nil {
		err = w.use(func() error { return inst.copyIn(in) })
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func checkTTL(ttl time.Duration) error {
	if ttl <= 0 || ttl > maxTime {
		return fmt.Errorf("the time to live is %v: it must be above zero, and at most 100 years", ttl)
	}
	return nil
}

// SetTTL makes the workspace expire when ttl has passed from now, which may be sooner than before.
func (w *Workspace) SetTTL(ttl time.Duration) error {
	if err := checkTTL(ttl); err != nil {
		return err
	}
	deadline, expires := wire.Now()+int64(ttl), time.Now().Add(ttl)
	return w.inTurn(context.Background(), func() error {
		// Until it has answered, the init may exit at either deadline.
		w.mu.Lock()
		w.deadline = min(cmp.Or(w.deadline, deadline), deadline)
		w.mu.Unlock()
		return w.ask(&wire.Expire{Deadline: deadline}, nil, func(wire.Message, []int) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.deadline, w.expires = deadline, expires
		})
	})
}

// Expires returns when the time to live ends.
func (w *Workspace) Expires() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.expires
}

// Usage returns what all the commands have used, and the workspace's age as WallTime.
func (w *Workspace) Usage() (usage Usage, err error) {
	err = w.use(func() (err error) {
		usage, err = w.inst.usage()
		usage.WallTime = time.Duration(wire.Now() - w.started)
		return err
	})
	return usage, err
}

// Dial connects to a TCP port of the workspace's loopback. It gives up after three seconds
// on a server that accepts nothing. With [Config.HostNetwork] it is not supported.
func (w *Workspace) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	if w.inst.HostNetwork {
		return nil, fmt.Errorf("a workspace on the host's network has no ports of its own: %w", errors.ErrUnsupported)
	} else if err := ctx.Err(); err != nil {
		return nil, err
	}
	var conn net.Conn
	dialed := make(chan error)
	go func() {
		err := w.use(func() (err error) {
			conn, err = w.inst.sockets.dial(port)
			return err
		})
		select {
		case dialed <- err:
		case <-ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}()
	select {
	case err := <-dialed:
		if err != nil {
			return nil, fmt.Errorf("dial port %d of the workspace: %w", port, err)
		}
		return conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Done returns a channel that is closed once nothing of the workspace is left.
func (w *Workspace) Done() <-chan struct{} { return w.done }

// Err returns nil while the workspace is alive, and then [ErrClosed], [ErrExpired] or an
// [ErrBroken]. The other methods then fail with the same error.
func (w *Workspace) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// Close cancels every command and returns once nothing of the workspace is left. Its
// error is any failure to clean up. Further calls do nothing.
func (w *Workspace) Close() error {
	w.end(ErrClosed, Canceled)
	<-w.done
	return w.closeErr
}

// end kills the init, unless the workspace has ended. Its receiving goroutine does the rest.
func (w *Workspace) end(why error, status Status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return
	}
	w.err, w.endStatus = why, status
	w.inst.init.Kill()
	if w.inst.leaf != nil {
		// If this fails, the programs still die, but only in their next CPU period.
		_ = w.inst.leaf.Unthrottle()
	}
}

// use calls do while the instance stays open, unless the workspace has ended.
func (w *Workspace) use(do func() error) error {
	w.users.RLock()
	defer w.users.RUnlock()
	if err := w.Err(); err != nil {
		return err
	}
	return do()
}
