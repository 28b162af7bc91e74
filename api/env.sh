# shellcheck shell=bash disable=SC2016
# The effect of each environment variable.
# The lines that start with "#>" are recorded facts: see tools/surface/main.go.

profile() {
	mkdir -p "${1%/*}"
	echo "$2" >"$1"
}
profile "$HOME/.config/jail/profiles/home.toml" ''
profile config/jail/profiles/xdg.toml ''
status 'HOME holds profiles' jail profiles show home
XDG_CONFIG_HOME=$PWD/config status 'XDG_CONFIG_HOME holds profiles' jail profiles show xdg
status 'HOME may not be granted' jail run --ro "$HOME" true
#> HOME holds profiles: exit 0
#> XDG_CONFIG_HOME holds profiles: exit 0
#> HOME may not be granted: exit 125

JAIL_CGROUP_PARENT=/no/such/cgroup status 'JAIL_CGROUP_PARENT is used' jail run true
#> JAIL_CGROUP_PARENT is used: exit 125

profile ./cached.toml 'cache = { warm = ["all"], fill = ["mkdir", "layer"] }'
JAIL_CACHE_SIZE=1k status 'JAIL_CACHE_SIZE bounds the cache' jail cache warm ./cached.toml
JAIL_CACHE_FILL=nonsense status 'JAIL_CACHE_FILL is read' jail cache warm ./cached.toml
jail cache warm ./cached.toml >/dev/null
status 'HOME holds .cache/jail' test -d "$HOME/.cache/jail"
XDG_CACHE_HOME=$PWD/cache jail cache warm ./cached.toml >/dev/null
status 'XDG_CACHE_HOME holds jail' test -d cache/jail
#> JAIL_CACHE_SIZE bounds the cache: exit 125
#> JAIL_CACHE_FILL is read: exit 125
#> HOME holds .cache/jail: exit 0
#> XDG_CACHE_HOME holds jail: exit 0

# found TOOL prints where a profile finds it, beneath this directory.
found() {
	profile ./tool.toml "tools.x = ['$1']"$'\n'"command = ['{x}']"
	jail profiles show ./tool.toml | grep -Eom1 "$PWD/[^ :]*/$1" | sed "s|$PWD/||"
}
for program in tools/mine cargo/bin/rustup rustup/toolchains/{usual,chosen}/bin/rustc; do
	install -D /bin/true "$program"
done
ln -s rustup cargo/bin/rustc
echo 'default_toolchain = "usual"' >rustup/settings.toml
echo "PATH: $(PATH=$PWD/tools:$PATH found mine)"
PATH=$PWD/cargo/bin:$PATH
echo "RUSTUP_HOME: $(RUSTUP_HOME=$PWD/rustup found rustc)"
echo "RUSTUP_TOOLCHAIN: $(RUSTUP_HOME=$PWD/rustup RUSTUP_TOOLCHAIN=chosen found rustc)"
#> PATH: tools/mine
#> RUSTUP_HOME: rustup/toolchains/usual/bin/rustc
#> RUSTUP_TOOLCHAIN: rustup/toolchains/chosen/bin/rustc

echo "TERM with --tty: $(TERM=vt100 jail run --tty printenv TERM)"
echo "no TERM with --tty: $(env -u TERM jail run --tty printenv TERM)"
#> TERM with --tty: vt100
#> no TERM with --tty: xterm

mkdir problem
echo 1 | tee problem/1.in >problem/1.out
echo cat >right.sh
for setting in TERM=xterm TERM=dumb 'TERM=xterm NO_COLOR=1'; do
	script -qec "$setting jail judge problem right.sh" /dev/null >terminal
	if grep -q $'\e' terminal; then echo "$setting: colour"; else echo "$setting: plain"; fi
done
#> TERM=xterm: colour
#> TERM=dumb: plain
#> TERM=xterm NO_COLOR=1: plain

JAILD_TOKEN=a-long-enough-secret serve --lang bash
code 'JAILD_TOKEN is needed' /about
code 'JAILD_TOKEN is accepted' /about -H 'X-Auth-Token: a-long-enough-secret'
#> JAILD_TOKEN is needed: 401
#> JAILD_TOKEN is accepted: 200

# api/stored.sh has JAILD_NATS.
XDG_STATE_HOME=$PWD/state jaild serve --listen 127.0.0.1:0 --lang bash 2>/dev/null &
await test -d state/jaild
echo 'XDG_STATE_HOME holds jaild'
jaild serve --listen 127.0.0.1:0 --lang bash 2>/dev/null &
await test -d "$HOME/.local/state/jaild"
echo 'HOME holds .local/state/jaild'
#> XDG_STATE_HOME holds jaild
#> HOME holds .local/state/jaild
