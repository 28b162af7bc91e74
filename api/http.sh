# shellcheck shell=bash disable=SC2016
# The service's own API.
# The lines that start with "#>" are recorded facts: see tools/surface/main.go.

serve --lang bash --lang python --concurrency 8
# These wait for the default time limits while the rest goes on.
waiting=()
for request in 'execute {"language": "bash", "code": "sleep 30"}' \
	'call {"language": "python", "code": "import time; time.sleep(30)"}' \
	'judge {"language": "bash", "code": "sleep 30", "tests": [{"answer": ""}]}'; do
	http "/v1/${request%% *}" -d "${request#* }" >"${request%% *}.json" &
	waiting+=($!)
done

http /v1/openapi.yaml | surface -yaml-to-json | jq '{paths, security, servers} + .components' | schema
#> paths./v1/execute.post operationId=execute
#> paths./v1/execute.post.requestBody required=true
#> paths./v1/execute.post.requestBody.content.application/json.schema $ref=schemas/Execute
#> paths./v1/execute.post.responses.200.content.application/json.schema $ref=schemas/Executed
#> paths./v1/execute.post.responses.200.content.text/event-stream.schema type=string
#> paths./v1/execute.post.responses.default $ref=responses/Error
#> paths./v1/judge.post operationId=judge
#> paths./v1/judge.post.requestBody required=true
#> paths./v1/judge.post.requestBody.content.application/json.schema $ref=schemas/Judge
#> paths./v1/judge.post.responses.200.content.application/json.schema $ref=schemas/Judged
#> paths./v1/judge.post.responses.200.content.text/event-stream.schema type=string
#> paths./v1/judge.post.responses.default $ref=responses/Error
#> paths./v1/call.post operationId=call
#> paths./v1/call.post.requestBody required=true
#> paths./v1/call.post.requestBody.content.application/json.schema $ref=schemas/Call
#> paths./v1/call.post.responses.200.content.application/json.schema $ref=schemas/Called
#> paths./v1/call.post.responses.default $ref=responses/Error
#> paths./v1/jobs.post operationId=createJob
#> paths./v1/jobs.post.requestBody required=true
#> paths./v1/jobs.post.requestBody.content.application/json.schema $ref=schemas/Job
#> paths./v1/jobs.post.responses.202.content.application/json.schema $ref=schemas/JobState
#> paths./v1/jobs.post.responses.default $ref=responses/Error
#> paths./v1/jobs/{id}.get operationId=showJob
#> paths./v1/jobs/{id}.get.parameters[] in=path name=id required=true
#> paths./v1/jobs/{id}.get.parameters[].schema type=string
#> paths./v1/jobs/{id}.get.responses.200.content.application/json.schema $ref=schemas/JobState
#> paths./v1/jobs/{id}.get.responses.200.content.text/event-stream.schema type=string
#> paths./v1/jobs/{id}.get.responses.default $ref=responses/Error
#> paths./v1/jobs/{id}.delete operationId=deleteJob
#> paths./v1/jobs/{id}.delete.parameters[] in=path name=id required=true
#> paths./v1/jobs/{id}.delete.parameters[].schema type=string
#> paths./v1/jobs/{id}.delete.responses.200.content.application/json.schema $ref=schemas/JobState
#> paths./v1/jobs/{id}.delete.responses.default $ref=responses/Error
#> paths./v1/problems/{id}.put operationId=putProblem
#> paths./v1/problems/{id}.put.parameters[] in=path name=id required=true
#> paths./v1/problems/{id}.put.parameters[].schema $ref=schemas/ProblemID
#> paths./v1/problems/{id}.put.parameters[] in=query name=checker
#> paths./v1/problems/{id}.put.parameters[].schema type=string
#> paths./v1/problems/{id}.put.parameters[] in=query name=checker_points
#> paths./v1/problems/{id}.put.parameters[].schema exclusiveMinimum=0 type=number
#> paths./v1/problems/{id}.put.parameters[] in=query name=testset
#> paths./v1/problems/{id}.put.parameters[] in=query name=no_checker
#> paths./v1/problems/{id}.put.parameters[].schema type=boolean
#> paths./v1/problems/{id}.put.parameters[] in=query name=interactor
#> paths./v1/problems/{id}.put.parameters[] in=query name=grader
#> paths./v1/problems/{id}.put.parameters[].schema type=array
#> paths./v1/problems/{id}.put.parameters[].schema.items type=string
#> paths./v1/problems/{id}.put.parameters[] in=query name=input_file
#> paths./v1/problems/{id}.put.parameters[] in=query name=output_file
#> paths./v1/problems/{id}.put.parameters[] in=query name=output_only
#> paths./v1/problems/{id}.put.parameters[] in=query name=tolerance
#> paths./v1/problems/{id}.put.parameters[] in=query name=points
#> paths./v1/problems/{id}.put.parameters[] in=query name=time_factor
#> paths./v1/problems/{id}.put.parameters[] in=query name=timeout_ms
#> paths./v1/problems/{id}.put.parameters[].schema minimum=1 type=integer
#> paths./v1/problems/{id}.put.parameters[] in=query name=cpu_time_ms
#> paths./v1/problems/{id}.put.parameters[] in=query name=memory_bytes
#> paths./v1/problems/{id}.put.parameters[] in=query name=stack_bytes
#> paths./v1/problems/{id}.put.parameters[] in=query name=output_bytes
#> paths./v1/problems/{id}.put.parameters[] in=query name=pids
#> paths./v1/problems/{id}.put.requestBody required=true
#> paths./v1/problems/{id}.put.responses.200.content.application/json.schema $ref=schemas/StoredProblem
#> paths./v1/problems/{id}.put.responses.201.content.application/json.schema $ref=schemas/StoredProblem
#> paths./v1/problems/{id}.put.responses.default $ref=responses/Error
#> paths./v1/problems/{id}.get operationId=showProblem
#> paths./v1/problems/{id}.get.parameters[] in=path name=id required=true
#> paths./v1/problems/{id}.get.parameters[].schema $ref=schemas/ProblemID
#> paths./v1/problems/{id}.get.responses.200.content.application/json.schema $ref=schemas/StoredProblem
#> paths./v1/problems/{id}.get.responses.default $ref=responses/Error
#> paths./v1/problems/{id}.delete operationId=deleteProblem
#> paths./v1/problems/{id}.delete.parameters[] in=path name=id required=true
#> paths./v1/problems/{id}.delete.parameters[].schema $ref=schemas/ProblemID
#> paths./v1/problems/{id}.delete.responses.200.content.application/json.schema type=object
#> paths./v1/problems/{id}.delete.responses.200.content.application/json.schema.id required=true type=string
#> paths./v1/problems/{id}.delete.responses.default $ref=responses/Error
#> paths./v1/languages.get operationId=languages
#> paths./v1/languages.get.responses.200.content.application/json.schema type=object
#> paths./v1/languages.get.responses.200.content.application/json.schema.languages required=true type=array
#> paths./v1/languages.get.responses.200.content.application/json.schema.languages.items $ref=schemas/Language
#> paths./v1/languages.get.responses.default $ref=responses/Error
#> paths./v1/openapi.yaml.get operationId=openapi
#> paths./v1/openapi.yaml.get.responses.200.content.application/yaml.schema type=string
#> paths./v1/openapi.yaml.get.responses.default $ref=responses/Error
#> servers[] url=http://127.0.0.1:2358
#> securitySchemes.bearer scheme=bearer type=http
#> responses.Error.content.application/json.schema $ref=schemas/Error
#> schemas.Error type=object
#> schemas.Error.error $ref=schemas/Problem required=true
#> schemas.Problem type=object
#> schemas.Problem.message required=true type=string
#> schemas.Language type=object
#> schemas.Language.name required=true type=string
#> schemas.Language.description required=true type=string
#> schemas.Language.version required=true type=string
#> schemas.Language.extensions required=true type=array
#> schemas.Language.extensions.items type=string
#> schemas.Language.compiled required=true type=boolean
#> schemas.Language.judge0 required=false type=object
#> schemas.Language.judge0.ids required=false type=array
#> schemas.Language.judge0.ids.items type=integer
#> schemas.Language.judge0.name required=false type=string
#> schemas.Language.judge0.source_file required=false type=string
#> schemas.Limits type=object
#> schemas.Limits.timeout_ms minimum=0 required=false type=integer
#> schemas.Limits.cpu_time_ms minimum=0 required=false type=integer
#> schemas.Limits.memory_bytes minimum=0 required=false type=integer
#> schemas.Limits.stack_bytes minimum=0 required=false type=integer
#> schemas.Limits.output_bytes minimum=0 required=false type=integer
#> schemas.Limits.pids minimum=0 required=false type=integer
#> schemas.File type=object
#> schemas.File.name required=true type=string
#> schemas.File.content required=false type=string
#> schemas.File.content_base64 contentEncoding=base64 required=false type=string
#> schemas.File.executable required=false type=boolean
#> schemas.Source type=object
#> schemas.Source.language required=true type=string
#> schemas.Source.code required=false type=string
#> schemas.Source.files maxItems=1000 required=false type=array
#> schemas.Source.files.items $ref=schemas/File
#> schemas.Source.entry required=false type=string
#> schemas.Source.compiler_flags maxItems=256 required=false type=array
#> schemas.Source.compiler_flags.items type=string
#> schemas.Execute type=object
#> schemas.Execute.allOf[] $ref=schemas/Source
#> schemas.Execute.args maxItems=256 required=false type=array
#> schemas.Execute.args.items type=string
#> schemas.Execute.env maxProperties=256 required=false type=object
#> schemas.Execute.env.additionalProperties type=string
#> schemas.Execute.out maxItems=32 required=false type=array
#> schemas.Execute.out.items type=string
#> schemas.Execute.stdin required=false type=string
#> schemas.Execute.stdin_base64 contentEncoding=base64 required=false type=string
#> schemas.Execute.network required=false type=boolean
#> schemas.Execute.limits $ref=schemas/Limits required=false
#> schemas.Result type=object
#> schemas.Result.status required=true type=string
#> schemas.Result.status.enum[] ok
#> schemas.Result.status.enum[] nonzero_exit
#> schemas.Result.status.enum[] signaled
#> schemas.Result.status.enum[] wall_time_limit
#> schemas.Result.status.enum[] cpu_time_limit
#> schemas.Result.status.enum[] memory_limit
#> schemas.Result.status.enum[] output_limit
#> schemas.Result.status.enum[] forbidden_syscall
#> schemas.Result.status.enum[] canceled
#> schemas.Result.status.enum[] compile_error
#> schemas.Result.exit_code required=true type=integer|null
#> schemas.Result.signal required=true type=null|string
#> schemas.Result.syscall required=false type=string
#> schemas.Result.cpu_time_ms required=true type=number
#> schemas.Result.wall_time_ms required=true type=number
#> schemas.Result.peak_memory_bytes required=true type=integer
#> schemas.Result.stdout required=true type=string
#> schemas.Result.stdout_base64 contentEncoding=base64 required=false type=string
#> schemas.Result.stderr required=true type=string
#> schemas.Result.stderr_base64 contentEncoding=base64 required=false type=string
#> schemas.Result.pids_limit_hit required=true type=boolean
#> schemas.Result.refused_hosts required=false type=array
#> schemas.Result.refused_hosts.items type=string
#> schemas.Result.unenforced required=false type=array
#> schemas.Result.unenforced.items type=string
#> schemas.Result.changes required=false type=array
#> schemas.Result.changes.items type=object
#> schemas.Executed type=object
#> schemas.Executed.allOf[] $ref=schemas/Result
#> schemas.Executed.compile_output required=true type=string
#> schemas.Executed.files required=false type=array
#> schemas.Executed.files.items $ref=schemas/File
#> schemas.Executed.omitted_files required=false type=array
#> schemas.Executed.omitted_files.items type=string
#> schemas.Test type=object
#> schemas.Test.name required=false type=string
#> schemas.Test.input required=false type=string
#> schemas.Test.input_base64 contentEncoding=base64 required=false type=string
#> schemas.Test.answer required=false type=string
#> schemas.Test.answer_base64 contentEncoding=base64 required=false type=string
#> schemas.Judge type=object
#> schemas.Judge.allOf[] $ref=schemas/Source
#> schemas.Judge.problem $ref=schemas/ProblemID required=false
#> schemas.Judge.tests minItems=1 required=false type=array
#> schemas.Judge.tests.items $ref=schemas/Test
#> schemas.Judge.tolerance minimum=0 required=false type=number
#> schemas.Judge.fail_fast required=false type=boolean
#> schemas.Judge.checker $ref=schemas/Source required=false
#> schemas.Judge.interactor $ref=schemas/Source required=false
#> schemas.Judge.limits $ref=schemas/Limits required=false
#> schemas.Verdict type=string
#> schemas.Verdict.enum[] AC
#> schemas.Verdict.enum[] WA
#> schemas.Verdict.enum[] TLE
#> schemas.Verdict.enum[] MLE
#> schemas.Verdict.enum[] OLE
#> schemas.Verdict.enum[] RE
#> schemas.Verdict.enum[] CE
#> schemas.Verdict.enum[] JE
#> schemas.Verdict.enum[] PC
#> schemas.TestResult type=object
#> schemas.TestResult.name required=true type=string
#> schemas.TestResult.verdict $ref=schemas/Verdict required=true
#> schemas.TestResult.cpu_time_ms required=true type=number
#> schemas.TestResult.wall_time_ms required=true type=number
#> schemas.TestResult.peak_memory_bytes required=true type=integer
#> schemas.TestResult.message required=true type=string
#> schemas.TestResult.points required=false type=number
#> schemas.TestEvent type=object
#> schemas.TestEvent.allOf[] $ref=schemas/TestResult
#> schemas.TestEvent.number required=true type=integer
#> schemas.Score type=object
#> schemas.Score.name required=false type=string
#> schemas.Score.points required=true type=number
#> schemas.Score.max required=false type=number
#> schemas.Score.groups required=false type=array
#> schemas.Score.groups.items $ref=schemas/Score
#> schemas.ProblemID pattern=^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$ type=string
#> schemas.ProblemSettings type=object
#> schemas.ProblemSettings.allOf[] $ref=schemas/Limits
#> schemas.ProblemSettings.checker required=false type=string
#> schemas.ProblemSettings.checker_points required=false type=number
#> schemas.ProblemSettings.testset required=false type=string
#> schemas.ProblemSettings.no_checker required=false type=boolean
#> schemas.ProblemSettings.interactor required=false type=string
#> schemas.ProblemSettings.grader required=false type=array
#> schemas.ProblemSettings.grader.items type=string
#> schemas.ProblemSettings.input_file required=false type=string
#> schemas.ProblemSettings.output_file required=false type=string
#> schemas.ProblemSettings.output_only required=false type=boolean
#> schemas.ProblemSettings.tolerance required=false type=number
#> schemas.ProblemSettings.points required=false type=object
#> schemas.ProblemSettings.points.additionalProperties type=number
#> schemas.ProblemSettings.time_factor required=false type=object
#> schemas.ProblemSettings.time_factor.additionalProperties type=number
#> schemas.StoredProblem type=object
#> schemas.StoredProblem.id required=true type=string
#> schemas.StoredProblem.version required=true type=string
#> schemas.StoredProblem.uploaded_at format=date-time required=true type=string
#> schemas.StoredProblem.zip_bytes required=true type=integer
#> schemas.StoredProblem.zip_sha256 required=true type=string
#> schemas.StoredProblem.settings $ref=schemas/ProblemSettings required=true
#> schemas.StoredProblem.limits $ref=schemas/Limits required=true
#> schemas.StoredProblem.warnings required=true type=array
#> schemas.StoredProblem.warnings.items type=string
#> schemas.StoredProblem.tests required=true type=array
#> schemas.StoredProblem.tests.items type=string
#> schemas.Judged type=object
#> schemas.Judged.solution required=true type=string
#> schemas.Judged.verdict $ref=schemas/Verdict required=true
#> schemas.Judged.message required=false type=string
#> schemas.Judged.compile_output required=true type=string
#> schemas.Judged.tests required=true type=array
#> schemas.Judged.tests.items $ref=schemas/TestResult
#> schemas.Judged.score $ref=schemas/Score required=false
#> schemas.Judged.problem_version required=false type=string
#> schemas.Call type=object
#> schemas.Call.language required=true type=string
#> schemas.Call.language.enum[] javascript
#> schemas.Call.language.enum[] python
#> schemas.Call.code required=true type=string
#> schemas.Call.files maxItems=1000 required=false type=array
#> schemas.Call.files.items $ref=schemas/File
#> schemas.Call.entry required=false type=string
#> schemas.Call.function required=false type=string
#> schemas.Call.context required=false type=null|object
#> schemas.Call.bare required=false type=boolean
#> schemas.Call.limits $ref=schemas/Limits required=false
#> schemas.PluginError type=object
#> schemas.PluginError.type required=true type=string
#> schemas.PluginError.message required=true type=string
#> schemas.PluginError.line required=true type=integer
#> schemas.PluginError.stack required=true type=string
#> schemas.Called type=object
#> schemas.Called.allOf[] $ref=schemas/Result
#> schemas.Called.value required=false
#> schemas.Called.error $ref=schemas/PluginError required=false
#> schemas.Job type=object
#> schemas.Job.execute $ref=schemas/Execute required=false
#> schemas.Job.judge $ref=schemas/Judge required=false
#> schemas.Job.call $ref=schemas/Call required=false
#> schemas.Job.callback_url required=false type=string
#> schemas.JobState type=object
#> schemas.JobState.id required=true type=string
#> schemas.JobState.state required=true type=string
#> schemas.JobState.state.enum[] queued
#> schemas.JobState.state.enum[] running
#> schemas.JobState.state.enum[] done
#> schemas.JobState.state.enum[] refused
#> schemas.JobState.state.enum[] failed
#> schemas.JobState.state.enum[] canceled
#> schemas.JobState.created_at format=date-time required=true type=string
#> schemas.JobState.finished_at format=date-time required=false type=string
#> schemas.JobState.result required=false
#> schemas.JobState.result.anyOf[] $ref=schemas/Executed
#> schemas.JobState.result.anyOf[] $ref=schemas/Judged
#> schemas.JobState.result.anyOf[] $ref=schemas/Called
#> schemas.JobState.error $ref=schemas/Problem required=false

shown='status|exit_code|stdout|stderr|verdict|value|state'
http /v1/execute -d '{
	"language": "bash", "code": "cat; ./tool; cat data; echo $1", "entry": "go.sh", "compiler_flags": [], "args": ["d"],
	"files": [{"name": "tool", "content": "#!/bin/sh\nprintf b", "executable": true}, {"name": "data", "content_base64": "Yw=="}],
	"stdin": "a", "network": false,
	"limits": {"timeout_ms": 30000, "cpu_time_ms": 9000, "memory_bytes": 99999999, "stack_bytes": 999999, "output_bytes": 99, "pids": 9}
}' | keys "$shown"
#> .status = "ok"
#> .exit_code = 0
#> .signal null
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout = "abcd\n"
#> .stderr = ""
#> .pids_limit_hit boolean
#> .compile_output string

http /v1/judge -d '{
	"language": "bash", "code": "cat", "tolerance": 0.5, "fail_fast": true,
	"tests": [{"name": "near", "input": "1", "answer": "1.1"}, {"input_base64": "YQ==", "answer_base64": "Yg=="}]
}' | keys "$shown|name"
#> .solution string
#> .verdict = "WA"
#> .compile_output string
#> .tests[].name = "near"
#> .tests[].verdict = "AC"
#> .tests[].cpu_time_ms number
#> .tests[].wall_time_ms number
#> .tests[].peak_memory_bytes integer
#> .tests[].message string
#> .tests[].name = "2"
#> .tests[].verdict = "WA"

http /v1/execute -d '{"language": "bash", "code": "printf $A >a.txt; ln -s a.txt b.txt", "env": {"A": "a"}, "out": ["*.txt"]}' | keys 'files'
#> .status string
#> .exit_code integer
#> .signal null
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout string
#> .stderr string
#> .pids_limit_hit boolean
#> .compile_output string
#> .files[].name = "a.txt"
#> .files[].content = "a"
#> .omitted_files[] = "b.txt"

http /v1/call -d '{"language": "python", "code": "a", "context": {"a": 1}}' | keys "$shown"
#> .status = "ok"
#> .exit_code = 0
#> .signal null
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout = ""
#> .stderr = ""
#> .pids_limit_hit boolean
#> .value = 1

http /v1/call -d '{"language": "python", "code": "1/0"}' | keys "$shown"
#> .status = "nonzero_exit"
#> .exit_code = 1
#> .signal null
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout = ""
#> .stderr = ""
#> .pids_limit_hit boolean
#> .error.type string
#> .error.message string
#> .error.line integer
#> .error.stack string

http /v1/languages | keys
#> .languages[].name string
#> .languages[].description string
#> .languages[].version string
#> .languages[].extensions[] string
#> .languages[].compiled boolean

http /v1/execute -d '{"unknown": 1}' | keys
#> .error.message string

http /v1/jobs -D headers -d '{"execute": {"language": "bash", "code": ":"}}' | tee job.json | keys "$shown"
job=/v1/jobs/$(jq -r .id job.json)
grep -qi "^Location: $job" headers
echo 'Location names the job'
#> .id string
#> .state = "queued"
#> .created_at string
#> Location names the job

finished() { http "$job" | jq -e .finished_at; }
await finished
http "$job" | keys "$shown"
#> .id string
#> .state = "done"
#> .created_at string
#> .finished_at string
#> .result.status = "ok"
#> .result.exit_code = 0
#> .result.signal null
#> .result.cpu_time_ms number
#> .result.wall_time_ms number
#> .result.peak_memory_bytes integer
#> .result.stdout = ""
#> .result.stderr = ""
#> .result.pids_limit_hit boolean
#> .result.compile_output string

# events prints the keys of each server-sent event, beneath its name.
events() { sed -n '/^event: /{ s/^event: //; N; s/\(.*\)\ndata: \(.*\)/{"\1": \2}/p; }' | keys "$@"; }
http /v1/execute -D stream-headers -H 'Accept: text/event-stream' \
	-d '{"language": "bash", "code": "cat; echo b >&2", "stdin_base64": "/w=="}' | events 'base64|status'
grep -Ei '^(Content-Type|Cache-Control):' stream-headers
#> .stdout.stdout string
#> .stdout.stdout_base64 = "/w=="
#> .stderr.stderr string
#> .result.status = "ok"
#> .result.exit_code integer
#> .result.signal null
#> .result.cpu_time_ms number
#> .result.wall_time_ms number
#> .result.peak_memory_bytes integer
#> .result.stdout string
#> .result.stderr string
#> .result.pids_limit_hit boolean
#> .result.compile_output string
#> Cache-Control: no-store
#> Content-Type: text/event-stream

# A stored problem: one test in a folder, whose input and answer are both 1.
mkdir -p problem/a
echo 1 | tee problem/a/1.in >problem/a/1.ans
python3 -m zipfile -c problem.zip problem
http '/v1/problems/p?points=a=5&tolerance=0.5&time_factor=bash=2' -T problem.zip | tee stored.json | keys 'id|tests|settings|limits'
#> .id = "p"
#> .version string
#> .uploaded_at string
#> .zip_bytes integer
#> .zip_sha256 string
#> .settings.tolerance = 0.5
#> .settings.points.a = 5
#> .settings.time_factor.bash = 2
#> .limits.timeout_ms = 5000
#> .limits.cpu_time_ms = 2000
#> .limits.memory_bytes = 268435456
#> .limits.output_bytes = 4194304
#> .limits.pids = 128
#> .warnings array
#> .tests[] = "a/1"

code 'GET a problem' /v1/problems/p
code 'replace a problem' '/v1/problems/p?points=a=5' -T problem.zip
code 'a new problem' /v1/problems/q -T problem.zip
code 'a damaged problem' /v1/problems/q -T stored.json
http /v1/problems/q -X DELETE | jq '{deleted: .}' | keys id
code 'no such problem' /v1/problems/q
#> GET a problem: 200
#> replace a problem: 200
#> a new problem: 201
#> a damaged problem: 422
#> .deleted.id = "q"
#> no such problem: 404

http /v1/judge -H 'Accept: text/event-stream' -d '{"language": "bash", "code": "cat", "problem": "p"}' | events 'number|verdict|score'
#> .test.number = 1
#> .test.name string
#> .test.verdict = "AC"
#> .test.cpu_time_ms number
#> .test.wall_time_ms number
#> .test.peak_memory_bytes integer
#> .test.message string
#> .result.solution string
#> .result.verdict = "AC"
#> .result.compile_output string
#> .result.tests[].name string
#> .result.tests[].verdict = "AC"
#> .result.tests[].cpu_time_ms number
#> .result.tests[].wall_time_ms number
#> .result.tests[].peak_memory_bytes integer
#> .result.tests[].message string
#> .result.score.points = 5
#> .result.score.max = 5
#> .result.score.groups[].name = "a"
#> .result.score.groups[].points = 5
#> .result.score.groups[].max = 5
#> .result.problem_version string

job=/v1/jobs/$(http /v1/jobs -d '{"judge": {"language": "bash", "code": "cat", "problem": "p"}}' | jq -r .id)
http "$job" -H 'Accept: text/event-stream' | events 'number|state' | grep -E 'number =|state'
#> .test.number = 1
#> .result.state = "done"

# The default limits.
limits='echo stack $(ulimit -s) KiB, disk $(df --output=size -BM /box | tail -1)'
jq -n --arg code "$limits" '{language: "bash", code: $code}' | http /v1/execute -d @- | jq -r '"execute: " + .stdout'
jq -n --arg code "import os; os.popen('$limits').read()" '{language: "python", code: $code}' | http /v1/call -d @- | jq -r '"call: " + .value'
jq -n --arg code "$limits >&2; exit 1" '{language: "bash", code: $code, tests: [{answer: ""}]}' |
	http /v1/judge -d @- | jq -r '"judge: " + (.tests[0].message | match("stack.*M").string)'
http /v1/execute -d '{"language": "bash", "code": "yes"}' | jq -r '"execute: \(.stdout | length) bytes of output"'
http /v1/call -d '{"language": "python", "code": "print(\"y\" * 9999999)"}' | jq -r '"call: \(.stdout | length) bytes of output"'
http /v1/judge -d '{"language": "bash", "code": "while :; do :; done", "tests": [{"answer": ""}], "limits": {"timeout_ms": 50000}}' |
	jq -r '"judge: \(.tests[0].cpu_time_ms / 1000 | round) s of CPU time"'
wait "${waiting[@]}"
for route in execute call judge; do
	jq -r --arg route "$route" '"\($route): \(.tests[0] // . | .wall_time_ms / 1000 | floor) s of wall time"' "$route.json"
done
#> execute: stack 262144 KiB, disk 64M
#> call: stack 131072 KiB, disk 64M
#> judge: stack 262144 KiB, disk 64M
#> execute: 1048576 bytes of output
#> call: 1048576 bytes of output
#> judge: 2 s of CPU time
#> execute: 10 s of wall time
#> call: 5 s of wall time
#> judge: 5 s of wall time

code 'GET /healthz' /healthz
code 'GET /metrics' /metrics
http /metrics | sed -n 's/^# TYPE \(jaild_\)/metric \1/p'
http /metrics | grep '^jaild_.*{' | sed 's/="[^"]*"//g; s/ .*//'
#> GET /healthz: 200
#> GET /metrics: 200
#> metric jaild_in_flight_bytes gauge
#> metric jaild_jobs_running gauge
#> metric jaild_jobs_total counter
#> metric jaild_jobs_waiting gauge
#> metric jaild_problem_cache_bytes gauge
#> metric jaild_queue_jobs gauge
#> metric jaild_request_duration_seconds histogram
#> metric jaild_requests_total counter
#> metric jaild_workspaces gauge
#> jaild_jobs_total{kind,language,status}
#> jaild_request_duration_seconds_bucket{route,le}
#> jaild_request_duration_seconds_sum{route}
#> jaild_request_duration_seconds_count{route}
#> jaild_requests_total{code,route}

code 'not JSON' /v1/execute -d '{'
code 'a refused value' /v1/execute -d '{"language": "no-such-language", "code": ":"}'
code 'no such job' /v1/jobs/none
code 'no such route' /none
code 'a foreign Origin' /v1/languages -H 'Origin: http://other.invalid'
code 'a foreign Sec-Fetch-Site' /v1/languages -H 'Sec-Fetch-Site: cross-site'
code 'a foreign Host' /v1/languages -H 'Host: other.invalid'
code 'the wrong method' /v1/execute -D headers
grep -Ei '^(Allow|Content-Type|X-Content-Type-Options):' headers
grep -io '^Content-Length' headers
#> not JSON: 400
#> a refused value: 422
#> no such job: 404
#> no such route: 404
#> a foreign Origin: 403
#> a foreign Sec-Fetch-Site: 403
#> a foreign Host: 403
#> the wrong method: 405
#> Allow: POST
#> Content-Type: application/json
#> X-Content-Type-Options: nosniff
#> Content-Length

echo a-long-enough-secret >token
serve --lang bash --token-file token --max-body 1k --queue 1 --concurrency 1 --drain 10ms
code 'no token' /v1/languages -D headers
grep -i '^WWW-Authenticate:' headers
code 'no token, /healthz' /healthz
code 'Authorization' /v1/languages -H 'Authorization: Bearer a-long-enough-secret'
token=(-H 'X-Auth-Token: a-long-enough-secret')
code 'X-Auth-Token' /v1/languages "${token[@]}"
code 'too large' /v1/execute "${token[@]}" -d "$(printf '%2000s' '{}')"
#> no token: 401
#> Www-Authenticate: Bearer
#> no token, /healthz: 200
#> Authorization: 200
#> X-Auth-Token: 200
#> too large: 413

# A failure after the first event: the server stops, and does not wait for the run.
http /v1/execute -N "${token[@]}" -H 'Accept: text/event-stream' -d '{"language": "bash", "code": "echo started; sleep 30"}' >stream &
await grep started stream
code 'the last place in the queue' /v1/jobs "${token[@]}" -d '{"execute": {"language": "bash", "code": ":"}}'
code 'a full queue' /v1/jobs "${token[@]}" -D headers -d '{"execute": {"language": "bash", "code": ":"}}'
grep -i '^Retry-After:' headers
kill "$SERVER"
wait $!
events <stream
#> the last place in the queue: 202
#> a full queue: 503
#> Retry-After: 1
#> .stdout.stdout string
#> .error.error.message string
