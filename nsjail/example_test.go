package nsjail_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/nsjail"
)

func Example() {
	res, err := nsjail.Run(context.Background(), nsjail.Config{}, nsjail.Cmd{
		Args:  []string{"tr", "a-z", "A-Z"},
		Stdin: strings.NewReader("hello"),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %s\n", res.Status, res.Stdout)
	// Output: ok HELLO
}

// A limit that ends the program is a Result, not an error.
func ExampleLimits() {
	res, err := nsjail.Run(context.Background(), nsjail.Config{}, nsjail.Cmd{
		Args:   []string{"sh", "-c", "while :; do :; done"},
		Limits: nsjail.Limits{CPUTime: 100 * time.Millisecond, Memory: 64 << 20},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status)
	// Output: cpu_time_limit
}

func ExampleSandbox() {
	ctx := context.Background()
	sandbox, err := nsjail.NewSandbox(ctx, nsjail.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer sandbox.Close()

	if err := sandbox.CopyIn(ctx, nsjail.File{Name: "words", Data: []byte("pear\nfig\npear\n")}); err != nil {
		log.Fatal(err)
	}
	for _, args := range [][]string{{"sort", "-o", "sorted", "words"}, {"uniq", "sorted", "unique"}} {
		if res, err := sandbox.Run(ctx, nsjail.Cmd{Args: args}); err != nil || res.Status != nsjail.OK {
			log.Fatal(res.Status, err)
		}
	}
	files, err := sandbox.CopyOut(ctx, nsjail.File{Name: "unique"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", files[0].Data)
	// Output:
	// fig
	// pear
}

// Every run starts with an empty /box.
func ExamplePool() {
	pool, err := nsjail.NewPool(nsjail.Config{}, 2)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	for _, name := range []string{"first", "second", "third"} {
		res, err := pool.Run(context.Background(), nsjail.Cmd{Args: []string{"ls"}, In: []nsjail.File{{Name: name}}})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s", res.Stdout)
	}
	// Output:
	// first
	// second
	// third
}

func ExampleProcess() {
	ctx := context.Background()
	sandbox, err := nsjail.NewSandbox(ctx, nsjail.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer sandbox.Close()

	process, err := sandbox.Start(ctx, nsjail.Cmd{Args: []string{"sleep", "600"}})
	if err != nil {
		log.Fatal(err)
	}
	if err := process.Signal(syscall.SIGTERM); err != nil {
		log.Fatal(err)
	}
	res, err := process.Wait()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status, res.Signal)
	// Output: signaled terminated
}

func ExamplePipe() {
	ctx := context.Background()
	pool, err := nsjail.NewPool(nsjail.Config{}, 2)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	r, w, err := nsjail.Pipe()
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	_, err = pool.Start(ctx, nsjail.Cmd{Args: []string{"seq", "1000"}, Stdout: w})
	w.Close() // or the reader would never see the end
	if err != nil {
		log.Fatal(err)
	}
	res, err := pool.Run(ctx, nsjail.Cmd{Args: []string{"wc", "-l"}, Stdin: r})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", res.Stdout)
	// Output: 1000
}
