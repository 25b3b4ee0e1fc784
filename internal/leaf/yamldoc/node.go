package yamldoc

import (
	"iter"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// IsMapping reports whether n is a mapping.
func IsMapping(n *Node) bool { return n.Kind == yaml.MappingNode }

// IsList reports whether n is a sequence.
func IsList(n *Node) bool { return n.Kind == yaml.SequenceNode }

// IsNull reports whether n is null or empty.
func IsNull(n *Node) bool { return n.Kind == yaml.ScalarNode && scalar(n) == nil }

// Pairs yields the keys and values of a mapping, and nothing for another node.
func Pairs(n *Node) iter.Seq2[*Node, *Node] {
	return func(yield func(key, value *Node) bool) {
		for i := 0; IsMapping(n) && i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// Member returns the value under name in a mapping, or nil.
func Member(n *Node, name string) *Node {
	for key, value := range Pairs(n) {
		if key.Value == name {
			return value
		}
	}
	return nil
}

// Value returns n as a JSON value. Only what JSON would call a number, a boolean
// or null is one, so a date, "no" and 010 all stay text.
func Value(n *Node) any { return Build(n, scalar) }

// Build is like [Value], with leaf giving the value of each scalar.
func Build(n *Node, leaf func(*Node) any) any {
	switch n.Kind {
	case yaml.MappingNode:
		object := make(map[string]any, len(n.Content)/2)
		for key, value := range Pairs(n) {
			object[key.Value] = Build(value, leaf)
		}
		return object
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = Build(item, leaf)
		}
		return list
	}
	return leaf(n)
}

func scalar(n *Node) any {
	isQuotedOrBlock := n.Style&^yaml.TaggedStyle != 0
	if isQuotedOrBlock || n.Style == yaml.TaggedStyle && n.ShortTag() == "!!str" {
		return n.Value
	}
	switch n.Value {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE":
		return true
	case "false", "False", "FALSE":
		return false
	}
	number := n.Value
	if rest, ok := strings.CutPrefix(number, "."); ok {
		number = "0." + rest
	}
	if text := jsontext.Value(number); text.Kind() == '0' && text.IsValid() {
		return jsonval.ParseNumber(number)
	}
	return n.Value
}

// JSON returns n as JSON text, with its keys and numbers as they were written.
func JSON(n *Node) jsontext.Value { return appendJSON(nil, n) }

func appendJSON(out []byte, n *Node) []byte {
	if n.Kind == yaml.ScalarNode {
		v := scalar(n)
		if jsonval.Kind(v) == "number" && n.Value[0] != '.' {
			return append(out, n.Value...)
		}
		return append(out, jsonval.Compact(v)...)
	}
	brackets := "[]"
	if IsMapping(n) {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, child := range n.Content {
		isKey := IsMapping(n) && i%2 == 0
		if i > 0 && (isKey || IsList(n)) {
			out = append(out, ',')
		}
		if isKey {
			out = append(append(out, jsonval.Compact(child.Value)...), ':')
		} else {
			out = appendJSON(out, child)
		}
	}
	return append(out, brackets[1])
}
