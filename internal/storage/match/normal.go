package match

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsonval"
)

type bodyKind string

const (
	rawBody       bodyKind = "raw"
	jsonBody      bodyKind = "json"
	formBody      bodyKind = "form"
	multipartBody bodyKind = "multipart"
)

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
		object[name] = items
		if len(items) == 1 {
			object[name] = items[0]
		}
	}
	return object
}

func (p *Policy) normalBody(contentType string, body []byte) (bodyKind, jsonval.Segments) {
	if text, ok := p.parts.canonicalJSON(withoutCallIDs(body)); ok {
		return jsonBody, text
	}
	if m, ok := httpbody.Split(contentType, body); ok {
		parts := map[string][]any{}
		for _, part := range m.Parts {
			name := cmp.Or(part.Name, "(unnamed)")
			parts[name] = append(parts[name], normalPart(part))
		}
		return multipartBody, jsonval.Segments{jsonval.Compact(fields(parts))}
	}
	// curl labels any data a form, and text that is none must not be read as one.
	if httpbody.IsForm(contentType) && strings.Contains(string(body), "=") && !jsonval.IsDocument(body) {
		return formBody, jsonval.Segments{jsonval.Compact(fields(parsePairs(string(body))))}
	}
	return rawBody, jsonval.Segments{body}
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
	return canonicalValue(text, jsonval.Lossy(text))
}

// canonicalValue sorts the members of a value and, unless it keeps them, respells its floats.
func canonicalValue(text []byte, keepsFloats bool) ([]byte, bool) {
	out, err := jsontext.AppendFormat(nil, text, jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(!keepsFloats))
	if err != nil {
		return nil, false
	}
	return out, true
}
