package model

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// Providers enforce only parts of JSON Schema, and refuse a request that asks for
// more. The driver validates each answer against the whole schema anyway.

// isStrict reports whether OpenAI can enforce a schema: every object is closed and
// requires all its members, and nothing else is beyond its subset.
func isStrict(schema jsontext.Value) bool {
	supported := strings.Fields(`type title description enum const anyOf $ref $defs properties required additionalProperties
		items minItems maxItems minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`)
	root := gjson.ParseBytes(schema)
	strict := root.Get("type").Str == "object"
	rewrite(root, func(s gjson.Result, members []member) []member {
		closed := s.Get("additionalProperties").Type == gjson.False && len(s.Get("required").Array()) == len(s.Get("properties").Map())
		strict = strict && isTyped(s) && (closed || !isType(s, "object")) && (s.Get("items").Exists() || !isType(s, "array")) &&
			!slices.ContainsFunc(members, func(m member) bool { return !slices.Contains(supported, m.name) })
		return members
	})
	return strict
}

// forAnthropic returns a schema with its objects closed, and with the constraints
// that Anthropic refuses moved into descriptions. It reports false for a schema
// that would lose its meaning by that.
func forAnthropic(schema jsontext.Value) (narrowed jsontext.Value, ok bool) {
	supported := strings.Fields(`type title description default enum const anyOf allOf $ref $defs definitions properties required items`)
	ok = true
	narrowed = rewrite(gjson.ParseBytes(schema), func(s gjson.Result, members []member) (kept []member) {
		var notes []string
		for _, m := range members {
			switch {
			case m.name == "description":
				notes = append([]string{s.Get("description").Str}, notes...)
			case slices.Contains(supported, m.name):
				kept = append(kept, m)
			case m.name != "additionalProperties" && m.name != "$schema":
				notes = append(notes, m.name+": "+string(m.value))
			}
		}
		if isType(s, "object") {
			kept = append(kept, member{"additionalProperties", jsontext.Value("false")})
			ok = ok && s.Get("properties").Exists() && !s.Get("additionalProperties").IsObject()
			for _, name := range s.Get("required").Array() {
				ok = ok && s.Get("properties").Map()[name.Str].Exists()
			}
		}
		ok = ok && isTyped(s)
		if notes != nil {
			kept = append(kept, member{"description", jsonval.Compact(strings.Join(notes, "; "))})
		}
		return kept
	})
	return narrowed, ok
}

func isType(s gjson.Result, name string) bool {
	return slices.ContainsFunc(s.Get("type").Array(), func(t gjson.Result) bool { return t.Str == name })
}

func isTyped(s gjson.Result) bool {
	return slices.ContainsFunc([]string{"type", "anyOf", "allOf", "$ref", "enum", "const"}, func(name string) bool { return s.Get(name).Exists() })
}

// A member is one keyword of a schema, or one property, with its JSON.
type member struct {
	name  string
	value jsontext.Value
}

// rewrite applies change to a schema and each one inside it, keeping their order.
func rewrite(s gjson.Result, change func(gjson.Result, []member) []member) jsontext.Value {
	inner := func(_ string, value gjson.Result) jsontext.Value { return rewrite(value, change) }
	if s.IsArray() {
		var list []jsontext.Value
		for _, item := range s.Array() {
			list = append(list, inner("", item))
		}
		return jsonval.Compact(list)
	}
	members := membersOf(s, func(name string, value gjson.Result) jsontext.Value {
		switch name {
		case "items", "anyOf", "allOf":
			return inner(name, value)
		case "properties", "$defs", "definitions":
			return join(membersOf(value, inner))
		}
		return jsontext.Value(value.Raw)
	})
	return join(change(s, members))
}

func membersOf(object gjson.Result, value func(string, gjson.Result) jsontext.Value) (members []member) {
	if object.IsObject() {
		object.ForEach(func(name, v gjson.Result) bool {
			members = append(members, member{name.Str, value(name.Str, v)})
			return true
		})
	}
	return members
}

func join(members []member) jsontext.Value {
	texts := make([]string, len(members))
	for i, m := range members {
		texts[i] = string(jsonval.Compact(m.name)) + ":" + string(m.value)
	}
	return jsontext.Value("{" + strings.Join(texts, ",") + "}")
}
