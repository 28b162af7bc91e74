package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// A contender is one way to do the thing that is being timed.
type contender struct {
	name string
	run  func() time.Duration
}

func timed(name string, run func()) contender {
	return contender{name, func() time.Duration {
		start := time.Now()
		run()
		return time.Since(start)
	}}
}

type samples []time.Duration

func (s samples) percentile(p int) float64 {
	sorted := slices.Sorted(slices.Values(s))
	return float64(sorted[len(sorted)*p/100]) / float64(time.Millisecond)
}

func (s samples) p50() float64 { return s.percentile(50) }
func (s samples) p99() float64 { return s.percentile(99) }

// race runs every contender once a round, in a new order each time and with a
// pause before each, and prints their times against the first's.
func race(title string, rounds int, pause time.Duration, contenders ...contender) map[string]samples {
	results := map[string]samples{}
	for round := -max(rounds/20, 1); round < rounds; round++ { // the first few warm up
		for _, i := range rand.Perm(len(contenders)) {
			time.Sleep(pause)
			took := contenders[i].run()
			if round >= 0 {
				results[contenders[i].name] = append(results[contenders[i].name], took)
			}
		}
	}
	fmt.Printf("\n%s (%d rounds)\n  %-34s %9s %9s %7s %7s\n", title, rounds, "", "p50 ms", "p99 ms", "p50 x", "p99 x")
	base := results[contenders[0].name]
	for _, c := range contenders {
		s := results[c.name]
		fmt.Printf("  %-34s %9.3f %9.3f %7.2f %7.2f\n", c.name, s.p50(), s.p99(), s.p50()/base.p50(), s.p99()/base.p99())
	}
	return results
}

var targets []string

func atMost(what string, value, limit float64) { target(what, value, "<=", limit, value <= limit) }

func atLeast(what string, value, limit float64) { target(what, value, ">=", limit, value >= limit) }

func target(what string, value float64, relation string, limit float64, met bool) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	targets = append(targets, fmt.Sprintf("  %-66s %7.3f %s %-5g %s", what, value, relation, limit, verdict))
}

func printTargets() {
	fmt.Println("\nTargets")
	for _, line := range targets {
		fmt.Println(line)
	}
}
