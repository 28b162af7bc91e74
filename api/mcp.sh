# shellcheck shell=bash disable=SC2016
# The tools of jaild mcp.
# The lines that start with "#>" are recorded facts: see tools/surface/main.go.

mkdir project
coproc jaild mcp --lang bash --lang python --cow project:/project --allow-apply
# request METHOD PARAMS leaves the answer in result.json.
request() {
	local answer
	echo '{"jsonrpc": "2.0", "id": 1, "method": "'"$1"'", "params": '"$2"'}' >&"${COPROC[1]}"
	read -rt 60 answer <&"${COPROC[0]}"
	jq -e .result <<<"$answer" >result.json
}
request initialize '{"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "surface", "version": "1"}}'
echo '{"jsonrpc": "2.0", "method": "notifications/initialized"}' >&"${COPROC[1]}"
keys serverInfo.name <result.json | grep serverInfo
#> .serverInfo.name = "jail"
#> .serverInfo.version string

request tools/list '{}'
jq '.tools | INDEX(.name)' result.json | schema
#> apply_changes name=apply_changes
#> apply_changes.annotations idempotentHint=true openWorldHint=false readOnlyHint=false
#> apply_changes.inputSchema additionalProperties=false type=object
#> apply_changes.inputSchema.workspace required=false type=string
#> apply_changes.outputSchema additionalProperties=false type=object
#> apply_changes.outputSchema.paths required=true type=string
#> apply_changes.outputSchema.count required=true type=integer
#> apply_changes.outputSchema.new_workspace required=false type=boolean
#> discard_changes name=discard_changes
#> discard_changes.annotations idempotentHint=true openWorldHint=false readOnlyHint=false
#> discard_changes.inputSchema additionalProperties=false type=object
#> discard_changes.inputSchema.workspace required=false type=string
#> discard_changes.outputSchema additionalProperties=false type=object
#> discard_changes.outputSchema.paths required=true type=string
#> discard_changes.outputSchema.count required=true type=integer
#> discard_changes.outputSchema.new_workspace required=false type=boolean
#> edit_file name=edit_file
#> edit_file.annotations idempotentHint=false openWorldHint=false readOnlyHint=false
#> edit_file.inputSchema additionalProperties=false type=object
#> edit_file.inputSchema.path required=true type=string
#> edit_file.inputSchema.workspace required=false type=string
#> edit_file.inputSchema.old_text required=true type=string
#> edit_file.inputSchema.new_text required=true type=string
#> edit_file.inputSchema.replace_all required=false type=boolean
#> edit_file.outputSchema additionalProperties=false type=object
#> edit_file.outputSchema.replacements required=true type=integer
#> edit_file.outputSchema.new_workspace required=false type=boolean
#> list_changes name=list_changes
#> list_changes.annotations idempotentHint=false openWorldHint=false readOnlyHint=true
#> list_changes.inputSchema additionalProperties=false type=object
#> list_changes.inputSchema.path required=false type=string
#> list_changes.inputSchema.offset minimum=0 required=false type=integer
#> list_changes.inputSchema.workspace required=false type=string
#> list_changes.outputSchema additionalProperties=false type=object
#> list_changes.outputSchema.paths required=true type=string
#> list_changes.outputSchema.count required=true type=integer
#> list_changes.outputSchema.new_workspace required=false type=boolean
#> list_changes.outputSchema.conflict required=false type=string
#> list_changes.outputSchema.diff required=false type=string
#> list_changes.outputSchema.next_offset minimum=0 required=false type=integer
#> list_files name=list_files
#> list_files.annotations idempotentHint=false openWorldHint=false readOnlyHint=true
#> list_files.inputSchema additionalProperties=false type=object
#> list_files.inputSchema.path required=false type=string
#> list_files.inputSchema.depth minimum=0 required=false type=integer
#> list_files.inputSchema.workspace required=false type=string
#> list_files.outputSchema additionalProperties=false type=object
#> list_files.outputSchema.listing required=true type=string
#> list_files.outputSchema.truncated required=false type=boolean
#> list_files.outputSchema.new_workspace required=false type=boolean
#> read_command name=read_command
#> read_command.annotations idempotentHint=false openWorldHint=false readOnlyHint=false
#> read_command.inputSchema additionalProperties=false type=object
#> read_command.inputSchema.id required=false type=integer
#> read_command.inputSchema.workspace required=false type=string
#> read_command.inputSchema.stdin required=false type=string
#> read_command.inputSchema.wait_ms required=false type=integer
#> read_command.inputSchema.wait_for required=false type=string
#> read_command.outputSchema additionalProperties=false type=object
#> read_command.outputSchema.id required=true type=integer
#> read_command.outputSchema.status required=true type=string
#> read_command.outputSchema.exit_code required=false type=integer
#> read_command.outputSchema.signal required=false type=string
#> read_command.outputSchema.syscall required=false type=string
#> read_command.outputSchema.stdout required=true type=string
#> read_command.outputSchema.stderr required=true type=string
#> read_command.outputSchema.stdout_omitted_bytes required=false type=integer
#> read_command.outputSchema.stderr_omitted_bytes required=false type=integer
#> read_command.outputSchema.refused_hosts required=false type=array
#> read_command.outputSchema.refused_hosts.items type=string
#> read_command.outputSchema.also_running required=false type=array
#> read_command.outputSchema.also_running.items type=string
#> read_command.outputSchema.new_workspace required=false type=boolean
#> read_file name=read_file
#> read_file.annotations idempotentHint=false openWorldHint=false readOnlyHint=true
#> read_file.inputSchema additionalProperties=false type=object
#> read_file.inputSchema.path required=true type=string
#> read_file.inputSchema.workspace required=false type=string
#> read_file.inputSchema.offset minimum=0 required=false type=integer
#> read_file.inputSchema.as_picture required=false type=boolean
#> read_file.outputSchema additionalProperties=false type=object
#> read_file.outputSchema.content required=true type=string
#> read_file.outputSchema.content_base64 contentEncoding=base64 required=false type=string
#> read_file.outputSchema.next_offset minimum=0 required=false type=integer
#> read_file.outputSchema.new_workspace required=false type=boolean
#> reset_workspace name=reset_workspace
#> reset_workspace.annotations idempotentHint=true openWorldHint=false readOnlyHint=false
#> reset_workspace.inputSchema additionalProperties=false type=object
#> reset_workspace.inputSchema.workspace required=false type=string
#> reset_workspace.outputSchema additionalProperties=false type=object
#> reset_workspace.outputSchema.existed required=true type=boolean
#> run_cell name=run_cell
#> run_cell.annotations idempotentHint=false openWorldHint=false readOnlyHint=false
#> run_cell.inputSchema additionalProperties=false type=object
#> run_cell.inputSchema.language required=true type=string
#> run_cell.inputSchema.language.enum[] python
#> run_cell.inputSchema.code required=true type=string
#> run_cell.inputSchema.restart required=false type=boolean
#> run_cell.inputSchema.timeout_ms required=false type=integer
#> run_cell.inputSchema.workspace required=false type=string
#> run_cell.outputSchema additionalProperties=false type=object
#> run_cell.outputSchema.status required=true type=string
#> run_cell.outputSchema.result required=false type=string
#> run_cell.outputSchema.exception required=false type=string
#> run_cell.outputSchema.traceback required=false type=string
#> run_cell.outputSchema.stdout required=false type=string
#> run_cell.outputSchema.stderr required=false type=string
#> run_cell.outputSchema.stdout_omitted_bytes required=false type=integer
#> run_cell.outputSchema.stderr_omitted_bytes required=false type=integer
#> run_cell.outputSchema.new_kernel required=false type=boolean
#> run_cell.outputSchema.new_workspace required=false type=boolean
#> run_code name=run_code
#> run_code.annotations idempotentHint=false openWorldHint=false readOnlyHint=false
#> run_code.inputSchema additionalProperties=false type=object
#> run_code.inputSchema.language required=true type=string
#> run_code.inputSchema.language.enum[] bash
#> run_code.inputSchema.language.enum[] python
#> run_code.inputSchema.code required=true type=string
#> run_code.inputSchema.args required=false type=array
#> run_code.inputSchema.args.items type=string
#> run_code.inputSchema.stdin required=false type=string
#> run_code.inputSchema.timeout_ms required=false type=integer
#> run_code.inputSchema.workspace required=false type=string
#> run_code.outputSchema additionalProperties=false type=object
#> run_code.outputSchema.status required=true type=string
#> run_code.outputSchema.exit_code required=true
#> run_code.outputSchema.exit_code.anyOf[] type=null
#> run_code.outputSchema.exit_code.anyOf[] type=integer
#> run_code.outputSchema.signal required=true
#> run_code.outputSchema.signal.anyOf[] type=null
#> run_code.outputSchema.signal.anyOf[] type=string
#> run_code.outputSchema.syscall required=false type=string
#> run_code.outputSchema.cpu_time_ms required=true type=number
#> run_code.outputSchema.wall_time_ms required=true type=number
#> run_code.outputSchema.peak_memory_bytes required=true type=integer
#> run_code.outputSchema.stdout required=true type=string
#> run_code.outputSchema.stdout_base64 contentEncoding=base64 required=false type=string
#> run_code.outputSchema.stderr required=true type=string
#> run_code.outputSchema.stderr_base64 contentEncoding=base64 required=false type=string
#> run_code.outputSchema.pids_limit_hit required=true type=boolean
#> run_code.outputSchema.refused_hosts required=false type=array
#> run_code.outputSchema.refused_hosts.items type=string
#> run_code.outputSchema.unenforced required=false type=array
#> run_code.outputSchema.unenforced.items type=string
#> run_code.outputSchema.stdout_omitted_bytes required=false type=integer
#> run_code.outputSchema.stderr_omitted_bytes required=false type=integer
#> run_code.outputSchema.compile_output required=false type=string
#> run_code.outputSchema.new_workspace required=false type=boolean
#> run_command name=run_command
#> run_command.annotations idempotentHint=false openWorldHint=false readOnlyHint=false
#> run_command.inputSchema additionalProperties=false type=object
#> run_command.inputSchema.command required=true type=string
#> run_command.inputSchema.stdin required=false type=string
#> run_command.inputSchema.timeout_ms required=false type=integer
#> run_command.inputSchema.workspace required=false type=string
#> run_command.outputSchema additionalProperties=false type=object
#> run_command.outputSchema.status required=true type=string
#> run_command.outputSchema.exit_code required=true
#> run_command.outputSchema.exit_code.anyOf[] type=null
#> run_command.outputSchema.exit_code.anyOf[] type=integer
#> run_command.outputSchema.signal required=true
#> run_command.outputSchema.signal.anyOf[] type=null
#> run_command.outputSchema.signal.anyOf[] type=string
#> run_command.outputSchema.syscall required=false type=string
#> run_command.outputSchema.cpu_time_ms required=true type=number
#> run_command.outputSchema.wall_time_ms required=true type=number
#> run_command.outputSchema.peak_memory_bytes required=true type=integer
#> run_command.outputSchema.stdout required=true type=string
#> run_command.outputSchema.stdout_base64 contentEncoding=base64 required=false type=string
#> run_command.outputSchema.stderr required=true type=string
#> run_command.outputSchema.stderr_base64 contentEncoding=base64 required=false type=string
#> run_command.outputSchema.pids_limit_hit required=true type=boolean
#> run_command.outputSchema.refused_hosts required=false type=array
#> run_command.outputSchema.refused_hosts.items type=string
#> run_command.outputSchema.unenforced required=false type=array
#> run_command.outputSchema.unenforced.items type=string
#> run_command.outputSchema.stdout_omitted_bytes required=false type=integer
#> run_command.outputSchema.stderr_omitted_bytes required=false type=integer
#> run_command.outputSchema.compile_output required=false type=string
#> run_command.outputSchema.new_workspace required=false type=boolean
#> start_command name=start_command
#> start_command.annotations idempotentHint=false openWorldHint=false readOnlyHint=false
#> start_command.inputSchema additionalProperties=false type=object
#> start_command.inputSchema.command required=true type=string
#> start_command.inputSchema.wait_ms required=false type=integer
#> start_command.inputSchema.wait_for required=false type=string
#> start_command.inputSchema.workspace required=false type=string
#> start_command.outputSchema additionalProperties=false type=object
#> start_command.outputSchema.id required=true type=integer
#> start_command.outputSchema.status required=true type=string
#> start_command.outputSchema.exit_code required=false type=integer
#> start_command.outputSchema.signal required=false type=string
#> start_command.outputSchema.syscall required=false type=string
#> start_command.outputSchema.stdout required=true type=string
#> start_command.outputSchema.stderr required=true type=string
#> start_command.outputSchema.stdout_omitted_bytes required=false type=integer
#> start_command.outputSchema.stderr_omitted_bytes required=false type=integer
#> start_command.outputSchema.refused_hosts required=false type=array
#> start_command.outputSchema.refused_hosts.items type=string
#> start_command.outputSchema.also_running required=false type=array
#> start_command.outputSchema.also_running.items type=string
#> start_command.outputSchema.new_workspace required=false type=boolean
#> stop_command name=stop_command
#> stop_command.annotations idempotentHint=false openWorldHint=false readOnlyHint=false
#> stop_command.inputSchema additionalProperties=false type=object
#> stop_command.inputSchema.id required=false type=integer
#> stop_command.inputSchema.workspace required=false type=string
#> stop_command.outputSchema additionalProperties=false type=object
#> stop_command.outputSchema.id required=true type=integer
#> stop_command.outputSchema.status required=true type=string
#> stop_command.outputSchema.exit_code required=false type=integer
#> stop_command.outputSchema.signal required=false type=string
#> stop_command.outputSchema.syscall required=false type=string
#> stop_command.outputSchema.stdout required=true type=string
#> stop_command.outputSchema.stderr required=true type=string
#> stop_command.outputSchema.stdout_omitted_bytes required=false type=integer
#> stop_command.outputSchema.stderr_omitted_bytes required=false type=integer
#> stop_command.outputSchema.refused_hosts required=false type=array
#> stop_command.outputSchema.refused_hosts.items type=string
#> stop_command.outputSchema.also_running required=false type=array
#> stop_command.outputSchema.also_running.items type=string
#> stop_command.outputSchema.new_workspace required=false type=boolean
#> write_file name=write_file
#> write_file.annotations idempotentHint=true openWorldHint=false readOnlyHint=false
#> write_file.inputSchema additionalProperties=false type=object
#> write_file.inputSchema.path required=true type=string
#> write_file.inputSchema.workspace required=false type=string
#> write_file.inputSchema.content required=false type=string
#> write_file.inputSchema.content_base64 required=false type=string
#> write_file.outputSchema additionalProperties=false type=object
#> write_file.outputSchema.size_bytes required=true type=integer
#> write_file.outputSchema.new_workspace required=false type=boolean

request tools/call '{"name": "run_command", "arguments": {"command": "printf %030000d 0; exit 3"}}'
jq '.structuredContent' result.json | keys 'status|exit_code|omitted|new_workspace'
#> .cpu_time_ms number
#> .exit_code = 3
#> .new_workspace = true
#> .peak_memory_bytes integer
#> .pids_limit_hit boolean
#> .signal null
#> .status = "nonzero_exit"
#> .stderr string
#> .stdout string
#> .stdout_omitted_bytes = 10000
#> .wall_time_ms number

for code in '6 * 7' '1 / 0' 'import os; os._exit(0)'; do
	request tools/call '{"name": "run_cell", "arguments": {"language": "python", "code": "'"$code"'"}}'
	jq -r '.structuredContent | "\(.status) \(.result) \(.exception)"' result.json
done
#> ok 42 null
#> exception null ZeroDivisionError
#> kernel_died null KernelDied

request tools/call '{"name": "start_command", "arguments": {"command": "cat", "wait_ms": 0}}'
jq '.structuredContent' result.json | keys status
#> .id integer
#> .status = "running"
#> .stderr string
#> .stdout string
