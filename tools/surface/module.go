package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A module is the product's source with its types: no tests, and no tools.
type module struct {
	dir, path string
	packages  []*source
	info      *types.Info
	moved     map[string]string
}

type source struct {
	*types.Package
	dir   string
	files []*ast.File
}

type importFunc func(path string) (*types.Package, error)

func (f importFunc) Import(path string) (*types.Package, error) { return f(path) }

func loadModule(dir string) (*module, error) {
	// One platform, so that the record is the same wherever it is made.
	list := exec.Command("go", "list", "-trimpath", "-buildvcs=false", "-tags", "urfave_cli_no_docs",
		"-deps", "-export", "-json=ImportPath,Dir,GoFiles,Export,Module", "./...")
	list.Dir, list.Env, list.Stderr = dir, append(os.Environ(), "CGO_ENABLED=0", "GOARCH=amd64"), os.Stderr
	output, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	m := &module{dir: dir, info: &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}, Defs: map[*ast.Ident]types.Object{}}}
	files, exports, checked := token.NewFileSet(), map[string]string{}, map[string]*types.Package{}
	compiled := importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	config := types.Config{Importer: importFunc(func(path string) (*types.Package, error) {
		if checked[path] != nil {
			return checked[path], nil
		}
		return compiled.Import(path)
	})}
	// Each package is listed after those that it imports.
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var listed struct {
			ImportPath, Dir, Export string
			GoFiles                 []string
			Module                  struct {
				Path string
				Main bool
			}
		}
		if err := decoder.Decode(&listed); err != nil {
			return nil, err
		}
		exports[listed.ImportPath] = listed.Export
		top, _, _ := strings.Cut(strings.TrimPrefix(listed.ImportPath, listed.Module.Path+"/"), "/")
		if !listed.Module.Main || top == "integration" || top == "packaging" || top == "examples" {
			continue
		}
		p := &source{dir: listed.Dir}
		for _, name := range listed.GoFiles {
			file, err := parser.ParseFile(files, filepath.Join(listed.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			p.files = append(p.files, file)
		}
		if p.Package, err = config.Check(listed.ImportPath, files, p.files, m.info); err != nil {
			return nil, err
		}
		m.path, m.packages, checked[listed.ImportPath] = listed.Module.Path, append(m.packages, p), p.Package
	}
	return m, m.readMoved()
}

func (m *module) readMoved() error {
	lines, err := readLines(filepath.Join(m.dir, "api", "moved"))
	m.moved = map[string]string{}
	for _, line := range lines {
		names := strings.Fields(line)
		if len(names) != 2 {
			return fmt.Errorf("api/moved: write NEW OLD in place of %q", line)
		}
		m.moved[names[0]] = names[1]
	}
	return err
}

func (m *module) owns(p *types.Package) bool {
	return p != nil && strings.HasPrefix(p.Path()+"/", m.path+"/")
}

func (m *module) relative(p *types.Package) string { return strings.TrimPrefix(p.Path(), m.path+"/") }

// packageLabel and label give the name under which something was first recorded.
func (m *module) packageLabel(p *types.Package) string {
	return cmp.Or(m.moved[m.relative(p)], m.relative(p))
}

func (m *module) label(p *types.Package, name string) string {
	return cmp.Or(m.moved[m.relative(p)+"."+name], m.packageLabel(p)+"."+name)
}

// inspect visits every node, with the label of the top-level declaration around it.
func (m *module) inspect(visit func(p *source, within string, node ast.Node)) {
	for _, p := range m.packages {
		walk := func(name string, root ast.Node) {
			for node := range ast.Preorder(root) {
				visit(p, m.label(p.Package, name), node)
			}
		}
		for _, file := range p.files {
			for _, decl := range file.Decls {
				switch decl := decl.(type) {
				case *ast.FuncDecl:
					name := decl.Name.Name
					if decl.Recv != nil {
						name = strings.TrimPrefix(types.ExprString(decl.Recv.List[0].Type), "*") + "." + name
					}
					walk(name, decl)
				case *ast.GenDecl:
					for _, spec := range decl.Specs {
						switch spec := spec.(type) {
						case *ast.TypeSpec:
							walk(spec.Name.Name, spec)
						case *ast.ValueSpec:
							walk(spec.Names[0].Name, spec)
						}
					}
				}
			}
		}
	}
}

// text returns the value of a constant string.
func (m *module) text(e ast.Expr) (string, bool) {
	if value := m.info.Types[e].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value), true
	}
	return "", false
}

// callee is nil unless the call names a function or a method.
func (m *module) callee(call *ast.CallExpr) *types.Func {
	name, _ := call.Fun.(*ast.Ident)
	if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
		name = selector.Sel
	}
	f, _ := m.info.Uses[name].(*types.Func)
	return f
}

// typeName is such as mcp.Tool, for that type or a pointer to it.
func typeName(t types.Type) string {
	return strings.TrimPrefix(types.TypeString(t, (*types.Package).Name), "*")
}
