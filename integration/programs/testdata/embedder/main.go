// Command embedder uses the library from a module of its own. Its first argument
// is a file to copy in, and the rest is the command.
package main

import (
	"context"
	"log"
	"os"

	"github.com/jail/jail/nsjail"
)

func main() {
	ctx := context.Background()
	if len(os.Args) == 1 {
		fiveLines(ctx)
		return
	}
	res, err := nsjail.Run(ctx, nsjail.Config{}, nsjail.Cmd{
		Args: os.Args[2:], In: []nsjail.File{{Host: os.Args[1]}}, Stdin: os.Stdin,
	})
	if err != nil || res.Status != nsjail.OK {
		log.Fatalf("%v: %+v", err, res.Report())
	}
	os.Stdout.Write(res.Stdout)
}

// fiveLines holds the calls that must always compile as they stand.
func fiveLines(ctx context.Context) {
	res, err := nsjail.Run(ctx, nsjail.Config{}, nsjail.Cmd{Args: []string{"echo", "hi"}})
	check(err)
	os.Stdout.Write(res.Stdout)
	pool, err := nsjail.NewPool(nsjail.Config{}, 2)
	check(err)
	res, err = pool.Run(ctx, nsjail.Cmd{Args: []string{"true"}})
	check(err)
	ok := res.Status == nsjail.OK && len(res.Stdout) == 0
	err = pool.Close()
	check(err)
	if !ok {
		log.Fatalf("%+v", res)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
