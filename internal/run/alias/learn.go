package alias

import (
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/scrub"
)

// These match the names of the JSON members in which services give out ids, as text and as numbers.
var (
	textKey   = regexp.MustCompile(`(?i)(id|name|ur[il]|host|arn)$`)
	numberKey = regexp.MustCompile(`(^id|_id|Id|ID)$`)
)

// Learn pairs the ids in two replies to a request that has made something. Lists are left out,
// since their items may come in another order.
func (t *Transport) Learn(req *http.Request, recorded, live exchange.Response) {
	t.mu.Lock()
	defer t.mu.Unlock()
	worker := workerOf(req)
	t.learnMembers(worker, gjson.ParseBytes(recorded.Body), gjson.ParseBytes(live.Body))
	t.learnWords(worker, recorded.Header.Get("Location"), live.Header.Get("Location"))

	oldID, newID := idOf(req, recorded), idOf(req, live)
	if oldID == "" || newID == "" || isDistinctive(oldID) && isDistinctive(newID) {
		return
	}
	if t.paths == nil {
		t.paths = table{}
	}
	parent := strings.TrimSuffix(req.URL.Path, "/")
	t.paths.set(worker, req.URL.Host+parent+"/"+oldID, t.livePath(worker, req.URL.Host, parent)+"/"+newID)
}

// idOf returns the id of what a request has made below its own path, or "".
func idOf(req *http.Request, reply exchange.Response) string {
	if location, err := req.URL.Parse(reply.Header.Get("Location")); err == nil {
		if parent, id := path.Split(strings.TrimSuffix(location.Path, "/")); parent == strings.TrimSuffix(req.URL.Path, "/")+"/" {
			return id
		}
	}
	body := gjson.ParseBytes(reply.Body)
	// Some services wrap the thing, as in {"order": {"id": 17}}.
	if members := body.Get("@values").Array(); body.IsObject() && len(members) == 1 && members[0].IsObject() {
		body = members[0]
	}
	return body.Get("id").String()
}

func (t *Transport) learnMembers(worker int, was, now gjson.Result) {
	if !was.IsObject() {
		return
	}
	liveMembers := now.Map()
	for name, value := range was.Map() {
		t.learnMembers(worker, value, liveMembers[name])
		if value.Type == gjson.String && textKey.MatchString(name) || value.Type == gjson.Number && numberKey.MatchString(name) {
			t.learnWords(worker, value.String(), liveMembers[name].String())
		}
	}
}

// learnWords pairs the words in which two values differ, as in "files/abc123xy" and "files/def456zw".
func (t *Transport) learnWords(worker int, was, now string) {
	oldWords, newWords := word.FindAllString(was, -1), word.FindAllString(now, -1)
	if len(oldWords) != len(newWords) {
		return
	}
	for i, old := range oldWords {
		fresh := newWords[i]
		_, hasChangedBefore := t.ids.get(worker, old)
		isToken := strings.Contains(old+" "+fresh, scrub.Marker) // which the session replaces
		if (fresh != old || hasChangedBefore) && isDistinctive(old) && isDistinctive(fresh) && !isToken {
			t.pair(worker, old, fresh)
		}
	}
}

// isDistinctive reports whether a word is unlikely to mean anything but the id that it is here.
func isDistinctive(id string) bool {
	const withDigit, withoutDigit = 8, 20 // the least lengths
	return len(id) >= withoutDigit || len(id) >= withDigit && strings.ContainsAny(id, "0123456789")
}

// AtLivePath returns a request for the path at which the service now has what req names. It
// knows short ids, such as the 17 of /orders/17, which [Transport.RoundTrip] leaves alone.
func (t *Transport) AtLivePath(req *http.Request) *http.Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	live := t.livePath(workerOf(req), req.URL.Host, req.URL.Path)
	if live == req.URL.Path || httpbody.IsSigned(req) {
		return req
	}
	req = req.Clone(req.Context())
	req.URL.Path, req.URL.RawPath = live, ""
	return req
}

// livePath replaces the longest start of a path that has changed.
func (t *Transport) livePath(worker int, host, recorded string) string {
	for end := len(recorded); end > 0; end = strings.LastIndexByte(recorded[:end], '/') {
		if live, ok := t.paths.get(worker, host+recorded[:end]); ok {
			return live + recorded[end:]
		}
	}
	return recorded
}
