//go:build cgo

package compile

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	docker "github.com/moby/profiles/seccomp"
	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"

	"github.com/jail/jail/seccomp/internal/ruleset"
	"github.com/jail/jail/seccomp/internal/syscalls"
)

func TestNumbersAgreeWithLibseccomp(t *testing.T) {
	for abi, arch := range map[*syscalls.ABI]libseccomp.ScmpArch{&syscalls.AMD64: libseccomp.ArchAMD64, &syscalls.ARM64: libseccomp.ArchARM64} {
		compared := 0
		for nr := range uint32(len(abi.Names)) {
			if name, err := libseccomp.ScmpSyscall(nr).GetNameByArch(arch); err == nil {
				compared++
				if name != abi.Name(nr) {
					t.Errorf("%s %d: %q, but libseccomp says %q", abi.Arch, nr, abi.Name(nr), name)
				}
			}
		}
		if compared < 290 {
			t.Errorf("%s: compared only %d calls", abi.Arch, compared)
		}
	}
}

func decodeBPF(t *testing.T, raw []byte, err error) []unix.SockFilter {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	program := make([]unix.SockFilter, len(raw)/8)
	if _, err := binary.Decode(raw, binary.LittleEndian, program); err != nil {
		t.Fatal(err)
	}
	return program
}

func TestDockerProfileForEachArchitecture(t *testing.T) {
	profile, err := json.Marshal(docker.DefaultProfile())
	if err != nil {
		t.Fatal(err)
	}
	for _, abi := range syscalls.All() {
		raw, err := JSON(profile, abi.Arch)
		program := decodeBPF(t, raw, err)
		for call, want := range map[string]ruleset.Action{"read": ruleset.Allow, "mseal": ruleset.Allow, "mount": ruleset.Errno(unix.EPERM)} {
			nr, _ := abi.Number(call)
			if got, err := run(program, &[16]uint32{nr, abi.Audit}); got != want {
				t.Errorf("%s on %s: %v (%v), want %v", call, abi.Arch, got, err, want)
			}
		}
	}
}

func TestVerifyNoticesALostRule(t *testing.T) {
	raw, err := Builtin("strict", "arm64")
	program := decodeBPF(t, raw, err)
	p := ruleset.Builtins(&syscalls.ARM64)["strict"]
	p.Rules = append(p.Rules, ruleset.Rule{Call: "ioctl", Action: ruleset.Forbid, When: []ruleset.Condition{{Arg: 1, Value: 7}}})
	if err := verify(program, p, &syscalls.ARM64); err == nil || !strings.Contains(err.Error(), "ioctl") {
		t.Errorf("got %v", err)
	}
}

// libseccomp 2.5.4 mistranslates these rules, but only where neither argument matches.
func TestMistranslationIsRefused(t *testing.T) {
	raw, err := JSON([]byte(`{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
		{"name": "read", "action": "SCMP_ACT_KILL", "args": [{"index": 0, "op": "SCMP_CMP_LT", "value": 1}]},
		{"name": "read", "action": "SCMP_ACT_KILL", "args": [{"index": 1, "op": "SCMP_CMP_GT", "value": 8589934593}]},
		{"name": "read", "action": "SCMP_ACT_KILL", "args": [{"index": 1, "op": "SCMP_CMP_LT", "value": 1}]}]}`), "amd64")
	if err != nil && strings.Contains(err.Error(), "mistranslates the rules for read") {
		return
	}
	if got, err := run(decodeBPF(t, raw, err), &[16]uint32{1: syscalls.AMD64.Audit, 4: 10, 5: 1, 6: 4}); got != ruleset.Allow {
		t.Errorf("got %v (%v), want allow", got, err)
	}
}

func TestJSON(t *testing.T) {
	with := func(entries ...string) string {
		return `{"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [` + strings.Join(entries, ",") + `]}`
	}
	rule := func(action, more string) string {
		return fmt.Sprintf(`{"names": ["ioctl"], "action": "SCMP_ACT_%s"%s}`, action, more)
	}
	arg := func(index int, op string, value, two uint64) string {
		return fmt.Sprintf(`, "args": [{"index": %d, "op": "SCMP_CMP_%s", "value": %d, "valueTwo": %d}]`, index, op, value, two)
	}
	const conflict = "can match the same call of ioctl"
	for _, c := range []struct{ text, want string }{
		{with(), ""},
		{with(rule("ALLOW", ""), rule("ALLOW", arg(1, "EQ", 1, 0))), ""},
		{with(rule("ALLOW", arg(1, "NE", 1, 0)), rule("KILL", arg(1, "EQ", 1, 0))), ""},
		{with(rule("ALLOW", arg(1, "MASKED_EQ", 3, 1)), rule("KILL", arg(1, "MASKED_EQ", 3, 2))), ""},
		{with(rule("ALLOW", ""), rule("KILL", `, "includes": {"minKernel": "99.0"}`)), ""},
		{with(rule("ALLOW", ""), rule("KILL", `, "excludes": {"minKernel": "4.0"}`)), ""},
		{with(rule("ALLOW", ""), rule("KILL", `, "excludes": {"arches": ["amd64", "arm64"]}`)), ""},
		{with(`{"names": ["socketcall", "riscv_hwprobe", "open", "listns"], "action": "SCMP_ACT_ALLOW"}`), ""},
		{with(rule("ALLOW", ""), rule("KILL", "")), "syscalls[0] (allow) and syscalls[1] (kill)"},
		{with(rule("ALLOW", ""), rule("ERRNO", arg(1, "EQ", 1, 0))), conflict},
		{with(rule("ALLOW", arg(1, "LE", 5, 0)), rule("KILL", arg(1, "GE", 5, 0))), conflict},
		{with(rule("ALLOW", arg(0, "EQ", 1, 0)), rule("KILL", arg(1, "EQ", 2, 0))), conflict},
		{with(`{"names": ["ptrcae"], "action": "SCMP_ACT_KILL"}`), `syscalls[0]: unknown system call "ptrcae"`},
		{with(`{"action": "SCMP_ACT_KILL"}`), `want either "names"`},
		{with(rule("DENY", "")), "unknown action"},
		{with(rule("ALLOW", `, "errnoRet": 1`)), "takes no errno"},
		{with(rule("ERRNO", `, "errnoRet": 65537`)), "not below"},
		{with(rule("ALLOW", `, "arg": []`)), `unknown field "arg"`},
		{with(rule("ALLOW", `, "Names": ["read"]`)), `"Names" is repeated`},
		{with(rule("ALLOW", `, "includes": {"arches": ["x86_64"]}`)), "unknown architecture"},
		{with(rule("ALLOW", `, "includes": {"minKernel": "5"}`)), "minKernel"},
		{with(rule("ALLOW", arg(6, "EQ", 1, 0))), "index 6"},
		{with(rule("ALLOW", arg(0, "IN", 1, 0))), "unknown op"},
		{with(rule("ALLOW", arg(0, "LT", 0, 0))), "never hold"},
		{with(rule("ALLOW", arg(0, "MASKED_EQ", 1, 2))), "outside the mask"},
		{with(rule("ALLOW", `, "args": [{"op": "SCMP_CMP_EQ"}, {"op": "SCMP_CMP_NE"}]`)), "tested twice"},
		{with(strings.Repeat(rule("ALLOW", "")+",", maxRules) + rule("ALLOW", "")), "more than 2048 rules"},
		{with() + strings.Repeat(" ", MaxSize), "larger than"},
		{with() + "\n{}", "line 2: text after"},
		{"{\r\n\r\n,}", "line 3: invalid character"},
		{`{"syscalls": 1}`, `(number) for "syscalls"`},
		{`{"listenerPath": "x"}`, "listenerPath"},
		{"{", "cut short"},
		{"{}", "defaultAction"},
	} {
		_, err := JSON([]byte(c.text), runtime.GOARCH)
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%.200s\ngot %v, want %q", c.text, err, c.want)
		}
	}
}
