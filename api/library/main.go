// Command library prints the facts about the public packages that their declarations in
// api/go.txt do not hold: the defaults, and the JSON keys. api/library.sh records them.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"reflect"
	"slices"

	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

func main() {
	r := runner.New(runner.Options{})
	defer r.Close()
	j, err := judge.New(context.Background(), r, judge.NewProblem([]judge.Test{{}}), judge.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer j.Close()
	printLimits("nsjail.Limits.WithDefaults", nsjail.Limits{}.WithDefaults())
	printLimits("runner.PluginLimits", runner.PluginLimits(nsjail.Limits{}))
	printLimits("judge.Judge.Limits", j.Limits())

	for _, value := range []any{nsjail.Report{}, runner.PluginError{}, judge.Result{}, judge.TestResult{}, judge.Score{}} {
		t := reflect.TypeOf(value)
		for field := range t.Fields() {
			if field.IsExported() {
				fmt.Printf("%s.%s %s %s\n", t, field.Name, field.Type, field.Tag)
			}
		}
	}

	full := nsjail.Result{Syscall: "x", Stdout: []byte{0xff}, Stderr: []byte{0xfe}, RefusedHosts: []string{"x"}, Unenforced: []string{"x"}, Signal: 9}
	for _, result := range []nsjail.Result{{}, full} {
		printJSON(result)
		printJSON(runner.Result{Result: result})
	}
}

func printLimits(source string, limits nsjail.Limits) {
	for field, value := range reflect.ValueOf(limits).Fields() {
		fmt.Printf("%s %s = %v\n", source, field.Name, value)
	}
}

func printJSON(value any) {
	data, err := json.Marshal(value)
	if err != nil {
		log.Fatal(err)
	}
	var object map[string]json.RawMessage
	if err := json.Unmarshal(data, &object); err != nil {
		log.Fatal(err)
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		fmt.Printf("%T as JSON: %s = %s\n", value, key, object[key])
	}
}
