package retake

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// wholeJSON returns the JSON of a value, or an error if that would leave part of it out. Two
// such values could be taken for each other in replay.
func wholeJSON(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	if field := droppedField(reflect.ValueOf(value)); field != "" {
		return text, fmt.Errorf("JSON leaves out %s; export that field under a name of its own, or give its type a MarshalJSON method", field)
	}
	return text, nil
}

// droppedField returns the name of a field, at any depth, that is set in a value and missing
// from its JSON. It returns "" if there is none.
func droppedField(v reflect.Value) string {
	if !v.IsValid() || v.IsZero() || marshalsItself(v) {
		return ""
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return droppedField(v.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return ""
		}
		for _, item := range v.Seq2() {
			if name := droppedField(item); name != "" {
				return name
			}
		}
	case reflect.Struct:
		fields := fieldsOf(v, nil)
		for i, f := range fields {
			if !f.value.IsZero() && (f.key == "" || isHidden(fields, i)) {
				return f.owner.String() + "." + f.name
			}
			if name := droppedField(f.value); name != "" {
				return name
			}
		}
	default:
	}
	return ""
}

// A field belongs to a struct, or to one that the struct embeds.
type field struct {
	owner reflect.Type
	name  string
	key   string // in JSON, or "" if it has none
	depth int    // how many embedded structs it is inside
	value reflect.Value
}

// fieldsOf lists the fields of a struct as encoding/json does, with those of an embedded struct
// in its place. outer holds the types that v is itself embedded in.
func fieldsOf(v reflect.Value, outer []reflect.Type) (fields []field) {
	for declared, value := range v.Fields() {
		tag := declared.Tag.Get("json")
		key, _, _ := strings.Cut(tag, ",")
		f := field{owner: v.Type(), name: declared.Name, depth: len(outer), value: value}
		embedded := declared.Type
		if embedded.Kind() == reflect.Pointer {
			embedded = embedded.Elem()
		}
		switch isEmbedded := declared.Anonymous && embedded.Kind() == reflect.Struct; {
		case tag == "-":
			continue
		case isEmbedded && key == "" && !slices.Contains(outer, embedded):
			// A nil pointer has no fields to write, but their keys still hide others.
			inner := cmp.Or(reflect.Indirect(value), reflect.Zero(embedded))
			fields = append(fields, fieldsOf(inner, append(slices.Clip(outer), v.Type()))...)
			continue
		case isEmbedded:
			f.key = key
		case declared.IsExported():
			f.key = cmp.Or(key, declared.Name)
		}
		fields = append(fields, f)
	}
	return fields
}

// isHidden reports whether the ith field is of an embedded struct, and shares its key with
// one that is no deeper.
func isHidden(fields []field, i int) bool {
	f := fields[i]
	isRival := func(other field) bool { return other.key == f.key && other.depth <= f.depth }
	return f.depth > 0 && (slices.ContainsFunc(fields[:i], isRival) || slices.ContainsFunc(fields[i+1:], isRival))
}

func marshalsItself(v reflect.Value) bool {
	t := v.Type()
	if v.CanAddr() {
		t = reflect.PointerTo(t)
	}
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
