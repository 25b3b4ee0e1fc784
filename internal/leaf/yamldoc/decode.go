package yamldoc

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
)

// A Decodable type reads itself from a node.
type Decodable interface {
	DecodeYAML(d *Decoder, n *Node)
}

// A Name is text that remembers where it was written.
type Name struct {
	Pos
	Text string
}

// DecodeYAML implements [Decodable].
func (name *Name) DecodeYAML(d *Decoder, n *Node) {
	name.Pos = At(n)
	d.Decode(n, &name.Text)
}

// A Field is one key of a struct's mapping, from a tag such as `yaml:"id,required"`.
type Field struct {
	Key      string
	Required bool
	// Nullable says that the key may be written with no value.
	Nullable bool
	Type     reflect.Type
	index    []int
}

// Fields returns the keys of a struct type, in order.
func Fields(t reflect.Type) (fields []Field) {
	for f := range t.Fields() {
		key, options, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		if key != "" {
			fields = append(fields, Field{key, options == "required", options == "nullable", f.Type, f.Index})
			continue
		}
		if options == "inline" {
			for _, inner := range Fields(f.Type) {
				inner.index = slices.Concat(f.Index, inner.index)
				fields = append(fields, inner)
			}
		}
	}
	return fields
}

// ParseDuration reads a duration such as "90s", "1h30m" or "3d".
func ParseDuration(text string) (time.Duration, bool) {
	d, err := str2duration.ParseDuration(text)
	return d, err == nil && d >= 0
}

// Decode fills what into points to. An unknown key or a value of the wrong type
// is a finding. One item may stand for a list of it.
func (d *Decoder) Decode(n *Node, into any) { d.decode(n, reflect.ValueOf(into).Elem()) }

func (d *Decoder) decode(n *Node, v reflect.Value) {
	switch into := v.Addr().Interface().(type) {
	case Decodable:
		into.DecodeYAML(d, n)
		return
	case **Node:
		*into = n
		return
	case *any:
		*into = Value(n)
		return
	case *time.Duration:
		var ok bool
		*into, ok = ParseDuration(n.Value)
		if !ok {
			d.wrong(n, "a duration such as 30s, 5m, 24h or 3d")
		}
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(n, v.Elem())
	case reflect.Struct:
		d.decodeStruct(n, v)
	case reflect.Slice:
		d.decodeList(n, v)
	case reflect.Map:
		if !IsMapping(n) && !IsNull(n) {
			d.wrong(n, "a mapping")
		}
		v.Set(reflect.MakeMap(v.Type()))
		for key, value := range Pairs(n) {
			item := reflect.New(v.Type().Elem()).Elem()
			d.decode(value, item)
			v.SetMapIndex(reflect.ValueOf(key.Value), item)
		}
	default:
		d.decodeScalar(n, v)
	}
}

func (d *Decoder) decodeList(n *Node, v reflect.Value) {
	items := n.Content
	if !IsList(n) && !IsNull(n) {
		items = []*Node{n}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		d.decode(item, v.Index(i))
	}
}

func (d *Decoder) decodeScalar(n *Node, v reflect.Value) {
	value := Value(n)
	if whole, ok := value.(int); ok && v.Kind() == reflect.Float64 {
		value = float64(whole)
	}
	switch {
	case v.Kind() == reflect.String && value != nil && !IsList(n) && !IsMapping(n):
		v.SetString(n.Value)
	case value != nil && reflect.TypeOf(value) == v.Type():
		v.Set(reflect.ValueOf(value))
	default:
		d.wrong(n, map[reflect.Kind]string{
			reflect.String: "text", reflect.Bool: "true or false", reflect.Int: "a whole number", reflect.Float64: "a number",
		}[v.Kind()])
	}
}

// DecodeFields fills a struct by its tags. It is for a [Decodable] struct that
// has more to do afterwards.
func (d *Decoder) DecodeFields(n *Node, into any) { d.decodeStruct(n, reflect.ValueOf(into).Elem()) }

func (d *Decoder) decodeStruct(n *Node, v reflect.Value) {
	if pos := v.FieldByName("Pos"); pos.IsValid() {
		pos.Set(reflect.ValueOf(At(n)))
	}
	if d.fields[v.Type()] == nil {
		d.fields[v.Type()] = Fields(v.Type())
	}
	fields := d.fields[v.Type()]
	keys := func() (keys []string) {
		for _, f := range fields {
			keys = append(keys, f.Key)
		}
		return keys
	}
	if !IsMapping(n) && !IsNull(n) {
		d.wrong(n, "a mapping with keys from "+strings.Join(keys(), ", "))
		return
	}
	var meant []string // what the misspelt keys stand for, which is not reported as missing too
	for key, value := range Pairs(n) {
		switch i := slices.IndexFunc(fields, func(f Field) bool { return f.Key == key.Value }); {
		case i >= 0 && fields[i].Nullable && IsNull(value):
		case i >= 0:
			d.decode(value, v.FieldByIndex(fields[i].index))
		default:
			d.Errorf(At(key), "unknown key %q; %s", key.Value, plain.Suggest(key.Value, keys()))
			meant = append(meant, plain.Closest(key.Value, keys()))
		}
	}
	for _, f := range fields {
		if f.Required && Member(n, f.Key) == nil && !slices.Contains(meant, f.Key) {
			d.Errorf(At(n), "the key %q is missing here", f.Key)
		}
	}
}

func (d *Decoder) wrong(n *Node, want string) {
	d.Errorf(At(n), "expected %s, found %s", want, plain.Brief(string(jsonval.Compact(Value(n))), 60))
}
