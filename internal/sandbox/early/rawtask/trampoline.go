package rawtask

import (
	"encoding/binary"
	"runtime"
	"unsafe"
)

// TrampolineFD is where the trampoline reports that its execve has failed.
const TrampolineFD = 3

// Trampoline returns an ELF program that executes the file in its first argument,
// with the other arguments and its own environment. If that succeeds, TrampolineFD is
// closed. If it fails, the negative errno is written there, in eight bytes.
//
// A task that shares our memory has our binary as /proc/self/exe. After executing the
// trampoline, it no longer has.
func Trampoline() []byte {
	const (
		codeSize = 256 // more than the assembly takes
		base     = 0x400000
		headers  = 64 + 2*56
		size     = headers + codeSize
	)
	machine := uint64(62) // EM_X86_64
	if runtime.GOARCH == "arm64" {
		machine = 183 // EM_AARCH64
	}
	file := []byte("\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00") // 64 bits, little-endian
	for _, word := range []uint64{
		2 | machine<<16 | 1<<32, // ET_EXEC, version 1
		base + headers, 64, 0,   // the entry point, the program headers, no sections
		64<<32 | 56<<48, 2, // the sizes of the headers; two program headers
		1 | 5<<32, 0, base, base, size, size, 1 << 16, // PT_LOAD: the whole file, to read and execute
		0x6474e551 | 6<<32, 0, 0, 0, 0, 0, 0, // PT_GNU_STACK: not executable
	} {
		file = binary.LittleEndian.AppendUint64(file, word)
	}
	return append(file, unsafe.Slice(trampolineCode(), codeSize)...)
}

// trampolineCode returns the first instruction of trampoline, which is never called here.
func trampolineCode() *byte

func trampoline() //nolint:unused // the assembly takes its address
