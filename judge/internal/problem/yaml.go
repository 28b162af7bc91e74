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
	t := mapping{file: e.path, err: new(error)}
	if e.path == "" {
		return t
	} else if e.size > maxYAML {
		t.fail("", "is larger than %d KiB", maxYAML>>10)
		return t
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
		err = yaml.Unmarshal([]byte(text), &t.values)
	}
	if located, ok := errors.AsType[yaml.Error](err); ok && located.GetToken() != nil {
		err = fmt.Errorf("line %d: %s", located.GetToken().Position.Line, located.GetMessage())
	}
	if err != nil {
		*t.err = fmt.Errorf("%s: %w", e.path, err)
	}
	return t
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

func (t mapping) fail(key, format string, args ...any) {
	if *t.err == nil {
		*t.err = fmt.Errorf("%s: %s", t.file, strings.TrimSpace(t.prefix+key+" "+fmt.Sprintf(format, args...)))
	}
}

func (t mapping) refuse(feature string) {
	if *t.err == nil {
		*t.err = unsupported(t.file, feature)
	}
}

// take returns a key's value, or nil, and marks the key as known.
func (t mapping) take(key string) any {
	value := t.values[key]
	delete(t.values, key)
	return value
}

func (t mapping) keys() []string { return slices.Sorted(maps.Keys(t.values)) }

// done returns the first error. A key that was neither taken nor listed as ignored
// is an error, since a misspelt limit would change verdicts silently.
func (t mapping) done(ignored ...string) error {
	for _, key := range t.keys() {
		if !slices.Contains(ignored, key) {
			t.fail(key, "is not a key of this version of the format")
		}
	}
	return *t.err
}

func (t mapping) mapping(key string) mapping {
	value := t.take(key)
	values, ok := value.(map[string]any)
	if !ok && value != nil {
		t.fail(key, "must hold keys and values")
	}
	// An alias shares its map with the anchor.
	return mapping{t.file, t.prefix + key + ".", maps.Clone(values), t.err}
}

func (t mapping) scalar(key string, value any) string {
	switch value.(type) {
	case []any, map[string]any, nil:
		t.fail(key, "must be a word or a number")
		return ""
	}
	return fmt.Sprint(value)
}

// text reads a scalar, which must be one of choices if there are any.
func (t mapping) text(key string, to *string, choices ...string) {
	if value := t.take(key); value != nil {
		*to = t.scalar(key, value)
		if len(choices) > 0 && !slices.Contains(choices, *to) {
			t.fail(key, "is %q, and must be one of %s", *to, strings.Join(choices, ", "))
		}
	}
}

// words reads a list, or a string of words.
func (t mapping) words(key string, to *[]string) {
	switch value := t.take(key).(type) {
	case nil:
	case []any:
		*to = make([]string, len(value))
		for i, item := range value {
			(*to)[i] = t.scalar(key, item)
		}
	default:
		*to = strings.Fields(t.scalar(key, value))
	}
}

func (t mapping) parse(key, text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) {
		t.fail(key, "is %q, and must be a number", text)
	}
	return value
}

func (t mapping) number(key string, to *float64) {
	if value := t.take(key); value != nil {
		*to = t.parse(key, t.scalar(key, value))
		if math.IsInf(*to, 0) {
			t.fail(key, "must be finite")
		}
	}
}

// interval reads two numbers, or one that stands for both.
func (t mapping) interval(key string, to *[2]float64) {
	var ends []string
	t.words(key, &ends)
	if len(ends) > 2 {
		t.fail(key, "must be one or two numbers")
	} else if len(ends) > 0 {
		*to = [2]float64{t.parse(key, ends[0]), t.parse(key, ends[len(ends)-1])}
	}
}

// amount reads a positive number of units.
func amount[T ~int64 | ~float64](t mapping, key string, to *T, unit T) {
	if t.values[key] == nil {
		t.take(key)
		return
	}
	var value float64
	t.number(key, &value)
	*to = T(value * float64(unit))
	if value > 1e6 || *to <= 0 {
		t.fail(key, "is %v, and must be above 0 and at most a million", value)
	}
}
