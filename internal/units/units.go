// Package units reads and writes sizes, times and counts as people type them.
// Each parser of a limit returns a positive value, or -1 for "unlimited".
package units

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const unlimited = -1

var errZero = errors.New(`it must be above zero; only "unlimited" lifts a limit`)

// split separates a plain decimal number from what follows it, in lower case.
func split(text string) (number float64, unit string, ok bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	unit = strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(text[:len(text)-len(unit)], 64)
	return number, strings.TrimSpace(unit), err == nil
}

func isUnlimited(text string) bool { return strings.EqualFold(strings.TrimSpace(text), "unlimited") }

func whole(value float64) (int64, error) {
	value = math.Round(value)
	if value > 1<<62 {
		return 0, errors.New(`it is too large; "unlimited" lifts a limit`)
	} else if value < 1 {
		return 0, errZero
	}
	return int64(value), nil
}

// Size reads bytes. k, m, g and t are powers of 1024, with or without B or iB.
func Size(text string) (int64, error) {
	if isUnlimited(text) {
		return unlimited, nil
	}
	number, unit, ok := split(text)
	if ok && (unit == "" || unit == "b") && number == math.Trunc(number) {
		return whole(number)
	}
	for i, letter := range []string{"k", "m", "g", "t"} {
		if ok && (unit == letter || unit == letter+"b" || unit == letter+"i" || unit == letter+"ib") {
			return whole(math.Ldexp(number, 10*(i+1)))
		}
	}
	return 0, errors.New("write a size such as 256m, 1.5g, 4096 (bytes) or unlimited")
}

// Memory is Size for a memory limit, where a bare number is more likely meant as MiB.
func Memory(text string) (int64, error) {
	size, err := Size(text)
	if size > 0 && size < 1<<20 {
		err = fmt.Errorf("that is %d bytes, and the least is 1m: write a size such as 256m", size)
	}
	return size, err
}

// Duration reads a time such as 500ms or 1m30s. A bare number is seconds.
func Duration(text string) (time.Duration, error) {
	if isUnlimited(text) {
		return unlimited, nil
	}
	number, unit, ok := split(text)
	if ok && unit == "" {
		nanoseconds, err := whole(number * 1e9)
		return time.Duration(nanoseconds), err
	}
	// A space may stand beside a unit, but not within a number.
	var joined string
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		if joined != "" && joined[len(joined)-1] < 'a' && word[0] < 'a' {
			joined += " "
		}
		joined += word
	}
	d, err := time.ParseDuration(joined)
	if err != nil {
		return 0, errors.New("write a time such as 2s, 500ms, 1.5 (seconds) or unlimited")
	} else if d <= 0 {
		return 0, errZero
	}
	return d, nil
}

// Count reads a whole number, always in decimal.
func Count(text string) (int, error) {
	if isUnlimited(text) {
		return unlimited, nil
	}
	number, unit, ok := split(text)
	if !ok || unit != "" || strings.Contains(text, ".") {
		return 0, errors.New("write a whole number, or unlimited")
	}
	n, err := whole(number)
	return int(n), err
}

// Rate reads a number that may have a fraction.
func Rate(text string) (float64, error) {
	if isUnlimited(text) {
		return unlimited, nil
	}
	number, unit, ok := split(text)
	if !ok || unit != "" {
		return 0, errors.New("write a number such as 0.5 or 2, or unlimited")
	} else if number == 0 {
		return 0, errZero
	}
	return number, nil
}

// Decimal reads a finite decimal number, which may have a sign and an exponent.
// ParseFloat alone would also take hexadecimal, "inf" and "nan".
func Decimal(token []byte) (float64, bool) {
	for _, c := range token {
		if (c < '0' || c > '9') && c != '.' && c != '-' && c != '+' && c != 'e' && c != 'E' {
			return 0, false
		}
	}
	value, err := strconv.ParseFloat(string(token), 64)
	return value, err == nil
}

// FormatSize writes bytes for people, to a tenth of the largest unit that fits.
func FormatSize(bytes int64) string {
	if bytes < 0 {
		return "unlimited"
	}
	value, unit := float64(bytes), "B"
	for _, next := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if value >= 1024 {
			value, unit = value/1024, next
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + unit
}

// FormatLimit writes a time, a count or a rate, of which a negative one is no limit.
func FormatLimit[T ~int | ~int64 | ~float64](limit T) string {
	if limit < 0 {
		return "unlimited"
	}
	return fmt.Sprint(limit)
}
