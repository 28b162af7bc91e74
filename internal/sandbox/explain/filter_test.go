package explain

import (
	"encoding/binary"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/seccomp"
)

func TestFilterOnlyHoldsMoreCalls(t *testing.T) {
	const key = 0x1234_5678_9abc_def0
	arch := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	random := rand.New(rand.NewPCG(1, 2))
	for _, filter := range []seccomp.Filter{seccomp.Default(), seccomp.Strict(), seccomp.Debug()} {
		plain, changed := decode(filter.Program(key)), decode(Filter(filter.Program(key), key))
		for i := range 600 * 40 {
			var n Notification
			binary.LittleEndian.PutUint32(n.data[offsetNr:], uint32(i/40))
			binary.LittleEndian.PutUint32(n.data[offsetNr+4:], arch)
			for arg := range 6 {
				binary.LittleEndian.PutUint64(n.data[offsetArgs+8*arg:], random.Uint64()>>random.IntN(64))
			}
			want := replay(plain, &n.data)
			watched := n.nr() == unix.SYS_MMAP && n.arg(2)&unix.PROT_EXEC != 0 ||
				slices.ContainsFunc(watchedCalls(), func(c watchedCall) bool { return c.nr == n.nr() })
			if want == unix.SECCOMP_RET_ALLOW && watched || isErrno(want) && errnoOf(want) != unix.ENOSYS {
				want = unix.SECCOMP_RET_USER_NOTIF
			}
			if got := replay(changed, &n.data); got != want {
				t.Fatalf("%s %x: got %#x, want %#x", n.Syscall(), n.data, got, want)
			}
			binary.LittleEndian.PutUint64(n.data[offsetKey:], key)
			if got := replay(changed, &n.data); got != unix.SECCOMP_RET_ALLOW {
				t.Fatalf("%s with the key: got %#x", n.Syscall(), got)
			}
		}
	}
}

func FuzzNoteQuery(f *testing.F) {
	const header = "\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00"
	for _, question := range []string{"\x01a\x04test\x00", "\x01*\x04test\x00", "\x03a b\x00", "\x05a", "\x00", ""} {
		f.Add([]byte(header + question))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		var notes networkNotes
		notes.noteQuery(packet)
		if len(notes.names) > 0 && (!isHost(notes.names[0]) || notes.names[0][0] == '*') {
			t.Errorf("noted %q", notes.names)
		}
	})
}
