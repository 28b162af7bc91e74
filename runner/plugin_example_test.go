package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"github.com/jail/jail/runner"
)

func ExamplePluginPool() {
	pool, err := runner.NewPluginPool(runner.PluginOptions{Language: "javascript"}, 2)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	source := []byte(`console.log("adding"); ({ sum: a + b })`)
	reply, err := pool.Call(context.Background(), source, map[string]int{"a": 1, "b": 2})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %q %s\n", reply.Value, reply.Stdout, reply.Result().Status)
	// Output: {"sum":3} "adding\n" ok
}

func ExampleCallPlugin() {
	options := runner.PluginOptions{Language: "python"}
	reply, err := runner.CallPlugin(context.Background(), options, []byte("sorted(words)"), json.RawMessage(`{"words": ["b", "a"]}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", reply.Value)
	// Output: ["a","b"]
}

func ExampleHostFunc() {
	prices := map[string]int{"tea": 3}
	price := func(_ context.Context, args []json.RawMessage) (any, error) {
		var item string
		if len(args) != 1 || json.Unmarshal(args[0], &item) != nil {
			return nil, errors.New("price takes one string")
		}
		return prices[item], nil
	}
	options := runner.PluginOptions{Language: "javascript", Functions: map[string]runner.HostFunc{"price": price}}
	reply, err := runner.CallPlugin(context.Background(), options, []byte(`2 * price("tea")`), nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", reply.Value)
	// Output: 6
}

func ExampleInvokePlugin() {
	length := func(_ context.Context, args []json.RawMessage) (any, error) { return len(args), nil }
	options := runner.PluginOptions{Language: "javascript", AsyncFunctions: map[string]runner.HostFunc{"count": length}}
	reply, err := runner.InvokePlugin(context.Background(), options, runner.PluginCall{
		Source:   []byte(`export const sizes = ({ lists }) => Promise.all(lists.map((list) => count(...list)))`),
		Function: "sizes",
		Context:  json.RawMessage(`{"lists": [["a", "b"], []]}`),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", reply.Value)
	// Output: [2,0]
}

func ExamplePluginError() {
	_, err := runner.CallPlugin(context.Background(), runner.PluginOptions{Language: "python"}, []byte("x = 1\nx['a']"), nil)
	if thrown, ok := errors.AsType[*runner.PluginError](err); ok {
		fmt.Println(thrown.Line, thrown.Type, thrown.Message)
	}
	// Output: 2 TypeError 'int' object is not subscriptable
}
