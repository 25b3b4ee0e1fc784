package provider

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// A payload is a JSON body, or the data of an event with its name.
type payload struct {
	gjson.Result
	name string
	// members holds those of the top level, once the payload is indexed.
	members map[string]gjson.Result
}

func (e Event) payload() payload {
	return payload{Result: gjson.Result{Type: gjson.JSON, Raw: string(e.Data)}, name: e.Name}
}

// indexed returns the payload in a form that is read once, however many members
// are looked for.
func (p payload) indexed() payload {
	p.members = map[string]gjson.Result{}
	if object := gjson.Parse(p.Raw); object.IsObject() {
		for name, value := range object.ForEach {
			p.members[name.Str] = value
		}
	}
	return p
}

// Get returns the value at a path of names and indexes, with dots between them.
func (p payload) Get(path string) gjson.Result {
	if p.members == nil {
		return p.Result.Get(path)
	}
	name, rest, nested := strings.Cut(path, ".")
	if nested {
		return p.members[name].Get(rest)
	}
	return p.members[name]
}

func (p payload) has(path string) bool   { return p.Get(path).Exists() }
func (p payload) str(path string) string { return p.Get(path).Str }

// inner returns the object at path if there is one, and otherwise p itself.
func (p payload) inner(path string) payload {
	if object := p.Get(path); object.IsObject() {
		return payload{Result: object}
	}
	return p
}

// failure returns the message of an error reply or event, or "".
func (p payload) failure() string {
	if strings.HasSuffix(p.name, "Exception") {
		return cmp.Or(p.str("message"), p.name)
	}
	if e := p.Get("error"); e.IsObject() || e.Str != "" {
		return cmp.Or(e.Get("message").Str, e.String())
	}
	if p.name == "error" || p.str("type") == "error" {
		return cmp.Or(p.str("message"), p.Raw)
	}
	return ""
}

// first returns the text or JSON at the first of the paths that has any.
func first(in gjson.Result, paths ...string) string {
	for _, path := range paths {
		if text := in.Get(path).String(); text != "" {
			return text
		}
	}
	return ""
}

// either returns the member with one name or, if there is none, that with another.
func (p payload) either(name, other string) gjson.Result {
	if value := p.Get(name); value.Exists() {
		return value
	}
	return p.Get(other)
}
