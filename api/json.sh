# shellcheck shell=bash disable=SC2016
# The JSON that the commands print and read, and what a program gets by default.
# The lines that start with "#>" are recorded facts: see tools/surface/main.go.

shown='status|signal|exit_code|base64|hit|syscall|value|line|type'
# The proxy refuses this server by its address, since only its name is granted.
serve --lang bash
# results COMMAND... runs Python code in ways that give the result object every key.
results() {
	{
		"$@" 'import os; os.write(1, b"\xff"); os.write(2, b"\xfe"); os.abort()' || true
		FLAGS='--seccomp strict' "$@" 'import os; os.fork()' || true
		FLAGS='--best-effort --cgroup-parent /no/such/cgroup' "$@" 1
		FLAGS="--allow-host localhost:${URL##*:}" "$@" "import os; os.system('curl -s --noproxy \"\" $URL')"
	} 2>/dev/null | keys "$shown"
}
# shellcheck disable=SC2086 # FLAGS is a list of words
{
	run() { jail run --json ${FLAGS-} python3 -c "$1"; }
	execute() { jail exec --json ${FLAGS-} --lang python -c "$1"; }
	call() { jail call --json ${FLAGS-} --lang python - <<<"$1"; }
}

run 1 | keys "$shown"
#> .status = "ok"
#> .exit_code = 0
#> .signal = null
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout string
#> .stderr string
#> .pids_limit_hit = false

results run
#> .status = "signaled"
#> .exit_code = null
#> .signal = "SIGABRT"
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout string
#> .stdout_base64 = "/w=="
#> .stderr string
#> .stderr_base64 = "/g=="
#> .pids_limit_hit = false
#> .status = "forbidden_syscall"
#> .signal = "SIGKILL"
#> .syscall = "clone"
#> .status = "ok"
#> .exit_code = 0
#> .signal = null
#> .unenforced[] string
#> .refused_hosts[] string

{ jail run --json --explain --seccomp strict python3 -c 'import os; os.fork()' 2>/dev/null || true; } | keys "$shown"
#> .status = "forbidden_syscall"
#> .exit_code = null
#> .signal = "SIGKILL"
#> .syscall = "clone"
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout string
#> .stderr string
#> .pids_limit_hit = false
#> .explain[].kind string
#> .explain[].subject string
#> .explain[].text string
#> .explain[].likely boolean
#> .explain[].flags[] string

jail run --report report.json true
keys "$shown" <report.json
#> .status = "ok"
#> .exit_code = 0
#> .signal = null
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout string
#> .stderr string
#> .pids_limit_hit = false

execute 1 | keys "$shown"
#> .status = "ok"
#> .exit_code = 0
#> .signal = null
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout string
#> .stderr string
#> .pids_limit_hit = false
#> .compile_output string

results execute
#> .status = "signaled"
#> .exit_code = null
#> .signal = "SIGABRT"
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout string
#> .stdout_base64 = "/w=="
#> .stderr string
#> .stderr_base64 = "/g=="
#> .pids_limit_hit = false
#> .compile_output string
#> .status = "forbidden_syscall"
#> .signal = "SIGKILL"
#> .syscall = "clone"
#> .status = "ok"
#> .exit_code = 0
#> .signal = null
#> .unenforced[] string
#> .refused_hosts[] string

{ jail exec --json --lang c -c '?' || true; } | keys "$shown"
#> .status = "compile_error"
#> .exit_code = 1
#> .signal = null
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout string
#> .stderr string
#> .pids_limit_hit = false
#> .compile_output string

call '[1]' | keys "$shown"
#> .status = "ok"
#> .exit_code = 0
#> .signal = null
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout string
#> .stderr string
#> .pids_limit_hit = false
#> .value[] = 1

results call
#> .status = "signaled"
#> .exit_code = null
#> .signal = "SIGABRT"
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout string
#> .stdout_base64 = "/w=="
#> .stderr string
#> .stderr_base64 = "/g=="
#> .pids_limit_hit = false
#> .error.type = ""
#> .error.message string
#> .error.line = 0
#> .error.stack string
#> .status = "forbidden_syscall"
#> .signal = "SIGKILL"
#> .syscall = "clone"
#> .status = "ok"
#> .exit_code = 0
#> .signal = null
#> .unenforced[] string
#> .value = 1
#> .refused_hosts[] string
#> .value = 0

{ call 1/0 || true; } | keys "$shown"
#> .status = "nonzero_exit"
#> .exit_code = 1
#> .signal = null
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout string
#> .stderr string
#> .pids_limit_hit = false
#> .error.type = "ZeroDivisionError"
#> .error.message string
#> .error.line = 1
#> .error.stack string

# What a plugin is sent.
cat >plugin.sh <<'END'
#!/bin/bash
echo 'ready {}' >&4
read -r kind start <&3
echo "result {\"$kind\": $start}" >&4
END
chmod +x plugin.sh
jail call --program ./plugin.sh --context '{"a": 1}' | keys .
#> .start.source = ""
#> .start.context.a = 1
#> .start.functions = []

mkdir plain
echo 1 | tee plain/1.in >plain/1.out
echo cat >right.sh
jail judge --json plain right.sh | keys verdict
#> .solution string
#> .verdict = "AC"
#> .compile_output string
#> .tests[].name string
#> .tests[].verdict = "AC"
#> .tests[].cpu_time_ms number
#> .tests[].wall_time_ms number
#> .tests[].peak_memory_bytes integer
#> .tests[].message string

echo '?' >typo.c
{ jail judge --json --checker typo.c plain right.sh || true; } | keys verdict
#> .solution string
#> .verdict = "JE"
#> .message string
#> .compile_output string
#> .tests array

echo 'echo points 0.5 >&2; exit 7' >half.sh
{ jail judge --json --checker half.sh plain right.sh || true; } | keys 'verdict|points|max'
#> .solution string
#> .verdict = "PC"
#> .compile_output string
#> .tests[].name string
#> .tests[].verdict = "PC"
#> .tests[].cpu_time_ms number
#> .tests[].wall_time_ms number
#> .tests[].peak_memory_bytes integer
#> .tests[].message string
#> .tests[].points = 0.5
#> .score.points = 0.5
#> .score.max = 1

# A scored problem, whose own solution is not what its directory says.
mkdir -p scored/data/secret/group scored/submissions/wrong_answer
printf 'problem_format_version: 2025-09\ntype: scoring\nlimits: {time_limit: 5}\n' >scored/problem.yaml
echo 'max_score: 100' >scored/data/secret/group/test_group.yaml
echo 1 | tee scored/data/secret/group/1.in >scored/data/secret/group/1.ans
cp right.sh scored/submissions/wrong_answer/
{ jail judge --json scored || true; } | keys 'verdict|points|max'
#> .solution string
#> .verdict = "AC"
#> .compile_output string
#> .tests[].name string
#> .tests[].verdict = "AC"
#> .tests[].cpu_time_ms number
#> .tests[].wall_time_ms number
#> .tests[].peak_memory_bytes integer
#> .tests[].message string
#> .score.points = 100
#> .score.max = 100
#> .score.groups[].name string
#> .score.groups[].points = 100
#> .score.groups[].max = 100
#> .unexpected string

jail run --label "surface=$PWD" sh -c 'echo started; exec sleep 30' >running 2>&1 &
await grep started running
jail ps --json --label "surface=$PWD" | tee ps.json | keys
jq -r '"times are whole: \([.cpu_time_ms, .wall_time_ms] | all(. == floor))"' ps.json
kill $!
#> .id integer
#> .command[] string
#> .labels.surface string
#> .wall_time_ms number
#> .cpu_time_ms number
#> .memory_bytes integer
#> times are whole: true

mkdir -p "$HOME/.config/jail/profiles"
echo 'tools.x = ["no-such-tool"]' >"$HOME/.config/jail/profiles/absent.toml"
cat >cached.toml <<'END'
cache = { warm = ["all"], fill = ["mkdir", "layer"] }
END
XDG_CACHE_HOME=$PWD/cache jail cache warm ./cached.toml >/dev/null
XDG_CACHE_HOME=$PWD/cache jail cache list --json | keys kind
#> .kind = "toolchain"
#> .profile string
#> .path string
#> .size_bytes integer
#> .last_used string

jail profiles --json >profiles.json
jq 'select(.name == "bash")' profiles.json | keys installed
#> .name string
#> .description string
#> .extensions[] string
#> .installed = true
#> .version string

jq 'select(.name == "absent")' profiles.json | keys installed
#> .name string
#> .description string
#> .file string
#> .installed = false
#> .error string

jail doctor --json | jq '.checks |= .[:1]' | keys 'ok|status'
#> .ok = true
#> .checks[].name string
#> .checks[].status = "ok"
#> .checks[].detail string

# In a mount namespace of its own it is shown a high load. With no user id it can make no sandbox.
echo 99999 >load
{ unshare --map-root-user --mount sh -c 'mount --bind load /proc/loadavg && unshare --user jail doctor --json' || true; } |
	jq '.checks |= map(select(.status != "ok"))' | keys 'ok|status' | sort
#> .checks[].detail string
#> .checks[].fix string
#> .checks[].name string
#> .checks[].status = "fail"
#> .checks[].status = "skip"
#> .checks[].status = "warn"
#> .ok = false

# Every key of a seccomp policy. An unknown key is refused, and so is any listenerPath but "".
cat >policy.json <<'END'
{
  "defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": 1, "architectures": ["SCMP_ARCH_X86_64"],
  "archMap": [{"architecture": "SCMP_ARCH_X86_64", "subArchitectures": ["SCMP_ARCH_X86"]}],
  "flags": ["SECCOMP_FILTER_FLAG_LOG"], "listenerPath": "", "listenerMetadata": "",
  "syscalls": [
    {"name": "read", "action": "SCMP_ACT_ALLOW", "errnoRet": null, "comment": ""},
    {"names": ["write"], "action": "SCMP_ACT_ERRNO", "errnoRet": 2,
     "args": [{"index": 0, "value": 1, "valueTwo": 1, "op": "SCMP_CMP_MASKED_EQ"}],
     "includes": {"arches": ["amd64"], "caps": [], "minKernel": "4.8"},
     "excludes": {"arches": ["s390"], "caps": ["CAP_SYS_ADMIN"], "minKernel": "99.0"}}
  ]
}
END
jail-seccomp policy.json >/dev/null
keys <policy.json
status 'a null defaultErrnoRet' jail-seccomp <(jq '.defaultErrnoRet = null' policy.json)
status 'an unknown key' jail-seccomp <(jq '.unknown = 1' policy.json)
#> .defaultAction string
#> .defaultErrnoRet integer
#> .architectures[] string
#> .archMap[].architecture string
#> .archMap[].subArchitectures[] string
#> .flags[] string
#> .listenerPath string
#> .listenerMetadata string
#> .syscalls[].name string
#> .syscalls[].action string
#> .syscalls[].errnoRet null
#> .syscalls[].comment string
#> .syscalls[].names[] string
#> .syscalls[].errnoRet integer
#> .syscalls[].args[].index integer
#> .syscalls[].args[].value integer
#> .syscalls[].args[].valueTwo integer
#> .syscalls[].args[].op string
#> .syscalls[].includes.arches[] string
#> .syscalls[].includes.caps array
#> .syscalls[].includes.minKernel string
#> .syscalls[].excludes.arches[] string
#> .syscalls[].excludes.caps[] string
#> .syscalls[].excludes.minKernel string
#> a null defaultErrnoRet: exit 0
#> an unknown key: exit 1

# The defaults, as a program finds them.
jail run bash -c '
	env | grep -E "^(PATH|HOME|LANG)=" | sort
	echo "directory $PWD, user $(id -un) $(id -u), host $HOSTNAME"
	df --output=target,size -BM /box /tmp /dev/shm | tail -n +2 | tr -s " "
	echo "open files $(ulimit -n)"'
jail run --tmpfs /scratch df --output=target,size -BM /scratch | tail -n +2 | tr -s ' '
echo "output bytes $({ jail run cat /dev/zero 2>/dev/null || true; } | wc -c)"
#> HOME=/box
#> LANG=C.UTF-8
#> PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
#> directory /box, user jail 1000, host jail
#> /box 256M
#> /tmp 64M
#> /dev/shm 64M
#> open files 1024
#> /scratch 64M
#> output bytes 67108864

mkdir project && touch project/old project/gone
jail run --json --cow project:/box sh -c 'echo 1 >old; rm gone; touch .envrc "$(printf "\377")"' 2>/dev/null | keys 'kind|sensitive'
#>
#> .status string
#> .exit_code integer
#> .signal null
#> .cpu_time_ms number
#> .wall_time_ms number
#> .peak_memory_bytes integer
#> .stdout string
#> .stderr string
#> .pids_limit_hit boolean
#> .changes[].path string
#> .changes[].kind = "added"
#> .changes[].dir string
#> .changes[].sensitive = true
#> .changes[].kind = "deleted"
#> .changes[].kind = "modified"
#> .changes[].path_base64 string
