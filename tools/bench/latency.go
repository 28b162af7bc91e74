package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jail/jail/nsjail"
)

const spacing = 5 * time.Millisecond

func latency() {
	pool, peer := newPool(2), newGoSandbox()
	defer pool.Close()
	defer peer.close()
	bubblewrap, cli := bwrap(truePath), jailRun(truePath)
	r := race("/usr/bin/true, requests 5 ms apart", 1000, spacing,
		timed(bareName, func() { bare(nil, truePath) }),
		timed(poolName, func() { ok(pool.Run(ctx, limited(truePath))) }),
		timed(goSandboxName, func() { peer.run(truePath) }),
		timed(coldName, func() { ok(nsjail.Run(ctx, nsjail.Config{}, limited(truePath))) }),
		timed(cliName, func() { bare(nil, cli...) }),
		timed(bwrapName, func() { bare(nil, bubblewrap...) }),
	)
	if file := os.Getenv("JAIL_BENCH_CHART"); file != "" {
		var bars []bar
		for name, times := range r {
			bars = append(bars, bar{name, times.p50(), name == poolName || name == coldName || name == cliName})
		}
		drawChart(file, "One run of /usr/bin/true, median. Only jail (blue) sets a cgroup and a filter.", bars)
	}
	atMost("Pool.Run against bare, p50", r[poolName].p50()/r[bareName].p50(), 1.2)
	atMost("Pool.Run against bare, p99", r[poolName].p99()/r[bareName].p99(), 2)
	atMost("jail run against bubblewrap, p50", r[cliName].p50()/r[bwrapName].p50(), 1.15)
}

func throughput() {
	const workers, rounds, slice = 2, 15, 300 * time.Millisecond
	// A sandbox is reset after its result is returned, so a busy pool should have
	// more of them than there are workers.
	pool, tight := newPool(2*workers), newPool(workers)
	defer pool.Close()
	defer tight.Close()
	var peers [workers]goSandbox
	for i := range peers {
		peers[i] = newGoSandbox()
		defer peers[i].close()
	}
	names := []string{bareName, poolName + ", 4 sandboxes", goSandboxName, poolName + ", 2 sandboxes"}
	runs := []func(worker int){
		func(int) { bare(nil, truePath) },
		func(int) { ok(pool.Run(ctx, limited(truePath))) },
		func(worker int) { peers[worker].run(truePath) },
		func(int) { ok(tight.Run(ctx, limited(truePath))) },
	}
	rates := make([][]float64, len(runs))
	for range rounds {
		for _, i := range rand.Perm(len(runs)) {
			time.Sleep(50 * time.Millisecond) // for the kernel's deferred work
			var done atomic.Int64
			var group sync.WaitGroup
			start := time.Now()
			for worker := range workers {
				group.Go(func() {
					for time.Since(start) < slice {
						runs[i](worker)
						done.Add(1)
					}
				})
			}
			group.Wait()
			rates[i] = append(rates[i], float64(done.Load())/time.Since(start).Seconds())
		}
	}
	fmt.Printf("\n/usr/bin/true, %d workers, saturated (median of %d slices of %v)\n", workers, rounds, slice)
	median := make([]float64, len(runs))
	for i, name := range names {
		median[i] = slices.Sorted(slices.Values(rates[i]))[rounds/2]
		fmt.Printf("  %-34s %9.0f runs/s %7.2f\n", name, median[i], median[i]/median[0])
	}
	atLeast("Pool.Run against go-sandbox, runs a second", median[1]/median[2], 1.5)
	atLeast("Pool.Run against bare, runs a second", median[1]/median[0], 0.5)
}
