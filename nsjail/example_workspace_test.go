package nsjail_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/jail/jail/nsjail"
)

func ExampleWorkspace() {
	ctx := context.Background()
	w, err := nsjail.NewWorkspace(ctx, nsjail.Config{}, nsjail.WorkspaceOptions{TTL: time.Hour})
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()

	// This command stays in the background until its input ends.
	reader, err := w.Start(ctx, nsjail.Command{Args: []string{"sh", "-c", "read name; cat $name"}, Stdin: true, Timeout: nsjail.Unlimited})
	if err != nil {
		log.Panic(err)
	}
	if err := w.WriteFile("note.txt", strings.NewReader("written while it ran"), 0o644); err != nil {
		log.Panic(err)
	}
	fmt.Fprintln(reader, "note.txt")

	res, err := reader.Wait(ctx)
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s: %s\n", res.Status, res.Stdout)
	// Output: ok: written while it ran
}
