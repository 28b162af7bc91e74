package main

import (
	"bytes"
	"errors"
	"testing"

	"github.com/jail/jail/runner"
)

func TestMaxPluginInputIsTheRunnersBound(t *testing.T) {
	const restOfCall = 100 // bytes of JSON around the source, at most
	for size, refused := range map[int]bool{maxPluginInput - restOfCall: false, maxPluginInput: true} {
		// The input is checked before the options, which name nothing to run.
		_, err := runner.CallPlugin(t.Context(), runner.PluginOptions{}, bytes.Repeat([]byte("x"), size), nil)
		if errors.Is(err, runner.ErrBadCall) != refused {
			t.Errorf("%d bytes gave %v", size, err)
		}
	}
}
