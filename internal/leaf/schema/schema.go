// Package schema validates JSON values against users' JSON Schemas.
package schema

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/yamldoc"
)

// A Schema is a compiled JSON Schema. A nil Schema allows everything.
type Schema struct {
	// Source is the schema as written. A model fills fields in the order given, so
	// the order is kept.
	Source jsontext.Value
	// Compiled is nil only if the schema had findings.
	Compiled *jsonschema.Schema

	value any
}

const location = "retake:///schema"

// Compile compiles a schema, which may refer only to its own parts.
func Compile(source []byte) (*Schema, error) {
	doc, err := jsonval.Parse(source)
	if err != nil {
		return nil, err
	}
	c := jsonschema.NewCompiler()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	c.UseRegexpEngine(compilePattern)
	c.AssertFormat()
	if err := c.AddResource(location, doc); err != nil {
		return nil, err
	}
	compiled, err := c.Compile(location)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, errors.New(strings.Join(problems(invalid.Err, doc), "; "))
	}
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("it refers to %s; copy that into $defs", strings.TrimPrefix(outside.URL, "retake:///"))
	}
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), location, ""))
	}
	return &Schema{source, compiled, doc}, nil
}

// DecodeYAML implements [yamldoc.Decodable].
func (s *Schema) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	if !checkKeywords(d, n) {
		return
	}
	compiled, err := Compile(yamldoc.JSON(n))
	if err != nil {
		d.Errorf(yamldoc.At(n), "not a valid JSON Schema: %v", err)
		return
	}
	*s = *compiled
}

// Value returns the schema as a JSON value, which must not be changed, or nil for
// a nil schema.
func (s *Schema) Value() any {
	if s == nil {
		return nil
	}
	return s.value
}

// Validate returns an error that lists every problem with v, such as
// "$.subject: required; $.nope: not allowed".
func (s *Schema) Validate(v any) error {
	if s == nil || s.Compiled == nil {
		return nil
	}
	if err := s.Compiled.Validate(v); err != nil {
		const most = 20
		all := problems(err, v)
		if len(all) > most {
			all = append(all[:most], "and "+plain.Count(len(all)-most, "more problem"))
		}
		return errors.New(strings.Join(all, "; "))
	}
	return nil
}

// problems words a validation error: missing members first, and the rest sorted,
// since the validator finds them in no fixed order.
func problems(err error, instance any) []string {
	top, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return []string{err.Error()}
	}
	printer := message.NewPrinter(language.English)
	var missing [][]string
	var others []string
	var walk func(*jsonschema.ValidationError)
	walk = func(e *jsonschema.ValidationError) {
		path := pathOf(instance, e.InstanceLocation)
		switch k := e.ErrorKind.(type) {
		case *kind.Required:
			var group []string
			for _, name := range k.Missing {
				group = append(group, jsondiff.Member(path, name)+": required")
			}
			missing = append(missing, group)
		case *kind.AdditionalProperties:
			for _, name := range k.Properties {
				others = append(others, jsondiff.Member(path, name)+": not allowed")
			}
		default:
			for _, cause := range e.Causes {
				walk(cause)
			}
			if len(e.Causes) == 0 {
				others = append(others, path+": "+brief(k, printer))
			}
		}
	}
	walk(top)
	slices.SortFunc(missing, slices.Compare)
	slices.Sort(others)
	return slices.Compact(append(slices.Concat(missing...), others...))
}

// brief words one problem in a line. A long value is left out rather than cut, since what
// is left of a secret in it could not be scrubbed.
func brief(problem jsonschema.ErrorKind, printer *message.Printer) string {
	const longest = 200
	text := problem.LocalizedString(printer)
	if len(text) > longest {
		switch k := problem.(type) {
		case *kind.Pattern:
			text = "the text does not match pattern '" + k.Want + "'"
		case *kind.Format:
			text = "the text is not a valid " + k.Want
		}
	}
	return plain.Cut(text, longest)
}

func pathOf(v any, steps []string) string {
	path := "$"
	for _, step := range steps {
		list, isList := v.([]any)
		if i, err := strconv.Atoi(step); isList && err == nil && i < len(list) {
			path, v = path+"["+step+"]", list[i]
		} else {
			object, _ := v.(map[string]any)
			path, v = jsondiff.Member(path, step), object[step]
		}
	}
	return path
}
