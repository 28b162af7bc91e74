// Package guest is the use of jail that every build of these tests shares.
package guest

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/jail/jail/nsjail"
)

// Run prints what came of each way to start a sandbox.
func Run() {
	if os.Getpid() == 1 {
		os.Exit(1) // The host runs again in an init, and must not start yet another.
	}
	ctx, config := context.Background(), nsjail.Config{Labels: map[string]string{"test": "embedding"}}
	echo := nsjail.Cmd{Args: []string{"sh", "-c", "echo hi from $PPID"}}
	report(nsjail.Run(ctx, config, echo))

	pool, err := nsjail.NewPool(config, 1)
	if err != nil {
		report(nsjail.Result{}, err)
		return
	}
	defer pool.Close()
	// The init's own errors are values too, which a missed initialiser would leave nil.
	if _, err := pool.Run(ctx, nsjail.Cmd{Args: []string{"/missing"}}); !errors.Is(err, nsjail.ErrNotFound) {
		fmt.Println("a missing program gave", err)
	}
	report(pool.Run(ctx, echo))
}

func report(result nsjail.Result, err error) {
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		fmt.Println("unsupported:", err)
	case err != nil:
		fmt.Println("failed:", err)
	default:
		fmt.Printf("%s %s", result.Status, result.Stdout)
	}
}

// Announce says that a main function runs. An init keeps only stderr.
func Announce() { fmt.Fprintln(os.Stderr, "main runs") }
