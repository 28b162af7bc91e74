package service_test

import "testing"

// stamping returns a service for a language whose slow compiler prints a random id, and
// puts it in the file id. So an id that is seen twice was compiled once.
func stamping(t *testing.T, args ...string) *daemon {
	return setup{env: []string{"XDG_CACHE_HOME=" + t.TempDir()}, profiles: map[string]string{"stamped": `
source = { extensions = [".stamped"], run = ["sh", "script"] }
compile = { command = ["sh", "-c", 'sleep 0.3; cp "$0" script; tee id </proc/sys/kernel/random/uuid', "{entry}"], out = ["script", "id"] }
`}}.start(t, "serve", append(args, "--lang", "stamped", "--concurrency", "4", "--max-memory", "128m", "--compile-memory", "64m")...)
}

func stampedRequest() object {
	checker := object{"language": "stamped", "code": "cat id >&2"}
	return object{"language": "stamped", "code": "true", "checker": checker, "tests": []object{{"input": "1"}}}
}

func TestC23RequestsShareACheckerButNoSolution(t *testing.T) {
	d := stamping(t)
	var answers []<-chan answer
	for range 8 {
		answers = append(answers, d.later(t.Context(), "/v1/judge", stampedRequest()))
	}
	checkers, solutions := map[any]bool{}, map[any]bool{}
	for _, pending := range answers {
		a := (<-pending).want(t, 200, "verdict", "AC", "tests.0.message", containing("-"))
		checkers[a.at("tests.0.message")], solutions[a.at("compile_output")] = true, true
	}
	if len(checkers) != 1 || len(solutions) != len(answers) {
		t.Errorf("%d requests compiled %d checkers and %d solutions", len(answers), len(checkers), len(solutions))
	}
	d.post(t, "/v1/judge", with(stampedRequest(), "cache_solutions", true)).want(t, 422)
}

func TestTheOperatorMayCacheSolutions(t *testing.T) {
	d := stamping(t, "--cache-solutions")
	id := d.post(t, "/v1/judge", stampedRequest()).want(t, 200, "compile_output", containing("-")).at("compile_output")
	d.post(t, "/v1/judge", stampedRequest()).want(t, 200, "verdict", "AC", "compile_output", id)
}
