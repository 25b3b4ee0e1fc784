package retake

import (
	"context"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"slices"

	"github.com/retake/retake/internal/run/protocol"
)

// wholeJSON returns the JSON of a value, or an error if that would leave part of it out. Two
// such values could be taken for each other in replay.
func wholeJSON(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	if field := unexportedField(reflect.ValueOf(value)); field != "" {
		return text, fmt.Errorf("JSON leaves out %s; export that field, or give its type a MarshalJSON method", field)
	}
	return text, nil
}

// unexportedField returns the name of one that is set in a value, at any depth, or "".
func unexportedField(v reflect.Value) string {
	if !v.IsValid() || v.IsZero() || marshalsItself(v) {
		return ""
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return unexportedField(v.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return ""
		}
		for _, item := range v.Seq2() {
			if name := unexportedField(item); name != "" {
				return name
			}
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("json") == "-" {
				continue
			}
			if !field.IsExported() && !field.Anonymous && !value.IsZero() {
				return v.Type().String() + "." + field.Name
			}
			if name := unexportedField(value); name != "" {
				return name
			}
		}
	default:
	}
	return ""
}

func marshalsItself(v reflect.Value) bool {
	t := v.Type()
	if v.CanAddr() {
		t = reflect.PointerTo(t)
	}
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// An errorDetail is what a fixture keeps of an error, besides its message.
type errorDetail struct {
	// Is holds the messages of the sentinel errors that it wrapped.
	Is []string `json:"is,omitempty"`
	// Output is what the function returned with it.
	Output json.RawMessage `json:"output"`
}

// withStandard returns a tool's sentinel errors, with those that any function may return.
func withStandard(sentinels []error) []error {
	return slices.Concat(sentinels, []error{context.Canceled, context.DeadlineExceeded, io.EOF, io.ErrUnexpectedEOF, fs.ErrNotExist, fs.ErrExist, fs.ErrPermission})
}

func recordError(err error, output []byte, sentinels []error) *protocol.Error {
	detail := errorDetail{Output: output}
	for _, sentinel := range withStandard(sentinels) {
		if errors.Is(err, sentinel) {
			detail.Is = append(detail.Is, sentinel.Error())
		}
	}
	text, _ := json.Marshal(detail) // it holds only text and JSON
	return &protocol.Error{Message: err.Error(), Detail: text}
}

// A replayedError stands for one that a tool returned while recording.
type replayedError struct {
	message string
	wraps   []error
}

func (e *replayedError) Error() string   { return e.message }
func (e *replayedError) Unwrap() []error { return e.wraps }

func replayError[Out any](name string, recorded *protocol.Error, sentinels []error) (out Out, _ error) {
	detail := errorDetail{Output: json.RawMessage("null")}
	if err := decode(name, recorded.Detail, &detail); err != nil {
		return out, err
	}
	if err := decode(name, detail.Output, &out); err != nil {
		return out, err
	}
	wraps := slices.DeleteFunc(withStandard(sentinels), func(sentinel error) bool { return !slices.Contains(detail.Is, sentinel.Error()) })
	if len(wraps) > 0 && wraps[0].Error() == recorded.Message {
		return out, wraps[0] // so that == holds too
	}
	return out, &replayedError{recorded.Message, wraps}
}
