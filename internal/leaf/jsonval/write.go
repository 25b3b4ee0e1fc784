package jsonval

import (
	"errors"
	"io"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Writer writes documents too long to hold in memory, a few whole tokens at a time. Its
// zero value writes what [Compact] does.
type Writer struct {
	// Indent lays a document out as the function [Indent] does.
	Indent bool
	// InHTML escapes "<", so that the document can neither end its element nor open another.
	InHTML bool
	// Text, if set, rewrites each string.
	Text func(string) string
}

// Write writes data to out.
func (w Writer) Write(out io.Writer, data any) error {
	opts := json.JoinOptions(options, jsontext.EscapeForHTML(w.InHTML))
	if w.Indent {
		opts = json.JoinOptions(opts, jsontext.WithIndent("  "))
	}
	if w.Text != nil {
		numbers, _ := json.GetOption(options, json.WithMarshalers)
		texts := json.MarshalToFunc(func(enc *jsontext.Encoder, text string) error { return enc.WriteToken(jsontext.String(w.Text(text))) })
		opts = json.JoinOptions(opts, json.WithMarshalers(json.JoinMarshalers(numbers, texts)))
	}
	err := json.MarshalWrite(out, data, opts)
	if wrapped, ok := errors.AsType[*json.SemanticError](err); ok && wrapped.Err != nil {
		return wrapped.Err // from an Items, whose cause says more than its place
	}
	if err == nil && w.Indent {
		_, err = io.WriteString(out, "\n")
	}
	return err
}

// Items is an array whose items are made as they are written.
type Items[T any] iter.Seq2[T, error]

// MarshalJSONTo writes the items, and stops at the first error.
func (items Items[T]) MarshalJSONTo(enc *jsontext.Encoder) error {
	if err := enc.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for item, err := range items {
		if err == nil {
			err = json.MarshalEncode(enc, item)
		}
		if err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndArray)
}

// Each returns the items that convert makes of a list.
func Each[From, To any](list []From, convert func(From) (To, error)) Items[To] {
	return func(yield func(To, error) bool) {
		for _, item := range list {
			if !yield(convert(item)) {
				return
			}
		}
	}
}
