// Package lifecycle_test checks that a run leaves nothing behind, however it starts or ends.
package lifecycle_test

import (
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
