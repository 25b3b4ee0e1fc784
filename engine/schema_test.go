package engine_test

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/schema"
	"github.com/retake/retake/internal/leaf/yamldoc"
)

func compileSchema(t *testing.T) *schema.Schema {
	t.Helper()
	s, err := schema.Compile([]byte(engine.Schema()))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// TestSchemaHasTheParsersKeys walks the parser's types and the schema side by side.
func TestSchemaHasTheParsersKeys(t *testing.T) {
	compared := 0
	var walk func(path string, typ reflect.Type, s *jsonschema.Schema)
	walk = func(path string, typ reflect.Type, s *jsonschema.Schema) {
		for typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice || typ.Kind() == reflect.Map {
			typ = typ.Elem()
		}
		if typ.Kind() != reflect.Struct || len(yamldoc.Fields(typ)) == 0 {
			return
		}
		if s = mappingIn(s); s == nil {
			t.Fatalf("%s: the schema has no mapping here", path)
		}
		var keys, required []string
		for _, f := range yamldoc.Fields(typ) {
			if keys = append(keys, f.Key); f.Required {
				required = append(required, f.Key)
			}
			walk(path+"."+f.Key, f.Type, s.Properties[f.Key])
		}
		if got := slices.Sorted(maps.Keys(s.Properties)); !slices.Equal(got, slices.Sorted(slices.Values(keys))) || s.AdditionalProperties != false {
			t.Errorf("%s: the schema allows %v, and the parser %v", path, got, keys)
		}
		if !slices.Equal(s.Required, required) {
			t.Errorf("%s: the schema requires %v, and the parser %v", path, s.Required, required)
		}
		compared++
	}
	walk("$", reflect.TypeFor[spec.Workflow](), compileSchema(t).Compiled)
	if compared < 16 {
		t.Errorf("compared only %d mappings", compared)
	}
}

// mappingIn finds the part of a schema that describes a mapping's keys.
func mappingIn(s *jsonschema.Schema) *jsonschema.Schema {
	if s == nil || s.Properties != nil {
		return s
	}
	each, _ := s.AdditionalProperties.(*jsonschema.Schema)
	for _, part := range append([]*jsonschema.Schema{s.Ref, s.Items2020, s.Then, each}, s.AnyOf...) {
		if found := mappingIn(part); found != nil {
			return found
		}
	}
	return nil
}

func TestSchemaAgreesWithTheParser(t *testing.T) {
	s := compileSchema(t)
	for task, valid := range map[string]bool{
		`value: 1, retry: {max_attempts: 100}`:             true,
		`value: 1, retry: {max_attempts: 101}`:             false,
		`value: 1, loop: {max: 10000}`:                     true,
		`value: 1, loop: {max: 10001}`:                     false,
		`value: 1, for_each: [1], max_parallel: 1024`:      true,
		`value: 1, for_each: [1], max_parallel: 1025`:      false,
		`value: 1, for_each: {items: [1], fail_fast: no}`:  false,
		`value: 1, on_error: skip, tier: job, timeout: 1d`: true,
		`value: 1, on_error: ignore`:                       false,
		`value: 1, timeout: 5`:                             false,
		`value: 1, sleep: {for: 1s}`:                       false,
		`description: no verb`:                             false,
		`agent: {prompt: p, max_turns: 200}`:               true,
		`agent: {prompt: p, max_turns: 201}`:               false,
		`infer: {prompt: p, temperature: 2.5}`:             false,
		`approval: null`:                                   true,
		`approval: {on_deny: stop}`:                        false,
		`sleep: {for: 1s, until: 2027-01-01}`:              false,
		`exec: {command: [sleep, 1.5]}`:                    true,
		`exec: {command: []}`:                              false,
	} {
		text := []byte("{retake: v1, workflow: w, model: mock/m, tasks: [{id: a, " + task + "}]}")
		_, root, err := yamldoc.Parse("file", text)
		if err != nil {
			t.Fatal(err)
		}
		_, parseErr := spec.Parse("file", text, nil)
		if schemaErr := s.Validate(yamldoc.Value(root)); (schemaErr == nil) != valid || (parseErr == nil) != valid {
			t.Errorf("%s: want valid=%v\nschema: %v\nparser: %v", task, valid, schemaErr, parseErr)
		}
	}
	files, err := engine.Find("../examples")
	if err != nil || len(files) == 0 {
		t.Fatal(files, err)
	}
	for _, file := range files {
		if _, root, err := yamldoc.Load(file); err != nil || s.Validate(yamldoc.Value(root)) != nil {
			t.Errorf("%s: %v %v", strings.TrimPrefix(file, "../"), err, s.Validate(yamldoc.Value(root)))
		}
	}
}
