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

// takeTurns runs every contender once a round, in a new order each time and with a
// pause before each.
func takeTurns(rounds int, pause time.Duration, contenders []contender) map[string]samples {
	results := map[string]samples{}
	for range rounds {
		for _, i := range rand.Perm(len(contenders)) {
			time.Sleep(pause)
			results[contenders[i].name] = append(results[contenders[i].name], contenders[i].run())
		}
	}
	return results
}

// race warms the contenders up, lets them take turns, and prints their times against the first's.
func race(title string, rounds int, pause time.Duration, contenders ...contender) map[string]samples {
	takeTurns(max(rounds/20, 1), pause, contenders)
	return raceWarm(title, rounds, pause, contenders...)
}

// raceWarm is race for contenders that are warm already.
func raceWarm(title string, rounds int, pause time.Duration, contenders ...contender) map[string]samples {
	results := takeTurns(rounds, pause, contenders)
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
