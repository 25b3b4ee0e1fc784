package schema

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/yamldoc"
)

// Keywords by what they hold.
var (
	schemaKeywords = strings.Fields(`items additionalItems prefixItems contains additionalProperties propertyNames
		unevaluatedItems unevaluatedProperties allOf anyOf oneOf not if then else`)
	namedSchemaKeywords = strings.Fields(`properties patternProperties dependentSchemas $defs definitions`)
	plainKeywords       = strings.Fields(`type enum const required dependentRequired minimum maximum exclusiveMinimum
		exclusiveMaximum multipleOf minLength maxLength pattern format minItems maxItems uniqueItems minContains
		maxContains minProperties maxProperties default title description examples example $ref $id $schema`)
)

// checkKeywords finds misspelt keywords and types. JSON Schema ignores a keyword
// that it does not know, so a slip would quietly check nothing. It reports
// whether the schema is still worth compiling.
func checkKeywords(d *yamldoc.Decoder, n *yamldoc.Node) (usable bool) {
	usable = true
	types := []string{"string", "number", "integer", "boolean", "object", "array", "null"}
	if yamldoc.IsList(n) {
		for _, item := range n.Content {
			usable = checkKeywords(d, item) && usable
		}
	}
	for key, value := range yamldoc.Pairs(n) {
		switch {
		case key.Value == "type" && len(value.Content) == 0 && !slices.Contains(types, value.Value):
			d.Errorf(yamldoc.At(value), "there is no type %q; %s", value.Value, plain.Suggest(value.Value, types))
			usable = false
		case slices.Contains(schemaKeywords, key.Value):
			usable = checkKeywords(d, value) && usable
		case slices.Contains(namedSchemaKeywords, key.Value):
			for _, inner := range yamldoc.Pairs(value) {
				usable = checkKeywords(d, inner) && usable
			}
		case !slices.Contains(plainKeywords, key.Value) && !strings.HasPrefix(key.Value, "x-") && !strings.HasPrefix(key.Value, "$"):
			if meant := plain.Closest(key.Value, slices.Concat(plainKeywords, schemaKeywords, namedSchemaKeywords)); meant != "" {
				d.Errorf(yamldoc.At(key), "unknown schema keyword %q; did you mean %q?", key.Value, meant)
			}
		}
	}
	return usable
}

// compilePattern compiles a pattern with Go's linear-time engine if it can.
// Schemas are written for JavaScript's, and Zod's use its look-ahead.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if re, err := regexp.Compile(pattern); err == nil {
		return re, nil
	}
	re, err := regexp2.Compile(pattern, regexp2.ECMAScript)
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = time.Second
	return backtracking{re}, nil
}

type backtracking struct{ *regexp2.Regexp }

func (re backtracking) MatchString(s string) bool {
	matched, _ := re.Regexp.MatchString(s) // a match that times out is none
	return matched
}
