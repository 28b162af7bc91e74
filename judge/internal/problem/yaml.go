package problem

import (
	"errors"
	"fmt"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	maxYAML        = 64 << 10
	maxYAMLNesting = 32
)

// readMapping reads a YAML file. The zero entry gives an empty mapping.
func (p *Problem) readMapping(e entry) mapping {
	m := mapping{file: e.path, err: new(p.checkUsable(e))}
	if e.path == "" || *m.err != nil {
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
		m.values, err = parseYAML(text)
	}
	if located, ok := errors.AsType[yaml.Error](err); ok && located.GetToken() != nil {
		err = fmt.Errorf("line %d: %s", located.GetToken().Position.Line, located.GetMessage())
	}
	if err != nil {
		*m.err = fmt.Errorf("%s: %w", e.path, err)
	}
	return m
}

// A scalar keeps its spelling, since 2.0 and 007 must reach a program as they are written.
type scalar struct {
	text  string
	value any
}

// parseYAML returns a document's keys. A value is a scalar, a list, a map or nil.
func parseYAML(text string) (map[string]any, error) {
	tokens := lexer.Tokenize(text)
	if err := checkShape(tokens); err != nil {
		return nil, err
	}
	// Decoding finds the faults that parsing leaves, such as an unknown alias.
	if err := yaml.Unmarshal([]byte(text), new(map[string]any)); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		return nil, err
	}
	for _, document := range file.Docs {
		if values, ok := (anchors{}).valueOf(document.Body).(map[string]any); ok {
			return values, nil
		}
	}
	return map[string]any{}, nil
}

// anchors holds the values that an alias can stand for.
type anchors map[string]any

func (a anchors) valueOf(node ast.Node) any {
	switch node := node.(type) {
	case *ast.MappingNode:
		values := map[string]any{}
		for _, pair := range node.Values {
			key, _ := a.valueOf(pair.Key).(scalar)
			values[key.text] = a.valueOf(pair.Value)
		}
		return values
	case *ast.SequenceNode:
		values := make([]any, len(node.Values))
		for i, item := range node.Values {
			values[i] = a.valueOf(item)
		}
		return values
	case *ast.AnchorNode:
		value := a.valueOf(node.Value)
		a[node.Name.GetToken().Value] = value
		return value
	case *ast.AliasNode:
		return a[node.Value.GetToken().Value]
	case *ast.MappingKeyNode:
		return a.valueOf(node.Value)
	case *ast.TagNode:
		return a.valueOf(node.Value)
	case *ast.LiteralNode:
		return a.valueOf(node.Value)
	case *ast.NullNode:
		return nil
	case ast.ScalarNode:
		return scalar{node.GetToken().Value, node.GetValue()}
	}
	return nil
}

// checkShape refuses deep nesting, which takes the parser quadratic memory, and
// merges, which can take it exponential time.
func checkShape(tokens token.Tokens) error {
	depth, dashes := 0, 0
	for _, t := range tokens {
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
