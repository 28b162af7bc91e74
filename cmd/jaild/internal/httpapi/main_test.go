package httpapi

import (
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
