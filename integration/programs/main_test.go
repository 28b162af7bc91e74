// Package programs_test checks that ordinary programs behave inside as they do outside.
package programs_test

import (
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
