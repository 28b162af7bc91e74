package units

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"time"
)

func check[T comparable](t *testing.T, parse func(string) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		if got, err := parse(text); got != want || err != nil {
			t.Errorf("%q: got %v and %v, want %v", text, got, err, want)
		}
	}
	for _, text := range append(bad, "", " ", "0", "0.0", "-1", "-0", ".", "1e3", "0x10", "1_000", "1,5", "inf", "NaN", "none", "１", strings.Repeat("9", 400)) {
		if got, err := parse(text); err == nil {
			t.Errorf("%.40q: got %v, want an error", text, got)
		}
	}
}

func TestSize(t *testing.T) {
	check(t, Size, map[string]int64{
		"256m": 256 << 20, "256M": 256 << 20, "256MB": 256 << 20, "256MiB": 256 << 20, "256Mi": 256 << 20, " 256 mb\r\n": 256 << 20,
		"1": 1, "4096B": 4096, "010": 10, "1k": 1024, "1.5g": 3 << 29, ".5k": 512, "2T": 2 << 40, "4194304t": 1 << 62,
		"unlimited": -1, " Unlimited ": -1,
	}, "m", "0m", "1.5", "0.0001k", "1mm", "1p", "1 2m", "4194305t", "18446744073709551615")
}

func TestDuration(t *testing.T) {
	check(t, Duration, map[string]time.Duration{
		"2": 2 * time.Second, "0.23": 230 * time.Millisecond, "500ms": 500 * time.Millisecond, "2S": 2 * time.Second,
		"1m30s": 90 * time.Second, "1m 30s": 90 * time.Second, "2 s": 2 * time.Second, "2\r": 2 * time.Second, "2s\r": 2 * time.Second, "unlimited": -1,
	}, "s", "0s", "-1ns", "-2s", "1d", "1m30", "1 5s", "9999999999", "9999999999h")
}

func TestCount(t *testing.T) {
	check(t, Count, map[string]int{"1": 1, "010": 10, " 32\r": 32, "unlimited": -1}, "1.0", "1.5", "1k", "1 2", "9223372036854775808")
}

func TestRate(t *testing.T) {
	check(t, Rate, map[string]float64{"1": 1, "0.5": 0.5, ".25": 0.25, "unlimited": -1}, "50%", "500m", "1/2")
}

func TestFormatSize(t *testing.T) {
	for bytes, want := range map[int64]string{-1: "unlimited", 0: "0 B", 1023: "1023 B", 1024: "1 KiB", 3 << 19: "1.5 MiB", 1 << 50: "1024 TiB"} {
		if got := FormatSize(bytes); got != want {
			t.Errorf("%d: got %q, want %q", bytes, got, want)
		}
	}
}

// Zero is the library's default and -1 lifts a limit, so neither may come of a slip.
func FuzzParsers(f *testing.F) {
	for _, seed := range []string{"256MiB", "1.5g", "1m30s", "-1ns", "0.4", "unlimited", "9223372036854775807", "4194304t", " 1 k "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		lifted := strings.EqualFold(strings.TrimSpace(text), "unlimited")
		sound := func(parser string, value float64, err error) {
			if lifted && (err != nil || value != -1) || !lifted && err == nil && (!(value > 0) || math.IsInf(value, 0)) {
				t.Errorf("%s(%q) = %v, %v", parser, text, value, err)
			}
		}
		count, err := Count(text)
		sound("Count", float64(count), err)
		if exact, bad := strconv.ParseInt(strings.TrimSpace(text), 10, 53); err == nil && bad == nil && int64(count) != exact {
			t.Errorf("Count(%q) = %d", text, count)
		}
		rate, err := Rate(text)
		sound("Rate", rate, err)
		duration, err := Duration(text)
		sound("Duration", float64(duration), err)
		if back, _ := Duration(duration.String()); err == nil && !lifted && back != duration {
			t.Errorf("%v reads back as %v", duration, back)
		}
		size, err := Size(text)
		sound("Size", float64(size), err)
		if back, _ := Size(FormatSize(size)); err == nil && math.Abs(float64(back-size)) > math.Abs(float64(size))/19 {
			t.Errorf("%d is written %q, which reads back as %d", size, FormatSize(size), back)
		}
	})
}
