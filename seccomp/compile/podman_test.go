//go:build cgo

package compile

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/seccomp/internal/ruleset"
	"github.com/jail/jail/seccomp/internal/syscalls"
)

// podmanStyle has each kind of rule that Podman's default profile has.
const podmanStyle = `{
	"defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": 1, "defaultErrno": "ENOSYS",
	"syscalls": [
		{"names": ["read", "setns"], "action": "SCMP_ACT_ALLOW", "args": [], "comment": "", "includes": {}, "excludes": {}},
		{"names": ["setns", "sethostname"], "action": "SCMP_ACT_ALLOW", "args": null, "includes": {"caps": ["CAP_SYS_ADMIN"]}},
		{"names": ["setns", "sethostname"], "action": "SCMP_ACT_ERRNO", "errnoRet": 1, "errno": "EPERM", "excludes": {"caps": ["CAP_SYS_ADMIN"]}},
		{"names": ["acct"], "action": "SCMP_ACT_ERRNO", "errno": "EACCES", "excludes": {"caps": ["CAP_SYS_PACCT"]}},
		{"names": ["acct"], "action": "SCMP_ACT_ALLOW"},
		{"names": ["dup"], "action": "SCMP_ACT_ERRNO", "errnoRet": 1, "errno": "EINVAL", "excludes": {"caps": ["CAP_KILL"]},
			"args": [{"index": 0, "op": "SCMP_CMP_EQ", "value": 9}]},
		{"names": ["dup"], "action": "SCMP_ACT_ALLOW", "excludes": {"caps": ["CAP_KILL"]},
			"args": [{"index": 0, "op": "SCMP_CMP_NE", "value": 9}]},
		{"names": ["flock"], "action": "SCMP_ACT_ERRNO", "errno": "42"},
		{"names": ["fsync"], "action": "SCMP_ACT_ERRNO", "errno": "EOPNOTSUPP"},
		{"names": ["fchdir"], "action": "SCMP_ACT_ERRNO", "errno": "EWOULDBLOCK"},
		{"names": ["sync"], "action": "SCMP_ACT_ERRNO"}
	]
}`

func TestPodmanStyleProfile(t *testing.T) {
	for _, abi := range syscalls.All() {
		raw, err := JSON([]byte(podmanStyle), abi.Arch)
		program := decodeBPF(t, raw, err)
		for _, c := range []struct {
			call  string
			first uint32
			want  ruleset.Action
		}{
			{"read", 0, ruleset.Allow},
			{"write", 0, ruleset.Errno(unix.ENOSYS)},
			{"setns", 0, ruleset.Errno(unix.EPERM)},
			{"sethostname", 0, ruleset.Errno(unix.EPERM)},
			{"acct", 0, ruleset.Errno(unix.EACCES)},
			{"dup", 9, ruleset.Errno(unix.EINVAL)},
			{"dup", 8, ruleset.Allow},
			{"flock", 0, ruleset.Errno(42)},
			{"fsync", 0, ruleset.Errno(unix.EOPNOTSUPP)},
			{"fchdir", 0, ruleset.Errno(unix.EAGAIN)},
			{"sync", 0, ruleset.Errno(unix.EPERM)},
		} {
			nr, _ := abi.Number(c.call)
			if got, err := run(program, &[16]uint32{nr, abi.Audit, 4: c.first}); got != c.want {
				t.Errorf("%s(%d) on %s: %v (%v), want %v", c.call, c.first, abi.Arch, got, err, c.want)
			}
		}
	}
}

func TestMistakesInAPodmanStyleProfile(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"ENOSYS"`, `"ENOSUCH"`, `defaultAction: unknown errno "ENOSUCH"`},
		{`"42"`, `"-1"`, `syscalls[7]: unknown errno "-1"`},
		{`"42"`, `"5000"`, "not below"},
		{`"comment": ""`, `"errno": "EPERM"`, "takes no errno"},
		{`, "excludes": {"caps": ["CAP_SYS_ADMIN"]}`, "", "can match the same call of setns"},
		{`["read", "setns"]`, `["dup"]`, "can match the same call of dup"},
	} {
		_, err := JSON([]byte(strings.Replace(podmanStyle, c.old, c.new, 1)), "amd64")
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("with %s for %s: got %v, want %q", c.new, c.old, err, c.want)
		}
	}
}
