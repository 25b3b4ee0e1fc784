package alias

import (
	"path"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// idKey matches the names of the JSON members in which services give out ids.
var idKey = regexp.MustCompile(`(?i)(id|name|ur[il]|host|arn)$`)

// Learn pairs the ids in two replies to one request, which made something at urlPath.
// Lists are left out, since their items may come in another order.
func (t *Transport) Learn(urlPath string, recorded, live []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	was, now := gjson.ParseBytes(recorded), gjson.ParseBytes(live)
	t.learnMembers(was, now)
	if oldID, newID := was.Get("id").String(), now.Get("id").String(); oldID != "" && newID != "" && !isDistinctive(oldID) {
		if t.paths == nil {
			t.paths = map[string]string{}
		}
		t.paths[path.Join(urlPath, oldID)] = path.Join(t.livePath(urlPath), newID)
	}
}

func (t *Transport) learnMembers(was, now gjson.Result) {
	if !was.IsObject() {
		return
	}
	liveMembers := now.Map()
	for name, value := range was.Map() {
		t.learnMembers(value, liveMembers[name])
		if value.Type == gjson.String && idKey.MatchString(name) {
			t.learnWords(value.Str, liveMembers[name].Str)
		}
	}
}

// learnWords pairs the words in which two values differ, as in "files/abc123xy" and "files/def456zw".
func (t *Transport) learnWords(was, now string) {
	oldWords, newWords := word.FindAllString(was, -1), word.FindAllString(now, -1)
	if len(oldWords) != len(newWords) {
		return
	}
	for i, old := range oldWords {
		if fresh := newWords[i]; fresh != old && isDistinctive(old) && isDistinctive(fresh) {
			t.toLive, t.toRecorded = t.toLive.with(old, fresh), t.toRecorded.with(fresh, old)
		}
	}
}

// isDistinctive reports whether a word is unlikely to mean anything but the id that it is here.
func isDistinctive(id string) bool {
	const withDigit, withoutDigit = 8, 20 // the least lengths
	return len(id) >= withoutDigit || len(id) >= withDigit && strings.ContainsAny(id, "0123456789")
}

// LivePath returns the path at which the service now has what a recording had at urlPath.
// It knows short ids too, such as the 17 of /orders/17, which [Transport.RoundTrip] leaves alone.
func (t *Transport) LivePath(urlPath string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.livePath(urlPath)
}

func (t *Transport) livePath(urlPath string) string {
	for start := urlPath; len(start) > 1; start = path.Dir(start) {
		if live, ok := t.paths[start]; ok {
			return live + strings.TrimPrefix(urlPath, start)
		}
	}
	return urlPath
}
