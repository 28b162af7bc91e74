package service_test

import "testing"

func TestTestsAreTidiedUnlessInBase64(t *testing.T) {
	d := serve(t)
	request := bash("wc -c", "tests", []object{
		{"input": "abc\r\n", "answer": "4\r\n"},
		{"input": "\ufeffabc", "answer": "\ufeff4\n"},
		{"input_base64": []byte("\ufeffabc\r\nd"), "answer": "9"},
		{"input": "abc\n", "answer_base64": []byte("\ufeff4\n")},
	})
	d.post(t, "/v1/judge", request).want(t, 200, "tests.0.verdict", "AC", "tests.1.verdict", "AC", "tests.2.verdict", "AC", "tests.3.verdict", "WA")
}

func TestATestNeedsAnAnswerOrAJudge(t *testing.T) {
	d := serve(t)
	lacking := func(pairs ...any) object {
		return with(bash("true", "tests", []object{{"answer": ""}, {"input": "1"}}), pairs...)
	}
	d.post(t, "/v1/judge", lacking()).want(t, 422, "error.message", containing("test 2 has no answer"))
	d.post(t, "/v1/jobs", object{"judge": lacking()}).want(t, 422, "error.message", containing("test 2 has no answer"))
	for _, request := range []object{
		lacking("checker", bash("true")), lacking("interactor", bash("true")),
		bash("true", "tests", []object{{"answer": ""}, {"answer_base64": ""}}), // the second is stored without its key
	} {
		d.post(t, "/v1/judge", request).want(t, 200, "verdict", "AC")
		id := d.post(t, "/v1/jobs", object{"judge": request}).want(t, 202).at("id")
		d.finishedJob(t, id).want(t, 200, "result.verdict", "AC")
	}
}

func TestErrorsShowTheWay(t *testing.T) {
	d := serve(t)
	const description = containing("/v1/openapi.yaml")
	for _, path := range []string{"/", "/docs", "/execute"} {
		d.get(t, path).want(t, 404, "error", description)
	}
	for _, c := range []struct {
		path string
		body any
		hint containing
	}{
		{"/v1/execute", bash("true", "input", ""), `"input" in the request: its keys are language, code, files, entry, compiler_flags, args, env, stdin,`},
		{"/v1/execute", bash("true", "timeout_ms", 1), `write "limits": {"timeout_ms": ...}`},
		{"/v1/execute", `{"Files": [null, {}], "limits": null, "args": ["a"], "lang": 1}`, `"lang" in the request`},
		{"/v1/call", `{"context": {"source": 1}, "source": ""}`, `"source" in the request: its keys are language, code, files, entry, function, context, bare, limits;`},
		{"/v1/jobs", bash("true"), `as in {"execute": {`},
		{"/v1/jobs", object{"judge": bash("true", "tests", []object{{}, {"output": ""}})}, `"output" in judge.tests[1]: its keys are name, input,`},
	} {
		d.post(t, c.path, c.body).want(t, 422, "error.message", c.hint, "error.message", description)
	}
}
