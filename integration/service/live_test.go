package service_test

import (
	"net/http"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestABufferedRuntimesLinesComeAsEvents(t *testing.T) {
	harness.Need(t, "python3")
	d := serve(t, "--lang", "python", "--max-timeout", "10m")
	request := object{"language": "python", "code": "import time\nprint(end='started')\ntime.sleep(600)", "limits": object{"timeout_ms": 600_000}}
	d.listen(t, http.MethodPost, "/v1/execute", request)("stdout").want(t, 200, "stdout", "started")
}
