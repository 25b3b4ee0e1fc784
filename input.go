package retake

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// inputJSON is like [wholeJSON], but tells apart the bytes of a string that are not UTF-8.
// encoding/json writes each as U+FFFD, so that one input could get the result of another.
func inputJSON(input any) ([]byte, error) {
	text, err := wholeJSON(input)
	mayHaveLostBytes := bytes.Contains(text, []byte(`\ufffd`)) || bytes.ContainsRune(text, utf8.RuneError)
	if err != nil || !mayHaveLostBytes {
		return text, err
	}
	text, err = json.Marshal(input, jsonv1.DefaultOptionsV1(), json.WithMarshalers(json.MarshalToFunc(marshalInvalidString)))
	return spellInvalid(text), err // a json.RawMessage still has its bytes
}

// marshalInvalidString writes a string that is not UTF-8, and leaves any other value to the encoder.
func marshalInvalidString(encoder *jsontext.Encoder, pointer any) error {
	v := reflect.Indirect(reflect.ValueOf(pointer))
	if v.Kind() != reflect.String || utf8.ValidString(v.String()) || marshalsItself(v) {
		return errors.ErrUnsupported
	}
	return encoder.WriteToken(jsontext.String(string(spellInvalid([]byte(v.String())))))
}

// spellInvalid writes each byte that is not UTF-8 as U+FFFD and its value, such as "(0xe9)".
func spellInvalid(text []byte) (valid []byte) {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		valid = utf8.AppendRune(valid, r)
		if r == utf8.RuneError && size == 1 {
			valid = fmt.Appendf(valid, "(%#x)", text[0])
		}
		text = text[size:]
	}
	return valid
}
