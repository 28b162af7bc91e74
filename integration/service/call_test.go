package service_test

import (
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestACallWhoseInterpreterCannotStartHasAStatus(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	d := serve(t, "--lang", "python", "--max-memory", "2m")
	d.post(t, "/v1/call", object{"language": "python", "code": "1"}).want(t, 200, "status", "memory_limit", "error.message", containing("did not get ready"))
}
