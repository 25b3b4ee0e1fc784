package convert

import (
	"encoding/base64"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/yamldoc"
)

// A value is a place in a source, which may be absent. Reading it as what it is
// not fails the source, and gives a zero result.
type value struct {
	source *source
	node   *yaml.Node
	path   string
	line   int // of the nearest node that exists
}

func (v value) errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s %s", v.source.name, v.line, v.path, fmt.Sprintf(format, args...))
}

func (v value) failf(format string, args ...any) { v.source.fail(v.errorf(format, args...)) }

func (v value) expected(what string) {
	if v.node == nil {
		v.failf("is missing; it should be %s", what)
	} else {
		v.failf("has a shape that retake does not know; it should be %s", what)
	}
}

func (v value) exists() bool    { return v.node != nil }
func (v value) isMapping() bool { return v.exists() && yamldoc.IsMapping(v.node) }
func (v value) isList() bool    { return v.exists() && yamldoc.IsList(v.node) }

// isNull reports whether the value is absent or null.
func (v value) isNull() bool { return !v.exists() || yamldoc.IsNull(v.node) }

// tag returns the value's explicit tag, or "".
func (v value) tag() string {
	if !v.exists() || v.node.Style&yaml.TaggedStyle == 0 {
		return ""
	}
	return v.node.ShortTag()
}

func (v value) child(n *yaml.Node, path string) value {
	v.node, v.path = v.source.parse(n), path
	if n != nil {
		v.line = n.Line
	}
	return v
}

// get returns a member, which is absent unless v is a mapping that has it.
func (v value) get(name string) value {
	var member *yaml.Node
	if v.exists() {
		member = yamldoc.Member(v.node, name)
	}
	return v.child(member, jsondiff.Member(v.path, name))
}

// first returns a list's first item, which is absent unless there is one.
func (v value) first() value {
	if !v.isList() || len(v.node.Content) == 0 {
		return v.child(nil, v.path+"[0]")
	}
	return v.child(v.node.Content[0], v.path+"[0]")
}

// items yields the items of a list. Null has none.
func (v value) items() iter.Seq[value] {
	return func(yield func(value) bool) {
		if !v.isList() {
			if !v.isNull() {
				v.expected("a list")
			}
			return
		}
		for i, item := range v.node.Content {
			if !yield(v.child(item, v.path+"["+strconv.Itoa(i)+"]")) {
				return
			}
		}
	}
}

// members yields the members of a mapping. Null has none.
func (v value) members() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		if !v.isMapping() {
			if !v.isNull() {
				v.expected("a mapping")
			}
			return
		}
		for key, member := range yamldoc.Pairs(v.node) {
			name := v.child(key, v.path).text()
			if !yield(name, v.child(member, jsondiff.Member(v.path, name))) {
				return
			}
		}
	}
}

// text returns the bytes of a scalar. Null is empty.
func (v value) text() string {
	switch tag := v.tag(); {
	case v.isNull():
	case v.node.Kind != yaml.ScalarNode:
		v.expected("text")
	case tag == "!!binary" || tag == "!binary" || tag == "!!python/bytes":
		return string(v.unbase64(v.node.Value))
	case slices.Contains([]string{"", "!", "!!str", "!!int", "!!float", "!!bool", "!!python/unicode", "!!python/str"}, tag):
		return v.node.Value
	default:
		v.failf("has the tag %s, which retake does not know", tag)
	}
	return ""
}

// required is like text, for what cannot be empty.
func (v value) required() string {
	text := v.text()
	if text == "" {
		v.expected("text")
	}
	return text
}

func (v value) unbase64(text string) []byte {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "="))
	if err != nil {
		v.failf("is not valid base64: %v", err)
	}
	return data
}

func (v value) number() float64 {
	n, err := strconv.ParseFloat(v.text(), 64)
	if err != nil && !v.isNull() {
		v.expected("a number")
	}
	return n
}

// status reads an HTTP status, given bare or as a mapping with a code.
func (v value) status() int {
	if v.isMapping() {
		v = v.get("code")
	}
	code, err := strconv.Atoi(v.text())
	if err != nil || code < 100 || code > 999 {
		v.expected("an HTTP status code")
	}
	return code
}

// method reads an HTTP method. Ruby writes one as a symbol.
func (v value) method() string {
	method := strings.TrimPrefix(v.text(), ":")
	if method == "" || strings.Trim(strings.ToUpper(method), "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_") != "" {
		v.expected("an HTTP method")
	}
	return method
}

// values reads a mapping whose members are each one text or a list of them.
func (v value) values(add func(name, text string)) {
	for name, member := range v.members() {
		if member.isList() {
			for item := range member.items() {
				add(name, item.text())
			}
		} else if !member.isNull() {
			add(name, member.text())
		}
	}
}

func (v value) header() http.Header {
	header := http.Header{}
	v.values(header.Add)
	return header
}

// only fails on a member that is not among known. It is for a message that seems
// to have no body, which may then stand under a name of some plugin's choosing.
func (v value) only(known ...string) {
	for name, member := range v.members() {
		if !slices.Contains(known, name) && !member.isNull() {
			member.failf("is a key that retake does not know, and may hold the body")
		}
	}
}
