package main

import (
	"go/ast"
	"go/types"
	"path/filepath"
	"strings"
)

// addProfiles records the built-in profiles, and the format: the literals of type
// table, from the one in the method keys downwards.
func (s surface) addProfiles(m *module) (err error) {
	tables := map[types.Object]*ast.CompositeLit{} // the outermost in each function
	var root types.Object
	var dir string
	m.inspect(func(p *source, _ string, node ast.Node) {
		f, ok := node.(*ast.FuncDecl)
		if !ok || !strings.HasPrefix(p.Name(), "profile") {
			return
		}
		object := m.info.Defs[f.Name]
		for node := range ast.Preorder(f) {
			if literal, ok := node.(*ast.CompositeLit); ok && tables[object] == nil && typeName(m.info.TypeOf(literal)) == p.Name()+".table" {
				tables[object] = literal
			}
		}
		if tables[object] != nil && f.Name.Name == "keys" {
			root, dir = object, p.dir
		}
	})
	if root == nil {
		return nil // which gather reports
	}

	var add func(prefix string, table *ast.CompositeLit)
	add = func(prefix string, table *ast.CompositeLit) {
		for _, element := range table.Elts {
			pair := element.(*ast.KeyValueExpr)
			key, _ := m.text(pair.Key)
			inner, _ := pair.Value.(*ast.CompositeLit)
			if call, ok := pair.Value.(*ast.CallExpr); ok {
				inner = tables[m.callee(call)]
			}
			if inner != nil {
				add(prefix+key+".", inner)
			} else {
				s.add(profilePart, "key %s%s", prefix, key)
			}
		}
	}
	add("", tables[root])

	files, err := filepath.Glob(filepath.Join(dir, "builtin", "*.toml"))
	for _, file := range files {
		s.add(profilePart, "profile %s", strings.TrimSuffix(filepath.Base(file), ".toml"))
	}
	return err
}
