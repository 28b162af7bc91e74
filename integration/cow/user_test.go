package cow

import (
	"testing"

	"github.com/jail/jail/integration/harness"
)

// An ordinary user's overlays are mounted in another way than root's.
func TestAsAnOrdinaryUser(t *testing.T) { harness.AsOrdinaryUser(t, ".", "TestDoctor") }
