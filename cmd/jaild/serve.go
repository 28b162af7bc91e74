package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/version"
	"github.com/jail/jail/cmd/jaild/internal/httpapi"
)

// exitTimeout bounds what is left to do after the drain. Sandboxes end with this process,
// and the queue survives its end at any moment.
const exitTimeout = 15 * time.Second

func serveCommand() *cli.Command {
	f := new(serviceFlags)
	return &cli.Command{
		Name:        "serve",
		Usage:       "answer the native API, Judge0's and E2B's over HTTP",
		Description: "Without --nats it needs no other server, and keeps its queue in --data.",
		Flags:       slices.Concat(f.commonFlags("127.0.0.1:2358"), f.serverFlags(), f.workspaceFlags()),
		Action: func(c *cli.Context) (err error) {
			// The defaults of these two are made for jobs, and would end every dev server.
			if c.IsSet("max-timeout") {
				f.Workspaces.Timeout = cmp.Or(f.Workspaces.Timeout, f.maxTimeout)
			}
			if c.IsSet("max-output") {
				f.Workspaces.MaxOutput = cmp.Or(f.Workspaces.MaxOutput, f.Engine.Rules.Max.OutputBytes)
			}
			switch {
			case f.NATS != "" && f.Data != "":
				return errors.New("give --data or --nats, not both: with --nats the data is that server's")
			case f.NATS == "" && (f.NoWorker || f.Queue.Replicas > 1 || f.NATSCredentials != ""):
				return errors.New("--no-worker, --replicas and --nats-credentials need --nats")
			case f.NoWorker && f.Workspaces.Count > 0:
				return errors.New("--workspaces cannot go with --no-worker: a workspace lives in the server's own process")
			case f.Workspaces.Count == 0 && f.Workspaces.Templates != nil:
				return errors.New("a template needs --workspaces COUNT")
			case f.NATS == "" && f.Data == "":
				if f.Data, err = defaultDataDir(); err != nil {
					return fmt.Errorf("%w: name a folder with --data", err)
				}
			}
			return f.start(httpapi.Serve)
		},
	}
}

func workerCommand() *cli.Command {
	f := new(serviceFlags)
	return &cli.Command{
		Name:        "worker",
		Usage:       "run the jobs that servers queue on NATS",
		Description: "It takes only its own languages. With --listen it answers /healthz and /metrics.",
		Flags:       f.commonFlags(""),
		Action: func(*cli.Context) error {
			if f.NATS == "" {
				return errors.New("a worker needs --nats URL, the same as its `jaild serve`")
			}
			return f.start(httpapi.Work)
		},
	}
}

func defaultDataDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "jaild"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local/state/jaild"), err
}

// readToken refuses a token that is set but empty. That is a secret that went missing,
// and must not turn authentication off.
func readToken(file string) (string, error) {
	token, set := os.LookupEnv("JAILD_TOKEN")
	if file != "" {
		data, err := os.ReadFile(file)
		if err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		token, set = string(data), true
	}
	token = strings.TrimSpace(strings.TrimPrefix(token, "\ufeff"))
	if set && (token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		return "", errors.New("the token must be one word of printable ASCII: `openssl rand -hex 32` makes one")
	}
	return token, nil
}

func (f *serviceFlags) start(run func(stop, abort context.Context, options httpapi.Options) error) (err error) {
	if f.Token, err = readToken(f.tokenFile); err != nil {
		return err
	}
	most := &f.Engine.Rules.Max
	most.TimeoutMS = f.maxTimeout.Milliseconds()
	most.CPUTimeMS = most.TimeoutMS
	most.StackBytes = most.MemoryBytes
	most.Pids = int64(f.maxPids)
	workspace := &f.Workspaces.Limits
	workspace.Memory, workspace.Pids = cmp.Or(workspace.Memory, most.MemoryBytes), f.maxPids
	f.MaxJobTime = cmp.Or(f.MaxJobTime, max(10*time.Minute, 10*f.maxTimeout))
	// Without a home there is no default, which matters only once a problem is used.
	if cache, err := os.UserCacheDir(); err == nil {
		f.Engine.Problems.Dir = cmp.Or(f.Engine.Problems.Dir, filepath.Join(cache, "jaild", "problems"))
	}
	f.Version = version.String()
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: f.level})))

	// The first signal starts the drain. A second one, or the end of --drain, cuts it short.
	stop, stopNow := context.WithCancel(context.Background())
	abort, abortNow := context.WithCancel(context.Background())
	overdue := make(chan struct{})
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	go func() {
		<-signals
		stopNow()
		select {
		case <-signals:
		case <-time.After(f.drain):
		}
		abortNow()
		time.Sleep(exitTimeout)
		close(overdue)
	}()
	ended := make(chan error, 1)
	go func() { ended <- run(stop, abort, f.Options) }()
	select {
	case err := <-ended:
		return err
	case <-overdue:
		return fmt.Errorf("it did not stop within %v of the drain's end, so NATS or a disk may hang; unfinished jobs stay in the queue", exitTimeout)
	}
}
