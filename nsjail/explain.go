package nsjail

import (
	"time"

	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/explain"
)

// A Denial is one thing that the sandbox denied and that would have worked outside.
// The program chooses what it tries, so read a Denial before you grant it.
type Denial struct {
	// Kind is forbidden_syscall, task_limit, full, noexec, connection, read_only,
	// missing or refused_syscall.
	Kind string `json:"kind"`
	// Subject is the call, the limit, the host or the path in the sandbox. It is never empty.
	Subject string `json:"subject"`
	// Text is a sentence for a person, with no control characters. It is never empty.
	Text string `json:"text"`
	// Likely is false for what programs usually do without, and for a path that is
	// too sensitive to propose.
	Likely bool `json:"likely"`
	// Flags are the arguments of `jail run` that would grant it, as pairs of a flag and
	// its value. Several denials may share them. Nil means that none is proposed.
	Flags []string `json:"flags,omitempty"`
}

func (inst *instance) explained(limits Limits) explain.Sandbox {
	return explain.Sandbox{
		Plan: inst.plan, Box: inst.boxDir, Memory: limits.Memory,
		HostNetwork: inst.HostNetwork, AllowHosts: inst.AllowHosts, Relay: inst.Relay, Relays: inst.relays,
	}
}

// glanceAtFailure looks for a cause that is cheap to see, if the program has failed and
// the caller has asked. The init must still be alive, since the mounts go with it.
func (p *Process) glanceAtFailure(done *wire.Done) {
	if r := &p.result; p.watcher == nil && r.ExitCode != 0 {
		failure := explain.Failure{ExitCode: r.ExitCode, Started: time.Now().Add(-p.elapsed()), PeakMemory: r.PeakMemory, MaxRSS: done.MaxRSS}
		failure.ProxyUnused = p.proxy != nil && !p.proxy.Used() && len(p.instance.hosts.Relays(nil)) > 0
		explain.Glance(p.ctx, p.instance.explained(p.cmd.limits), failure)
	}
}

// listDenials fills in Result.Explain.
func (p *Process) listDenials() {
	if p.watcher == nil {
		return
	}
	p.stopProxy()
	end := explain.Ending{RefusedHosts: p.result.RefusedHosts, Failed: p.result.ExitCode != 0}
	if p.result.PidsLimitHit {
		end.TaskLimit = p.cmd.limits.Pids
	}
	for _, d := range p.watcher.Denials(end) {
		p.result.Explain = append(p.result.Explain, Denial(d))
	}
}
