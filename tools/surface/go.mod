module github.com/jail/jail/tools/surface

go 1.26.0

require (
	github.com/goccy/go-yaml v1.19.2
	golang.org/x/exp v0.0.0-20261121134650-e1094eeca1b5
)

require golang.org/x/tools v0.53.0 // indirect
