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

func TestASanitizedProgramRuns(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "/usr/bin/gcc")
	const flag, code = "-fsanitize=address", "#include <stdio.h>\nint main() { printf(\"%d\", __SANITIZE_ADDRESS__); }"
	d := serve(t, "--lang", "c")
	d.post(t, "/v1/execute", object{"language": "c", "code": code, "compiler_flags": []string{flag}}).want(t, 200, "status", "ok", "stdout", "1")
	d.post(t, waitForAll, object{"language_id": 50, "source_code": code, "compiler_options": flag}).want(t, 201, "status.id", 3, "stdout", "1")
}
