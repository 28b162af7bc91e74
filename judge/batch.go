package judge

import (
	"context"
	"iter"
	"sync"

	"github.com/jail/jail/runner"
)

// RunAll judges many solutions, and yields what [Judge.Run] would return for each, in the
// order of names. They share Options.Jobs: no more compilers and tests than that run at
// once, and the earlier solution goes first.
//
// open gives a name's source when its turn has come, and is called from several goroutines.
// An error, from open or from judging, concerns one solution: the result beside it has only
// the name, and the rest go on. To stop, leave the loop or end ctx.
func (j *Judge) RunAll(ctx context.Context, names []string, open func(name string) (runner.Source, error)) iter.Seq2[Result, error] {
	results := j.sideBySide(ctx, len(names), func(ctx context.Context, i int) (Result, error) {
		if ctx.Err() != nil {
			return Result{}, context.Cause(ctx)
		}
		source, err := open(names[i])
		if err != nil {
			return Result{}, err
		}
		return j.Run(ctx, names[i], source)
	})
	return func(yield func(Result, error) bool) {
		i := 0
		for result, err := range results {
			result.Solution = names[i]
			i++
			if !yield(result, err) {
				return
			}
		}
	}
}

// A turn is one solution's part in a batch. The solution's context carries it, so that
// the code which judges one solution is the same with a batch and without.
type turn struct {
	jobs  *jobQueue
	place int // in the batch's order
	// endCompiling gives back the job that the solution starts with. Only its first call counts.
	endCompiling func()
	// progress takes reports to the caller's goroutine. It is closed once result and err are set.
	progress chan Progress
	result   Result
	err      error
}

type turnKey struct{}

// turnOf returns nil for a solution that is judged alone.
func turnOf(ctx context.Context) *turn {
	t, _ := ctx.Value(turnKey{}).(*turn)
	return t
}

// takeJob waits for one of the batch's jobs, which the caller must release. A solution
// that is judged alone does not wait.
func takeJob(ctx context.Context, w work) (release func(), err error) {
	t := turnOf(ctx)
	if t == nil {
		return func() {}, nil
	}
	t.endCompiling()
	return t.jobs.take(ctx, t.place, w)
}

// checkSyntax counts as a compiler, since the solution's other tests may still be running.
func checkSyntax(ctx context.Context, program *runner.Program) error {
	release, err := takeJob(ctx, compiling)
	if err != nil {
		return err
	}
	defer release()
	return program.CheckSyntax(ctx)
}

// sideBySide calls run for the solutions 0 to count-1, and yields what each returns in
// that order. A solution counts as compiling from its start until it calls takeJob.
func (j *Judge) sideBySide(ctx context.Context, count int, run func(context.Context, int) (Result, error)) iter.Seq2[Result, error] {
	if j.options.Jobs == 1 {
		return oneByOne(ctx, count, run)
	}
	return func(yield func(Result, error) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		jobs := j.newJobQueue()
		// Each solution under way holds its program in memory, and this many keep every job busy.
		underWay := make(chan struct{}, j.options.Jobs)
		start := func(ctx context.Context, i int) (*turn, error) {
			underWay <- struct{}{}
			release, err := jobs.take(ctx, i, compiling)
			if err != nil {
				<-underWay
				return nil, err
			}
			t := &turn{jobs: jobs, place: i, endCompiling: sync.OnceFunc(release)}
			t.progress = make(chan Progress, min(j.problem.Count(), maxAhead))
			running.Go(func() {
				t.result, t.err = run(context.WithValue(ctx, turnKey{}, t), i)
				t.endCompiling()
				close(t.progress)
				<-underWay
			})
			return t, nil
		}
		for t, err := range inOrder(ctx, 1, count, start) {
			var result Result
			if err == nil {
				result, err = j.await(t)
			}
			if !yield(result, err) {
				return
			}
		}
	}
}

// await passes on a solution's progress until it has been judged.
func (j *Judge) await(t *turn) (Result, error) {
	for p := range t.progress {
		j.options.Progress(p)
	}
	return t.result, t.err
}

// reportProgress sees to it that Options.Progress is called on the caller's goroutine,
// for one solution after another.
func (j *Judge) reportProgress(ctx context.Context, p Progress) {
	if j.options.Progress == nil {
		return
	}
	t := turnOf(ctx)
	if t == nil {
		j.options.Progress(p)
		return
	}
	select {
	case t.progress <- p:
	case <-ctx.Done():
	}
}
