// Package library_test uses package nsjail as an embedding program does.
package library_test

import (
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
