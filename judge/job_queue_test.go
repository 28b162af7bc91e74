package judge

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"testing/synctest"
)

func TestWhatMayRunAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		queue *jobQueue
		taken load // tests, then compilers
		next  work
		want  bool
	}{
		"the last job":              {&jobQueue{jobs: 3}, load{1, 1}, runningTest, true},
		"a job too many":            {&jobQueue{jobs: 3}, load{2, 1}, runningTest, false},
		"compilers that just fit":   {&jobQueue{jobs: 9, freeMemory: 21, compilerMemory: 10, testMemory: 1}, load{1, 1}, compiling, true},
		"compilers that do not":     {&jobQueue{jobs: 9, freeMemory: 20, compilerMemory: 10, testMemory: 1}, load{1, 1}, compiling, false},
		"a test that does not":      {&jobQueue{jobs: 9, freeMemory: 20, compilerMemory: 10, testMemory: 1}, load{0, 2}, runningTest, false},
		"a lone compiler":           {&jobQueue{jobs: 9, compilerMemory: 10}, load{}, compiling, true},
		"only tests":                {&jobQueue{jobs: 9, testMemory: 10}, load{5, 0}, runningTest, true},
		"unlimited compilers":       {&jobQueue{jobs: 9, freeMemory: 99, compilerMemory: -1}, load{0, 1}, compiling, false},
		"beside an unlimited test":  {&jobQueue{jobs: 9, freeMemory: 99, testMemory: -1}, load{1, 0}, compiling, false},
		"huge compilers":            {&jobQueue{jobs: 9, freeMemory: 99, compilerMemory: math.MaxInt64}, load{0, 1}, compiling, false},
		"compilers in turn":         {&jobQueue{jobs: 9, inTurn: true}, load{0, 1}, compiling, false},
		"own CPUs, two compilers":   {&jobQueue{jobs: 9, apart: true}, load{0, 1}, compiling, true},
		"own CPUs, a compiler next": {&jobQueue{jobs: 9, apart: true}, load{1, 0}, compiling, false},
		"own CPUs, a test next":     {&jobQueue{jobs: 9, apart: true}, load{0, 1}, runningTest, false},
	} {
		c.queue.taken = c.taken
		if got := c.queue.hasRoomFor(c.next); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestTheEarliestSolutionGetsTheNextJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &jobQueue{jobs: 1}
		releaseFirst, _ := q.take(t.Context(), 0, runningTest)
		var order []int
		ask := func(ctx context.Context, place int, w work) {
			release, err := q.take(ctx, place, w)
			if err == nil {
				order = append(order, place)
				release()
			} else if !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		}
		withdrawn, withdraw := context.WithCancel(t.Context())
		go ask(t.Context(), 5, compiling)
		go ask(withdrawn, 2, runningTest)
		for _, place := range []int{4, 1, 3} {
			go ask(t.Context(), place, runningTest)
			synctest.Wait()
		}
		withdraw()
		synctest.Wait()
		releaseFirst()
		synctest.Wait()
		if !slices.Equal(order, []int{1, 3, 4, 5}) || q.taken != (load{}) {
			t.Errorf("the order was %v, and %v are still taken", order, q.taken)
		}
	})
}
