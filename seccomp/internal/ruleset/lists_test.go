package ruleset

import (
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/seccomp/internal/syscalls"
)

func TestTablesNameRealCalls(t *testing.T) {
	for _, r := range slices.Concat(rules(Allow, strings.Join(allowed, " ")), refused(), notInStrict(), onlyInDebug(), guard().Rules) {
		if !syscalls.Known(r.Call) {
			t.Errorf("no architecture has %q", r.Call)
		}
	}
}

// The lists are compiled as their complement, which must let through exactly what is listed.
func TestOnlyListedCallsPass(t *testing.T) {
	listed := strings.Fields(strings.Join(allowed, " "))
	for _, abi := range syscalls.All() {
		tables := Builtins(abi)
		for _, call := range abi.Names {
			passes := tables["default"].Decide(call, Args{}) == Allow && tables["guard"].Decide(call, Args{}) == Allow
			if call != "" && passes != slices.Contains(listed, call) {
				t.Errorf("%s on %s: passes is %v", call, abi.Arch, passes)
			}
		}
	}
}
