package engine

// This file judges a solution to a stored problem.

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/jail/jail/cmd/jaild/internal/problemcache"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/judge"
)

// checkWithProblem is [Judge.Check] for a request that names a problem.
func (r *Judge) checkWithProblem(rules Rules, languages Languages) error {
	if r.Tests != nil || r.Tolerance != 0 || r.Checker != nil || r.Interactor != nil {
		return Invalid("a stored problem has its own tests, tolerance, checker and interactor: give problem or those, not both")
	}
	_, errSource := r.Source.convert(languages)
	_, errLimits := rules.Resolve(r.Limits, Limits{})
	return cmp.Or(CheckProblemID(r.Problem), errSource, errLimits)
}

// Prepare finds the present version of the request's problem, if it names one. It has to
// come before Footprint and Run.
func (r *Judge) Prepare(ctx context.Context, e *Engine) (err error) {
	if r.Problem != "" {
		r.stored, err = e.options.Problems.Store.Find(ctx, r.Problem)
	}
	return err
}

// checkProblemLimits refuses limits over a ceiling. Lowering them would change verdicts.
func (rules Rules) checkProblemLimits(l Limits) error {
	const over = "the problem's %s limit is %s, and the service allows %s (%s)"
	switch most := rules.Max; {
	case l.CPUTimeMS > most.CPUTimeMS:
		return Invalidf("the problem's time limit is %d ms, and the service allows %d (--max-timeout)", l.CPUTimeMS, most.CPUTimeMS)
	case l.MemoryBytes > most.MemoryBytes:
		return Invalidf(over, "memory", units.FormatSize(l.MemoryBytes), units.FormatSize(most.MemoryBytes), "--max-memory")
	case l.OutputBytes > most.OutputBytes:
		return Invalidf(over, "output", units.FormatSize(l.OutputBytes), units.FormatSize(most.OutputBytes), "--max-output")
	}
	_, err := rules.Resolve(l, Limits{})
	return err
}

// withTimeFactor multiplies the times. A factor of zero changes nothing.
func (l Limits) withTimeFactor(factor float64) Limits {
	if factor != 0 {
		l.CPUTimeMS = int64(math.Ceil(float64(l.CPUTimeMS) * factor))
		l.TimeoutMS = int64(math.Ceil(float64(l.TimeoutMS) * factor))
	}
	return l
}

// ProblemLimits returns what a solution in that language runs under. Those that a request
// has asked for take the place of the problem's.
func (rules Rules) ProblemLimits(p Problem, language Language, asked Limits) (Limits, error) {
	factors := p.Settings.TimeFactors
	own := p.Limits.withTimeFactor(cmp.Or(factors[language.Name], factors[language.family]))
	limits := Limits{
		TimeoutMS: cmp.Or(asked.TimeoutMS, own.TimeoutMS), CPUTimeMS: cmp.Or(asked.CPUTimeMS, own.CPUTimeMS),
		MemoryBytes: cmp.Or(asked.MemoryBytes, own.MemoryBytes), StackBytes: cmp.Or(asked.StackBytes, own.StackBytes),
		OutputBytes: cmp.Or(asked.OutputBytes, own.OutputBytes), Pids: cmp.Or(asked.Pids, own.Pids),
	}
	if err := rules.checkProblemLimits(limits); err != nil {
		return limits, err
	}
	usual := Limits{OutputBytes: rules.Max.OutputBytes, Pids: executeDefaults.Pids}
	return rules.Resolve(limits, usual.withWallTimeFor(limits.CPUTimeMS))
}

func (r *Judge) limitsWithProblem(e *Engine) (Limits, error) {
	language, _ := e.languages.Find(r.Language) // a run refuses one that is unknown
	return e.Rules().ProblemLimits(r.stored, language, r.Limits)
}

// runWithProblem judges by one version of the problem. If that is replaced before this
// machine has all of it, the next one takes its place.
func (r *Judge) runWithProblem(ctx context.Context, e *Engine) (judge.Result, error) {
	for {
		result, err := r.runWithVersion(ctx, e)
		if !errors.Is(err, ErrGone) && !errors.Is(err, problemcache.ErrDamaged) {
			return result, err
		}
		tried := r.stored.Zip
		if err := r.Prepare(ctx, e); err != nil {
			return result, err
		} else if r.stored.Zip == tried {
			return result, Invalidf("the stored zip of the problem %q is damaged: upload it again", r.Problem)
		}
	}
}

func (r *Judge) runWithVersion(ctx context.Context, e *Engine) (result judge.Result, _ error) {
	source, errSource := r.Source.convert(e.languages)
	limits, errLimits := r.limitsWithProblem(e)
	if err := cmp.Or(errSource, errLimits); err != nil {
		return result, err
	}
	err := e.useProblem(ctx, r.stored.Zip, r.stored.Settings, func(p loadedProblem) error {
		p.options.Limits, p.options.FailFast, p.options.Progress = e.Rules().Sandbox(limits), r.FailFast, r.Progress
		// The checker is compiled already, unless this is its first use on this machine.
		p.options.CompileInTurn = true
		j, err := e.newJudge(ctx, p)
		if err != nil {
			return err
		}
		result, err = j.Run(ctx, r.Entry, source)
		return errors.Join(err, j.Close())
	})
	return result, err
}
