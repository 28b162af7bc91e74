module github.com/jail/jail/tools/bench

go 1.26.0

require (
	github.com/jail/jail v0.0.0
	golang.org/x/sys v0.50.0
)

require (
	github.com/aymanbagabas/go-udiff v0.4.2 // indirect
	github.com/goccy/go-yaml v1.19.2 // indirect
	github.com/moby/sys/userns v0.1.0 // indirect
	github.com/pelletier/go-toml/v2 v2.4.3 // indirect
	github.com/xrash/smetrics v0.0.0-20240521201337-686a1a2994c1 // indirect
	golang.org/x/text v0.44.0 // indirect
)

require (
	github.com/containerd/cgroups/v3 v3.1.3 // indirect
	github.com/coreos/go-systemd/v22 v22.5.0 // indirect
	github.com/criyle/go-sandbox v0.13.6
	github.com/godbus/dbus/v5 v5.1.0 // indirect
)

replace github.com/jail/jail => ../..
