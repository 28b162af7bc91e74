package seccomp

import (
	"encoding/binary"
	"os"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/jail/jail/seccomp/internal/ruleset"
	"github.com/jail/jail/seccomp/internal/syscalls"
)

const testKey = 0x1122334455667788

type args = ruleset.Args

func errno(e unix.Errno) uint32 { return uint32(ruleset.Errno(e)) }

func assemble(t *testing.T, code ...instruction) []byte {
	t.Helper()
	program, err := binary.Append(nil, binary.LittleEndian, code)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func ret(value uint32) instruction { return instruction{Code: opReturn, K: value} }

func generated(t *testing.T, name string, abi *syscalls.ABI) string {
	t.Helper()
	program, err := os.ReadFile("bpf/" + name + "_" + abi.Arch + ".bpf")
	if err != nil {
		t.Fatal(err)
	}
	return string(program)
}

// A machine runs a linked program in an interpreter that shares no code with jail.
type machine struct {
	*testing.T
	abi *syscalls.ABI
	vm  *bpf.VM
}

func newMachine(t *testing.T, abi *syscalls.ABI, program []byte) machine {
	t.Helper()
	var code []bpf.Instruction
	for _, in := range appendBPF(nil, string(program)) {
		code = append(code, bpf.RawInstruction{Op: in.Code, Jt: in.Jt, Jf: in.Jf, K: in.K}.Disassemble())
	}
	vm, err := bpf.NewVM(code)
	if err != nil {
		t.Fatal(err)
	}
	return machine{t, abi, vm}
}

// eachABI runs test with a built-in policy, or with "open", which allows everything.
func eachABI(t *testing.T, name string, test func(machine)) {
	for _, abi := range syscalls.All() {
		t.Run(name+"/"+abi.Arch, func(t *testing.T) {
			p := string(assemble(t, ret(allow)))
			if name != "open" {
				p = generated(t, name, abi)
			}
			test(newMachine(t, abi, link(abi, p, generated(t, "guard", abi), testKey)))
		})
	}
}

func (m machine) raw(arch, nr uint32, a args) uint32 {
	m.Helper()
	// The interpreter loads words in network order.
	var data []byte
	for _, word := range []uint32{nr, arch, 0, 0} {
		data = binary.BigEndian.AppendUint32(data, word)
	}
	for _, arg := range a {
		data = binary.BigEndian.AppendUint64(data, arg<<32|arg>>32)
	}
	result, err := m.vm.Run(data)
	if err != nil {
		m.Fatal(err)
	}
	return uint32(result)
}

// want checks a call, unless only another architecture has it.
func (m machine) want(want uint32, call string, values ...uint64) {
	m.Helper()
	nr, ok := m.abi.Number(call)
	if !ok {
		if !syscalls.Known(call) {
			m.Fatalf("no call %q", call)
		}
		return
	}
	var a args
	copy(a[:], values)
	if got := m.raw(m.abi.Audit, nr, a); got != want {
		m.Errorf("%s%#x = %#x, want %#x", call, values, got, want)
	}
}
