package compare

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func check(t *testing.T, rules Rules, answer, output string, chunk int) *Difference {
	t.Helper()
	var r io.Reader = strings.NewReader(answer)
	if chunk == 1 {
		r = iotest.OneByteReader(r)
	}
	c := New(r, rules)
	for part := range slices.Chunk([]byte(output), chunk) {
		_, _ = c.Write(part)
	}
	d, err := c.Result()
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestRules(t *testing.T) {
	long := strings.Repeat("x", maxPiece)
	for _, c := range []struct{ flags, answer, output, want string }{
		{"", "", " \n", ""},
		{"", "a b\n", "\t A\r\n\v\fB", ""},
		{"", "é", "É", `line 1: expected "é", got "É"`},
		{"", "[", "{", `line 1: expected "[", got "{"`},
		{"", "1\n2\n3\n", "1\n\n\n2 4", `line 4: expected "3", got "4"`},
		{"", "1\n2\n", "1", `line 2: expected "2", got the end of the output`},
		{"", "1\n", "1\n2", `line 2: expected the end of the output, got "2"`},
		{"", "12", "1 2", `line 1: expected "12", got "1"`},
		{"", "1.0", "1", `line 1: expected "1.0", got "1"`},
		{"", long + long + "y", long + long + "Y", ""},
		{"", long + "y", long + " y", `line 1: expected "y", got the end of the token`},
		{"", long[:99] + "a", long[:99] + "b", `line 1: expected "...xxxxxxxxxxa", got "...xxxxxxxxxxb"`},
		{"", strings.Repeat("1 2\n", 9999) + "34", strings.Repeat("1 2\n", 9999) + "35", `line 10000: expected "34", got "35"`},
		{"float_tolerance 0.01", "1 2 3.14 5", "1 2 3.141 5", ""},
		{"case_sensitive", "yes", "YES", `line 1: expected "yes", got "YES"`},
		{"space_change_sensitive", " a  b\n", " A  B\n", ""},
		{"space_change_sensitive", "a b\n", "a  b\n", `line 1: expected " ", got "  "`},
		{"space_change_sensitive", "a\n", "a", `line 1: expected "\n", got the end of the output`},
		{"float_tolerance 0.01", "0.0314 200 word", "3.14e-2 +201. WORD", ""},
		{"float_tolerance 0.01", "0", "-.01", ""},
		{"float_tolerance 0.01", "0", "0.0101", `line 1: expected "0", got "0.0101"`},
		{"float_absolute_tolerance 0.5", "200", "200.5", ""},
		{"float_absolute_tolerance 0.5", "200", "201", `line 1: expected "200", got "201"`},
		{"float_relative_tolerance 0.5", "-200", "-100", ""},
		{"float_relative_tolerance 0.5", "0.1", "0.2", `line 1: expected "0.1", got "0.2"`},
		{"float_tolerance 0", "1", "1.000", ""},
		{"float_tolerance 1", "1", "nan", `line 1: expected "1", got "nan"`},
		{"float_tolerance 1", "1", "0x1p0", `line 1: expected "1", got "0x1p0"`},
		{"float_tolerance 1", "inf", "1e999", `line 1: expected "inf", got "1e999"`},
	} {
		rules, err := ParseFlags(strings.Fields(c.flags))
		if err != nil {
			t.Fatal(err)
		}
		for _, chunk := range []int{1, 3, 1 << 20} {
			got := ""
			if d := check(t, rules, c.answer, c.output, chunk); d != nil {
				got = d.Message
			}
			if got != c.want {
				t.Errorf("%q, %.30q against %.30q in chunks of %d: got %q, want %q", c.flags, c.output, c.answer, chunk, got, c.want)
			}
		}
	}
}

func TestBadFlags(t *testing.T) {
	for _, flags := range []string{"case_insensitive", "float_tolerance", "float_tolerance x", "float_tolerance -1", "float_tolerance nan"} {
		if _, err := ParseFlags(strings.Fields(flags)); err == nil {
			t.Errorf("%q was accepted", flags)
		}
	}
}

func TestExcerptShowsTheLine(t *testing.T) {
	d := check(t, Rules{}, "0\n1 2 3\n4", "0\n1 5 3\n4", 1<<10)
	if d.Expected != (Excerpt{"1 ", "2", " 3"}) || d.Got != (Excerpt{"1 ", "5", " 3"}) {
		t.Errorf("%+v", d)
	}
}

func TestUnreadableAnswerIsNoDifference(t *testing.T) {
	c := New(io.MultiReader(strings.NewReader("1 "), iotest.ErrReader(io.ErrClosedPipe)), Rules{})
	_, _ = c.Write([]byte("1 2"))
	if d, err := c.Result(); d != nil || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("%+v, %v", d, err)
	}
}

func TestMemoryIsConstant(t *testing.T) {
	for _, unit := range []string{"x", " ", "12 "} {
		text := bytes.Repeat([]byte(unit), 8<<20/len(unit))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		c := New(bytes.NewReader(text), Rules{})
		_, _ = c.Write(text)
		d, err := c.Result()
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; d != nil || err != nil || used > 1<<20 {
			t.Errorf("%q: %+v, %v, %d bytes", unit, d, err, used)
		}
	}
}

func FuzzAgreesWithSplitting(f *testing.F) {
	f.Add("a b\n", "a\tb", uint16(0), uint8(0))
	f.Add("a b", "ab", uint16(maxPiece-1), uint8(7))
	f.Add(" a", "a", uint16(maxPiece), uint8(200))
	f.Fuzz(func(t *testing.T, answer, output string, padding uint16, chunk uint8) {
		pad := strings.Repeat("x", int(padding)%(3*maxPiece))
		answer, output = pad+answer, pad+output
		split := func(s string) []string {
			return strings.FieldsFunc(s, func(r rune) bool { return strings.ContainsRune(" \t\n\v\f\r", r) })
		}
		if same := check(t, Rules{CaseSensitive: true}, answer, output, int(chunk)+1) == nil; same != slices.Equal(split(answer), split(output)) {
			t.Errorf("by tokens: %v", same)
		}
		if same := check(t, Rules{CaseSensitive: true, SpaceSensitive: true}, answer, output, int(chunk)+1) == nil; same != (answer == output) {
			t.Errorf("exactly: %v", same)
		}
	})
}
