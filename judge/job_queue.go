package judge

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync"

	"github.com/jail/jail/cgroup"
)

// A work is what a job is taken for.
type work int

const (
	runningTest work = iota
	compiling
)

// A load counts the jobs that are taken, by their work.
type load [2]int

// A jobQueue shares Options.Jobs among the compilers and the tests of a batch.
type jobQueue struct {
	jobs int
	// apart keeps compilers from running while any test does. A test that has a CPU to
	// itself needs that, since a compiler runs on all of them.
	apart bool
	// inTurn allows only one compiler at a time.
	inTurn bool
	// The host's free memory, and the limit of each compiler and test. Negative is unlimited.
	freeMemory, compilerMemory, testMemory int64

	mu      sync.Mutex
	taken   load
	waiting [2][]*jobRequest // by their work, and then by place
}

type jobRequest struct {
	place   int
	granted chan struct{}
}

func (j *Judge) newJobQueue() *jobQueue {
	const usualCompilerMemory = 1 << 30
	free, _ := cgroup.CallerFreeMemory() // If it is not known, each compiler runs alone.
	return &jobQueue{
		jobs: j.options.Jobs, apart: j.freeCPUs != nil, inTurn: j.options.CompileInTurn,
		freeMemory: free, compilerMemory: cmp.Or(j.runner.CompileLimits().Memory, usualCompilerMemory), testMemory: j.limits.Memory,
	}
}

// take waits for a job for the solution at a place in the batch. The caller must release it.
func (q *jobQueue) take(ctx context.Context, place int, w work) (release func(), err error) {
	request := &jobRequest{place, make(chan struct{})}
	q.change(func() {
		queue := q.waiting[w]
		behind := sort.Search(len(queue), func(i int) bool { return queue[i].place > place })
		q.waiting[w] = slices.Insert(queue, behind, request)
	})
	select {
	case <-request.granted:
		return func() { q.change(func() { q.taken[w]-- }) }, nil
	case <-ctx.Done():
	}
	q.change(func() {
		if i := slices.Index(q.waiting[w], request); i >= 0 {
			q.waiting[w] = slices.Delete(q.waiting[w], i, i+1)
		} else {
			q.taken[w]-- // It was granted at the last moment.
		}
	})
	return nil, context.Cause(ctx)
}

// change calls edit under the lock, and then grants what has become possible. Tests go
// first, so that the solutions under way end before more begin.
func (q *jobQueue) change(edit func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	edit()
	for _, w := range []work{runningTest, compiling} {
		for len(q.waiting[w]) > 0 && q.hasRoomFor(w) {
			close(q.waiting[w][0].granted)
			q.waiting[w] = q.waiting[w][1:]
			q.taken[w]++
		}
	}
}

func (q *jobQueue) hasRoomFor(w work) bool {
	next := q.taken
	next[w]++
	tests, compilers := next[runningTest], next[compiling]
	switch {
	case tests+compilers > q.jobs:
		return false
	case compilers == 0 || tests+compilers == 1:
		return true // One solution would do as much, however little memory there is.
	case q.apart && tests > 0, q.inTurn && compilers > 1:
		return false
	case q.compilerMemory < 0, q.testMemory < 0 && tests > 0:
		return false
	}
	// An int64 could overflow with limits that are only meant to be out of reach.
	needed := float64(compilers)*float64(q.compilerMemory) + float64(tests)*float64(q.testMemory)
	return needed <= float64(q.freeMemory)
}
