package problem

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

const (
	maxYAML        = 64 << 10
	maxYAMLNesting = 32
)

// A mapping holds YAML keys and values. Its getters leave their target alone if the
// key is absent, and keep the first error for done to return.
type mapping struct {
	file, prefix string
	values       map[string]any
	err          *error
}

func (p *Problem) readMapping(e entry) mapping {
	m := mapping{file: e.path, err: new(error)}
	if e.path == "" {
		return m
	} else if e.size > maxYAML {
		m.fail("", "is larger than %d KiB", maxYAML>>10)
		return m
	}
	data, err := p.Bytes(e.data())
	text := string(data)
	if p.constants != nil {
		text = p.constants.Replace(text)
	}
	if err == nil {
		err = checkShape(text)
	}
	if err == nil {
		err = yaml.Unmarshal([]byte(text), &m.values)
	}
	if located, ok := errors.AsType[yaml.Error](err); ok && located.GetToken() != nil {
		err = fmt.Errorf("line %d: %s", located.GetToken().Position.Line, located.GetMessage())
	}
	if err != nil {
		*m.err = fmt.Errorf("%s: %w", e.path, err)
	}
	return m
}

// checkShape refuses deep nesting, which takes the parser quadratic memory, and
// merges, which can take it exponential time.
func checkShape(text string) error {
	depth, dashes := 0, 0
	for _, t := range lexer.Tokenize(text) {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth = max(depth-1, 0)
		case token.MergeKeyType:
			return fmt.Errorf("line %d: the merge key << is not supported", t.Position.Line)
		}
		if t.Type == token.SequenceEntryType {
			dashes++
		} else {
			dashes = 0
		}
		if depth+dashes > maxYAMLNesting {
			return fmt.Errorf("line %d: it nests more than %d levels deep", t.Position.Line, maxYAMLNesting)
		}
	}
	return nil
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

// done returns the first error. A key that was neither taken nor listed as ignored
// is an error, since a misspelt limit would change verdicts silently.
func (m mapping) done(ignored ...string) error {
	for _, key := range m.keys() {
		if !slices.Contains(ignored, key) {
			m.fail(key, "is not a key of this version of the format")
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

func (m mapping) scalar(key string, value any) string {
	switch value.(type) {
	case []any, map[string]any, nil:
		m.fail(key, "must be a word or a number")
		return ""
	}
	return fmt.Sprint(value)
}

// text reads a scalar, which must be one of choices if there are any.
func (m mapping) text(key string, to *string, choices ...string) {
	if value := m.take(key); value != nil {
		*to = m.scalar(key, value)
		if len(choices) > 0 && !slices.Contains(choices, *to) {
			m.fail(key, "is %q, and must be one of %s", *to, strings.Join(choices, ", "))
		}
	}
}

// words reads a list, or a string of words.
func (m mapping) words(key string, to *[]string) {
	switch value := m.take(key).(type) {
	case nil:
	case []any:
		*to = make([]string, len(value))
		for i, item := range value {
			(*to)[i] = m.scalar(key, item)
		}
	default:
		*to = strings.Fields(m.scalar(key, value))
	}
}

func (m mapping) parse(key, text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) {
		m.fail(key, "is %q, and must be a number", text)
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
	var ends []string
	m.words(key, &ends)
	if len(ends) > 2 {
		m.fail(key, "must be one or two numbers")
	} else if len(ends) > 0 {
		*to = [2]float64{m.parse(key, ends[0]), m.parse(key, ends[len(ends)-1])}
	}
}

// amount reads a positive number of units.
func amount[T ~int64 | ~float64](m mapping, key string, to *T, unit T) {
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
