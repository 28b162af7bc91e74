package problem

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A mapping holds YAML keys and values. Its getters leave their target alone if the
// key is absent, and keep the first error for done to return.
type mapping struct {
	file, prefix string
	values       map[string]any
	err          *error
}

func (m mapping) fail(key, format string, args ...any) {
	if *m.err == nil {
		*m.err = fmt.Errorf("%s: %s", m.file, strings.TrimSpace(m.prefix+key+" "+fmt.Sprintf(format, args...)))
	}
}

func (m mapping) refuse(feature string) {
	if *m.err == nil {
		*m.err = unsupported(m.file, feature)
	}
}

// take returns a key's value, or nil, and marks the key as known.
func (m mapping) take(key string) any {
	value := m.values[key]
	delete(m.values, key)
	return value
}

func (m mapping) keys() []string { return slices.Sorted(maps.Keys(m.values)) }

func (m mapping) hasAny(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return m.values[key] != nil })
}

func (m mapping) holdsMapping(key string) bool {
	_, ok := m.values[key].(map[string]any)
	return ok
}

// done returns the first error. A key that was neither taken nor listed as ignored
// is an error, since a misspelt limit would change verdicts silently.
func (m mapping) done(ignored ...string) error {
	for _, key := range m.keys() {
		if !slices.Contains(ignored, key) {
			m.fail(key, "is not a key that the format has in this place")
		}
	}
	return *m.err
}

func (m mapping) mapping(key string) mapping {
	value := m.take(key)
	values, ok := value.(map[string]any)
	if !ok && value != nil {
		m.fail(key, "must hold keys and values")
	}
	// An alias shares its map with the anchor.
	return mapping{m.file, m.prefix + key + ".", maps.Clone(values), m.err}
}

func (m mapping) scalar(key string, value any) scalar {
	s, ok := value.(scalar)
	if !ok {
		m.fail(key, "must be a word or a number")
	}
	return s
}

// text reads a scalar as it is written.
func (m mapping) text(key string, to *string) {
	if value := m.take(key); value != nil {
		*to = m.scalar(key, value).text
	}
}

// choice reads a scalar that must be one of choices.
func (m mapping) choice(key string, to *string, choices ...string) {
	if value := m.take(key); value != nil {
		*to = fmt.Sprint(m.scalar(key, value).value) // False is false
		if !slices.Contains(choices, *to) {
			m.fail(key, "is %q, and must be one of %s", *to, strings.Join(choices, ", "))
		}
	}
}

// list reads a list, or a string of words. It is nil if the key is absent.
func (m mapping) list(key string) []scalar {
	items := []scalar{}
	switch value := m.take(key).(type) {
	case nil:
		return nil
	case []any:
		for _, item := range value {
			items = append(items, m.scalar(key, item))
		}
	default:
		s := m.scalar(key, value)
		if _, isText := s.value.(string); !isText {
			return append(items, s)
		}
		for word := range strings.FieldsSeq(s.text) {
			items = append(items, scalar{word, word})
		}
	}
	return items
}

func (m mapping) words(key string, to *[]string) {
	if items := m.list(key); items != nil {
		*to = make([]string, len(items))
		for i, item := range items {
			(*to)[i] = item.text
		}
	}
}

func (m mapping) parse(key string, s scalar) float64 {
	value, err := strconv.ParseFloat(fmt.Sprint(s.value), 64)
	if err != nil || math.IsNaN(value) {
		m.fail(key, "is %q, and must be a number", s.text)
	}
	return value
}

func (m mapping) number(key string, to *float64) {
	if value := m.take(key); value != nil {
		*to = m.parse(key, m.scalar(key, value))
		if math.IsInf(*to, 0) {
			m.fail(key, "must be finite")
		}
	}
}

// interval reads two numbers, or one that stands for both.
func (m mapping) interval(key string, to *[2]float64) {
	if ends := m.list(key); len(ends) > 2 {
		m.fail(key, "must be one or two numbers")
	} else if len(ends) > 0 {
		*to = [2]float64{m.parse(key, ends[0]), m.parse(key, ends[len(ends)-1])}
	}
}

// amount reads a positive number of units.
func amount[T ~int | ~int64 | ~float64](m mapping, key string, to *T, unit T) {
	if m.values[key] == nil {
		m.take(key)
		return
	}
	var value float64
	m.number(key, &value)
	*to = T(value * float64(unit))
	if value > 1e6 || *to <= 0 {
		m.fail(key, "is %v, and must be above 0 and at most a million", value)
	}
}
