package seccomp

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestZeroFilterIsDefault(t *testing.T) {
	want := link(nativeABI, generated(t, "default", nativeABI), generated(t, "guard", nativeABI), testKey)
	if !bytes.Equal(Filter{}.Program(testKey), want) || !bytes.Equal(Default().Program(testKey), want) {
		t.Error("the zero Filter or Default is not the default list")
	}
}

func TestKey(t *testing.T) {
	eachABI(t, "strict", func(m machine) {
		for call, refusal := range map[string]uint32{
			"mount": forbid, "clone": forbid, "clone3": noSuchSys, "sethostname": errno(unix.EPERM),
		} {
			m.want(allow, call, 0, 0, 0, 0, 0, testKey)
			m.want(refusal, call, 0, 0, 0, 0, testKey, 0)
			for bit := range 64 {
				m.want(refusal, call, 0, 0, 0, 0, 0, testKey^1<<bit)
				m.want(refusal, call, 0, 0, 0, 0, 0, testKey^1<<bit^1<<(bit^32))
			}
		}
	})
	newMachine(t, nativeABI, Default().Program(0)).want(forbid, "mount")
}

func TestReturnValues(t *testing.T) {
	const unassigned = 0x7ffe0000
	for value, want := range map[uint32][2]uint32{ // for read and for mount
		allow:                         {allow, forbid},
		allow | 7:                     {allow, forbid},
		unix.SECCOMP_RET_LOG:          {allow, forbid},
		unix.SECCOMP_RET_KILL_THREAD:  {forbid, forbid},
		unix.SECCOMP_RET_KILL_PROCESS: {forbid, forbid},
		unix.SECCOMP_RET_USER_NOTIF:   {forbid, forbid},
		unassigned:                    {forbid, forbid},
		unix.SECCOMP_RET_TRACE:        {noSuchSys, noSuchSys},
		unix.SECCOMP_RET_TRAP:         {unix.SECCOMP_RET_TRAP, unix.SECCOMP_RET_TRAP},
		errno(unix.EIO):               {errno(unix.EIO), errno(unix.EIO)},
	} {
		f, err := FromBPF(assemble(t, ret(value)))
		if err != nil {
			t.Fatal(err)
		}
		m := newMachine(t, nativeABI, f.Program(testKey))
		m.want(want[0], "read")
		m.want(want[1], "mount")
		m.want(allow, "mount", 0, 0, 0, 0, 0, testKey)
	}
}

// The kernel caches "allow" for a call whose path has only the instructions followed here.
func TestPlainCallsAreCacheable(t *testing.T) {
	code := appendBPF(nil, string(Default().Program(testKey)))
	cached := func(call string) bool {
		nr, _ := nativeABI.Number(call)
		var a uint32
		for pc := 0; ; pc++ {
			switch in := code[pc]; {
			case in.Code == opLoad && in.K == offsetNr:
				a = nr
			case in.Code == opLoad && in.K == offsetArch:
				a = nativeABI.Audit
			case in.Code == unix.BPF_ALU|unix.BPF_AND:
				a &= in.K
			case in.Code == opJump:
				pc += int(in.K)
			case in.Code == opIfEq && a == in.K, in.Code == opIfGt && a > in.K, in.Code == opIfGe && a >= in.K:
				pc += int(in.Jt)
			case in.Code == opIfEq, in.Code == opIfGt, in.Code == opIfGe:
				pc += int(in.Jf)
			default:
				return in == ret(allow)
			}
		}
	}
	for call, want := range map[string]bool{
		"read": true, "write": true, "munmap": true, "futex": true, "statx": true, "mseal": true, "ioctl": false, "mount": false,
	} {
		if cached(call) != want {
			t.Errorf("%s: cacheable is %v", call, !want)
		}
	}
}

func TestFromBPFRefuses(t *testing.T) {
	end := ret(allow)
	for want, program := range map[string][]byte{
		"0 bytes":              nil,
		"9 bytes":              make([]byte, 9),
		"0: jumps past":        assemble(t, instruction{Code: opJump, K: 1}, end),
		"1: jumps past":        assemble(t, end, instruction{Code: opIfEq, Jf: 1}, end),
		"2: jumps past":        assemble(t, end, end, instruction{Code: opJump, K: 1<<32 - 1}, end),
		"RET A":                assemble(t, instruction{Code: unix.BPF_RET | unix.BPF_A}),
		"does not end":         assemble(t, instruction{Code: opLoad}),
		"loads no field":       assemble(t, instruction{Code: opLoad, K: 64}, end),
		"divides by X":         assemble(t, instruction{Code: unix.BPF_ALU | unix.BPF_DIV | unix.BPF_X}, end),
		"opcode 0x30":          assemble(t, instruction{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS}, end),
		"another architecture": assemble(t, instruction{Code: opLoad, K: offsetArch}, instruction{Code: opIfEq, K: unix.AUDIT_ARCH_I386}, end),
		"5000 instructions":    make([]byte, 8*5000),
	} {
		if _, err := FromBPF(program); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	small, _ := FromBPF(assemble(t, end))
	fits := slices.Repeat([]instruction{end}, unix.BPF_MAXINSNS-len(small.Program(0))/8+1)
	if _, err := FromBPF(assemble(t, fits...)); err != nil {
		t.Errorf("the longest program: %v", err)
	}
	if _, err := FromBPF(assemble(t, append(fits, end)...)); err == nil {
		t.Error("one instruction too many was accepted")
	}
}

func TestSyscallName(t *testing.T) {
	for want, call := range map[string][2]uint32{
		"mount":       {nativeABI.Audit, unix.SYS_MOUNT},
		"mseal":       {nativeABI.Audit, unix.SYS_MSEAL},
		"syscall 400": {nativeABI.Audit, 400},
		"syscall 999": {nativeABI.Audit, 999},
		"x32:1":       {unix.AUDIT_ARCH_X86_64, x32First + 1},
		"i386:21":     {unix.AUDIT_ARCH_I386, 21},
		"arm:21":      {unix.AUDIT_ARCH_ARM, 21},
		"arch 0x8:1":  {8, 1},
	} {
		if got := SyscallName(call[0], call[1]); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func BenchmarkProgram(b *testing.B) {
	for b.Loop() {
		Default().Program(testKey)
	}
	b.ReportMetric(float64(len(Default().Program(testKey))/8), "instructions")
}
