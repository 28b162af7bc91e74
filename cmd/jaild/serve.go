package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/internal/egress"
	"github.com/jail/jail/internal/engine"
	"github.com/jail/jail/internal/service"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/internal/version"
)

// serviceFlags holds what the flags of serve and worker say.
type serviceFlags struct {
	service.Options
	maxTime, drain time.Duration
	maxPids        int
	tokenFile      string
	level          slog.Level
}

func serveCommand() *cli.Command {
	f := new(serviceFlags)
	return &cli.Command{
		Name:        "serve",
		Usage:       "answer the native API and Judge0's over HTTP",
		Description: "Without --nats it needs no other server, and keeps its queue in --data.",
		Flags:       slices.Concat(f.commonFlags("127.0.0.1:2358"), f.serverFlags()),
		Action: func(*cli.Context) (err error) {
			switch {
			case f.NATS != "" && f.Data != "":
				return errors.New("give --data or --nats, not both: with --nats the data is that server's")
			case f.NATS == "" && (f.NoWorker || f.Queue.Replicas > 1 || f.NATSCredentials != ""):
				return errors.New("--no-worker, --replicas and --nats-credentials need --nats")
			case f.NATS == "" && f.Data == "":
				if f.Data, err = defaultDataFolder(); err != nil {
					return fmt.Errorf("%w: name a folder with --data", err)
				}
			}
			return f.start(service.Serve)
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
			return f.start(service.Work)
		},
	}
}

// The categories of flags.
const (
	httpFlags  = "HTTP"
	limitFlags = "What a request may ask"
	queueFlags = "Queue"
	hostFlags  = "This machine"
)

func (f *serviceFlags) commonFlags(address string) []cli.Flag {
	most, config := &f.Rules.Max, &f.Engine.Config
	return []cli.Flag{
		&cli.StringFlag{Category: httpFlags, Name: "listen", Usage: "the `ADDRESS` to answer on", Value: address, Destination: &f.Listen},
		&cli.StringFlag{Category: httpFlags, Name: "token-file", Usage: "read the token that clients must send from `FILE` (default: $JAILD_TOKEN)", Destination: &f.tokenFile},
		bounded(httpFlags, "client-timeout", "`TIME` for a client to send a request or take an answer", &f.ClientTimeout, units.Duration, "30s", "10ms"),

		bounded(limitFlags, "max-timeout", "the most wall or CPU `TIME`", &f.maxTime, units.Duration, "60s", "10ms"),
		bounded(limitFlags, "max-memory", "the largest `SIZE` of memory or stack", &most.MemoryBytes, units.Size, "512m", "1m"),
		bounded(limitFlags, "max-output", "the largest `SIZE` of each output stream", &most.OutputBytes, units.Size, "4m", "1k"),
		bounded(limitFlags, "max-pids", "the highest `COUNT` of processes and threads", &f.maxPids, units.Count, "128", "1"),
		bounded(limitFlags, "max-tests", "the highest `COUNT` of tests to judge", &f.Rules.MaxTests, units.Count, "200", "1"),
		repeated(limitFlags, "allow-host", "let programs that ask for the network reach `HOST[:PORT]`", func(host string) error {
			f.Rules.AllowHosts = append(f.Rules.AllowHosts, host)
			_, err := egress.ParseGrants([]string{host})
			return err
		}),
		repeated(limitFlags, "allow-callback", "let callback_url name `HOST[:PORT]`", func(host string) error {
			grants, err := egress.ParseGrants([]string{host})
			f.Rules.Callbacks = append(f.Rules.Callbacks, grants...)
			return err
		}),

		&cli.StringFlag{Category: queueFlags, Name: "nats", Usage: "the `URL` of a NATS server with JetStream", EnvVars: []string{"JAILD_NATS"}, Destination: &f.NATS},
		&cli.StringFlag{Category: queueFlags, Name: "nats-credentials", Usage: "a NATS credentials `FILE`", Destination: &f.NATSCredentials},

		bounded(hostFlags, "concurrency", "the `COUNT` of jobs that run at once", &f.Engine.Concurrency, units.Count, fmt.Sprint(runtime.GOMAXPROCS(0)), "1"),
		repeated(hostFlags, "lang", "offer the language `NAME` (default: all that are installed)", func(name string) error {
			f.Engine.Languages = append(f.Engine.Languages, name)
			return nil
		}),
		bounded(hostFlags, "compile-timeout", "a compiler's wall `TIME` (default: its language's)", &f.Engine.CompileLimits.WallTime, units.Duration, "", "10ms"),
		bounded(hostFlags, "compile-memory", "the `SIZE` of a compiler's memory (default: its language's)", &f.Engine.CompileLimits.Memory, units.Size, "", "1m"),
		bounded(hostFlags, "disk", "the `SIZE` of a program's working folder", &config.Disk, units.Size, "64m", "1m"),
		bounded(hostFlags, "drain", "the `TIME` that jobs get to finish after SIGTERM", &f.drain, units.Duration, "60s", "10ms"),
		&cli.StringFlag{Category: hostFlags, Name: "cgroup-parent", Usage: "the cgroup `PATH` that leaves are made in (default: $JAIL_CGROUP_PARENT, or jaild's own)", Destination: &config.CgroupParent},
		&cli.BoolFlag{Category: hostFlags, Name: "best-effort", Usage: "run although a limit cannot be enforced", Destination: &config.BestEffort, DisableDefaultText: true},
		repeated(hostFlags, "log-level", "log from `LEVEL` debug, info, warn or error (default: info)", func(text string) error {
			return f.level.UnmarshalText([]byte(text))
		}),
	}
}

func (f *serviceFlags) serverFlags() []cli.Flag {
	return []cli.Flag{
		bounded(httpFlags, "max-body", "the largest `SIZE` of a request", &f.MaxBody, units.Size, "8m", "1k"),
		&cli.StringFlag{Category: queueFlags, Name: "data", Usage: "keep the queue in `DIR` (default: ~/.local/state/jaild)", Destination: &f.Data},
		bounded(queueFlags, "queue", "the highest `COUNT` of jobs in the queue", &f.Queue.Length, units.Count, "100", "1"),
		bounded(queueFlags, "keep", "the `TIME` after which a job and its result expire", &f.Queue.Keep, units.Duration, "24h", "1s"),
		bounded(queueFlags, "storage", "the `SIZE` of all stored jobs and results", &f.Queue.Storage, units.Size, "2g", "1m"),
		bounded(queueFlags, "replicas", "the `COUNT` of copies in a NATS cluster", &f.Queue.Replicas, units.Count, "1", "1"),
		&cli.BoolFlag{Category: queueFlags, Name: "no-worker", Usage: "leave every job to the workers", Destination: &f.NoWorker, DisableDefaultText: true},
	}
}

// An eachUse is called for each use of a flag.
type eachUse func(string) error

func (set eachUse) Set(text string) error { return set(text) }
func (eachUse) String() string            { return "" }

func repeated(category, name, usage string, set eachUse) cli.Flag {
	return &cli.GenericFlag{Category: category, Name: name, Usage: usage, Value: set}
}

// bounded is a quantity that cannot be "unlimited". An empty default leaves it zero.
func bounded[T ~int | ~int64](category, name, usage string, to *T, parse func(string) (T, error), usual, least string) cli.Flag {
	if usual != "" {
		*to, _ = parse(usual)
		usage += " (default: " + usual + ")"
	}
	return repeated(category, name, usage, func(text string) (err error) {
		floor, _ := parse(least)
		if *to, err = parse(text); err == nil && *to < floor {
			err = fmt.Errorf("it must be a limit of at least %s", least)
		}
		return err
	})
}

func defaultDataFolder() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "jaild"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local/state/jaild"), err
}

// readToken refuses one that is set but empty, which is a secret that went missing.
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

func (f *serviceFlags) start(run func(stop, abort context.Context, options service.Options) error) (err error) {
	if f.Token, err = readToken(f.tokenFile); err != nil {
		return err
	}
	most := f.Rules.Max
	f.Rules.Max = engine.Limits{
		WallTimeMS: f.maxTime.Milliseconds(), CPUTimeMS: f.maxTime.Milliseconds(), Pids: int64(f.maxPids),
		MemoryBytes: most.MemoryBytes, StackBytes: most.MemoryBytes, OutputBytes: most.OutputBytes,
	}
	f.Version = version.String()
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: f.level})))

	stop, stopNow := context.WithCancel(context.Background())
	abort, abortNow := context.WithCancel(context.Background())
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
	}()
	return run(stop, abort, f.Options)
}
