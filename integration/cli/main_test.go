// Package cli_test drives `jail run`, `jail ps`, `jail kill` and `jail prune`.
package cli_test

import (
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
