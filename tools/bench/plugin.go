package main

import (
	"fmt"
	"log"
	"time"

	"github.com/jail/jail/profiles"
	"github.com/jail/jail/runner"
)

// refill is a pause in which a pool replaces the interpreter that a call has used.
const refill = 250 * time.Millisecond

func pluginCalls() {
	const name = "PluginPool.Call"
	r := racePlugin("javascript", "node", "-e", name)
	atMost("a JavaScript call against node -e, p50", r[name].p50()/r["bare node -e"].p50(), 0.1)
	racePlugin("python", "python", "-c", name)
}

func racePlugin(language, tool, flag, name string) map[string]samples {
	interpreter := must(must(profiles.Load(language)).Resolve()).Tools[tool]
	options := runner.PluginOptions{Language: language}
	pool := must(runner.NewPluginPool(options, 2))
	defer pool.Close()
	source, globals := []byte("a + b"), map[string]int{"a": 1, "b": 2}
	three := func(reply runner.Reply, err error) runner.Reply {
		check(err)
		if string(reply.Value) != "3" {
			log.Panicf("a plugin gave %s", reply.Value)
		}
		return reply
	}
	return race(fmt.Sprintf("a + b in %s, calls %v apart", language, refill), 40, refill,
		timed("bare "+tool+" "+flag, func() { bare(nil, interpreter, flag, "1 + 2") }),
		timed(name, func() { three(pool.Call(ctx, source, globals)) }),
		timed(name+", Reply.Result", func() { three(pool.Call(ctx, source, globals)).Result() }),
		timed("CallPlugin", func() { three(runner.CallPlugin(ctx, options, source, globals)) }),
	)
}
