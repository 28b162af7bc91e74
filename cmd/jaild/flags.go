package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/jaild/internal/e2b"
	"github.com/jail/jail/cmd/jaild/internal/httpapi"
	"github.com/jail/jail/internal/sandbox/egress"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
)

// serviceFlags holds what the flags of serve and worker say.
type serviceFlags struct {
	httpapi.Options
	maxTimeout, drain time.Duration
	maxPids           int
	tokenFile         string
	level             slog.Level
}

// The categories of flags.
const (
	httpFlags    = "HTTP"
	requestFlags = "What a request may ask"
	queueFlags   = "Queue"
	hostFlags    = "This machine"
)

func (f *serviceFlags) commonFlags(address string) []cli.Flag {
	f.Engine.Concurrency = runtime.GOMAXPROCS(0)
	f.Listen, f.NATS = address, os.Getenv("JAILD_NATS")
	rules, config := &f.Engine.Rules, &f.Engine.Config
	return append(compilerFlags(hostFlags, &f.Engine.CompileLimits),
		flags.Value(httpFlags, "listen", "the `ADDRESS` to answer on (default: "+cmp.Or(address, "none")+")", flags.Text(&f.Listen)),
		flags.Value(httpFlags, "token-file", "read the token that clients must send from `FILE` (default: $JAILD_TOKEN)", flags.Text(&f.tokenFile)),
		limitFlag(httpFlags, "client-timeout", "`TIME` for a client to send a request or take an answer", &f.ClientTimeout, units.Duration, "30s", "10ms"),

		limitFlag(requestFlags, "max-timeout", "the most wall or CPU `TIME`", &f.maxTimeout, units.Duration, "60s", "10ms"),
		limitFlag(requestFlags, "max-job-time", "the most `TIME` for all the runs of a job (default: 10m, or ten times --max-timeout if that is more)", &f.MaxJobTime, units.Duration, "", "10ms"),
		limitFlag(requestFlags, "max-memory", "the largest `SIZE` of memory or stack", &rules.Max.MemoryBytes, units.Size, "512m", "1m"),
		limitFlag(requestFlags, "max-output", "the largest `SIZE` of each output stream", &rules.Max.OutputBytes, units.Size, "4m", "1k"),
		limitFlag(requestFlags, "max-pids", "the highest `COUNT` of processes and threads", &f.maxPids, units.Count, "128", "1"),
		limitFlag(requestFlags, "max-tests", "the highest `COUNT` of tests to judge", &rules.MaxTests, units.Count, "200", "1"),
		flags.Value(requestFlags, "allow-host", "let programs that ask for the network reach `HOST[:PORT]`", func(host string) error {
			rules.AllowHosts = append(rules.AllowHosts, host)
			_, err := egress.ParseGrants([]string{host})
			return err
		}),
		flags.Value(requestFlags, "net", "`MODE` relay, for clients that ignore the proxy of --allow-host, or none (default: none)", func(mode string) error {
			if mode != "none" && mode != "relay" {
				return errors.New("write none or relay")
			}
			rules.Relay = mode == "relay"
			return nil
		}),
		flags.Value(requestFlags, "allow-callback", "let callback_url name `HOST[:PORT]`", func(host string) error {
			grants, err := egress.ParseGrants([]string{host})
			rules.CallbackHosts = append(rules.CallbackHosts, grants...)
			return err
		}),

		flags.Value(queueFlags, "nats", "the `URL` of a NATS server with JetStream (default: $JAILD_NATS)", flags.Text(&f.NATS)),
		flags.Value(queueFlags, "nats-credentials", "a NATS credentials `FILE`", flags.Text(&f.NATSCredentials)),

		limitFlag(hostFlags, "concurrency", "the `COUNT` of jobs that run at once (default: the number of CPUs)", &f.Engine.Concurrency, units.Count, "", "1"),
		limitFlag(hostFlags, "max-cpu-wait", "the most `TIME` that a run may wait for a CPU (default: ten times its wall time and a minute)", &rules.MaxCPUWait, units.Duration, "", "10ms"),
		flags.Value(hostFlags, "lang", "offer the language `NAME`; repeatable (default: the built-in ones that are installed)", flags.Append(&f.Engine.Languages.Only)),
		flags.Value(hostFlags, "add-lang", "offer the language `NAME` beside the others; repeatable", flags.Append(&f.Engine.Languages.Added)),
		flags.Image(hostFlags, &config.Image),
		limitFlag(hostFlags, "disk", "the `SIZE` of a program's working directory", &config.Disk, units.Size, "64m", "1m"),
		limitFlag(hostFlags, "drain", "the `TIME` that jobs get to finish after SIGTERM", &f.drain, units.Duration, "60s", "10ms"),
		flags.Value(hostFlags, "problem-dir", "unpack stored problems in `DIR` (default: ~/.cache/jaild/problems)", flags.Text(&f.Engine.Problems.Dir)),
		limitFlag(hostFlags, "problem-cache", "the most `SIZE` that this process keeps in --problem-dir", &f.Engine.Problems.CacheSize, units.Size, "8g", "1m"),
		flags.Value(hostFlags, "preload", "have waiting plugin interpreters load `LANGUAGE=MODULE`; repeatable", f.addPreload),
		flags.CacheSolutions(hostFlags, &f.Engine.CacheSolutions),
		flags.CgroupParent(hostFlags, &config.CgroupParent),
		flags.Switch(hostFlags, "best-effort", "run although a limit cannot be enforced", &config.BestEffort),
		flags.Value(hostFlags, "log-level", "log from `LEVEL` debug, info, warn or error (default: info)", func(text string) error {
			return f.level.UnmarshalText([]byte(text))
		}),
	)
}

func compilerFlags(category string, limits *nsjail.Limits) []cli.Flag {
	return []cli.Flag{
		limitFlag(category, "compile-timeout", "a compiler's wall `TIME` (default: its language's)", &limits.WallTime, units.Duration, "", "10ms"),
		limitFlag(category, "compile-memory", "the `SIZE` of a compiler's memory (default: its language's)", &limits.Memory, units.Size, "", "1m"),
	}
}

func (f *serviceFlags) serverFlags() []cli.Flag {
	return []cli.Flag{
		limitFlag(httpFlags, "max-body", "the largest `SIZE` of a request", &f.MaxBody, units.Size, "8m", "1k"),
		limitFlag(httpFlags, "max-problem", "the largest `SIZE` of a problem's zip", &f.MaxProblem, units.Size, "2g", "1k"),
		flags.Value(httpFlags, "allow-origin", "let web pages of `ORIGIN` use the service, or with a token * for all; repeatable", func(text string) error {
			origin, err := httpapi.ParseOrigin(text)
			f.Origins = append(f.Origins, origin)
			return err
		}),
		flags.Value(queueFlags, "data", "keep the queue in `DIR` (default: ~/.local/state/jaild)", flags.Text(&f.Data)),
		limitFlag(queueFlags, "queue", "the highest `COUNT` of jobs in the queue", &f.Queue.Length, units.Count, "100", "1"),
		limitFlag(queueFlags, "keep", "the `TIME` after which a job and its result expire", &f.Queue.Keep, units.Duration, "24h", "1s"),
		limitFlag(queueFlags, "storage", "the `SIZE` of all stored jobs and results", &f.Queue.Storage, units.Size, "2g", "1m"),
		limitFlag(queueFlags, "problem-storage", "the `SIZE` of all stored problems", &f.Queue.ProblemStorage, units.Size, "8g", "1m"),
		flags.Switch(queueFlags, "evict", "when the storage is full, remove the oldest results instead of refusing new jobs", &f.Queue.Evict),
		flags.Switch(requestFlags, "allow-submission-delete", "let Judge0's clients delete a submission that has ended", &f.Engine.Rules.DeleteSubmissions),
		limitFlag(queueFlags, "replicas", "the `COUNT` of copies in a NATS cluster", &f.Queue.Replicas, units.Count, "1", "1"),
		flags.Switch(queueFlags, "no-worker", "leave every job to the workers", &f.NoWorker),
	}
}

func (f *serviceFlags) workspaceFlags() []cli.Flag {
	const category = "Workspaces, for E2B's SDKs"
	o := &f.Workspaces
	offer := func(template func(name, source string) e2b.Template) func(string) error {
		return func(text string) error {
			name, source, _ := strings.Cut(text, "=")
			if name == "" || source == "" {
				return errors.New("write the template's name, then = and what it is")
			}
			o.Templates = append(o.Templates, template(name, source))
			return nil
		}
	}
	return []cli.Flag{
		limitFlag(category, "workspaces", "the highest `COUNT` of workspaces at once (default: none)", &o.Count, units.Count, "", "1"),
		limitFlag(category, "workspace-memory", "the `SIZE` of each one's memory (default: --max-memory)", &o.Limits.Memory, units.Size, "", "8m"),
		limitFlag(category, "workspace-timeout", "the most `TIME` for a command or a cell (default: --max-timeout if that is given)", &o.Timeout, units.Duration, "", "10ms"),
		limitFlag(category, "workspace-output", "the largest `SIZE` of each of their output streams (default: --max-output if that is given)", &o.MaxOutput, units.Size, "", "1k"),
		limitFlag(category, "max-ttl", "the most `TIME` to live that a client may set", &o.MaxTTL, units.Duration, "1h", "1s"),
		flags.Value(category, "workspace-domain", "give their ports host names beneath `DOMAIN[:PORT]` (default: the request's host)", flags.Text(&o.Domain)),
		flags.Value(category, "template", "offer a profile as a template: `NAME=PROFILE`; repeatable", offer(func(name, profile string) e2b.Template {
			return e2b.Template{Name: name, Profile: profile}
		})),
		flags.Value(category, "template-image", "offer an image as a template: `NAME=IMAGE`; repeatable", offer(func(name, image string) e2b.Template {
			return e2b.Template{Name: name, Image: image}
		})),
	}
}

// limitFlag makes a flag for a quantity that has a minimum and cannot be "unlimited".
// It stores the default in *to at once, unless that is empty.
func limitFlag[T ~int | ~int64](category, name, usage string, to *T, parse func(string) (T, error), byDefault, least string) cli.Flag {
	if byDefault != "" {
		*to, _ = parse(byDefault)
		usage += " (default: " + byDefault + ")"
	}
	return flags.Value(category, name, usage, func(text string) error {
		value, err := parse(text)
		if err != nil {
			return err
		}
		if floor, _ := parse(least); value < floor {
			return fmt.Errorf("it must be a limit of at least %s", least)
		}
		*to = value
		return nil
	})
}
