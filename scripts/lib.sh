# shellcheck shell=bash
# Shared by the project's scripts, which source it.

# shellcheck disable=SC2034 # used by the scripts that source this file
{
	repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
	cache=${XDG_CACHE_HOME:-$HOME/.cache}/jail
	# Debian leaves debootstrap, mkfs and depmod off an ordinary user's PATH.
	admin_path=$PATH:/usr/sbin:/sbin
}

say() { echo "${me:-${0##*/}}: $*" >&2; }

die() {
	say "$*"
	exit "${failure_status:-1}"
}

# quietly COMMAND... shows the command's output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1 </dev/null) && return
	echo "$output" >&2
	die "failed: ${*:1:4}"
}

# as_root [NAME=VALUE...] COMMAND... keeps the PATH and proxies that sudo would drop.
as_root() {
	local sudo=() kept=("PATH=$admin_path") name
	if ((EUID)); then
		command -v sudo >/dev/null || die "this step needs root, and sudo is not installed"
		sudo=(sudo)
	fi
	for name in http_proxy https_proxy no_proxy; do
		[[ -z ${!name:-} ]] || kept+=("$name=${!name}")
	done
	"${sudo[@]}" env "${kept[@]}" "$@"
}

# mirror SUITE prints apt's source for the suite, if it has one that debootstrap can read.
mirror() {
	# shellcheck disable=SC2016 # apt expands these
	apt-get indextargets --format '$(ORIGIN) $(RELEASE) $(REPO_URI)' |
		awk -v suite="$1" '$1 ~ /^(Debian|Ubuntu)$/ && $2 == suite && $3 ~ /^https?:/ && !n++ { print $3 }'
}
