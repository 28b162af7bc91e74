package engine

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/nsjail"
)

// Each maximum differs from the others, so that a limit held against the wrong one shows.
var testRules = Rules{
	Max:      Limits{TimeoutMS: 60_000, CPUTimeMS: 50_000, MemoryBytes: 512 << 20, StackBytes: 400 << 20, OutputBytes: 4 << 20, Pids: 200},
	MaxTests: 3,
}

// wantRefusal checks that err is an Invalid that holds reason, or is nil if reason is empty.
func wantRefusal(t *testing.T, err error, reason string) {
	t.Helper()
	_, invalid := errors.AsType[Invalid](err)
	if reason == "" && err != nil {
		t.Errorf("refused: %v", err)
	} else if reason != "" && (!invalid || !strings.Contains(err.Error(), reason)) {
		t.Errorf("got %T %v, want an Invalid with %q", err, err, reason)
	}
}

func TestEachLimitHasItsRange(t *testing.T) {
	for _, c := range []struct {
		key      string
		limits   func(int64) Limits
		min, max int64
	}{
		{"timeout_ms", func(n int64) Limits { return Limits{TimeoutMS: n} }, 1, 60_000},
		{"cpu_time_ms", func(n int64) Limits { return Limits{CPUTimeMS: n} }, 1, 50_000},
		{"memory_bytes", func(n int64) Limits { return Limits{MemoryBytes: n} }, 1 << 20, 512 << 20},
		{"stack_bytes", func(n int64) Limits { return Limits{StackBytes: n} }, 128 << 10, 400 << 20},
		{"output_bytes", func(n int64) Limits { return Limits{OutputBytes: n} }, 1, 4 << 20},
		{"pids", func(n int64) Limits { return Limits{Pids: n} }, 1, 200},
	} {
		t.Run(c.key, func(t *testing.T) {
			for _, n := range []int64{c.min, c.max} {
				got, err := testRules.Resolve(c.limits(n), Limits{})
				if err != nil || got != c.limits(n) {
					t.Errorf("%d gave %+v, %v", n, got, err)
				}
			}
			for _, n := range []int64{-1, c.min - 1, c.max + 1} {
				if n != 0 { // zero asks for the default
					_, err := testRules.Resolve(c.limits(n), Limits{})
					wantRefusal(t, err, "limits."+c.key+" is ")
				}
			}
		})
	}
}

func TestDefaultsFillInZeroLimits(t *testing.T) {
	low, high := Limits{1, 2, 3 << 20, 4 << 20, 5, 6}, Limits{1 << 40, 1 << 40, 1 << 40, 1 << 40, 1 << 40, 1 << 40}
	for name, c := range map[string]struct{ given, defaults, want Limits }{
		"the default":                  {Limits{}, low, low},
		"the request over the default": {testRules.Max, low, testRules.Max},
		"the maximum over the default": {Limits{}, high, testRules.Max},
		"no default":                   {Limits{}, Limits{}, Limits{}},
	} {
		got, err := testRules.Resolve(c.given, c.defaults)
		if err != nil || got != c.want {
			t.Errorf("%s: got %+v, %v, want %+v", name, got, err, c.want)
		}
	}
}

func TestLimitsKeepTheirUnitsInTheSandbox(t *testing.T) {
	want := nsjail.Limits{WallTime: time.Millisecond, CPUTime: 2 * time.Millisecond, Memory: 3, Stack: 4, Output: 5, Pids: 6, CPUWait: 7}
	if got := (Rules{MaxCPUWait: 7}).Sandbox(Limits{1, 2, 3, 4, 5, 6}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
