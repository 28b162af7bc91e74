package main

import (
	"go/ast"
	"go/types"
	"regexp"
	"strings"
)

var (
	route       = regexp.MustCompile(`^(GET|HEAD|POST|PUT|PATCH|DELETE) /\S*$`)
	ownVariable = regexp.MustCompile(`^JAILD?_[A-Z_]+$`)
	metric      = regexp.MustCompile(`^jaild_[a-z_]+$`)
)

// addLiterals records what the source has only as constant strings: variables, routes,
// metrics, and the keys that no struct declares.
func (s surface) addLiterals(m *module) {
	m.inspect(func(p *source, within string, node ast.Node) {
		if speaksHTTP(p) {
			s.addMapKeys(m, p, within, node)
		}
		e, ok := node.(ast.Expr)
		if !ok {
			return
		}
		switch text, _ := m.text(e); {
		case ownVariable.MatchString(text):
			s.add(envPart, "%s", text)
		case route.MatchString(text):
			s.add(httpPart, "route %s", text)
		case metric.MatchString(text):
			s.add(httpPart, "metric %s", text)
		}
		if call, ok := e.(*ast.CallExpr); ok {
			s.addCall(m, p, call)
		}
	})
}

// speaksHTTP picks the packages whose maps become JSON. Elsewhere a map is only a map.
func speaksHTTP(p *source) bool { return p.Name() == "service" || p.Name() == "judge0" }

func (s surface) addCall(m *module, p *source, call *ast.CallExpr) {
	f := m.callee(call)
	if f == nil || len(call.Args) == 0 {
		return
	}
	key, constant := m.text(call.Args[0])
	switch name := f.FullName(); {
	case !constant:
	case name == "os.Getenv" || name == "os.LookupEnv":
		s.add(envPart, "%s", key)
	case !speaksHTTP(p):
	case strings.HasPrefix(name, "(net/url.Values)."):
		s.add(httpPart, "parameter %s", key)
	case name == "(net/http.Header).Get":
		s.add(httpPart, "request header %s", key)
	case strings.HasPrefix(name, "(net/http.Header)."):
		s.add(httpPart, "response header %s", key)
	case f.Pkg() == p.Package && f.Signature().Params().At(0).Name() == "key":
		s.add(jsonPart, "%s %q", m.packageLabel(p.Package), key)
	}
}

func (s surface) addMapKeys(m *module, p *source, within string, node ast.Node) {
	add := func(of, key ast.Expr) {
		if text, constant := m.text(key); constant {
			// A map of numbers is a table, such as that of ports.
			if t, isMap := m.info.TypeOf(of).Underlying().(*types.Map); isMap && !isNumber(t.Elem()) {
				s.add(jsonPart, "%s %q", within, text)
			}
		}
	}
	switch e := node.(type) {
	case *ast.AssignStmt:
		for _, target := range e.Lhs {
			if index, ok := target.(*ast.IndexExpr); ok {
				add(index.X, index.Index)
			}
		}
	case *ast.CompositeLit:
		for _, element := range e.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				add(e, pair.Key)
			}
		}
		if key := m.fields(e)["key"]; key != "" {
			s.add(jsonPart, "%s %q", m.packageLabel(p.Package), key)
		}
	}
}

func isNumber(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsNumeric != 0
}

// fields returns the constant strings of a struct's literal.
func (m *module) fields(literal *ast.CompositeLit) map[string]string {
	object, ok := m.info.TypeOf(literal).Underlying().(*types.Struct)
	if !ok {
		return nil
	}
	values := map[string]string{}
	for i, element := range literal.Elts {
		name := object.Field(i).Name()
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			name, element = pair.Key.(*ast.Ident).Name, pair.Value
		}
		values[name], _ = m.text(element)
	}
	return values
}
