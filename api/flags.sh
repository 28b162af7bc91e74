# shellcheck shell=bash disable=SC2016
# The commands, their flags and their defaults.
# The lines that start with "#>" are recorded facts: see tools/surface/main.go.

flags jail
#> jail
#> jail --help
#> jail -h
#> jail -v
#> jail --version
#> jail run
#> jail run --help
#> jail run -h
#> jail run --allow-host VALUE
#> jail run --allow-sensitive
#> jail run --env VALUE
#> jail run --net VALUE
#> jail run --net VALUE default none
#> jail run --profile VALUE
#> jail run --publish VALUE
#> jail run --publish VALUE default 127.0.0.1
#> jail run --seccomp VALUE
#> jail run --cow VALUE
#> jail run --image VALUE
#> jail run --in VALUE
#> jail run --out VALUE
#> jail run --out-optional VALUE
#> jail run --ro VALUE
#> jail run --rootfs VALUE
#> jail run --rw VALUE
#> jail run --tmpfs VALUE
#> jail run --tmpfs VALUE default 64m
#> jail run --workdir VALUE
#> jail run --workdir VALUE default /box
#> jail run --writable-root
#> jail run --best-effort
#> jail run --cgroup-parent VALUE
#> jail run --cgroup-parent VALUE default $JAIL_CGROUP_PARENT
#> jail run --label VALUE
#> jail run --cpu-time VALUE
#> jail run --cpus VALUE
#> jail run --cpus VALUE default 1
#> jail run --cpuset VALUE
#> jail run --disk VALUE
#> jail run --disk VALUE default 256m
#> jail run --memory VALUE
#> jail run --memory VALUE default 512m
#> jail run --open-files VALUE
#> jail run --open-files VALUE default 1024
#> jail run --output VALUE
#> jail run --output VALUE default 64m
#> jail run --pids VALUE
#> jail run --pids VALUE default 128
#> jail run --stack VALUE
#> jail run --stack VALUE default 1g
#> jail run --timeout VALUE
#> jail run --timeout VALUE default 60s
#> jail run --apply
#> jail run --diff VALUE
#> jail run --explain
#> jail run --json
#> jail run --report VALUE
#> jail run --save-profile VALUE
#> jail run --tty
#> jail exec
#> jail exec --help
#> jail exec -h
#> jail exec --allow-host VALUE
#> jail exec --allow-sensitive
#> jail exec --env VALUE
#> jail exec --net VALUE
#> jail exec --net VALUE default none
#> jail exec --profile VALUE
#> jail exec --publish VALUE
#> jail exec --publish VALUE default 127.0.0.1
#> jail exec --seccomp VALUE
#> jail exec --cow VALUE
#> jail exec --image VALUE
#> jail exec --in VALUE
#> jail exec --out VALUE
#> jail exec --out-optional VALUE
#> jail exec --ro VALUE
#> jail exec --rootfs VALUE
#> jail exec --rw VALUE
#> jail exec --tmpfs VALUE
#> jail exec --tmpfs VALUE default 64m
#> jail exec --workdir VALUE
#> jail exec --workdir VALUE default /box
#> jail exec --writable-root
#> jail exec --best-effort
#> jail exec --cgroup-parent VALUE
#> jail exec --cgroup-parent VALUE default $JAIL_CGROUP_PARENT
#> jail exec --label VALUE
#> jail exec --cpu-time VALUE
#> jail exec --cpus VALUE
#> jail exec --cpus VALUE default 1
#> jail exec --cpuset VALUE
#> jail exec --disk VALUE
#> jail exec --disk VALUE default 256m
#> jail exec --memory VALUE
#> jail exec --memory VALUE default 512m
#> jail exec --open-files VALUE
#> jail exec --open-files VALUE default 1024
#> jail exec --output VALUE
#> jail exec --output VALUE default 64m
#> jail exec --pids VALUE
#> jail exec --pids VALUE default 128
#> jail exec --stack VALUE
#> jail exec --stack VALUE default 1g
#> jail exec --timeout VALUE
#> jail exec --timeout VALUE default 60s
#> jail exec --apply
#> jail exec --diff VALUE
#> jail exec --explain
#> jail exec --json
#> jail exec --report VALUE
#> jail exec --save-profile VALUE
#> jail exec --tty
#> jail exec --compile-memory VALUE
#> jail exec --compile-memory VALUE default 1g
#> jail exec --compile-timeout VALUE
#> jail exec --compile-timeout VALUE default 30s
#> jail exec --compiler-flag VALUE
#> jail exec --entry VALUE
#> jail exec --lang VALUE
#> jail exec -c VALUE
#> jail profiles
#> jail profiles --help
#> jail profiles -h
#> jail profiles --json
#> jail profiles --image VALUE
#> jail profiles --cgroup-parent VALUE
#> jail profiles --cgroup-parent VALUE default $JAIL_CGROUP_PARENT
#> jail call
#> jail call --help
#> jail call -h
#> jail call --allow-host VALUE
#> jail call --allow-sensitive
#> jail call --env VALUE
#> jail call --net VALUE
#> jail call --net VALUE default none
#> jail call --profile VALUE
#> jail call --publish VALUE
#> jail call --publish VALUE default 127.0.0.1
#> jail call --seccomp VALUE
#> jail call --cow VALUE
#> jail call --image VALUE
#> jail call --in VALUE
#> jail call --ro VALUE
#> jail call --rootfs VALUE
#> jail call --rw VALUE
#> jail call --tmpfs VALUE
#> jail call --tmpfs VALUE default 64m
#> jail call --workdir VALUE
#> jail call --workdir VALUE default /box
#> jail call --writable-root
#> jail call --best-effort
#> jail call --cgroup-parent VALUE
#> jail call --cgroup-parent VALUE default $JAIL_CGROUP_PARENT
#> jail call --label VALUE
#> jail call --cpu-time VALUE
#> jail call --cpus VALUE
#> jail call --cpus VALUE default 1
#> jail call --cpuset VALUE
#> jail call --disk VALUE
#> jail call --disk VALUE default 256m
#> jail call --memory VALUE
#> jail call --memory VALUE default 128m
#> jail call --open-files VALUE
#> jail call --open-files VALUE default 1024
#> jail call --output VALUE
#> jail call --output VALUE default 64m
#> jail call --pids VALUE
#> jail call --pids VALUE default 128
#> jail call --stack VALUE
#> jail call --stack VALUE default 1g
#> jail call --timeout VALUE
#> jail call --timeout VALUE default 5s
#> jail call --json
#> jail call --report VALUE
#> jail call --bare
#> jail call --context VALUE
#> jail call --entry VALUE
#> jail call --function VALUE
#> jail call --lang VALUE
#> jail call --preload VALUE
#> jail call --program
#> jail judge
#> jail judge --help
#> jail judge -h
#> jail judge --checker VALUE
#> jail judge --checker-points VALUE
#> jail judge --checker-points VALUE default 1
#> jail judge --interactor VALUE
#> jail judge --no-checker
#> jail judge --tolerance VALUE
#> jail judge --compile-memory VALUE
#> jail judge --compile-memory VALUE default 1g
#> jail judge --compile-timeout VALUE
#> jail judge --compile-timeout VALUE default 30s
#> jail judge --cpu-time VALUE
#> jail judge --cpu-time VALUE default 2s
#> jail judge --cpu-wait VALUE
#> jail judge --memory VALUE
#> jail judge --memory VALUE default 256m
#> jail judge --output VALUE
#> jail judge --output VALUE default 64m
#> jail judge --time-factor VALUE
#> jail judge --timeout VALUE
#> jail judge --csv VALUE
#> jail judge --html VALUE
#> jail judge --json
#> jail judge --cache-solutions
#> jail judge --cgroup-parent VALUE
#> jail judge --cgroup-parent VALUE default $JAIL_CGROUP_PARENT
#> jail judge --checker-image VALUE
#> jail judge --compiler-flag VALUE
#> jail judge --cpuset VALUE
#> jail judge --entry VALUE
#> jail judge --env VALUE
#> jail judge --fail-fast
#> jail judge --image VALUE
#> jail judge --jobs VALUE
#> jail judge --jobs VALUE default 1
#> jail judge --lang VALUE
#> jail judge --seccomp VALUE
#> jail judge --grader VALUE
#> jail judge --input-file VALUE
#> jail judge --output-file VALUE
#> jail judge --output-only
#> jail judge --points VALUE
#> jail judge --testset VALUE
#> jail judge --testset VALUE default tests
#> jail doctor
#> jail doctor --help
#> jail doctor -h
#> jail doctor --cgroup-parent VALUE
#> jail doctor --cgroup-parent VALUE default $JAIL_CGROUP_PARENT
#> jail doctor --json
#> jail ps
#> jail ps --help
#> jail ps -h
#> jail ps --label VALUE
#> jail ps --json
#> jail kill
#> jail kill --help
#> jail kill -h
#> jail kill --label VALUE
#> jail prune
#> jail prune --help
#> jail prune -h
#> jail prune --label VALUE
#> jail prune --cgroup-parent VALUE
#> jail prune --cgroup-parent VALUE default $JAIL_CGROUP_PARENT
#> jail cache
#> jail cache --help
#> jail cache -h
#> jail cache --json
#> jail cache --all
#> jail cache --image VALUE
#> jail cache --cgroup-parent VALUE
#> jail cache --cgroup-parent VALUE default $JAIL_CGROUP_PARENT
#> jail image
#> jail image --help
#> jail image -h
#> jail image --json
#> jail image --plain-http

flags jaild
#> jaild
#> jaild --help
#> jaild -h
#> jaild -v
#> jaild --version
#> jaild serve
#> jaild serve --help
#> jaild serve -h
#> jaild serve --allow-origin VALUE
#> jaild serve --client-timeout VALUE
#> jaild serve --client-timeout VALUE default 30s
#> jaild serve --listen VALUE
#> jaild serve --listen VALUE default 127.0.0.1:2358
#> jaild serve --max-body VALUE
#> jaild serve --max-body VALUE default 8m
#> jaild serve --max-problem VALUE
#> jaild serve --max-problem VALUE default 2g
#> jaild serve --token-file VALUE
#> jaild serve --token-file VALUE default $JAILD_TOKEN
#> jaild serve --data VALUE
#> jaild serve --data VALUE default ~/.local/state/jaild
#> jaild serve --evict
#> jaild serve --keep VALUE
#> jaild serve --keep VALUE default 24h
#> jaild serve --nats VALUE
#> jaild serve --nats VALUE default $JAILD_NATS
#> jaild serve --nats-credentials VALUE
#> jaild serve --no-worker
#> jaild serve --problem-storage VALUE
#> jaild serve --problem-storage VALUE default 8g
#> jaild serve --queue VALUE
#> jaild serve --queue VALUE default 100
#> jaild serve --replicas VALUE
#> jaild serve --replicas VALUE default 1
#> jaild serve --storage VALUE
#> jaild serve --storage VALUE default 2g
#> jaild serve --add-lang VALUE
#> jaild serve --best-effort
#> jaild serve --cache-solutions
#> jaild serve --cgroup-parent VALUE
#> jaild serve --cgroup-parent VALUE default $JAIL_CGROUP_PARENT
#> jaild serve --compile-memory VALUE
#> jaild serve --compile-timeout VALUE
#> jaild serve --concurrency VALUE
#> jaild serve --disk VALUE
#> jaild serve --disk VALUE default 64m
#> jaild serve --drain VALUE
#> jaild serve --drain VALUE default 60s
#> jaild serve --image VALUE
#> jaild serve --lang VALUE
#> jaild serve --log-level VALUE
#> jaild serve --log-level VALUE default info
#> jaild serve --max-cpu-wait VALUE
#> jaild serve --preload VALUE
#> jaild serve --problem-cache VALUE
#> jaild serve --problem-cache VALUE default 8g
#> jaild serve --problem-dir VALUE
#> jaild serve --problem-dir VALUE default ~/.cache/jaild/problems
#> jaild serve --allow-callback VALUE
#> jaild serve --allow-host VALUE
#> jaild serve --allow-submission-delete
#> jaild serve --max-job-time VALUE
#> jaild serve --max-job-time VALUE default 10m
#> jaild serve --max-memory VALUE
#> jaild serve --max-memory VALUE default 512m
#> jaild serve --max-output VALUE
#> jaild serve --max-output VALUE default 4m
#> jaild serve --max-pids VALUE
#> jaild serve --max-pids VALUE default 128
#> jaild serve --max-tests VALUE
#> jaild serve --max-tests VALUE default 200
#> jaild serve --max-timeout VALUE
#> jaild serve --max-timeout VALUE default 60s
#> jaild serve --net VALUE
#> jaild serve --net VALUE default none
#> jaild serve --max-ttl VALUE
#> jaild serve --max-ttl VALUE default 1h
#> jaild serve --template VALUE
#> jaild serve --template-image VALUE
#> jaild serve --workspace-domain VALUE
#> jaild serve --workspace-memory VALUE
#> jaild serve --workspace-memory VALUE default --max-memory
#> jaild serve --workspace-output VALUE
#> jaild serve --workspace-timeout VALUE
#> jaild serve --workspaces VALUE
#> jaild serve --workspaces VALUE default none
#> jaild worker
#> jaild worker --help
#> jaild worker -h
#> jaild worker --client-timeout VALUE
#> jaild worker --client-timeout VALUE default 30s
#> jaild worker --listen VALUE
#> jaild worker --listen VALUE default none
#> jaild worker --token-file VALUE
#> jaild worker --token-file VALUE default $JAILD_TOKEN
#> jaild worker --nats VALUE
#> jaild worker --nats VALUE default $JAILD_NATS
#> jaild worker --nats-credentials VALUE
#> jaild worker --add-lang VALUE
#> jaild worker --best-effort
#> jaild worker --cache-solutions
#> jaild worker --cgroup-parent VALUE
#> jaild worker --cgroup-parent VALUE default $JAIL_CGROUP_PARENT
#> jaild worker --compile-memory VALUE
#> jaild worker --compile-timeout VALUE
#> jaild worker --concurrency VALUE
#> jaild worker --disk VALUE
#> jaild worker --disk VALUE default 64m
#> jaild worker --drain VALUE
#> jaild worker --drain VALUE default 60s
#> jaild worker --image VALUE
#> jaild worker --lang VALUE
#> jaild worker --log-level VALUE
#> jaild worker --log-level VALUE default info
#> jaild worker --max-cpu-wait VALUE
#> jaild worker --preload VALUE
#> jaild worker --problem-cache VALUE
#> jaild worker --problem-cache VALUE default 8g
#> jaild worker --problem-dir VALUE
#> jaild worker --problem-dir VALUE default ~/.cache/jaild/problems
#> jaild worker --allow-callback VALUE
#> jaild worker --allow-host VALUE
#> jaild worker --max-job-time VALUE
#> jaild worker --max-job-time VALUE default 10m
#> jaild worker --max-memory VALUE
#> jaild worker --max-memory VALUE default 512m
#> jaild worker --max-output VALUE
#> jaild worker --max-output VALUE default 4m
#> jaild worker --max-pids VALUE
#> jaild worker --max-pids VALUE default 128
#> jaild worker --max-tests VALUE
#> jaild worker --max-tests VALUE default 200
#> jaild worker --max-timeout VALUE
#> jaild worker --max-timeout VALUE default 60s
#> jaild worker --net VALUE
#> jaild worker --net VALUE default none
#> jaild mcp
#> jaild mcp --help
#> jaild mcp -h
#> jaild mcp --allow-host VALUE
#> jaild mcp --allow-sensitive
#> jaild mcp --env VALUE
#> jaild mcp --net VALUE
#> jaild mcp --net VALUE default none
#> jaild mcp --profile VALUE
#> jaild mcp --publish VALUE
#> jaild mcp --publish VALUE default 127.0.0.1
#> jaild mcp --seccomp VALUE
#> jaild mcp --cow VALUE
#> jaild mcp --image VALUE
#> jaild mcp --in VALUE
#> jaild mcp --ro VALUE
#> jaild mcp --rw VALUE
#> jaild mcp --tmpfs VALUE
#> jaild mcp --tmpfs VALUE default 64m
#> jaild mcp --workdir VALUE
#> jaild mcp --workdir VALUE default /box
#> jaild mcp --writable-root
#> jaild mcp --best-effort
#> jaild mcp --cgroup-parent VALUE
#> jaild mcp --cgroup-parent VALUE default $JAIL_CGROUP_PARENT
#> jaild mcp --label VALUE
#> jaild mcp --cpu-time VALUE
#> jaild mcp --cpus VALUE
#> jaild mcp --cpus VALUE default 1
#> jaild mcp --cpuset VALUE
#> jaild mcp --disk VALUE
#> jaild mcp --disk VALUE default 256m
#> jaild mcp --memory VALUE
#> jaild mcp --memory VALUE default 512m
#> jaild mcp --open-files VALUE
#> jaild mcp --open-files VALUE default 1024
#> jaild mcp --output VALUE
#> jaild mcp --output VALUE default 64m
#> jaild mcp --pids VALUE
#> jaild mcp --pids VALUE default 128
#> jaild mcp --stack VALUE
#> jaild mcp --stack VALUE default 1g
#> jaild mcp --timeout VALUE
#> jaild mcp --timeout VALUE default 60s
#> jaild mcp --add-lang VALUE
#> jaild mcp --allow-apply
#> jaild mcp --compile-memory VALUE
#> jaild mcp --compile-timeout VALUE
#> jaild mcp --idle VALUE
#> jaild mcp --idle VALUE default 1h
#> jaild mcp --lang VALUE
#> jaild mcp --save-changes VALUE
#> jaild mcp --save-changes VALUE default ~/.local/state/jail/changes
#> jaild mcp --workspaces VALUE
#> jaild mcp --workspaces VALUE default 8

# The default of --arch is the host's.
flags jail-seccomp | grep -v -- '--arch VALUE default'
#> jail-seccomp
#> jail-seccomp --help
#> jail-seccomp -h
#> jail-seccomp --arch VALUE
#> jail-seccomp -o VALUE
#> jail-seccomp --output VALUE
#> jail-seccomp -v
#> jail-seccomp --version
