package judge

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

const minTimeFactor, maxTimeFactor = 0.01, 100

func (o Options) checkTimeFactors() error {
	for _, language := range slices.Sorted(maps.Keys(o.TimeFactors)) {
		if factor := o.TimeFactors[language]; !(factor >= minTimeFactor && factor <= maxTimeFactor) {
			return fmt.Errorf("the time factor of %.80s is %v, and must be from %v to %v", language, factor, minTimeFactor, maxTimeFactor)
		} else if profile, err := toolchain.Load(language); err != nil {
			return fmt.Errorf("a time factor: %w", err)
		} else if profile.Name != language {
			return fmt.Errorf("a time factor takes the name of a language, such as %s", profile.Family())
		}
	}
	return nil
}

// timeFactor returns that of the solution's language, or else of its family, or 1.
func (j *Judge) timeFactor(solution runner.Source) float64 {
	if len(j.options.TimeFactors) == 0 {
		return 1
	}
	language, _ := j.runner.Language(solution) // compiling it reports the error
	for _, name := range namesOf(language) {
		if factor, ok := j.options.TimeFactors[name]; ok {
			return factor
		}
	}
	return 1
}

// stretched returns a test's limits with the times multiplied.
func (j *Judge) stretched(l nsjail.Limits, factor float64) nsjail.Limits {
	times := func(d time.Duration) time.Duration {
		if d == nsjail.Unlimited {
			return d
		}
		return time.Duration(float64(d) * factor)
	}
	if factor == 1 {
		return l
	}
	l = j.limitsFor(times(l.CPUTime))
	if j.options.Limits.WallTime != 0 {
		l.WallTime = times(l.WallTime)
	}
	return l
}
