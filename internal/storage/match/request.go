package match

import (
	"bytes"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/scrub"
)

// A Request is a clean request, with the facts about its run, ready to be compared. It
// works out each of its forms when that is first needed, and is safe for concurrent use.
type Request struct {
	exchange.Request
	// At is when it was made, in its run's time zone.
	At  time.Time
	Run exchange.Run

	policy   *Policy
	rule     rule
	endpoint string // the URL without its query
	query    url.Values
	headers  url.Values // those that count, before the rule
	// credentials counts the headers that carry one.
	credentials int
	kind        bodyKind
	// segments make up canonical JSON, unless the kind is raw. Most requests are found by their
	// address, and never need them joined into a body.
	segments jsonval.Segments
	body     func() []byte
	address  func() Address
	// unsearched is the live request, if its body has not been searched for secrets.
	unsearched *Captured

	parse sync.Once
	value any // the body, with the rule applied
}

// Prepare readies the request of e, which must be clean.
func (p *Policy) Prepare(e exchange.Exchange) *Request {
	r := &Request{Request: e.Request, At: e.At, Run: e.Run, policy: p, rule: p.ruleFor(e.Request.URL)}
	r.Method = strings.ToUpper(r.Method)
	r.endpoint, r.query = SplitURL(r.URL)
	r.headers, r.credentials = p.countedHeaders(r.Request)
	r.kind, r.segments = p.normalBody(r.ContentType(), r.Body)
	r.body, r.address = sync.OnceValue(r.segments.Join), sync.OnceValue(r.findAddress)
	return r
}

// Endpoint returns the request's URL without its query.
func (r *Request) Endpoint() string { return r.endpoint }

// IsJSON reports whether the request's body is an object or an array, with no name twice and in UTF-8.
func (r *Request) IsJSON() bool { return r.kind == jsonBody }

func (r *Request) bodyValue() any {
	r.parse.Do(func() {
		if r.kind != rawBody {
			if v, err := jsonval.Parse(r.body()); err == nil {
				r.value = r.rule.apply(v)
				return
			}
		}
		r.value = textOrDigest(r.body())
	})
	return r.value
}

// without returns values as a JSON object that lacks some names.
func without(values url.Values, names []string) map[string]any {
	object := fields(values)
	for _, name := range names {
		delete(object, name)
	}
	return object
}

// Document returns the parts of the request that count in a match, as JSON values:
// "method", "url", "query", "headers" and "body". A form or multipart body is an object
// of its fields, and a masked value reads "<masked>".
func (r *Request) Document() map[string]any { return r.document(map[string]int{}) }

func (r *Request) document(ids map[string]int) map[string]any {
	document, _ := r.rule.masked(map[string]any{
		"method": r.Method, "url": r.endpoint, "query": without(r.query, r.rule.queries), "headers": without(r.headers, r.rule.headers), "body": r.bodyValue(),
	}, ids).(map[string]any)
	return document
}

// Key is equal for requests that are the same under the rules, whatever their
// credentials. It knows nothing of their runs, so two that mention today's date may
// match and have different keys.
func (r *Request) Key() Key {
	return keyOf(scrub.BareBytes(jsonval.Compact(r.Document())), string(r.kind))
}

// Family is equal for requests that differ only in what may change from run to run: ids,
// times, paths, credentials and order. Other requests may share it too. No rule changes it.
func (r *Request) Family() uint32 {
	head := r.Method + " " + strings.ReplaceAll(r.endpoint, "/", " ") + " "
	return sumOfWords(append([]byte(head), jsonval.Compact(fields(r.query))...)) + r.policy.parts.sumOfWords(r.body())
}

// HasRules reports whether rules apply to the request that may make it match one of
// another family.
func (r *Request) HasRules() bool {
	return len(r.rule.ignored) > 0 || slices.ContainsFunc(r.rule.masks, func(m mask) bool { return !m.inFamily })
}

// FamilyUnderRules is like [Request.Family], without what the rules ignore or mask.
func (r *Request) FamilyUnderRules() uint32 {
	if !r.HasRules() {
		return r.Family()
	}
	document := r.document(nil)
	delete(document, "headers")
	document["url"] = strings.ReplaceAll(jsonval.Text(document["url"]), "/", " ")
	return sumOfWords(bytes.ReplaceAll(jsonval.Compact(document), []byte("<masked>"), []byte("0")))
}

// IsOpen reports whether the request may match one of another family, even with no rules.
func (r *Request) IsOpen() bool {
	mentioned := r.policy.Mentioned(exchange.Run{Folders: r.Run.Folders}, time.Time{}, []byte(r.URL), r.Body)
	return len(mentioned.Folders) > 0 || strings.Contains(r.URL, scrub.Marker) || scrub.HoldsStandIn(r.body()) ||
		MayHoldPresent([]byte(r.URL), r.At) || MayHoldPresent(r.body(), r.At) // a time may name its zone in words
}

// MayVary reports whether the request may match one with other content: by a rule, by a
// fact about its run, or by an order that means nothing.
func (r *Request) MayVary() bool {
	hasRule := len(r.rule.ignored)+len(r.rule.unordered)+len(r.rule.queries)+len(r.rule.masks) > 0 || r.rule.crlf
	return hasRule || r.IsOpen() || bytes.Contains(r.body(), []byte(`"required"`)) || len(toolOutputs(r.bodyValue())) > 0
}
