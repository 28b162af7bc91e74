package main

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// A goAPI spells types itself, since go/types would add the names of parameters and
// may change its spelling with the release of Go.
type goAPI struct {
	surface
	*module
	// names holds the name by which users know each type of the module that they can reach.
	names   map[*types.TypeName]string
	pending []*types.TypeName
}

func (s surface) addGo(m *module) {
	g := &goAPI{surface: s, module: m, names: map[*types.TypeName]string{}}
	var exported []types.Object
	for _, p := range m.packages {
		for _, name := range p.Scope().Names() {
			if object := p.Scope().Lookup(name); object.Exported() && g.public(p.Package) {
				exported = append(exported, object)
			}
		}
	}
	// An internal type goes by its alias, and so is free to move.
	for _, object := range exported {
		if alias, ok := object.(*types.TypeName); ok && alias.IsAlias() {
			if named, ok := types.Unalias(alias.Type()).(*types.Named); ok && m.owns(named.Obj().Pkg()) && !g.public(named.Obj().Pkg()) {
				g.reach(named.Obj(), g.qualified(alias))
			}
		}
	}
	for _, object := range exported {
		g.addObject(object)
	}
	for i := 0; i < len(g.pending); i++ {
		g.addType(g.pending[i])
	}
}

func (g *goAPI) public(p *types.Package) bool {
	return p.Name() != "main" && !slices.Contains(strings.Split(g.relative(p), "/"), "internal")
}

func (g *goAPI) qualified(o types.Object) string { return g.relative(o.Pkg()) + "." + o.Name() }

func (g *goAPI) reach(t *types.TypeName, name string) string {
	if g.names[t] == "" {
		g.names[t], g.pending = name, append(g.pending, t)
	}
	return g.names[t]
}

func (g *goAPI) addObject(object types.Object) {
	name, spelt := g.qualified(object), g.spell(object.Type())
	switch object := object.(type) {
	case *types.Const:
		g.add(goPart, "%s const %s = %s", name, spelt, object.Val().ExactString())
	case *types.Var:
		g.add(goPart, "%s var %s", name, spelt)
	case *types.Func:
		g.add(goPart, "%s %s", name, spelt)
	case *types.TypeName:
		if spelt != name {
			g.add(goPart, "%s type = %s", name, spelt)
		}
	}
}

func (g *goAPI) addType(object *types.TypeName) {
	name, t := g.names[object], object.Type().(*types.Named)
	head := name + " type" + g.typeParams(t.TypeParams())
	if fields, isStruct := t.Underlying().(*types.Struct); !isStruct {
		g.add(goPart, "%s %s", head, g.spell(t.Underlying())) // an interface whole: one more method breaks its implementations
	} else {
		g.add(goPart, "%s struct", head)
		// Nobody compares a handle, which is used by pointer and shows no field.
		isValue := types.NewMethodSet(t).Len() > 0 || slices.ContainsFunc(slices.Collect(fields.Fields()), (*types.Var).Exported)
		if isValue && types.Comparable(t) {
			g.add(goPart, "%s is comparable", name)
		}
		g.addFields(name, t, t, map[types.Type]bool{})
	}
	// A method of the value is the pointer's too, so moving it to the pointer drops a line.
	for receiver, of := range map[string]types.Type{"value": t, "pointer": types.NewPointer(t)} {
		for method := range types.NewMethodSet(of).Methods() {
			if method.Obj().Exported() && g.owns(method.Obj().Pkg()) && !types.IsInterface(t) {
				g.add(goPart, "%s.%s %s method %s", name, method.Obj().Name(), receiver, g.spell(method.Type()))
			}
		}
	}
}

// addFields adds those that outer has from t. A promoted one cannot be set in a literal.
func (g *goAPI) addFields(name string, outer, t types.Type, seen map[types.Type]bool) {
	fields, ok := pointee(t).Underlying().(*types.Struct)
	if !ok || seen[fields] {
		return
	}
	seen[fields] = true
	for field := range fields.Fields() {
		if visible, _, _ := types.LookupFieldOrMethod(outer, true, nil, field.Name()); field.Exported() && visible == field {
			kind := "field"
			if t != outer {
				kind = "promoted field"
			}
			g.add(goPart, "%s.%s %s %s", name, field.Name(), kind, g.spell(field.Type()))
		}
		if !field.Embedded() {
			continue
		}
		// What comes with another module's type grows with that module, or with Go.
		if named, ok := pointee(field.Type()).(*types.Named); ok && !g.owns(named.Obj().Pkg()) {
			g.add(goPart, "%s embeds %s", name, g.spell(field.Type()))
		} else {
			g.addFields(name, outer, field.Type(), seen)
		}
	}
}

func pointee(t types.Type) types.Type {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	return types.Unalias(t)
}

func (g *goAPI) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		return types.Typ[t.Kind()].Name() // byte is uint8
	case *types.Pointer:
		return "*" + g.spell(t.Elem())
	case *types.Slice:
		return "[]" + g.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), g.spell(t.Elem()))
	case *types.Map:
		return "map[" + g.spell(t.Key()) + "]" + g.spell(t.Elem())
	case *types.Chan:
		return map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + g.spell(t.Elem())
	case *types.TypeParam:
		return fmt.Sprint("$", t.Index())
	case *types.Signature:
		return "func" + g.typeParams(t.TypeParams()) + g.tuple(t.Params(), t.Variadic()) + strings.TrimSuffix(" "+g.tuple(t.Results(), false), " ()")
	case *types.Named:
		return g.named(t)
	case *types.Struct:
		var fields []string
		for field := range t.Fields() {
			fields = append(fields, field.Name()+" "+g.spell(field.Type()))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case *types.Interface:
		if !t.IsMethodSet() {
			return t.String()
		}
		var methods []string
		for method := range t.Methods() {
			methods = append(methods, method.Name()+" "+g.spell(method.Type()))
		}
		return "interface{" + strings.Join(methods, "; ") + "}"
	default:
		return t.String()
	}
}

func (g *goAPI) named(t *types.Named) string {
	name := t.Obj().Name()
	if g.owns(t.Obj().Pkg()) {
		name = g.reach(t.Obj(), g.qualified(t.Obj()))
	} else if t.Obj().Pkg() != nil {
		name = t.Obj().Pkg().Path() + "." + name
	}
	var args []string
	for arg := range t.TypeArgs().Types() {
		args = append(args, g.spell(arg))
	}
	return name + bracketed(args)
}

func (g *goAPI) tuple(t *types.Tuple, variadic bool) string {
	var all []string
	for v := range t.Variables() {
		all = append(all, g.spell(v.Type()))
	}
	if variadic {
		all[len(all)-1] = strings.Replace(all[len(all)-1], "[]", "...", 1)
	}
	return "(" + strings.Join(all, ", ") + ")"
}

func (g *goAPI) typeParams(list *types.TypeParamList) string {
	var all []string
	for param := range list.TypeParams() {
		all = append(all, g.spell(param.Constraint()))
	}
	return bracketed(all)
}

func bracketed(list []string) string {
	return strings.TrimSuffix("["+strings.Join(list, ", ")+"]", "[]")
}
