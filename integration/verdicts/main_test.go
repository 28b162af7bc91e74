// Package verdicts_test checks limits, deadlines, and the status and figures of a run.
package verdicts_test

import (
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
