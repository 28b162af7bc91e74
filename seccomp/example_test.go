package seccomp_test

import (
	"context"
	"fmt"
	"log"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
)

func Example() {
	for _, filter := range []seccomp.Filter{seccomp.Default(), seccomp.Strict()} {
		forks := nsjail.Cmd{Args: []string{"sh", "-c", "true & wait"}}
		res, err := nsjail.Run(context.Background(), nsjail.Config{Seccomp: filter}, forks)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(res.Status)
	}
	// Output:
	// ok
	// forbidden_syscall
}
