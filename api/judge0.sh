# shellcheck shell=bash disable=SC2016
# The service's routes for clients of Judge0.
# The lines that start with "#>" are recorded facts: see tools/surface/main.go.

serve --lang bash
for route in 'GET '/{about,config_info,languages,languages/all,languages/46,languages/0,statuses,system_info,version,workers,submissions} \
	'POST '/{authenticate,authorize} 'DELETE /submissions/token' 'GET /submissions/token'; do
	code "$route" "${route#* }" -X "${route% *}"
done
#> GET /about: 200
#> GET /config_info: 200
#> GET /languages: 200
#> GET /languages/all: 200
#> GET /languages/46: 200
#> GET /languages/0: 404
#> GET /statuses: 200
#> GET /system_info: 200
#> GET /version: 200
#> GET /workers: 200
#> GET /submissions: 403
#> POST /authenticate: 200
#> POST /authorize: 403
#> DELETE /submissions/token: 403
#> GET /submissions/token: 404

http /about | keys version
http /version
#> .homepage string
#> .maintainer string
#> .source_code string
#> .version = "1.13.1"
#> 1.13.1

http /config_info | keys .
#> .allow_enable_network = false
#> .allow_enable_per_process_and_thread_memory_limit = true
#> .allow_enable_per_process_and_thread_time_limit = true
#> .allowed_languages_for_compile_options = []
#> .callbacks_max_tries = 3
#> .callbacks_timeout = 5
#> .cpu_extra_time = 1
#> .cpu_time_limit = 5
#> .enable_additional_files = true
#> .enable_batched_submissions = true
#> .enable_callbacks = false
#> .enable_command_line_arguments = true
#> .enable_compiler_options = true
#> .enable_network = false
#> .enable_per_process_and_thread_memory_limit = false
#> .enable_per_process_and_thread_time_limit = false
#> .enable_submission_delete = false
#> .enable_wait_result = true
#> .maintenance_mode = false
#> .max_cpu_extra_time = 5
#> .max_cpu_time_limit = 60
#> .max_extract_size = 10240
#> .max_file_size = 1024
#> .max_max_file_size = 4096
#> .max_max_processes_and_or_threads = 128
#> .max_memory_limit = 524288
#> .max_number_of_runs = 20
#> .max_processes_and_or_threads = 60
#> .max_queue_size = 100
#> .max_stack_limit = 524288
#> .max_submission_batch_size = 20
#> .max_wall_time_limit = 60
#> .memory_limit = 128000
#> .number_of_runs = 1
#> .redirect_stderr_to_stdout = false
#> .stack_limit = 64000
#> .submission_cache_duration = 0
#> .use_docs_as_homepage = false
#> .wall_time_limit = 10

http /languages | keys id
#> [].id = 46
#> [].name string
#> [].id = 44
#> [].id = 89
#> [].id = 43

http /languages/all | keys 'id|is_archived'
#> [].id = 46
#> [].name string
#> [].is_archived = false
#> [].id = 44
#> [].id = 89
#> [].id = 43

http /languages/46 | keys 'id|is_archived|source_file'
#> .id = 46
#> .name string
#> .is_archived = false
#> .source_file = "script.sh"

http /statuses | jq -r '.[] | tojson'
#> {"id":1,"description":"In Queue"}
#> {"id":2,"description":"Processing"}
#> {"id":3,"description":"Accepted"}
#> {"id":4,"description":"Wrong Answer"}
#> {"id":5,"description":"Time Limit Exceeded"}
#> {"id":6,"description":"Compilation Error"}
#> {"id":7,"description":"Runtime Error (SIGSEGV)"}
#> {"id":8,"description":"Runtime Error (SIGXFSZ)"}
#> {"id":9,"description":"Runtime Error (SIGFPE)"}
#> {"id":10,"description":"Runtime Error (SIGABRT)"}
#> {"id":11,"description":"Runtime Error (NZEC)"}
#> {"id":12,"description":"Runtime Error (Other)"}
#> {"id":13,"description":"Internal Error"}
#> {"id":14,"description":"Exec Format Error"}

http /system_info | keys
#> .Architecture string
#> .CPU(s) string

http /workers | keys 'queue|paused|failed'
#> [].available integer
#> [].failed = 0
#> [].idle integer
#> [].paused = 0
#> [].queue = "1.13.1"
#> [].size integer
#> [].working integer

# The default fields.
http '/submissions?wait=true' -d '{"language_id": 46, "source_code": "echo hi"}' | keys 'status|stdout'
#> .compile_output null
#> .memory integer
#> .message null
#> .status.id = 3
#> .status.description = "Accepted"
#> .stderr null
#> .stdout = "hi\n"
#> .time string
#> .token string

# Every field, with the default of each that a request may set.
constant='limit|extra|max_|runs|enable|redirect|status|exit|std|source|expected|options|arguments|_id|\.id|_files$'
http '/submissions?wait=true&fields=*' -d '{"language_id": 46, "source_code": "echo hi"}' | keys "$constant"
#> .additional_files = null
#> .callback_url null
#> .command_line_arguments = null
#> .compile_output null
#> .compiler_options = null
#> .cpu_extra_time = "1.0"
#> .cpu_time_limit = "5.0"
#> .created_at string
#> .enable_network = false
#> .enable_per_process_and_thread_memory_limit = false
#> .enable_per_process_and_thread_time_limit = false
#> .exit_code = 0
#> .exit_signal = null
#> .expected_output = null
#> .finished_at string
#> .language.id = 46
#> .language.name string
#> .language_id = 46
#> .max_file_size = 1024
#> .max_processes_and_or_threads = 60
#> .memory integer
#> .memory_limit = 128000
#> .message null
#> .number_of_runs = 1
#> .post_execution_filesystem string
#> .redirect_stderr_to_stdout = false
#> .source_code = "echo hi"
#> .stack_limit = 64000
#> .status.id = 3
#> .status.description = "Accepted"
#> .status_id = 3
#> .stderr = null
#> .stdin = null
#> .stdout = "hi\n"
#> .time string
#> .token string
#> .wall_time string
#> .wall_time_limit = "10.0"

# Every key of a request, with another value. The callback goes to the first server.
callback=$URL
serve --lang bash --lang c --allow-callback "${callback#http://}" --allow-host "${callback#http://}"
jq -n --arg url "$callback/callback" '{
	language_id: 50, source_code: ("int main() { puts(\"a\"); abort(); }" | @base64), stdin: "aW4=", expected_output: "b3V0",
	compiler_options: "-include stdio.h -include stdlib.h -Wstrict-prototypes", command_line_arguments: "b c", callback_url: $url,
	additional_files: "UEsFBgAAAAAAAAAAAAAAAAAAAAAAAA==",
	cpu_time_limit: 2.5, cpu_extra_time: 0.5, wall_time_limit: 20.5, memory_limit: 64000, stack_limit: 8000,
	max_processes_and_or_threads: 9, max_file_size: 8, number_of_runs: 2, redirect_stderr_to_stdout: true, enable_network: true,
	enable_per_process_and_thread_time_limit: true, enable_per_process_and_thread_memory_limit: true
}' | http '/submissions?wait=true&base64_encoded=true&fields=*' -d @- | keys "$constant"
#> .additional_files = "UEsFBgAAAAAAAAAAAAAAAAAAAAAAAA=="
#> .callback_url string
#> .command_line_arguments = "b c"
#> .compile_output string
#> .compiler_options = "-include stdio.h -include stdlib.h -Wstrict-prototypes"
#> .cpu_extra_time = "0.5"
#> .cpu_time_limit = "2.5"
#> .created_at string
#> .enable_network = true
#> .enable_per_process_and_thread_memory_limit = true
#> .enable_per_process_and_thread_time_limit = true
#> .exit_code = null
#> .exit_signal = 6
#> .expected_output = "b3V0"
#> .finished_at string
#> .language.id = 50
#> .language.name string
#> .language_id = 50
#> .max_file_size = 8
#> .max_processes_and_or_threads = 9
#> .memory integer
#> .memory_limit = 64000
#> .message string
#> .number_of_runs = 2
#> .post_execution_filesystem string
#> .redirect_stderr_to_stdout = true
#> .source_code = "aW50IG1haW4oKSB7IHB1dHMoImEiKTsgYWJvcnQoKTsgfQ=="
#> .stack_limit = 8000
#> .status.id = 10
#> .status.description = "Runtime Error (SIGABRT)"
#> .status_id = 10
#> .stderr = null
#> .stdin = "aW4="
#> .stdout = null
#> .time string
#> .token string
#> .wall_time string
#> .wall_time_limit = "20.5"

for scheme in http https ftp; do
	code "a callback by $scheme" /submissions -d language_id=46 -d source_code=: -d "callback_url=$scheme://${callback#http://}/"
done
code 'a form that calls itself JSON' /submissions -H 'Content-Type: application/json' -d 'language_id=46&source_code=:'
#> a callback by http: 201
#> a callback by https: 201
#> a callback by ftp: 422
#> a form that calls itself JSON: 400

code 'a refused value' /submissions -o refused.json -d '{"language_id": 0}'
keys <refused.json
#> a refused value: 422
#> .language_id[] string
#> .source_code[] string

# Output that is not UTF-8.
http '/submissions?wait=true' -d '{"language_id": 46, "source_code": "printf \\\\377"}' | keys
#> .error string
#> .token string

code 'POST /submissions' /submissions -o token.json -d '{"language_id": 46, "source_code": ":"}'
keys <token.json
token=$(jq -r .token token.json)
code 'GET /submissions/{token}' "/submissions/$token"
code 'GET /submissions/batch' "/submissions/batch?tokens=$token"
http "/submissions/batch?tokens=$token,none&fields=token" | keys
http '/submissions/batch?fields=language_id' -H "Tokens: $token" | keys
#> POST /submissions: 201
#> .token string
#> GET /submissions/{token}: 200
#> GET /submissions/batch: 200
#> .submissions[].token string
#> .submissions[] null
#> .submissions[].language_id integer

code 'an unknown field' "/submissions/$token?fields=none" -o error.json
keys <error.json
#> an unknown field: 400
#> .error string

code 'POST /submissions/batch' /submissions/batch -o batch.json -d '{"submissions": [{"language_id": 46, "source_code": ":"}, {"language_id": 46}]}'
keys <batch.json
#> POST /submissions/batch: 201
#> [].token string
#> [].source_code[] string

# A batch whose second submission does not fit in the storage.
serve --lang bash --storage 4m
head -c 2500000 /dev/urandom | base64 -w0 | jq -R '{submissions: [{stdin: ""}, {stdin: .}] | map(.language_id = 46 | .source_code = ":")}' | http /submissions/batch -d @- | keys
#> [].token string
#> [].error string
