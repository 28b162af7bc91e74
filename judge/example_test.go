package judge_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

func Example() {
	ctx := context.Background()
	r := runner.New(runner.Options{Concurrency: 2})
	defer r.Close()

	problem := judge.NewProblem([]judge.Test{
		{Input: []byte("2 2\n"), Answer: []byte("4\n")},
		{Input: []byte("2 3\n"), Answer: []byte("5\n")},
	})
	j, err := judge.New(ctx, r, problem, judge.Options{Limits: nsjail.Limits{CPUTime: 10 * time.Second}})
	if err != nil {
		log.Panic(err)
	}
	defer j.Close()

	solution := nsjail.File{Name: "sum.sh", Data: []byte("read a b; echo $((a * b))")}
	result, err := j.Run(ctx, solution.Name, runner.Source{Files: []nsjail.File{solution}})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Tests[0].Verdict)
	fmt.Println(result.Tests[1].Verdict, result.Tests[1].Message)
	// Output:
	// AC
	// WA line 1: expected "5", got "6"
}
