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

// openAISchema returns the structured output that asks OpenAI for a schema.
func openAISchema(schema jsontext.Value) object {
	strict := isStrict(schema)
	if strict {
		schema = rewrite(gjson.ParseBytes(schema), loneRef)
	}
	return object{"name": "output", "schema": schema, "strict": strict}
}

// loneRef leaves a $ref alone in its schema, as OpenAI demands. What stood beside it
// describes it or narrows it, and the reply is still checked against that.
func loneRef(s gjson.Result, members []member) []member {
	if !s.Get("$ref").Exists() {
		return members
	}
	return slices.DeleteFunc(members, func(m member) bool { return m.name != "$ref" })
}

// isStrict reports whether OpenAI can enforce a schema: every object is closed and
// requires all its members, and nothing else is beyond its subset.
func isStrict(schema jsontext.Value) bool {
	supported := strings.Fields(`type title description enum const anyOf $ref $defs properties required additionalProperties
		items minItems maxItems minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`)
	root := gjson.ParseBytes(schema)
	strict := isObjectSchema(schema) && !root.Get("anyOf").Exists() && !root.Get("$ref").Exists()
	walk(root, func(s gjson.Result) {
		closed := s.Get("additionalProperties").Type == gjson.False && len(s.Get("required").Array()) == len(s.Get("properties").Map())
		isComplete := isTyped(s) && (closed || !isType(s, "object")) && (s.Get("items").Exists() || !isType(s, "array"))
		strict = strict && isComplete && len(membersExcept(s, supported...)) == 0
	})
	return strict
}

// forAnthropic returns a schema in the form that Anthropic enforces. It reports false for
// one that has no such form, or that would lose its meaning in it.
func forAnthropic(schema jsontext.Value) (narrowed jsontext.Value, ok bool) {
	root := gjson.ParseBytes(schema)
	ok = !isRecursive(root, root, map[string]bool{})
	walk(root, func(s gjson.Result) {
		ok = ok && isTyped(s) && combinesPlainly(s) && (!isType(s, "object") || canBeClosed(s))
	})
	return rewrite(root, anthropicKeywords), ok
}

// anthropicKeywords closes a schema if it is an object's, and moves the constraints that
// Anthropic refuses into its description.
func anthropicKeywords(s gjson.Result, members []member) (kept []member) {
	supported := strings.Fields(`type title description default enum const anyOf allOf $ref $defs definitions properties required items`)
	var notes []string
	for _, m := range members {
		switch {
		case m.name == "description":
			notes = append([]string{s.Get("description").Str}, notes...)
		case m.name == "type" && s.Get("type").IsArray() && s.Get("enum").Exists():
			// Anthropic refuses an enum of several types, and the values imply them.
		case slices.Contains(supported, m.name):
			kept = append(kept, m)
		case m.name != "additionalProperties" && m.name != "$schema":
			notes = append(notes, m.name+": "+string(m.value))
		}
	}
	if isType(s, "object") {
		kept = append(kept, member{"additionalProperties", jsontext.Value("false")})
	}
	if notes != nil {
		kept = append(kept, member{"description", jsonval.Compact(strings.Join(notes, "; "))})
	}
	return kept
}

// canBeClosed reports whether an object's schema names all the properties that it is about.
func canBeClosed(s gjson.Result) bool {
	properties := s.Get("properties")
	isUnnamed := func(name gjson.Result) bool { return !properties.Map()[name.Str].Exists() }
	return properties.Exists() && !s.Get("additionalProperties").IsObject() && !slices.ContainsFunc(s.Get("required").Array(), isUnnamed)
}

// combinesPlainly reports whether Anthropic takes the schema's anyOf or allOf, if it has one.
// Neither may stand beside a type or members of its own, and allOf may hold no $ref.
func combinesPlainly(s gjson.Result) bool {
	if !s.Get("anyOf").Exists() && !s.Get("allOf").Exists() {
		return true
	}
	return !hasAny(s, "type", "properties", "required", "items", "enum", "const", "$ref", "allOf.#.$ref|0")
}

// isRecursive reports whether s leads back to a schema that holds it. Each reference that
// has been met is in open, as true until all that it leads to has been seen.
func isRecursive(root, s gjson.Result, open map[string]bool) (found bool) {
	walk(s, func(inner gjson.Result) {
		ref := inner.Get("$ref").Str
		if isOpen, met := open[ref]; met || ref == "" {
			found = found || isOpen
			return
		}
		open[ref] = true
		found = found || isRecursive(root, withoutDefinitions(resolve(root, ref)), open)
		open[ref] = false
	})
	return found
}

// resolve returns the part of root that a reference such as #/$defs/node names.
func resolve(root gjson.Result, ref string) gjson.Result {
	for _, name := range strings.Split(ref, "/")[1:] {
		root = root.Get(gjson.Escape(strings.NewReplacer("~1", "/", "~0", "~").Replace(name)))
	}
	return root
}

func withoutDefinitions(s gjson.Result) gjson.Result {
	return gjson.ParseBytes(join(membersExcept(s, "$defs", "definitions")))
}

// asObject returns a tool's input schema with the type that every provider demands.
func asObject(schema jsontext.Value) jsontext.Value {
	if isObjectSchema(schema) {
		return schema
	}
	return join(append(membersExcept(gjson.ParseBytes(schema), "type"), member{"type", jsontext.Value(`"object"`)}))
}

// withoutRootChoices moves the keywords that Anthropic refuses at the top of a tool's input
// into its description.
func withoutRootChoices(schema jsontext.Value) jsontext.Value {
	s, refused := gjson.ParseBytes(schema), []string{"anyOf", "oneOf", "allOf"}
	if !hasAny(s, refused...) {
		return schema
	}
	notes := []string{s.Get("description").Str}
	for _, name := range refused {
		if choices := s.Get(name); choices.Exists() {
			notes = append(notes, name+": "+choices.Raw)
		}
	}
	kept := membersExcept(s, append(refused, "description")...)
	return join(append(kept, member{"description", jsonval.Compact(strings.TrimSpace(strings.Join(notes, " ")))}))
}

func isObjectSchema(schema jsontext.Value) bool {
	return gjson.GetBytes(schema, "type").Str == "object"
}

func hasAny(s gjson.Result, paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return s.Get(path).Exists() })
}

func isType(s gjson.Result, name string) bool {
	return slices.ContainsFunc(s.Get("type").Array(), func(t gjson.Result) bool { return t.Str == name })
}

func isTyped(s gjson.Result) bool {
	return hasAny(s, "type", "anyOf", "allOf", "$ref", "enum", "const")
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

// walk visits a schema and each one inside it.
func walk(s gjson.Result, visit func(gjson.Result)) {
	rewrite(s, func(inner gjson.Result, members []member) []member {
		visit(inner)
		return members
	})
}

// membersOf returns the members of an object in order, each with the JSON that value gives it.
func membersOf(object gjson.Result, value func(string, gjson.Result) jsontext.Value) (members []member) {
	if object.IsObject() {
		object.ForEach(func(name, v gjson.Result) bool {
			members = append(members, member{name.Str, value(name.Str, v)})
			return true
		})
	}
	return members
}

func membersExcept(object gjson.Result, names ...string) []member {
	members := membersOf(object, func(_ string, value gjson.Result) jsontext.Value { return jsontext.Value(value.Raw) })
	return slices.DeleteFunc(members, func(m member) bool { return slices.Contains(names, m.name) })
}

// join returns the JSON of an object with those members.
func join(members []member) jsontext.Value {
	texts := make([]string, len(members))
	for i, m := range members {
		texts[i] = string(jsonval.Compact(m.name)) + ":" + string(m.value)
	}
	return jsontext.Value("{" + strings.Join(texts, ",") + "}")
}
