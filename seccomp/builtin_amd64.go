package seccomp

import (
	_ "embed"

	"github.com/jail/jail/seccomp/internal/syscalls"
)

var (
	nativeABI = &syscalls.AMD64

	//go:embed bpf/default_amd64.bpf
	defaultPolicy string
	//go:embed bpf/strict_amd64.bpf
	strictPolicy string
	//go:embed bpf/debug_amd64.bpf
	debugPolicy string
	//go:embed bpf/guard_amd64.bpf
	guardFilter string
)
