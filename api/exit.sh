# shellcheck shell=bash disable=SC2016
# Exit statuses.
# The lines that start with "#>" are recorded facts: see tools/surface/main.go.

status 'success' jail run true
status "the program's own" jail run sh -c 'exit 3'
status 'a signal' jail run sh -c 'kill -SEGV $$'
status 'wall time limit' jail run --timeout 50ms sleep 30
status 'CPU time limit' jail run --cpu-time 20ms sh -c 'while :; do :; done'
status 'memory limit' jail run --memory 8m dd if=/dev/zero of=/dev/null bs=32M count=1
status 'output limit' jail run --output 1 echo long
status 'forbidden system call' jail run --seccomp strict sh -c ': & wait'
status 'not executable' jail run /etc/passwd
status 'not found' jail run no-such-program
status 'unknown flag' jail run --no-such-flag true
status 'bad value' jail run --memory 0 true
status 'unknown command' jail no-such-command
status 'help' jail --help
status 'version' jail --version
#> success: exit 0
#> the program's own: exit 3
#> a signal: exit 139
#> wall time limit: exit 137
#> CPU time limit: exit 137
#> memory limit: exit 137
#> output limit: exit 137
#> forbidden system call: exit 159
#> not executable: exit 126
#> not found: exit 127
#> unknown flag: exit 125
#> bad value: exit 125
#> unknown command: exit 125
#> help: exit 0
#> version: exit 0

# A signal may be ignored here: in the background, or under nohup.
for signal in HUP INT QUIT TERM; do
	env --default-signal jail run sh -c 'echo started; exec sleep 30' </dev/null >"$signal" &
	await grep started "$signal"
	kill -s "$signal" $!
	status "jail gets SIG$signal" wait $!
done
#> jail gets SIGHUP: exit 129
#> jail gets SIGINT: exit 130
#> jail gets SIGQUIT: exit 131
#> jail gets SIGTERM: exit 143

jail run --label "surface=$PWD" sh -c 'echo started; exec sleep 30' >killed &
await grep started killed
status 'jail ps' jail ps
status 'jail kill' jail kill --label "surface=$PWD"
status 'the killed run' wait $!
status 'jail kill, misused' jail kill
status 'jail prune' jail prune --label "surface=$PWD"
#> jail ps: exit 0
#> jail kill: exit 0
#> the killed run: exit 137
#> jail kill, misused: exit 125
#> jail prune: exit 0

status 'jail exec' jail exec --lang bash -c 'exit 3'
status 'jail exec, compile error' jail exec --lang c -c '?'
status 'jail exec, unknown language' jail exec --lang no-such-language -c ''
#> jail exec: exit 3
#> jail exec, compile error: exit 1
#> jail exec, unknown language: exit 125

call() { jail call --lang python "${@:2}" - <<<"$1"; }
status 'jail call' call 1
status 'jail call, exception' call 1/0
status 'jail call, no answer' call 'import os; os._exit(0)'
status 'jail call, limit' call 'while True: pass' --timeout 50ms
status 'jail call, bad context' call 1 --context '['
#> jail call: exit 0
#> jail call, exception: exit 1
#> jail call, no answer: exit 1
#> jail call, limit: exit 137
#> jail call, bad context: exit 125

mkdir problem
echo 1 | tee problem/1.in >problem/1.out
echo cat >right.sh
echo : >wrong.sh
echo 'exit 3' >broken.sh
status 'jail judge, accepted' jail judge problem right.sh
status 'jail judge, rejected' jail judge problem wrong.sh
status 'jail judge, JE' jail judge --checker broken.sh problem right.sh
status 'jail judge, no such problem' jail judge no-such-problem right.sh
#> jail judge, accepted: exit 0
#> jail judge, rejected: exit 1
#> jail judge, JE: exit 125
#> jail judge, no such problem: exit 125

status 'jail doctor' jail doctor
status 'jail doctor, runs would fail' jail doctor --cgroup-parent /no/such/cgroup
status 'jail profiles show' jail profiles show bash
status 'jail profiles show, unknown' jail profiles show no-such-profile
#> jail doctor: exit 0
#> jail doctor, runs would fail: exit 1
#> jail profiles show: exit 0
#> jail profiles show, unknown: exit 125

status 'jail-seccomp' jail-seccomp - <<<'{"defaultAction": "SCMP_ACT_ALLOW"}'
status 'jail-seccomp, bad policy' jail-seccomp - <<<'{'
status 'jail-seccomp, misused' jail-seccomp
#> jail-seccomp: exit 0
#> jail-seccomp, bad policy: exit 1
#> jail-seccomp, misused: exit 1

serve --lang bash
kill "$SERVER"
status 'jaild serve gets SIGTERM' wait "$SERVER"
status 'jaild serve, misused' jaild serve --no-such-flag
status 'jaild worker, no NATS given' jaild worker
status 'jaild mcp, end of input' jaild mcp --lang bash
status 'jaild mcp, flags that cannot hold' jaild mcp --seccomp strict
#> jaild serve gets SIGTERM: exit 0
#> jaild serve, misused: exit 125
#> jaild worker, no NATS given: exit 125
#> jaild mcp, end of input: exit 0
#> jaild mcp, flags that cannot hold: exit 125
