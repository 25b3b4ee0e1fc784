package match

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
)

// A Key is equal for two requests exactly when they match.
type Key [sha256.Size]byte

// Key returns the key of a request from [Policy.CleanRequest].
func (p *Policy) Key(r exchange.Request) Key {
	n := p.normalise(r)
	sum := sha256.New()
	for _, part := range []string{p.rules.salt, n.method, n.address, n.query.Encode(), n.headers.Encode(), string(n.kind)} {
		sum.Write(append(strconv.AppendInt(nil, int64(len(part)), 10), ':'))
		sum.Write([]byte(part))
	}
	sum.Write(n.body)
	return Key(sum.Sum(nil))
}

// Masks reports whether the policy has masks. Only then can requests with one
// [Policy.Key] differ in their [Policy.UnmaskedKey].
func (p *Policy) Masks() bool { return len(p.rules.masks) > 0 }

// UnmaskedKey is like [Policy.Key], but counts masked values.
func (p *Policy) UnmaskedKey(r exchange.Request) Key {
	unmasked := *p
	unmasked.rules.masks = nil
	return unmasked.Key(r)
}

// Document returns the parts of a clean request that count in a match, as JSON
// values: "method", "url", "query", "headers" and "body". A form or multipart
// body is an object of its fields.
func (p *Policy) Document(r exchange.Request) map[string]any {
	n := p.normalise(r)
	return map[string]any{"method": n.method, "url": n.address, "query": fields(n.query), "headers": fields(n.headers), "body": n.value()}
}

// Differences returns what keeps two clean requests from matching. Paths into
// the body start with "$", as in an ignore rule.
func (p *Policy) Differences(recorded, live exchange.Request) []jsondiff.Change {
	was, now := p.Document(recorded), p.Document(live)
	var changes []jsondiff.Change
	for _, part := range []string{"method", "url", "query", "headers"} {
		changes = append(changes, jsondiff.Compare(part, was[part], now[part])...)
	}
	changes = append(changes, jsondiff.Compare("$", was["body"], now["body"])...)
	if len(changes) == 0 && p.Key(recorded) != p.Key(live) {
		changes = jsondiff.Compare("$", string(recorded.Body), string(live.Body))
	}
	return unmask(changes)
}

// ValueDifferences is like [Policy.Differences] for two JSON values.
func (p *Policy) ValueDifferences(recorded, live any) []jsondiff.Change {
	apply := func(v any) any {
		if !p.rules.changeValues() {
			return v
		}
		v, _ = jsonval.From(v) // copies it, and cannot fail for a value
		return (&masker{p.rules, map[string]int{}}).value(p.rules.ignore(v))
	}
	return unmask(jsondiff.Compare("$", apply(recorded), apply(live)))
}

// unmask spells masked values in a way that can be read: <masked 2>.
func unmask(changes []jsondiff.Change) []jsondiff.Change {
	spell := func(v any) any {
		text, ok := v.(string)
		if !ok || !strings.Contains(text, maskOpen) {
			return v
		}
		pieces := strings.Split(strings.TrimPrefix(text, maskClose), maskOpen)
		for i, piece := range pieces[1:] {
			if code, rest, ok := strings.Cut(piece, maskClose); ok {
				_, number, _ := strings.Cut(strings.Map(func(c rune) rune { return c - 0xe100 }, code), " ")
				pieces[i+1] = "<masked " + number + ">" + rest
			}
		}
		return strings.Join(pieces, "")
	}
	for i, c := range changes {
		changes[i].Old, changes[i].New = spell(c.Old), spell(c.New)
	}
	return changes
}

// normal is a request with all that does not count in a match taken out.
type normal struct {
	method, address string
	query, headers  url.Values
	kind            bodyKind
	body            []byte // canonical JSON, unless the kind is raw
}

type bodyKind string

const (
	rawBody       bodyKind = "raw"
	jsonBody      bodyKind = "json"
	formBody      bodyKind = "form"
	multipartBody bodyKind = "multipart"
)

func (p *Policy) normalise(r exchange.Request) normal {
	n := normal{method: strings.ToUpper(r.Method)}
	n.address, n.query = SplitURL(r.URL)
	n.kind, n.body = normalBody(r.ContentType(), r.Body)
	n.headers = url.Values{}
	for _, name := range p.rules.headers {
		if values := r.Header[name]; len(values) > 0 {
			n.headers.Set(name, strings.Join(values, ", "))
		}
	}
	if p.rules.changeValues() {
		n.apply(p.rules)
	}
	return n
}

func (n *normal) apply(r rules) {
	m := &masker{r, map[string]int{}}
	n.address = m.text(n.address)
	for _, name := range r.queries {
		n.query.Del(name)
	}
	for _, values := range []url.Values{n.query, n.headers} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			for i, value := range values[name] {
				values[name][i] = m.text(value)
			}
		}
	}
	if n.kind == rawBody {
		n.body = []byte(m.text(string(n.body)))
	} else if v, err := jsonval.Parse(n.body); err == nil {
		n.body = jsonval.Compact(m.value(r.ignore(v)))
	}
}

func (n normal) value() any {
	if n.kind != rawBody {
		if v, err := jsonval.Parse(n.body); err == nil {
			return v
		}
	}
	return textOrDigest(n.body)
}

// SplitURL returns a URL without its query and default port, and its query.
func SplitURL(address string) (string, url.Values) {
	address, query, _ := strings.Cut(address, "?")
	if scheme, rest, ok := strings.Cut(address, "://"); ok {
		host, path, _ := strings.Cut(rest, "/")
		scheme, host = strings.ToLower(scheme), strings.ToLower(host)
		if scheme == "https" {
			host = strings.TrimSuffix(host, ":443")
		} else {
			host = strings.TrimSuffix(host, ":80")
		}
		// Clients differ on which characters they escape. An escaped slash is no slash.
		if plain, err := url.PathUnescape(path); err == nil && strings.Count(plain, "/") == strings.Count(path, "/") {
			path = strings.ReplaceAll(plain, "%", "%25")
		}
		address = scheme + "://" + host + "/" + path
	}
	return address, parsePairs(query)
}

// parsePairs is like [url.ParseQuery], but keeps a pair that it cannot read.
func parsePairs(text string) url.Values {
	if text == "" {
		return nil
	}
	values := url.Values{}
	for pair := range strings.SplitSeq(text, "&") {
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		switch {
		case nameErr != nil || valueErr != nil || !utf8.ValidString(name+"="+value):
			values.Add("(unreadable) "+strconv.QuoteToASCII(rawName), strconv.QuoteToASCII(rawValue))
		case pair != "":
			values.Add(name, value)
		}
	}
	return values
}

// fields returns values as a JSON object, with an array only for a repeated name.
func fields[Value any](values map[string][]Value) map[string]any {
	object := make(map[string]any, len(values))
	for name, list := range values {
		items := make([]any, len(list))
		for i, item := range list {
			items[i] = item
		}
		if object[name] = items; len(items) == 1 {
			object[name] = items[0]
		}
	}
	return object
}

func normalBody(contentType string, body []byte) (bodyKind, []byte) {
	if text, ok := canonicalJSON(withoutCallIDs(body)); ok {
		return jsonBody, text
	}
	if m, ok := httpbody.Split(contentType, body); ok {
		parts := map[string][]any{}
		for _, part := range m.Parts {
			name := cmp.Or(part.Name, "(unnamed)")
			parts[name] = append(parts[name], normalPart(part))
		}
		return multipartBody, jsonval.Compact(fields(parts))
	}
	// curl labels any data a form, and text that is none must not be read as one.
	if httpbody.IsForm(contentType) && strings.Contains(string(body), "=") && !jsonval.IsDocument(body) {
		return formBody, jsonval.Compact(fields(parsePairs(string(body))))
	}
	return rawBody, body
}

func normalPart(part httpbody.Part) any {
	contentType := part.Header.Get("Content-Type")
	content := textOrDigest(part.Body)
	if text, ok := canonicalJSON(part.Body); ok && part.FileName == "" {
		return map[string]any{"json": jsontext.Value(text)}
	}
	if part.FileName == "" && (contentType == "" || strings.HasPrefix(contentType, "text/plain")) {
		return content
	}
	return map[string]any{"filename": part.FileName, "type": contentType, "content": content}
}

func textOrDigest(content []byte) any {
	if utf8.Valid(content) {
		return string(content)
	}
	return map[string]any{"bytes": len(content), "sha256": fmt.Sprintf("%x", sha256.Sum256(content))}
}

// canonicalJSON returns one spelling for all JSON texts of equal value. Text with
// a repeated name or invalid UTF-8 has no one value, and so no such spelling.
func canonicalJSON(text []byte) ([]byte, bool) {
	if !jsonval.IsDocument(text) {
		return nil, false
	}
	out, err := jsontext.AppendFormat(nil, text, jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(!jsonval.Lossy(text)))
	return out, err == nil
}
