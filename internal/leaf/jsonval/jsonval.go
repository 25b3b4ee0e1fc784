// Package jsonval reads and writes users' JSON without changing its numbers.
//
// A value is nil, bool, string, int, float64, []any or map[string]any. A number
// that neither int nor float64 holds exactly stays a [Number].
package jsonval

import (
	"bytes"
	jsonv1 "encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is the deepest nesting that a value may have.
const MaxDepth = 500

// Number is the text of a number too large or too precise for int and float64.
type Number = jsonv1.Number

var errTooDeep = fmt.Errorf("JSON is nested more than %d levels deep", MaxDepth)

var options = json.JoinOptions(
	json.Deterministic(true),
	jsontext.AllowInvalidUTF8(true),
	json.WithMarshalers(json.MarshalToFunc(func(enc *jsontext.Encoder, n Number) error {
		return enc.WriteValue(jsontext.Value(n))
	})),
	json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, v *any) (err error) {
		*v, err = read(dec)
		return err
	})),
)

// Parse reads one JSON document. Its errors give the line of the mistake.
func Parse(data []byte) (any, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data), options)
	v, err := read(dec)
	if err != nil {
		return nil, explain(data, err)
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more text follows the JSON value")
	}
	return v, nil
}

// Decode reads one JSON document into a struct, whose any fields become values.
func Decode(data []byte, into any) error {
	return explain(data, json.Unmarshal(data, into, options))
}

func explain(data []byte, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the JSON ends too early")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		before := data[:min(int(syntax.ByteOffset), len(data))]
		return fmt.Errorf("line %d: %w", 1+bytes.Count(before, []byte("\n")), syntax.Err)
	}
	if shape, ok := errors.AsType[*json.SemanticError](err); ok && shape.Err == nil {
		return fmt.Errorf("the value at %q has the wrong type", "$"+string(shape.JSONPointer))
	}
	return err
}

func read(dec *jsontext.Decoder) (any, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	if dec.StackDepth() > MaxDepth {
		return nil, errTooDeep
	}
	switch token.Kind() {
	case '"':
		return token.String(), nil
	case '0':
		return ParseNumber(token.String()), nil
	case 't', 'f':
		return token.Bool(), nil
	case '[':
		list := []any{}
		for dec.PeekKind() != ']' {
			item, err := read(dec)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		_, err = dec.ReadToken()
		return list, err
	case '{':
		object := map[string]any{}
		for dec.PeekKind() != '}' {
			if token, err = dec.ReadToken(); err != nil {
				return nil, err
			}
			name := token.String()
			if object[name], err = read(dec); err != nil {
				return nil, err
			}
		}
		_, err = dec.ReadToken()
		return object, err
	}
	return nil, nil
}

// ParseNumber returns the value of a JSON number's text.
func ParseNumber(text string) any {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || Lossy([]byte(text)) {
		return Number(text)
	}
	if f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		return int(f)
	}
	return f
}

// Lossy reports whether text may hold a number that float64 would round: one of
// more than 17 significant digits, or with an exponent of three.
func Lossy(text []byte) bool {
	const inMantissa, inExponent = 17, 2 // how many digits are safe there
	digits, limit := 0, inMantissa
	for i, c := range text {
		isNonZero := c-'1' < 9
		switch {
		case digits == 0 && limit == inMantissa && !isNonZero: // outside a number, and not the start of one
		case isNonZero || c == '0' && digits > 0:
			digits++
			if digits > limit {
				return true
			}
		case c == '0' || c == '.' || limit == inExponent && (c == '+' || c == '-'): // part of a number, and not significant
		case (c == 'e' || c == 'E') && digits > 0 && text[i-1] != '.':
			digits, limit = 0, inExponent
		default:
			digits, limit = 0, inMantissa
		}
	}
	return false
}

// From converts any Go data that has a JSON form into a value.
func From(data any) (any, error) {
	switch data.(type) {
	case nil, bool, string, int:
		return data, nil
	}
	text, err := json.Marshal(data, options)
	if err != nil {
		return nil, err
	}
	return Parse(text)
}

// Compact writes data on one line, with sorted map keys. It panics on data that
// has no JSON form, which values and this module's types always have.
func Compact(data any) []byte { return marshal(data, options) }

// Indent is like [Compact] for a file: indented, with a final newline.
func Indent(data any) []byte {
	return append(marshal(data, json.JoinOptions(options, jsontext.WithIndent("  "))), '\n')
}

func marshal(data any, opts json.Options) []byte {
	text, err := json.Marshal(data, opts)
	if err != nil {
		panic(err)
	}
	return text
}

// Text returns a string as it is and any other value as compact JSON.
func Text(v any) string {
	if s, ok := v.(string); ok {
		return s
	}
	return string(Compact(v))
}

// IsDocument reports whether data opens like a JSON object or array.
func IsDocument(data []byte) bool {
	for _, c := range data {
		if !isSpace(c) {
			return c == '{' || c == '['
		}
	}
	return false
}

// Valid reports whether text is one JSON value. Endless nesting is not, and cannot
// overflow the stack.
func Valid(text []byte) bool {
	return jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// Kind names the type of a value as JSON Schema does.
func Kind(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case string:
		return "string"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "number"
}

// DeeperThan reports whether text nests more than limit deep, as far as it is
// valid JSON.
func DeeperThan(text []byte, limit int) bool {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= limit {
		return false
	}
	for dec := jsontext.NewDecoder(bytes.NewBuffer(text)); dec.StackDepth() <= limit; {
		if _, err := dec.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// Size returns about how many bytes a value takes as JSON. It stops counting once
// that is past limit.
func Size(v any, limit int) int {
	size := 2
	switch v := v.(type) {
	case string:
		size += len(v)
	case []any:
		for i := 0; i < len(v) && size <= limit; i++ {
			size += Size(v[i], limit-size)
		}
	case map[string]any:
		for name, member := range v {
			size += len(name) + len(`"":`) + Size(member, limit-size)
			if size > limit {
				break
			}
		}
	}
	return size
}

// Map returns a copy of v in which each value that is not an array or an object is
// replaced by scalar(value), and each member's name by name(name). A nil name keeps
// the names. Members are visited in the order of their names.
func Map(v any, name func(string) string, scalar func(any) any) any {
	return MapMembers("", v, name, func(_ string, v any) any { return scalar(v) })
}

// MapMembers is like [Map] for the value of the member named holder. It also tells
// scalar the name of the nearest member around each value.
func MapMembers(holder string, v any, name func(string) string, scalar func(holder string, v any) any) any {
	switch v := v.(type) {
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = MapMembers(holder, item, name, scalar)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			renamed := key
			if name != nil {
				renamed = name(key)
			}
			object[renamed] = MapMembers(key, v[key], name, scalar)
		}
		return object
	}
	return scalar(holder, v)
}

// MapText is like [Map], and applies f to every string and name.
func MapText(v any, f func(string) string) any {
	return Map(v, f, func(v any) any {
		if text, ok := v.(string); ok {
			return f(text)
		}
		return v
	})
}
