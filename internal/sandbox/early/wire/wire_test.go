package wire

import (
	"bytes"
	"errors"
	"io"
	"math/rand"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/quick"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
)

// samples returns messages of every kind with all their fields set at random, so
// that a field which its message forgets to code is noticed.
func samples(t testing.TB, each int) (messages []Message) {
	random := rand.New(rand.NewSource(1))
	for _, newMessage := range newMessage {
		for range each {
			m := newMessage()
			value, ok := quick.Value(reflect.TypeOf(m).Elem(), random)
			if !ok {
				t.Fatalf("cannot make a %T", m)
			}
			reflect.ValueOf(m).Elem().Set(value)
			messages = append(messages, m)
		}
	}
	return messages
}

func TestEveryFieldSurvives(t *testing.T) {
	for _, m := range samples(t, 50) {
		if got, err := decode(encode(nil, m)); err != nil || !reflect.DeepEqual(got, m) {
			t.Fatalf("got %+v and %v, want %+v", got, err, m)
		}
	}
}

func TestCutOrPaddedMessagesAreRefused(t *testing.T) {
	for _, m := range samples(t, 1) {
		packet := encode(nil, m)
		for n := range packet {
			if _, err := decode(packet[:n]); err == nil {
				t.Fatalf("%d of the %d bytes of a %T passed", n, len(packet), m)
			}
		}
		if _, err := decode(append(packet, 0)); err == nil {
			t.Errorf("a %T with one more byte passed", m)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, newMessage := range newMessage {
		f.Add(encode(nil, newMessage()))
	}
	f.Add(encode(nil, &Exec{Args: []string{"a", ""}, Env: []string{"K=V"}, Dir: "/box", Confirm: true}))
	f.Add(append([]byte{new(Setup).kind()}, bytes.Repeat([]byte{0xff}, 16)...))
	f.Add([]byte{byte(len(newMessage))})
	f.Fuzz(func(t *testing.T, packet []byte) {
		m, err := decode(packet)
		if err != nil {
			return
		}
		again := encode(nil, m)
		if back, err := decode(again); err != nil || len(again) != len(packet) || !reflect.DeepEqual(back, m) {
			t.Errorf("%+v came back as %+v, %v", m, back, err)
		}
	})
}

func pair(t *testing.T) (a, b *Conn) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { rawfs.CloseAll(ends[:]) })
	return NewConn(ends[0]), NewConn(ends[1])
}

func openDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}

func TestConnCarriesMessagesOfEverySize(t *testing.T) {
	a, b := pair(t)
	before, overhead := openDescriptors(t), len(encode(nil, &Failure{}))
	for _, size := range []int{overhead, maxPacket, maxPacket + 1, maxMessage} {
		for _, count := range []int{0, MaxFiles} {
			sent := &Failure{Text: strings.Repeat("x", size-overhead)}
			if err := a.Send(sent, slices.Repeat([]int{a.FD}, count)...); err != nil {
				t.Fatal(err)
			}
			got, files, err := b.Receive()
			if err != nil || !reflect.DeepEqual(got, sent) || len(files) != count {
				t.Errorf("%d bytes with %d descriptors: got %d descriptors and %v", size, count, len(files), err)
			}
			for _, fd := range files {
				if flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); flags != unix.FD_CLOEXEC {
					t.Fatalf("descriptor %d has the flags %d", fd, flags)
				}
			}
			rawfs.CloseAll(files)
		}
	}
	if err := a.Send(&Failure{Text: strings.Repeat("x", maxMessage-overhead+1)}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("one byte too many: %v", err)
	}
	if err := a.Send(&Ready{}, slices.Repeat([]int{a.FD}, MaxFiles+1)...); !errors.Is(err, ErrTooLarge) {
		t.Errorf("one descriptor too many: %v", err)
	}
	if err := unix.Sendmsg(a.FD, []byte{0x7f}, unix.UnixRights(a.FD), nil, 0); err != nil {
		t.Fatal(err)
	}
	if _, _, err := b.Receive(); !errors.Is(err, errMalformed) {
		t.Errorf("an unknown kind: %v", err)
	}
	if after := openDescriptors(t); after != before {
		t.Errorf("%d descriptors became %d", before, after)
	}
}

func TestLastWordsComeBeforeEOF(t *testing.T) {
	a, b := pair(t)
	// Closing with a message unread is what makes the kernel report a reset. Dup3
	// closes the socket and keeps its number taken.
	if err := errors.Join(b.Send(&Prepare{}), a.Send(&Failure{Text: "why"}), unix.Dup3(b.FD, a.FD, unix.O_CLOEXEC)); err != nil {
		t.Fatal(err)
	}
	if m, _, err := b.Receive(); err != nil || !reflect.DeepEqual(m, &Failure{Text: "why"}) {
		t.Errorf("got %v and %v", m, err)
	}
	if _, _, err := b.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("then got %v", err)
	}
}
