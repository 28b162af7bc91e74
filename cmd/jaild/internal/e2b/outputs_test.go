package e2b

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/notebook"
)

func TestThePiecesOfALineAreJoined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []any
		j := &joiner{send: func(l line) error {
			got = append(got, l["type"], l["text"])
			return nil
		}}
		for _, piece := range []string{"a", " ", "b", "\n", "c"} {
			j.add(notebook.Output{Kind: notebook.Stdout, Text: piece})
		}
		j.add(notebook.Output{Kind: notebook.Stderr, Text: "d"})
		time.Sleep(time.Second)
		j.add(notebook.Output{Kind: notebook.Stderr, Text: "e"})
		j.add(notebook.Output{Kind: notebook.Error})
		if want := []any{"stdout", "a b\n", "stdout", "c", "stderr", "d", "stderr", "e", "error", nil}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestASilentStreamIsKeptAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pings := 0
		_, stop := keepAlive(func(string) error {
			pings++
			return nil
		}, "ping")
		time.Sleep(time.Minute)
		stop()
		time.Sleep(time.Hour)
		if pings != 2 {
			t.Errorf("it got %d pings", pings)
		}
	})
}
