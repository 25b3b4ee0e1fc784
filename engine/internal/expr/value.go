package expr

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/yamldoc"
)

// A Value is JSON whose strings are templates. A nil Value is null.
type Value struct {
	yamldoc.Pos
	// Tree is a JSON value with a *Template for each string that holds expressions.
	Tree any
}

// DecodeYAML implements [yamldoc.Decodable].
func (v *Value) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	v.Pos = yamldoc.At(n)
	v.Tree = yamldoc.Build(n, func(leaf *yamldoc.Node) any {
		if !strings.Contains(leaf.Value, Open) {
			return yamldoc.Value(leaf)
		}
		t := &Template{}
		t.DecodeYAML(d, leaf)
		return t
	})
}

// Eval returns the value with its templates evaluated.
func (v *Value) Eval(scope Scope) (out any, err error) {
	if v == nil {
		return nil, nil
	}
	out = jsonval.Map(v.Tree, nil, func(leaf any) any {
		if t, ok := leaf.(*Template); ok && err == nil {
			leaf, err = t.Eval(scope)
		}
		return leaf
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// Each maps the members of an object in the order of their names, so that the
// first error is always the same one.
func Each[In, Out any](members map[string]In, f func(In) (Out, error)) (out map[string]Out, err error) {
	out = make(map[string]Out, len(members))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if out[name], err = f(members[name]); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// Templates returns every template in the exported parts of v, in the order of
// their places in the file. It looks into the engine's own structs only.
func Templates(v any) (all []*Template) {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer, reflect.Interface:
			walk(v.Elem())
		case reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		case reflect.Map:
			for members := v.MapRange(); members.Next(); {
				walk(members.Value())
			}
		case reflect.Struct:
			if v.Type() == reflect.TypeFor[Template]() {
				t, _ := reflect.TypeAssert[Template](v)
				all = append(all, &t)
				return
			}
			if strings.Contains(v.Type().PkgPath(), "/engine/") {
				for i := range v.NumField() { //nolint:modernize // Value.Fields would describe each one, which is slow
					if field := v.Field(i); field.CanInterface() {
						walk(field)
					}
				}
			}
		}
	}
	walk(reflect.ValueOf(v))
	slices.SortStableFunc(all, func(a, b *Template) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	return all
}
