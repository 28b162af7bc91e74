# shellcheck shell=bash disable=SC2016
# The built-in profiles, and the keys of the format.
# The lines that start with "#>" are recorded facts: see tools/surface/main.go.

jail profiles --json | jq -r '"profile \(.name)", "profile \(.name) takes \(.extensions[]?)"'
#> profile bash
#> profile bash takes .sh
#> profile bash takes .bash
#> profile c
#> profile c takes .c
#> profile cpp
#> profile cpp takes .cpp
#> profile cpp takes .cc
#> profile cpp takes .cxx
#> profile cpp takes .c++
#> profile cpp takes .C
#> profile csharp
#> profile csharp takes .cs
#> profile curl
#> profile executable
#> profile fetch
#> profile ffmpeg
#> profile fs
#> profile go
#> profile go takes .go
#> profile graphviz
#> profile haskell
#> profile haskell takes .hs
#> profile http-server
#> profile java
#> profile java takes .java
#> profile javascript
#> profile javascript takes .js
#> profile javascript takes .mjs
#> profile javascript takes .cjs
#> profile kotlin
#> profile kotlin takes .kt
#> profile lua
#> profile lua takes .lua
#> profile opencv
#> profile pandoc
#> profile pascal
#> profile pascal takes .pas
#> profile pascal takes .pp
#> profile perl
#> profile perl takes .pl
#> profile perl takes .pm
#> profile php
#> profile php takes .php
#> profile pypy
#> profile pypy takes .py
#> profile pypy takes .py3
#> profile python
#> profile python takes .py
#> profile python takes .py3
#> profile python2
#> profile python2 takes .py
#> profile python2 takes .py2
#> profile r
#> profile r takes .r
#> profile r takes .R
#> profile ruby
#> profile ruby takes .rb
#> profile rust
#> profile rust takes .rs
#> profile sqlite
#> profile sqlite takes .sql
#> profile typescript
#> profile typescript takes .ts
#> profile wasm
#> profile wasm takes .wasm

# A key is printed if a profile with it loads.
touch base.toml
cat >all.toml <<'END'
version = 1
description = "every key"
extends = "./base.toml"
package = "dash"
requires = ["/bin/s*"]
command = ["{shell}"]
version_command = ["{shell}", "--version"]
ro = ["/usr/share:/data"]
ro_optional = ["/no/such/directory"]
rw = ["/var/tmp"]
tmpfs = ["/scratch:1m"]
allow_hosts = ["*.example.org:443"]
pass_env = ["ANY"]
seccomp = "strict"
tools.shell = ["/bin/sh"]
env.ANY = "{heap_mb} {memory_mb} {stack_kb} {cpus}"
source.extensions = [".x"]
source.entry = ["start.x"]
source.binary = true
source.run = ["{stem}"]
source.out_of_memory = ["^full$"]
source.stack_trace = ["^trace$"]
source.crash = ["^crash$"]
source.crash_exit_code = 1
source.check = ["{entry}", "{entry_class}"]
source.shebang.".y" = ["^#!x"]
source.secondary = true
source.lookalikes = ["^other"]
source.sample = "start"
source.comments = ["#.*"]
source.main = ["^start"]
source.imports = ["^use (.*)"]
compile.command = ["cc", "{compiler_flags}", "{entry}", "{sources}"]
compile.out = ["out"]
compile.env.ANY = "b"
compile.macros = false
compile.include_flags = ["-I."]
compile.several_mains = ["^twice$"]
live_env.ANY = "{libstdbuf} {jvm_heap_mb}"
workspace.share_env = true
workspace.import_paths.ANY = ["."]
workspace.import_env.ANY = "b"
cache.missing = ["true"]
cache.fill = ["true", "{missing}"]
cache.warm = ["all"]
cache.optional = true
cache.for_programs = true
cache.for_commands = true
cache.depends = ["/usr/include"]
END
printf '%s\n' {,compile.}limits.{'timeout = 1.5','cpu_time = "1s"','memory = "256m"','stack = "1m"','disk = "2m"'} \
	{,compile.}limits.{'output = 100','cpus = 0.5','pids = 7','open_files = "unlimited"'} >>all.toml
jail profiles show ./all.toml >/dev/null
sed 's/^/key /; s/ = .*//' all.toml
echo 'unknown = 1' >>all.toml
status 'an unknown key' jail profiles show ./all.toml
#> key version
#> key description
#> key extends
#> key package
#> key requires
#> key command
#> key version_command
#> key ro
#> key ro_optional
#> key rw
#> key tmpfs
#> key allow_hosts
#> key pass_env
#> key seccomp
#> key tools.shell
#> key env.ANY
#> key source.extensions
#> key source.entry
#> key source.binary
#> key source.run
#> key source.out_of_memory
#> key source.stack_trace
#> key source.crash
#> key source.crash_exit_code
#> key source.check
#> key source.shebang.".y"
#> key source.secondary
#> key source.lookalikes
#> key source.sample
#> key source.comments
#> key source.main
#> key source.imports
#> key compile.command
#> key compile.out
#> key compile.env.ANY
#> key compile.macros
#> key compile.include_flags
#> key compile.several_mains
#> key live_env.ANY
#> key workspace.share_env
#> key workspace.import_paths.ANY
#> key workspace.import_env.ANY
#> key cache.missing
#> key cache.fill
#> key cache.warm
#> key cache.optional
#> key cache.for_programs
#> key cache.for_commands
#> key cache.depends
#> key limits.timeout
#> key limits.cpu_time
#> key limits.memory
#> key limits.stack
#> key limits.disk
#> key compile.limits.timeout
#> key compile.limits.cpu_time
#> key compile.limits.memory
#> key compile.limits.stack
#> key compile.limits.disk
#> key limits.output
#> key limits.cpus
#> key limits.pids
#> key limits.open_files
#> key compile.limits.output
#> key compile.limits.cpus
#> key compile.limits.pids
#> key compile.limits.open_files
#> an unknown key: exit 125

# The limits of a program and of a compiler whose profile sets none.
printf 'source = {extensions = [".x"], run = ["./out"]}\ncompile = {command = ["true"], out = ["out"]}\n' >bare.toml
jail profiles show ./bare.toml | sed -n 's/^ *limits *//p' | awk -F ', ' '{ for (i = 1; i <= NF; i++) print (NR == 1 ? "program" : "compiler"), $i }'
#> program timeout 1m0s
#> program cpu_time unlimited
#> program memory 512 MiB
#> program disk 256 MiB
#> program output 64 MiB
#> program cpus 1
#> program pids 128
#> compiler timeout 30s
#> compiler cpu_time unlimited
#> compiler memory 1 GiB
#> compiler disk 256 MiB
#> compiler output 1 MiB
#> compiler cpus 1
#> compiler pids 128
