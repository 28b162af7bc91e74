# shellcheck shell=bash disable=SC2016
# What the service stores in NATS, which later releases must read.
# The lines that start with "#>" are recorded facts: see tools/surface/main.go.

nats-server --jetstream --store_dir nats --addr 127.0.0.1 --port -1 --ports_file_dir . 2>/dev/null &
await grep -r nats: --include '*.ports' .
address=$(jq -r '.nats[0] | ltrimstr("nats://")' ./*.ports)
# A subscriber sees each write to the records.
exec {nats}<>"/dev/tcp/127.0.0.1/${address#*:}"
printf 'CONNECT {"verbose": false}\r\nSUB $KV.jail_records.> 1\r\nPING\r\n' >&"$nats"
cat <&"$nats" >written &
await grep PONG written
# stored ID FILTER prints the writes for a job, once there is one that passes the filter.
stored() {
	writes() { grep -aA1 "^MSG .*$1" written | grep -a '^{' | jq -s "select(any($2))[]" | grep .; }
	await writes "$@"
	writes "$@"
}
serve --lang bash
callback=$URL
JAILD_NATS=nats://$address serve --lang bash --lang c --allow-callback "${callback#http://}" --drain 10ms --problem-storage 8m
echo 'JAILD_NATS names the NATS server'
#> JAILD_NATS names the NATS server

id=$(http /submissions -d language_id=46 --data-urlencode 'source_code=echo a; echo b >&2; exit 3' -d "callback_url=$callback" | jq -r .token)
stored "$id" '.state == "done"' | keys 'format|kind|state|notify|std|source_code|status_id'
#> .format = 2
#> .request.bytes integer
#> .request.inline.language_id integer
#> .request.inline.source_code = "ZWNobyBhOyBlY2hvIGIgPiYyOyBleGl0IDM="
#> .request.inline.stdin = null
#> .request.inline.expected_output null
#> .request.inline.additional_files null
#> .request.inline.profile string
#> .request.inline.source_file string
#> .request.inline.compiler_options null
#> .request.inline.command_line_arguments null
#> .request.inline.callback_url string
#> .request.inline.cpu_time_limit integer
#> .request.inline.cpu_extra_time number
#> .request.inline.wall_time_limit integer
#> .request.inline.memory_limit integer
#> .request.inline.stack_limit integer
#> .request.inline.max_processes_and_or_threads integer
#> .request.inline.max_file_size integer
#> .request.inline.number_of_runs integer
#> .request.inline.enable_per_process_and_thread_time_limit boolean
#> .request.inline.enable_per_process_and_thread_memory_limit boolean
#> .request.inline.redirect_stderr_to_stdout = false
#> .request.inline.enable_network boolean
#> .id string
#> .kind = "judge0"
#> .language string
#> .state = "queued"
#> .notify = true
#> .created_at string
#> .state = "running"
#> .runs integer
#> .state = "done"
#> .finished_at string
#> .result.bytes integer
#> .result.inline.status_id = 11
#> .result.inline.stdout = "YQo="
#> .result.inline.stderr = "Ygo="
#> .result.inline.compile_output null
#> .result.inline.message string
#> .result.inline.exit_code integer
#> .result.inline.exit_signal null
#> .result.inline.time number
#> .result.inline.wall_time number
#> .result.inline.memory integer
#> .result.inline.post_execution_filesystem string

id=$(http /submissions -d language_id=46 -d 'source_code=kill -SEGV $$' -d stdin=a -d expected_output=b -d command_line_arguments=c \
	-d cpu_time_limit=2.5 -d wall_time_limit=20.5 -d compiler_options= \
	--data-urlencode additional_files=UEsFBgAAAAAAAAAAAAAAAAAAAAAAAA== | jq -r .token)
stored "$id" '.state == "done"' | keys 'stdin|expected_output|additional_files|exit_signal' | grep inline
#> .request.inline.language_id integer
#> .request.inline.source_code string
#> .request.inline.stdin = "YQ=="
#> .request.inline.expected_output = "Yg=="
#> .request.inline.additional_files = "UEsFBgAAAAAAAAAAAAAAAAAAAAAAAA=="
#> .request.inline.profile string
#> .request.inline.source_file string
#> .request.inline.compiler_options string
#> .request.inline.command_line_arguments string
#> .request.inline.callback_url null
#> .request.inline.cpu_time_limit number
#> .request.inline.cpu_extra_time number
#> .request.inline.wall_time_limit number
#> .request.inline.memory_limit integer
#> .request.inline.stack_limit integer
#> .request.inline.max_processes_and_or_threads integer
#> .request.inline.max_file_size integer
#> .request.inline.number_of_runs integer
#> .request.inline.enable_per_process_and_thread_time_limit boolean
#> .request.inline.enable_per_process_and_thread_memory_limit boolean
#> .request.inline.redirect_stderr_to_stdout boolean
#> .request.inline.enable_network boolean
#> .result.inline.status_id integer
#> .result.inline.stdout null
#> .result.inline.stderr null
#> .result.inline.compile_output null
#> .result.inline.message string
#> .result.inline.exit_code null
#> .result.inline.exit_signal = 11
#> .result.inline.time number
#> .result.inline.wall_time number
#> .result.inline.memory integer
#> .result.inline.post_execution_filesystem string

id=$(http /submissions -d language_id=50 -d 'source_code=#error' | jq -r .token)
stored "$id" '.state == "done"' | jq '.result.inline // empty | {result: {inline: (.compile_output |= (@base64d | contains("#error")))}}' | keys compile_output
#> .result.inline.status_id integer
#> .result.inline.stdout null
#> .result.inline.stderr null
#> .result.inline.compile_output = true
#> .result.inline.message string
#> .result.inline.exit_code null
#> .result.inline.exit_signal null
#> .result.inline.time null
#> .result.inline.wall_time null
#> .result.inline.memory null

# A large payload is stored apart from its record.
id=$(jq -n '{execute: {language: "bash", code: "cat", stdin: ("x" * 99999)}}' | http /v1/jobs -d @- | jq -r .id)
stored "$id" '.state == "done"' | keys 'kind'
#> .format integer
#> .request.bytes integer
#> .request.packed.name string
#> .request.packed.size integer
#> .id string
#> .kind = "execute"
#> .language string
#> .state string
#> .created_at string
#> .runs integer
#> .finished_at string
#> .result.bytes integer
#> .result.packed.name string
#> .result.packed.size integer

# Source in UTF-16, which the worker refuses.
id=$(http /v1/jobs -d '{"execute": {"language": "bash", "files": [{"name": "main.sh", "content_base64": "//46AA=="}]}}' | jq -r .id)
stored "$id" '.state == "refused"' | jq 'select(.state == "refused")' | keys state
http "/v1/jobs/$id" | jq '{answer: .}' | keys state
#> .format integer
#> .id string
#> .kind string
#> .language string
#> .state = "refused"
#> .runs integer
#> .created_at string
#> .finished_at string
#> .message string
#> .answer.id string
#> .answer.state = "refused"
#> .answer.created_at string
#> .answer.finished_at string
#> .answer.error.message string

# A client that goes away.
curl -s "$URL/v1/judge" -d '{"language": "bash", "code": "sleep 30", "tests": [{"answer": ""}]}' &
stored '' '.kind == "judge" and .state == "running"' >/dev/null
kill $!
stored '' '.state == "canceled"' | jq 'select(.state == "canceled")' | keys 'state'
#> .format integer
#> .id string
#> .kind string
#> .language string
#> .state = "canceled"
#> .runs integer
#> .created_at string
#> .finished_at string
#> .message string

# The check of an upload, and a job that names the problem.
mkdir problem
echo 1 | tee problem/1.in >problem/1.ans
python3 -m zipfile -c problem.zip problem
http '/v1/problems/p?tolerance=0.5' -T problem.zip >/dev/null
stored '' '.kind == "problem" and .state == "done"' | jq 'select(.kind == "problem" or .request.inline.zip) | {check: .}' | keys 'format|kind'
#> .check.format = 3
#> .check.request.bytes integer
#> .check.request.inline.language string
#> .check.request.inline.zip.upload string
#> .check.request.inline.zip.sha256 string
#> .check.request.inline.zip.bytes integer
#> .check.request.inline.settings.tolerance number
#> .check.id string
#> .check.kind = "problem"
#> .check.language string
#> .check.state string
#> .check.created_at string
#> .check.runs integer
#> .check.finished_at string
#> .check.result.bytes integer
#> .check.result.inline.facts.limits.cpu_time_ms number
#> .check.result.inline.facts.limits.memory_bytes integer
#> .check.result.inline.facts.test_count integer
#> .check.result.inline.facts.largest_file integer
#> .check.result.inline.facts.has_programs boolean
#> .check.result.inline.tests[] string
#> .check.result.inline.warnings array

id=$(http /v1/jobs -d '{"judge": {"language": "bash", "code": "cat", "problem": "p"}}' | jq -r .id)
stored "$id" '.state == "done"' | jq '{with_problem: .}' | keys 'format|problem$' | grep -E 'format|inline.problem'
#> .with_problem.format = 3
#> .with_problem.request.inline.problem = "p"
#> .with_problem.result.inline.problem_version string
