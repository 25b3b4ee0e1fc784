package fake_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/retake/retake/engine/internal/fake"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/schema"
)

// fakeOf returns the fake of a schema as JSON, having checked that it is valid.
func fakeOf(t *testing.T, source string) (string, error) {
	t.Helper()
	s, err := schema.Compile([]byte(source))
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	v, err := fake.Value(s)
	if invalid := s.Validate(v); err == nil && invalid != nil {
		t.Errorf("%s gave %s: %v", source, jsonval.Compact(v), invalid)
	}
	return string(jsonval.Compact(v)), err
}

func TestText(t *testing.T) {
	if got, want := fake.Text("a", strings.Repeat("é", 100), strings.Clone), "[fake:a] "+strings.Repeat("é", 80); got != want {
		t.Errorf("got %s", got)
	}
}

func TestPlainestValue(t *testing.T) {
	for source, want := range map[string]string{
		`{}`:                                             `"mock"`,
		`{"const": 3, "default": 4}`:                     `3`,
		`{"enum": ["b", "a"], "default": "a"}`:           `"b"`,
		`{"type": "integer", "default": 4}`:              `4`,
		`{"type": ["null", "number"]}`:                   `0`,
		`{"type": "boolean"}`:                            `false`,
		`{"type": "array", "items": {"type": "string"}}`: `["mock"]`,
		`{"type": "object", "required": ["a"], "properties": {"a": {"type": "integer"}, "b": {}}}`:                    `{"a":0}`,
		`{"type": "integer", "exclusiveMinimum": 10, "multipleOf": 4}`:                                                `12`,
		`{"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}`:                                            `0.1`,
		`{"type": "string", "maxLength": 2}`:                                                                          `"mo"`,
		`{"type": "string", "format": "email"}`:                                                                       `"mock@example.com"`,
		`{"type": "string", "pattern": "^TCK-\\d{3}$"}`:                                                               `"TCK-000"`,
		`{"type": "array", "minItems": 3, "uniqueItems": true, "items": {"type": "integer"}}`:                         `[0,1,-1]`,
		`{"type": "object", "required": ["kids"], "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}}`: `{"kids":[]}`,
		`{"oneOf": [{"type": "integer"}, {"type": "number", "maximum": 0}]}`:                                          `1`,
		`{"type": "string", "not": {"const": "mock"}}`:                                                                `"mock2"`,
	} {
		if got, err := fakeOf(t, source); err != nil || got != want {
			t.Errorf("%s gave %s, %v; want %s", source, got, err, want)
		}
	}
}

func TestImpossibleSchemas(t *testing.T) {
	for _, source := range []string{
		`false`,
		`{"type": "integer", "minimum": 2, "maximum": 1}`,
		`{"type": "array", "minItems": 3, "uniqueItems": true, "items": {"type": "boolean"}}`,
		`{"type": "object", "required": ["self"], "properties": {"self": {"$ref": "#"}}}`,
		`{"type": "string", "pattern": "^a$", "minLength": 2}`,
		`{"type": "array", "minItems": 1000000000}`,
		`{"not": {}}`,
	} {
		if got, err := fakeOf(t, source); err == nil {
			t.Errorf("%s gave %s", source, got)
		}
	}
}

// The shapes in which Pydantic and Zod write optional fields, unions, tuples,
// records, recursion and formats.
func TestGeneratedByLibraries(t *testing.T) {
	for _, source := range []string{
		`{"$defs": {"Cat": {"properties": {"kind": {"const": "cat", "title": "Kind", "type": "string"}}, "required": ["kind"], "type": "object"},
			"Level": {"enum": ["low", "high"], "type": "string"},
			"Node": {"properties": {"next": {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]}}, "required": ["next"], "type": "object"}},
		  "properties": {"pet": {"discriminator": {"propertyName": "kind", "mapping": {"cat": "#/$defs/Cat"}}, "oneOf": [{"$ref": "#/$defs/Cat"}]},
			"level": {"$ref": "#/$defs/Level", "default": "low"}, "node": {"$ref": "#/$defs/Node"},
			"price": {"anyOf": [{"type": "number", "exclusiveMinimum": 0}, {"pattern": "^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d*$", "type": "string"}]},
			"cost": {"pattern": "^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d*$", "type": "string"},
			"pair": {"maxItems": 2, "minItems": 2, "prefixItems": [{"type": "integer"}, {"format": "uuid4", "type": "string"}], "type": "array"},
			"tags": {"additionalProperties": {"type": "integer"}, "minProperties": 2, "type": "object"},
			"at": {"format": "date-time", "type": "string"}, "site": {"format": "uri", "maxLength": 2083, "minLength": 1, "type": "string"}},
		  "required": ["pet", "level", "node", "price", "cost", "pair", "tags", "at", "site"], "title": "Order", "type": "object"}`,
		`{"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "additionalProperties": false,
		  "properties": {"mail": {"type": "string", "format": "email", "pattern": "^(?!\\.)(?!.*\\.\\.)[\\w'+.-]*[\\w+-]@([A-Za-z0-9][A-Za-z0-9-]*\\.)+[A-Za-z]{2,}$"},
			"id": {"type": "string", "format": "uuid", "pattern": "^[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[1-8][0-9a-fA-F]{3}-[89abAB][0-9a-fA-F]{3}-[0-9a-fA-F]{12}$"},
			"n": {"type": "integer", "minimum": -9007199254740991, "maximum": 9007199254740991},
			"code": {"type": "string", "minLength": 9, "allOf": [{"pattern": "^ab.*"}, {"pattern": ".*yz$"}]},
			"by": {"type": "object", "propertyNames": {"enum": ["a", "b"]}, "additionalProperties": {"type": "number"}, "required": ["a", "b"]},
			"kids": {"type": "array", "items": {"$ref": "#"}}},
		  "required": ["mail", "id", "n", "code", "by", "kids"]}`,
		`{"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/definitions/Row",
		  "definitions": {"Row": {"type": "array", "minItems": 2, "maxItems": 2, "items": [{"type": "string", "format": "ipv4"}, {"type": ["boolean", "null"]}]}}}`,
	} {
		if _, err := fakeOf(t, source); err != nil {
			t.Errorf("%s: %v", source, err)
		}
	}
}

// TestGeneratedSchemas makes schemas that can be satisfied, and demands a valid
// fake of each that is the same when made again.
func TestGeneratedSchemas(t *testing.T) {
	for seed := range uint64(1500) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		source := fmt.Sprintf(`{"$defs": {"leaf": %s, "tree": {"type": "object", "required": ["v", "next", "kids"], "properties": {"v": %s,
			"next": {"anyOf": [{"$ref": "#/$defs/tree"}, {"type": "null"}]}, "kids": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}}, "allOf": [%s]}`,
			g.plentiful(), g.plentiful(), g.schema(3))
		first, err := fakeOf(t, source)
		if second, _ := fakeOf(t, source); err != nil || first != second {
			t.Fatalf("%s\ngave %s and then %s, with error %v", source, first, second, err)
		}
	}
}

type generator struct{ *rand.Rand }

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

// plentiful returns a scalar's schema that has at least four values.
func (g generator) plentiful() string {
	low, step := g.IntN(200)-100, 1+g.IntN(7)
	switch g.IntN(6) {
	case 0:
		return fmt.Sprintf(`{"type": "integer", "%s": %d, "%s": %d, "multipleOf": %d}`,
			g.pick("minimum", "exclusiveMinimum"), low, g.pick("maximum", "exclusiveMaximum"), low+6*step, step)
	case 1:
		return fmt.Sprintf(`{"type": "number", "exclusiveMinimum": %d.25, "exclusiveMaximum": %[1]d.3%s}`, step, g.pick("", `, "multipleOf": 0.005`))
	case 2:
		return fmt.Sprintf(`{"type": "string", "minLength": %d, "maxLength": %d}`, step, step+g.IntN(3))
	case 3:
		return fmt.Sprintf(`{"type": "string", "format": "%s"}`, g.pick("email", "uuid", "date", "date-time", "time", "uri", "ipv4", "ipv6", "hostname", "duration", "json-pointer"))
	case 4:
		return fmt.Sprintf(`{"type": "string", "minLength": %d, "maxLength": 40, "pattern": "%s"}`, g.IntN(20),
			g.pick(`^[A-Z]{2}-\\d+$`, `^(cat|dog)_[a-f0-9]{4,}$`, `\\.json$`, `^\\+?[1-9]\\d{7,30}$`, `^[^\\s@]+@[^\\s@]+$`, `^([a-z]+-)*[a-z]+$`, `^\\p{Greek}+$`, `\\d`))
	}
	return `{"enum": [1, "a", null, [2], {"b": true}]}`
}

func (g generator) schema(depth int) string {
	if depth == 0 {
		return g.pick(g.plentiful(), `{"$ref": "#/$defs/leaf"}`, `{"$ref": "#/$defs/tree"}`, `{"type": "boolean"}`)
	}
	a, b := g.schema(g.IntN(depth)), g.schema(depth-1)
	object := func(name, member string) string {
		return fmt.Sprintf(`{"type": "object", "required": [%q], "properties": {%[1]q: %s}}`, name, member)
	}
	switch g.IntN(7) {
	case 0:
		return fmt.Sprintf(`{"type": "object", "additionalProperties": false, "required": ["a", "b"], "properties": {"a": %s, "b": %s, "c": false}}`, a, b)
	case 1:
		return fmt.Sprintf(`{"type": "array", "minItems": %d, "maxItems": 4, "items": %s}`, g.IntN(4), b)
	case 2:
		return fmt.Sprintf(`{"type": "array", "uniqueItems": true, "minItems": %d, "items": %s}`, g.IntN(5), g.pick(g.plentiful(), object("id", g.plentiful()), `{"$ref": "#/$defs/tree"}`))
	case 3:
		return fmt.Sprintf(`{"anyOf": [%s, %s]}`, g.pick(a, `{"type": "string", "minLength": 2, "maxLength": 1}`), b)
	case 4:
		return fmt.Sprintf(`{"allOf": [%s, %s]}`, object("a", a), object("b", b))
	case 5:
		return fmt.Sprintf(`{"oneOf": [%s, %s]}`, object("a", a), object("b", b))
	}
	return fmt.Sprintf(`{"allOf": [{"type": "integer", "multipleOf": %d}, {"multipleOf": %d, "minimum": %d}]}`, 1+g.IntN(9), 1+g.IntN(9), g.IntN(1000))
}
