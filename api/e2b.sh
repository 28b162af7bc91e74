# shellcheck shell=bash disable=SC2016
# E2B's protocol. The SDKs decide its messages, and integration/e2b runs them. This holds
# the routes, and what is jaild's own choice.
# The lines that start with "#>" are recorded facts: see tools/surface/main.go.

serve --lang bash
code 'without --workspaces' /v2/sandboxes -d '{"templateID": "base"}'
kill "$SERVER"
#> without --workspaces: 403

JAILD_TOKEN=secret serve --lang bash --workspaces 2 --workspace-memory 128m
key=(-H 'X-API-Key: secret')
code 'no key' /v2/sandboxes
http /v2/sandboxes "${key[@]}" -d '{"templateID": "base", "metadata": {"a": "b"}}' >box.json
keys 'state|MB|Count' <box.json
jq '[.startedAt, .endAt | sub("\\.[0-9]+"; "") | fromdate] | "minutes to live: \((.[1] - .[0]) / 60 | round)"' -r box.json
id=$(jq -r .sandboxID box.json)
code "the code interpreter's template" /sandboxes "${key[@]}" -d '{"templateID": "code-interpreter-v1"}'
code 'one too many' /sandboxes "${key[@]}" -d '{"templateID": "base"}'
http /sandboxes/missing "${key[@]}" | keys code
http "/sandboxes/$id/metrics" "${key[@]}" | jq '.[0] | .cpuUsedPct = 0.5' | keys
for version in '' /v2; do
	code "GET $version/sandboxes" "$version/sandboxes" "${key[@]}"
	code "GET $version/sandboxes/ID" "$version/sandboxes/$id" "${key[@]}"
	for route in connect timeout; do
		code "POST $version/sandboxes/ID/$route" "$version/sandboxes/$id/$route" "${key[@]}" -d '{"timeout": 3600}'
	done
done
http /metrics -H 'X-Auth-Token: secret' | grep '^jaild_workspaces'
#> no key: 401
#> .sandboxID string
#> .templateID string
#> .alias string
#> .clientID string
#> .state = "running"
#> .startedAt string
#> .endAt string
#> .cpuCount = 1
#> .memoryMB = 128
#> .diskSizeMB = 64
#> .envdVersion string
#> .metadata.a string
#> .lifecycle.onTimeout string
#> .lifecycle.autoResume boolean
#> .domain string
#> .envdAccessToken string
#> .trafficAccessToken string
#> minutes to live: 5
#> the code interpreter's template: 201
#> one too many: 429
#> .code = 404
#> .message string
#> .timestamp string
#> .timestampUnix integer
#> .cpuCount integer
#> .cpuUsedPct number
#> .memUsed integer
#> .memTotal integer
#> .memCache integer
#> .diskUsed integer
#> .diskTotal integer
#> GET /sandboxes: 200
#> GET /sandboxes/ID: 200
#> POST /sandboxes/ID/connect: 200
#> POST /sandboxes/ID/timeout: 204
#> GET /v2/sandboxes: 200
#> GET /v2/sandboxes/ID: 200
#> POST /v2/sandboxes/ID/connect: 200
#> POST /v2/sandboxes/ID/timeout: 204
#> jaild_workspaces 2

box=(-H "E2b-Sandbox-Id: $id" -H "X-Access-Token: $(jq -r .envdAccessToken box.json)")
code 'GET /health' /health "${box[@]}"
http '/files?path=file' "${box[@]}" -F file=text | keys .
code 'GET /files' '/files?path=file' "${box[@]}"
for procedure in process.Process/{List,Update,SendInput,SendSignal,CloseStdin} \
	filesystem.Filesystem/{Stat,MakeDir,ListDir,Move,CreateWatcher,GetWatcherEvents,RemoveWatcher,Remove}; do
	code "$procedure" "/$procedure" "${box[@]}" -H 'Content-Type: application/json' -d '{"path": "d", "source": "file", "destination": "moved"}'
done
for procedure in process.Process/{Start,Connect,StreamInput} filesystem.Filesystem/WatchDir; do
	printf '\0\0\0\0\15{"path": "d"}' | code "$procedure" "/$procedure" "${box[@]}" -H 'Content-Type: application/connect+json' --data-binary @-
done
#> GET /health: 204
#> [].name = "file"
#> [].path = "/home/user/file"
#> [].type = "file"
#> GET /files: 200
#> process.Process/List: 200
#> process.Process/Update: 404
#> process.Process/SendInput: 404
#> process.Process/SendSignal: 404
#> process.Process/CloseStdin: 404
#> filesystem.Filesystem/Stat: 404
#> filesystem.Filesystem/MakeDir: 200
#> filesystem.Filesystem/ListDir: 200
#> filesystem.Filesystem/Move: 200
#> filesystem.Filesystem/CreateWatcher: 200
#> filesystem.Filesystem/GetWatcherEvents: 404
#> filesystem.Filesystem/RemoveWatcher: 404
#> filesystem.Filesystem/Remove: 200
#> process.Process/Start: 200
#> process.Process/Connect: 200
#> process.Process/StreamInput: 200
#> filesystem.Filesystem/WatchDir: 200

interpreter=("${box[@]}" -H 'E2b-Sandbox-Port: 49999' -H "E2b-Traffic-Access-Token: $(jq -r .trafficAccessToken box.json)")
http /execute "${interpreter[@]}" -d '{"code": "import os; sorted(v for v in os.environ if v.startswith(\"E2B\")), os.getcwd()"}' | jq -c .
context=$(http /contexts "${interpreter[@]}" -d '{}' | jq -r .id)
http /contexts "${interpreter[@]}" | keys
code 'restart a context' "/contexts/$context/restart" "${interpreter[@]}" -X POST
code 'remove a context' "/contexts/$context" "${interpreter[@]}" -X DELETE
http / -H "Host: 8000-$id.localhost" | keys 'code|message'
code 'DELETE /sandboxes/ID' "/sandboxes/$id" "${key[@]}" -X DELETE
http /health "${box[@]}" | keys 'code|message'
#> {"is_main_result":true,"text":"(['E2B_SANDBOX', 'E2B_SANDBOX_ID', 'E2B_TEMPLATE_ID'], '/home/user')","type":"result"}
#> {"execution_count":1,"type":"number_of_executions"}
#> [].id string
#> [].language string
#> [].cwd string
#> restart a context: 204
#> remove a context: 204
#> .code = 502
#> .message = "The sandbox is running but port is not open"
#> .sandboxId string
#> DELETE /sandboxes/ID: 204
#> .message = "The sandbox was not found"
