package main

import (
	"cmp"
	"go/ast"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

// A jsonAPI records objects as encoding/json sees them.
type jsonAPI struct {
	surface
	*module
	labels map[*types.Struct]string
	done   map[*types.Struct]bool
}

// addJSON starts from every struct that has a json tag, and from every MCP tool, so
// that a new object cannot be overlooked.
func (s surface) addJSON(m *module) {
	j := &jsonAPI{s, m, map[*types.Struct]string{}, map[*types.Struct]bool{}}
	var roots []*types.Struct
	m.inspect(func(_ *source, within string, node ast.Node) {
		if syntax, ok := node.(*ast.StructType); ok {
			object := m.info.TypeOf(syntax).(*types.Struct)
			j.labels[object] = within
			for i := range object.NumFields() {
				if _, tagged := reflect.StructTag(object.Tag(i)).Lookup("json"); tagged {
					roots = append(roots, object)
				}
			}
		}
	})
	for _, object := range roots {
		j.kind(object)
	}
	m.inspect(func(_ *source, _ string, node ast.Node) {
		if call, ok := node.(*ast.CallExpr); ok {
			j.addTool(call)
		}
	})
}

// addTool looks for a call that is given both an mcp.Tool and its handler.
func (j *jsonAPI) addTool(call *ast.CallExpr) {
	var name string
	var handler *types.Signature
	for _, arg := range call.Args {
		if signature, ok := j.info.TypeOf(arg).(*types.Signature); ok && signature.Params().Len() > 1 && signature.Results().Len() > 1 {
			handler = signature
		} else if literal, ok := arg.(*ast.CompositeLit); ok && typeName(j.info.TypeOf(arg)) == "mcp.Tool" {
			name = j.fields(literal)["Name"]
		}
	}
	if name != "" && handler != nil {
		j.add(mcpPart, "%s takes %s", name, j.kind(handler.Params().At(handler.Params().Len()-1).Type()))
		j.add(mcpPart, "%s gives %s", name, j.kind(handler.Results().At(handler.Results().Len()-2).Type()))
	}
}

// kind names t as JSON has it, and records the objects and values within it.
func (j *jsonAPI) kind(t types.Type) string {
	switch types.TypeString(t, nil) {
	case "time.Time":
		return "time"
	case "encoding/json.RawMessage":
		return "any"
	}
	if named, ok := types.Unalias(t).(*types.Named); ok {
		object := named.Obj()
		switch {
		case has(named, "MarshalJSON") && j.owns(object.Pkg()):
			return "as " + j.label(object.Pkg(), object.Name()) + ".MarshalJSON"
		case has(named, "MarshalText"):
			return "string"
		case j.addValues(named):
			return "one of " + j.label(object.Pkg(), object.Name())
		}
	}
	switch t := t.Underlying().(type) {
	case *types.Basic:
		if t.Info()&types.IsInteger != 0 {
			return "integer"
		} else if t.Info()&types.IsFloat != 0 {
			return "number"
		}
		return t.Name()
	case *types.Pointer:
		return j.kind(t.Elem()) + " or null"
	case *types.Slice:
		if types.Identical(t.Elem(), types.Typ[types.Byte]) {
			return "base64"
		}
		return "list of " + j.kind(t.Elem())
	case *types.Array:
		return "list of " + j.kind(t.Elem())
	case *types.Map:
		return "map of " + j.kind(t.Elem())
	case *types.Struct:
		label := cmp.Or(j.labels[t], "foreign")
		if !j.done[t] && j.labels[t] != "" {
			j.done[t] = true
			j.addKeys(label, t)
		}
		return "object " + label
	}
	return "any"
}

func has(t types.Type, method string) bool {
	found, _, _ := types.LookupFieldOrMethod(t, true, nil, method)
	return found != nil
}

// addValues records the constants of a string type, and reports whether it has any.
func (j *jsonAPI) addValues(t *types.Named) (found bool) {
	if !j.owns(t.Obj().Pkg()) || !types.Identical(t.Underlying(), types.Typ[types.String]) {
		return false
	}
	for _, p := range j.packages {
		for _, name := range p.Scope().Names() {
			if value, ok := p.Scope().Lookup(name).(*types.Const); ok && types.Identical(value.Type(), t) {
				j.add(jsonPart, "%s may be %s", j.label(t.Obj().Pkg(), t.Obj().Name()), value.Val().ExactString())
				found = true
			}
		}
	}
	return found
}

func (j *jsonAPI) addKeys(label string, object *types.Struct) {
	for i := range object.NumFields() {
		field, tag := object.Field(i), reflect.StructTag(object.Tag(i)).Get("json")
		options := strings.Split(tag, ",")
		if inner, ok := pointee(field.Type()).Underlying().(*types.Struct); ok && field.Embedded() && options[0] == "" {
			j.addKeys(label, inner)
		} else if field.Exported() && tag != "-" {
			kind := j.kind(field.Type())
			if slices.Contains(options[1:], "string") {
				kind += ", quoted"
			}
			if slices.Contains(options[1:], "omitempty") || slices.Contains(options[1:], "omitzero") {
				kind = strings.TrimSuffix(kind, " or null") + ", optional"
			}
			j.add(jsonPart, "%s %q %s", label, cmp.Or(options[0], field.Name()), kind)
		}
	}
}
