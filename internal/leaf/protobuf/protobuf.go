// Package protobuf turns a protobuf message into JSON and back, without its schema.
//
// A message is an object whose names are field numbers, and a repeated field is an array:
//
//	{"1": "text", "2": 150, "3": {"1": "inner"}, "4": ["a", "b"], "5": {"base64": "AAE="}, "6": {"fixed32": 7}}
//
// The wire format does not say whether a field holds text, bytes or a message. That is
// guessed, and the bytes come back the same whatever the guess.
package protobuf

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// maxDepth is the nesting past which an inner message is left as bytes.
const maxDepth = 32

// ToJSON returns a message as JSON from which [FromJSON] makes the very same bytes. It
// reports false if there is none, as for data that is no message.
func ToJSON(message []byte) ([]byte, bool) { return decoder{}.message(nil, message, 0) }

// Canonical is like [ToJSON], but gives one JSON for messages that differ only in the
// order of their fields, or of the entries of a map.
//
// Bytes may read as fields by chance, and sorting those would scramble a secret among them
// past finding. So bytes are not taken for a message if that would divide one of the secrets
// that countSecrets finds.
func Canonical(message []byte, countSecrets func([]byte) int) ([]byte, bool) {
	return decoder{sorts: true, countSecrets: countSecrets}.message(nil, message, 0)
}

type field struct {
	number  protowire.Number
	kind    protowire.Type
	integer uint64
	content []byte
}

// fieldsOf reports false unless all of data is fields, each in its shortest form.
func fieldsOf(data []byte) (fields []field, ok bool) {
	for len(data) > 0 {
		number, kind, n := protowire.ConsumeTag(data)
		if n < 0 || !number.IsValid() || n != protowire.SizeTag(number) {
			return nil, false
		}
		data = data[n:]
		f := field{number: number, kind: kind}
		switch kind {
		case protowire.VarintType:
			f.integer, n = protowire.ConsumeVarint(data)
			ok = n == protowire.SizeVarint(f.integer)
		case protowire.Fixed32Type:
			var small uint32
			small, n = protowire.ConsumeFixed32(data)
			f.integer, ok = uint64(small), n > 0
		case protowire.Fixed64Type:
			f.integer, n = protowire.ConsumeFixed64(data)
			ok = n > 0
		case protowire.BytesType:
			f.content, n = protowire.ConsumeBytes(data)
			ok = n == protowire.SizeBytes(len(f.content))
		default:
			ok = false
		}
		if !ok {
			return nil, false
		}
		fields, data = append(fields, f), data[n:]
	}
	return fields, true
}

type decoder struct {
	sorts        bool
	countSecrets func([]byte) int // nil where there are none
}

// message appends a message's JSON to out. If it reports false, it returns out as it was.
func (d decoder) message(out, data []byte, depth int) ([]byte, bool) {
	fields, ok := fieldsOf(data)
	if d.sorts {
		sortByNumber(fields)
	}
	groups, areDistinct := byNumber(fields)
	if !ok || !areDistinct || depth > maxDepth {
		return out, false
	}
	switch whole, inFields := d.secretsIn(data, fields); {
	case whole > inFields:
		return out, false
	case whole == 0:
		d.countSecrets = nil // which spares searching each inner message
	}
	out = append(out, '{')
	for i, group := range groups {
		if i > 0 {
			out = append(out, ',')
		}
		out = fmt.Appendf(out, `"%d":`, group[0].number)
		out = d.group(out, group, depth)
	}
	return append(out, '}'), true
}

// secretsIn counts the secrets in a message, and those of them that lie within one of its fields.
func (d decoder) secretsIn(message []byte, fields []field) (whole, inFields int) {
	if d.countSecrets == nil {
		return 0, 0
	}
	whole = d.countSecrets(message)
	if whole > 0 {
		for _, f := range fields {
			inFields += d.countSecrets(f.content)
		}
	}
	return whole, inFields
}

func sortByNumber(fields []field) {
	slices.SortStableFunc(fields, func(a, b field) int { return cmp.Compare(a.number, b.number) })
}

// byNumber groups the neighbours that have one number, and reports whether no number
// has two groups.
func byNumber(fields []field) (groups [][]field, areDistinct bool) {
	seen := map[protowire.Number]bool{}
	for len(fields) > 0 {
		n := 1
		for n < len(fields) && fields[n].number == fields[0].number {
			n++
		}
		if seen[fields[0].number] {
			return nil, false
		}
		seen[fields[0].number] = true
		groups, fields = append(groups, fields[:n]), fields[n:]
	}
	return groups, true
}

func (d decoder) group(out []byte, group []field, depth int) []byte {
	if len(group) == 1 {
		return d.value(out, group[0], depth)
	}
	if d.sorts {
		sortIfMap(group)
	}
	separator := byte('[')
	for _, f := range group {
		out = d.value(append(out, separator), f, depth)
		separator = ','
	}
	return append(out, ']')
}

func (d decoder) value(out []byte, f field, depth int) []byte {
	switch f.kind {
	case protowire.VarintType:
		return strconv.AppendUint(out, f.integer, 10)
	case protowire.Fixed32Type:
		return fmt.Appendf(out, `{"fixed32":%d}`, f.integer)
	case protowire.Fixed64Type:
		return fmt.Appendf(out, `{"fixed64":%d}`, f.integer)
	}
	isText := IsText(f.content)
	// These are the tags of fields 1, 4, 5 and 7 with a length. No word starts with one.
	mayBeMessage := len(f.content) > 0 && (!isText || bytes.ContainsAny(f.content[:1], "\n\"*:"))
	if mayBeMessage {
		if longer, ok := d.message(out, f.content, depth+1); ok {
			return longer
		}
	}
	if isText {
		return append(out, jsonval.Compact(string(f.content))...)
	}
	return fmt.Appendf(out, `{"base64":"%s"}`, base64.StdEncoding.EncodeToString(f.content))
}

// IsText reports whether data is UTF-8 with no control characters but line ends and tabs.
func IsText(data []byte) bool {
	isControl := func(c byte) bool { return c < ' ' && c != '\n' && c != '\r' && c != '\t' }
	return !slices.ContainsFunc(data, isControl) && utf8.Valid(data)
}

// roles are what the messages of a chat start with. Those have the shape of a map's
// entries, and their order counts.
var roles = []string{"system", "developer", "user", "assistant", "model", "tool"}

// mayBeKey reports whether a field is a number or one line of text. An inner message can be
// text too, but then it starts with a line end, which is the tag of its first field.
func mayBeKey(f field) bool { return IsText(f.content) && !bytes.Contains(f.content, []byte("\n")) }

// sortIfMap sorts a repeated field by key if it may be a map: each item has just the
// fields 1 and 2, and no two have the same first.
func sortIfMap(group []field) {
	type key struct {
		integer uint64
		text    string
	}
	type entry struct {
		field
		key key
	}
	entries, seen := make([]entry, len(group)), map[key]bool{}
	for i, f := range group {
		pair, _ := fieldsOf(f.content)
		sortByNumber(pair)
		if len(pair) != 2 || pair[0].number != 1 || pair[1].number != 2 || !mayBeKey(pair[0]) {
			return
		}
		k := key{pair[0].integer, string(pair[0].content)}
		if seen[k] {
			return
		}
		seen[k] = true
		entries[i] = entry{f, k}
	}
	isChat := !slices.ContainsFunc(entries, func(e entry) bool { return !slices.Contains(roles, e.key.text) })
	if isChat {
		return
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.key.integer, b.key.integer), cmp.Compare(a.key.text, b.key.text))
	})
	for i, e := range entries {
		group[i] = e.field
	}
}
