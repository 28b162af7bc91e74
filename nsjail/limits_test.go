package nsjail

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/internal/defaults"
)

// drawLimit returns a value at or near an edge, and clears valid if it is past one.
func drawLimit[T ~int | ~int64 | ~float64](random *rand.Rand, valid *bool, least, most, step T) T {
	good, bad := []T{0, Unlimited, least, least + step, most}, []T{-2, -most, most + step}
	if least > step {
		bad = append(bad, least-step)
	}
	if random.IntN(12) > 0 {
		return good[random.IntN(len(good))]
	}
	*valid = false
	return bad[random.IntN(len(bad))]
}

func TestRandomLimitsKeepTheirProperties(t *testing.T) {
	noCgroup := errors.New("no cgroup")
	for seed := range uint64(3000) {
		random, valid := rand.New(rand.NewPCG(seed, 0)), true
		given := Limits{
			WallTime:  drawLimit(random, &valid, time.Nanosecond, maxTime, 1),
			CPUTime:   drawLimit(random, &valid, time.Nanosecond, maxTime, 1),
			Memory:    drawLimit[int64](random, &valid, 1<<20, 1<<62, 1),
			Stack:     drawLimit[int64](random, &valid, 64<<10, 1<<62, 1),
			Output:    drawLimit[int64](random, &valid, 1, 1<<62, 1),
			CPUs:      drawLimit(random, &valid, 0.01, 100_000, 0.001),
			Pids:      drawLimit(random, &valid, 1, maxPids, 1),
			OpenFiles: drawLimit(random, &valid, 4, 1<<30, 1),
		}
		l := given.WithDefaults()
		if _, err := checkCmd(Cmd{Args: []string{"true"}, Limits: given}); (err == nil) != valid || l.WithDefaults() != l {
			t.Fatalf("seed %d: %+v became %+v: %v", seed, given, l, err)
		} else if !valid {
			continue
		}
		// What was given stays, and nothing but Unlimited lifts a limit.
		for i, pair := range [][2]float64{
			{float64(given.WallTime), float64(l.WallTime)}, {float64(given.Memory), float64(l.Memory)},
			{float64(given.Output), float64(l.Output)}, {given.CPUs, l.CPUs}, {float64(given.Pids), float64(l.Pids)},
		} {
			if pair[0] != 0 && pair[1] != pair[0] || pair[0] == 0 && pair[1] <= 0 {
				t.Fatalf("seed %d: limit %d of %+v became %v", seed, i, given, pair[1])
			}
		}
		if stack := defaults.Stack(l.Memory); stack < minStack || stack > 1<<30 || l.Memory > 0 && stack > l.Memory {
			t.Fatalf("seed %d: %+v has a default stack of %d", seed, l, stack)
		}
		// Without a cgroup, no limit is dropped in silence.
		_, unenforced, why := l.enforceable(nil, noCgroup)
		for name, wanted := range map[string]bool{"memory": l.Memory > 0, "cpus": l.CPUs > 0, "pids": l.Pids > 0, "cpu_time": l.CPUTime > 0} {
			if slices.Contains(unenforced, name) != wanted || wanted && !errors.Is(why, noCgroup) {
				t.Fatalf("seed %d: %+v goes without %q because of %v", seed, l, unenforced, why)
			}
		}
	}
}

func TestDefaultLimits(t *testing.T) {
	want := Limits{WallTime: time.Minute, CPUTime: Unlimited, Memory: 512 << 20, Output: 64 << 20, CPUs: 1, Pids: 128}
	if got := (Limits{}).WithDefaults(); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyADefaultYieldsToTheHardLimit(t *testing.T) {
	for _, c := range []struct {
		asked      int64
		hard, want uint64 // want is zero for an error
	}{{0, 100, 50}, {0, 10, 10}, {Unlimited, 100, 100}, {Unlimited, math.MaxUint64, math.MaxUint64}, {100, 100, 100}, {101, 100, 0}} {
		if got, err := rlimit("limit", c.asked, 50, c.hard); got != c.want || (err != nil) != (c.want == 0) {
			t.Errorf("%+v: got %d and %v", c, got, err)
		}
	}
}

func TestBadCommandsNameTheCause(t *testing.T) {
	args := []string{"true"}
	for cause, cmd := range map[string]Cmd{
		"no program":         {Args: []string{""}},
		"NUL":                {Args: args, Env: []string{"A=\x00"}},
		"NAME=VALUE":         {Args: args, Env: []string{"A"}},
		"within /box":        {Args: args, Out: []File{{Name: "../a"}}},
		"both Host and Data": {Args: args, In: []File{{Host: "a", Data: []byte{1}}}},
		"CPU rate":           {Args: args, Limits: Limits{CPUs: math.NaN()}},
		"CPU set":            {Args: args, Limits: Limits{CPUSet: "0\n1"}},
	} {
		if _, err := Run(t.Context(), Config{}, cmd); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
