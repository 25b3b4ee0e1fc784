package convert

import (
	"encoding/base64"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/store"
)

// The types of HAR 1.2. A name with a leading underscore is retake's own, as the
// format allows, so that importing the archive loses nothing that replay needs.
type (
	harLog struct {
		Version  string                  `json:"version"`
		Creator  harCreator              `json:"creator"`
		Manifest store.Manifest          `json:"_retake,omitzero"`
		Entries  jsonval.Items[harEntry] `json:"entries"`
	}
	harCreator struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	}
	harEntry struct {
		Started  time.Time    `json:"startedDateTime"`
		Time     int64        `json:"time"`
		Scope    string       `json:"_scope,omitempty"`
		Run      exchange.Run `json:"_run,omitzero"`
		Strict   bool         `json:"_strict,omitzero"`
		Encoded  bool         `json:"_encoded,omitzero"`
		Request  harSent      `json:"request"`
		Response harGot       `json:"response"`
		Cache    struct{}     `json:"cache"`
		Timings  harTimings   `json:"timings"`
	}
	harTimings struct {
		Send    int64 `json:"send"`
		Wait    int64 `json:"wait"`
		Receive int64 `json:"receive"`
	}
	harMessage struct {
		HTTPVersion string    `json:"httpVersion"`
		Cookies     []harPair `json:"cookies"`
		Headers     []harPair `json:"headers"`
		HeadersSize int       `json:"headersSize"`
		BodySize    int       `json:"bodySize"`
	}
	harSent struct {
		Method string `json:"method"`
		URL    string `json:"url"`
		harMessage
		Query []harPair    `json:"queryString"`
		Post  *harPostData `json:"postData,omitzero"`
	}
	harGot struct {
		Status     int    `json:"status"`
		StatusText string `json:"statusText"`
		harMessage
		Content     harContent      `json:"content"`
		RedirectURL string          `json:"redirectURL"`
		End         exchange.Ending `json:"_end,omitempty"`
		Error       string          `json:"_error,omitempty"`
	}
	harPostData struct {
		MimeType string `json:"mimeType"`
		Text     string `json:"text"`
		Encoding string `json:"_encoding,omitempty"`
	}
	harContent struct {
		Size     int    `json:"size"`
		MimeType string `json:"mimeType"`
		Text     string `json:"text"`
		Encoding string `json:"encoding,omitempty"`
	}
	harPair struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
)

// WriteHAR writes an HTTP Archive, which names version as that of its creator.
func (a *Archive) WriteHAR(w io.Writer, version string) error {
	manifest, err := a.folder.Manifest()
	if err != nil {
		return err
	}
	for name, address := range manifest.Routes {
		manifest.Routes[name] = a.folder.Policy().Scrubber().URL(address)
	}
	entries := jsonval.Each(a.items, func(item archived) (harEntry, error) {
		e, err := item.read()
		return newHAREntry(e), err
	})
	log := harLog{Version: "1.2", Creator: harCreator{"retake", version}, Manifest: manifest, Entries: entries}
	return jsonval.Writer{Indent: true}.Write(w, map[string]harLog{"log": log})
}

func newHAREntry(e store.Imported) harEntry {
	req, res := e.Request, e.Response
	total := res.Duration.Milliseconds()
	wait := min(res.FirstByte().Milliseconds(), total)
	entry := harEntry{
		Started: e.At, Run: e.Run, Strict: req.Strict, Encoded: res.Encoded, Time: total, Scope: e.Scope, Timings: harTimings{Wait: wait, Receive: total - wait},
		Request: harSent{Method: req.Method, URL: req.URL, harMessage: newHARMessage(req.Header, req.Body)},
		Response: harGot{
			Status: res.Status, StatusText: http.StatusText(res.Status), harMessage: newHARMessage(res.Header, res.Body),
			Content:     harContent{Size: len(res.Body), MimeType: res.ContentType()},
			RedirectURL: res.Header.Get("Location"), End: res.End, Error: res.Error,
		},
	}
	for i, pair := range entry.Response.Headers {
		if j := slices.IndexFunc(res.Spelling, func(spelt string) bool { return strings.EqualFold(spelt, pair.Name) }); j >= 0 {
			entry.Response.Headers[i].Name = res.Spelling[j]
		}
	}
	entry.Response.Content.Text, entry.Response.Content.Encoding = harText(res.Body)
	if u, err := url.Parse(req.URL); err == nil {
		entry.Request.Query = harPairs(u.Query())
	}
	if len(req.Body) > 0 {
		text, encoding := harText(req.Body)
		entry.Request.Post = &harPostData{req.ContentType(), text, encoding}
	}
	return entry
}

func newHARMessage(header http.Header, body []byte) harMessage {
	return harMessage{HTTPVersion: "HTTP/1.1", Headers: harPairs(header), HeadersSize: -1, BodySize: len(body)}
}

func harPairs(values map[string][]string) (pairs []harPair) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		for _, value := range values[name] {
			pairs = append(pairs, harPair{name, value})
		}
	}
	return pairs
}

func harText(body []byte) (text, encoding string) {
	if utf8.Valid(body) {
		return string(body), ""
	}
	return base64.StdEncoding.EncodeToString(body), "base64"
}
