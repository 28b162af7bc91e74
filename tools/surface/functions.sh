# shellcheck shell=bash
# What the scripts in api/ share. A command that fails stops the script.
set -Eeuo pipefail
shopt -s inherit_errexit
trap 'echo "$0: status $? from $BASH_COMMAND (line $LINENO${FUNCNAME+ in $FUNCNAME, called from ${BASH_LINENO[*]}})" >&2' ERR
trap 'jobs -pr | xargs -r kill || true; wait' EXIT
mkdir "$HOME"

# status LABEL COMMAND... prints the command's exit status, and none of its output.
status() {
	local code=0
	"${@:2}" >/dev/null 2>&1 || code=$?
	echo "$1: exit $code"
}

# await COMMAND... tries the command until it succeeds, 600 times at most.
await() {
	for _ in {1..600}; do
		if "$@" >/dev/null 2>&1; then return; fi
		sleep 0.05
	done
	echo "$0: this never succeeded: $*" >&2
	return 1
}

# flags COMMAND... prints the flags in its help, and in that of the commands beneath it. Of a
# default that is given in words, it takes the figures and variables.
flags() {
	local help sub
	help=$("$@" --help)
	"$@" -h >/dev/null
	printf '%s\n' "$*" "$* --help" "$* -h"
	awk -v command="$*" '/^   -/ {
		split(substr($0, 4), columns, /  +/)
		for (i = split(columns[1], names, ", "); i > 0; i--) {
			sub(/ .*/, " VALUE", names[i])
			print command, names[i]
		}
		if (!match($0, /\(default[a-z ]*: [^)]*\)/)) next
		text = substr($0, RSTART, RLENGTH - 1)
		sub(/^[^:]*: /, "", text)
		count = split(text, words, /,? /)
		for (i = 1; i <= count; i++)
			if (count == 1 || words[i] ~ /[0-9$]/) print command, names[1], "default", words[i]
	}' <<<"$help"
	sed -n '/^COMMANDS:/,/^$/p' <<<"$help" | awk '/^   [a-z]/ && $1 != "help," { print $1 }' | while read -r sub; do
		flags "$@" "$sub" </dev/null
	done
}

# keys [REGEX] prints each path in the JSON that it reads, with the type found there, or
# with the value if the path matches. A time is a number even if it happens to be whole.
# It fails if there is no JSON.
keys() {
	jq -r --arg shown "${1:-^$}" '
		path(..) as $steps | getpath($steps) as $value
		| select($value | [.[]?] == [])
		| ($steps | map(if type == "number" then "[]" else "." + . end) | join("")) as $path
		| $path + " " + (
			if $path | test($shown) then "= " + ($value | tojson)
			elif $value | type != "number" then $value | type
			elif ($path | test("time(_ms)?$")) or ($value | . != floor) then "number"
			else "integer" end)' | grep .
}

# schema prints a JSON Schema, or a document that holds some, an object to a line and
# without its prose. Each property says whether it is required.
schema() {
	jq -r '
		def plain: type != "object" and type != "array";
		def lines($path):
			((.required | arrays) // []) as $required
			| del(.required | arrays) | del(.description, .summary | strings)
			| if .type | type == "array" then .type |= (sort | join("|")) else . end
			| if .properties then .properties |= with_entries(.value.required //= (.key | IN($required[]))) else . end
			| ([to_entries[] | select(.value | plain) | "\(.key)=\(.value)"] | sort | select(length > 0) | "\($path) \(join(" "))"),
			(to_entries[] | "\($path).\(.key)" as $below | .value
				| (objects | lines($below)),
				(arrays[] | if plain then "\($below)[] \(.)" else lines($below + "[]") end));
		lines("")' | sed 's/^\.//; s/\.properties\././g; s|#/components/||'
}

# serve FLAG... starts jaild serve on a free port, and sets URL and SERVER, its process id.
serve() {
	local log
	log=$(mktemp -p .)
	XDG_STATE_HOME=$PWD/$log.state jaild serve --listen 127.0.0.1:0 "$@" 2>"$log" &
	# shellcheck disable=SC2034 # for the scripts
	SERVER=$!
	if ! await grep -E '127\.0\.0\.1:[1-9]' "$log"; then
		cat "$log" >&2
		return 1
	fi
	URL=http://$(grep -Eom1 '127\.0\.0\.1:[1-9][0-9]*' "$log")
}

# http PATH [CURL-FLAG...] prints the body of the answer from the server at URL.
http() { curl -sS --max-time 60 "$URL$1" "${@:2}"; }

# code LABEL PATH [CURL-FLAG...] prints only its status. A flag -o FILE keeps the body.
code() { http "${@:2}" -o /dev/null -w "$1: %{http_code}\n"; }
