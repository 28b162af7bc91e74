// Package confinement_test checks what a confined program cannot reach: promises C1 to C17.
package confinement_test

import (
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
