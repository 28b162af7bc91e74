package seccomp

import (
	_ "embed"

	"github.com/jail/jail/seccomp/internal/syscalls"
)

var (
	nativeABI = &syscalls.ARM64

	//go:embed bpf/default_arm64.bpf
	defaultPolicy string
	//go:embed bpf/strict_arm64.bpf
	strictPolicy string
	//go:embed bpf/debug_arm64.bpf
	debugPolicy string
	//go:embed bpf/guard_arm64.bpf
	guardFilter string
)
