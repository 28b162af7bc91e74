package runner_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

func Example() {
	r := runner.New(runner.Options{})
	defer r.Close()

	source := runner.Source{Language: "python", Files: []nsjail.File{{Data: []byte("print(6 * 7)")}}}
	res, err := r.Exec(context.Background(), source, nsjail.Cmd{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s: %s", res.Status, res.Stdout)
	// Output: ok: 42
}

// Compile once, and run on many inputs.
func ExampleRunner_Compile() {
	r := runner.New(runner.Options{Concurrency: 2})
	defer r.Close()

	const square = `#include <stdio.h>
int main(void) { int n; return scanf("%d", &n) != 1 || printf("%d\n", n * n) < 0; }`
	ctx := context.Background()
	program, err := r.Compile(ctx, runner.Source{Files: []nsjail.File{{Name: "square.c", Data: []byte(square)}}})
	if err != nil {
		log.Panic(err)
	}
	for _, input := range []string{"3", "12"} {
		res, err := program.Run(ctx, nsjail.Cmd{Stdin: strings.NewReader(input)})
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%s", res.Stdout)
	}
	// Output:
	// 9
	// 144
}

func ExampleCompileError() {
	r := runner.New(runner.Options{})
	defer r.Close()

	source := runner.Source{Language: "c", Files: []nsjail.File{{Data: []byte("#error not yet")}}}
	res, err := r.Exec(context.Background(), source, nsjail.Cmd{})
	if err != nil {
		log.Panic(err)
	}
	where, _, _ := strings.Cut(string(res.CompileOutput), " ")
	fmt.Println(res.Status, where)
	// Output: compile_error main.c:1:2:
}
