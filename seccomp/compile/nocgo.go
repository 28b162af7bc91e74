//go:build !cgo

package compile

import (
	"errors"

	"github.com/jail/jail/seccomp/internal/ruleset"
	"github.com/jail/jail/seccomp/internal/syscalls"
)

func translate(ruleset.Policy, *syscalls.ABI) ([]byte, error) {
	return nil, errors.New("built without libseccomp: install libseccomp-dev and pkg-config, and build again with CGO_ENABLED=1")
}

// libseccompKnows objects to no name, so that the error of translate is the one reported.
func libseccompKnows(string) bool { return true }
