package judge

import (
	"context"
	"fmt"
	"iter"
	"sync"

	"github.com/jail/jail/nsjail"
)

// maxAhead is how many results for each job may wait for a slow test before them.
const maxAhead = 256

// runTests yields the tests' results in the problem's order, however many jobs run
// them. The caller stops at the first error.
func (j *Judge) runTests(ctx context.Context, solution *readySolution, limits nsjail.Limits) iter.Seq2[TestResult, error] {
	run := func(ctx context.Context, i int) (TestResult, error) {
		release, err := takeJob(ctx, runningTest)
		if err != nil {
			return TestResult{}, err
		}
		defer release()
		test := j.problem.Test(i)
		result, err := j.runOnOwnCPU(ctx, solution, &test, limits)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if err != nil {
			err = fmt.Errorf("test %s: %w", test.Name, err)
		}
		return result, err
	}
	count := j.problem.Count()
	if jobs := min(j.options.Jobs, count); jobs > 1 {
		return inOrder(ctx, jobs, count, run)
	}
	return oneByOne(ctx, count, run)
}

// oneByOne is inOrder for one job, which needs no goroutine.
func oneByOne[T any](ctx context.Context, count int, run func(context.Context, int) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for i := range count {
			if !yield(run(ctx, i)) {
				return
			}
		}
	}
}

// inOrder calls run for 0 to count-1 on several goroutines. When the caller stops,
// it cancels the calls that are under way and waits for them.
func inOrder[T any](ctx context.Context, jobs, count int, run func(context.Context, int) (T, error)) iter.Seq2[T, error] {
	type outcome struct {
		value T
		err   error
	}
	return func(yield func(T, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		todo := make(chan int, min(count, jobs*maxAhead))
		slots := make([]chan outcome, cap(todo)) // call i answers in slot i modulo their number
		for i := range slots {
			slots[i] = make(chan outcome, 1)
			todo <- i
		}
		var workers sync.WaitGroup
		for range jobs {
			workers.Go(func() {
				for i := range todo {
					var o outcome
					if o.err = context.Cause(ctx); o.err == nil {
						o.value, o.err = run(ctx, i)
					}
					slots[i%len(slots)] <- o
				}
			})
		}
		defer workers.Wait()
		defer close(todo)
		defer cancel()
		for i := range count {
			o := <-slots[i%len(slots)]
			if !yield(o.value, o.err) {
				return
			}
			if next := i + len(slots); next < count {
				todo <- next
			}
		}
	}
}
