package main

import (
	"bytes"
	"strings"
	"testing"

	"github.com/jail/jail/nsjail"
)

func TestPiecewiseIsTheSameObject(t *testing.T) {
	object := func(r nsjail.Result) any { return r.Report() }
	for _, output := range []string{
		"", `"stderr":""`, "<a>\x00\n", "\xff\xfe",
		strings.Repeat("€", 40_000), "x" + strings.Repeat("😀", 40_000), strings.Repeat("\x80", 100_000),
	} {
		result := nsjail.Result{Status: nsjail.OK, Stdout: []byte(output), Stderr: []byte(output + "!")}
		var got, want bytes.Buffer
		if err := writeJSON(&want, object(result)); err != nil {
			t.Fatal(err)
		}
		if err := writeJSON(&got, piecewise{result, object}); err != nil || got.String() != want.String() {
			t.Errorf("for %.20q: got %.200s, %v; want %.200s", output, &got, err, &want)
		}
	}
}
