#!/bin/bash
set -euo pipefail
read -r a b </dev/stdin
scratch=$(mktemp)
trap 'rm "$scratch"' EXIT
word=héllo
((${#word} == 5))
cat >"$scratch" <<EOF
$((a * a + b * b))
EOF
# yes ends by SIGPIPE, as it does outside.
{ yes "$word" || (($? == 141)); } | head -n 3 | sort -u | paste -d ' ' - <(awk '{ print sqrt($1) }' "$scratch") >/dev/stdout
