package main

import (
	"fmt"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A printer writes a package's exported declarations as Go source, without bodies.
type printer struct {
	strings.Builder
	pkg     *types.Package
	imports map[string]bool
}

func declarations(pkg *types.Package) string {
	p := &printer{pkg: pkg, imports: map[string]bool{}}
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			p.WriteString("\n")
			p.object(object)
		}
	}
	head := "package " + pkg.Name() + "\n\n"
	for _, path := range slices.Sorted(maps.Keys(p.imports)) {
		head += fmt.Sprintf("import %q\n", path)
	}
	return head + compilersName.ReplaceAllString(p.String(), "_")
}

// compilersName matches what the compiler calls an unnamed result of a function that
// ranges over another.
var compilersName = regexp.MustCompile(`#rv\d+`)

// qualify is a [types.Qualifier] that notes what must be imported.
func (p *printer) qualify(other *types.Package) string {
	if other == p.pkg {
		return ""
	}
	p.imports[other.Path()] = true
	return other.Name()
}

func (p *printer) spell(t types.Type) string { return types.TypeString(t, p.qualify) }

func (p *printer) object(object types.Object) {
	if constant, ok := object.(*types.Const); ok {
		typeName := " " + p.spell(constant.Type())
		if basic, ok := constant.Type().(*types.Basic); ok && basic.Info()&types.IsUntyped != 0 {
			typeName = ""
		}
		fmt.Fprintf(p, "const %s%s = %s\n", constant.Name(), typeName, constant.Val().ExactString())
		return
	}
	named, isNamed := object.Type().(*types.Named)
	if !isNamed || named.Obj() != object {
		fmt.Fprintln(p, types.ObjectString(object, p.qualify))
		return
	}
	if fields, ok := named.Underlying().(*types.Struct); ok {
		p.structure(named, fields)
	} else {
		fmt.Fprintln(p, types.ObjectString(object, p.qualify))
	}
	byName := func(a, b *types.Func) int { return strings.Compare(a.Name(), b.Name()) }
	for _, method := range slices.SortedFunc(named.Methods(), byName) {
		if method.Exported() {
			signature := strings.TrimPrefix(p.spell(method.Type()), "func")
			fmt.Fprintf(p, "func (%s) %s%s\n", p.spell(method.Signature().Recv().Type()), method.Name(), signature)
		}
	}
}

func (p *printer) structure(named *types.Named, fields *types.Struct) {
	fmt.Fprintf(p, "type %s struct {\n", named.Obj().Name())
	exported := 0
	for field := range fields.Fields() {
		if !field.Exported() {
			continue
		}
		exported++
		if field.Embedded() {
			fmt.Fprintf(p, "\t%s\n", p.spell(field.Type()))
		} else {
			fmt.Fprintf(p, "\t%s %s\n", field.Name(), p.spell(field.Type()))
		}
	}
	// Nobody compares a handle, which shows no field and is used by pointer, so its
	// private fields stay free to change.
	isHandle := exported == 0 && types.NewMethodSet(named).Len() == 0
	if exported < fields.NumFields() && (isHandle || !types.Comparable(named)) {
		fmt.Fprintln(p, "\t_ func() // not comparable")
	}
	fmt.Fprintln(p, "}")
}
