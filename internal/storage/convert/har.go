package convert

import (
	"cmp"
	"encoding/hex"
	"mime"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/store"
)

// har reads HTTP Archives as browsers, Polly.js and [Archive.WriteHAR] write them.
var har = format{
	name:   "HAR",
	claims: func(s *source) bool { return s.root().get("log").get("entries").exists() },
	read: func(s *source, r *Recording) {
		r.Manifest = harManifest(s.root().get("log").get("_retake"))
		for entry := range s.root().get("log").get("entries").items() {
			e := store.Imported{Exchange: harExchange(entry), Scope: entry.get("_scope").text()}
			if err := harUnusable(entry, e.Exchange); err != nil {
				r.Unusable = append(r.Unusable, err)
			} else {
				r.Exchanges = append(r.Exchanges, e)
			}
		}
		// The format leaves sorting to the reader.
		slices.SortStableFunc(r.Exchanges, func(a, b store.Imported) int { return a.At.Compare(b.At) })
	},
}

func harExchange(entry value) exchange.Exchange {
	e := exchange.Exchange{Request: harRequest(entry.get("request")), Response: harResponse(entry.get("response")), Run: harRun(entry.get("_run"))}
	e.At, _ = time.Parse(time.RFC3339, entry.get("startedDateTime").text()) // with none, the file's order stands
	e.Request.Strict = entry.get("_strict").text() == "true"
	res := &e.Response
	res.Encoded = entry.get("_encoded").text() == "true"
	for pair := range entry.get("response").get("headers").items() {
		if name := pair.get("name").text(); name != http.CanonicalHeaderKey(name) && !slices.Contains(res.Spelling, name) {
			res.Spelling = append(res.Spelling, name)
		}
	}
	res.Duration = milliseconds(entry.get("time"))
	if receive := milliseconds(entry.get("timings").get("receive")); receive > 0 && receive < res.Duration {
		res.Chunks = []exchange.Chunk{{After: res.Duration - receive}, {After: res.Duration, End: len(res.Body)}}
	}
	return e
}

func harRun(v value) exchange.Run {
	started, _ := time.Parse(time.RFC3339, v.get("started").text()) // zero if there is none
	return exchange.Run{Started: started, Folders: textByName(v.get("folders"))}
}

func harManifest(v value) store.Manifest {
	texts := func(list value) (all []string) {
		for item := range list.items() {
			all = append(all, item.text())
		}
		return all
	}
	return store.Manifest{
		Version: int(v.get("version").number()), Routes: textByName(v.get("routes")),
		Variables: texts(v.get("variables")), Quoted: texts(v.get("quoted")), Region: v.get("aws_region").text(),
	}
}

// textByName reads a mapping of texts. It returns nil if that is empty or absent.
func textByName(mapping value) (texts map[string]string) {
	for name, v := range mapping.members() {
		if texts == nil {
			texts = map[string]string{}
		}
		texts[name] = v.text()
	}
	return texts
}

func milliseconds(v value) time.Duration {
	const longest = float64(24 * time.Hour)
	if d := v.number() * float64(time.Millisecond); d > 0 && d < longest {
		return time.Duration(d)
	}
	return 0 // -1 stands for unknown
}

// harUnusable returns why an entry cannot be replayed, or nil.
func harUnusable(entry value, e exchange.Exchange) error {
	req, content := entry.get("request"), entry.get("response").get("content")
	status := e.Response.Status
	bodiless := status < http.StatusOK || status == http.StatusNoContent || status/100 == 3 || strings.EqualFold(e.Request.Method, http.MethodHead)
	attached := func(v value) bool { return v.get("_file").exists() || v.get("_sha1").exists() }
	scheme, _, _ := strings.Cut(strings.ToLower(e.Request.URL), ":")
	switch {
	case slices.Contains([]string{"ws", "wss", "data", "blob", "file", "chrome-extension"}, scheme):
		return req.get("url").errorf("is a %s: address, not an HTTP one", scheme)
	case len(e.Request.Body) == 0 && (req.get("bodySize").number() > 0 || attached(req.get("postData"))):
		return req.errorf("had a body that the file does not hold")
	case len(e.Response.Body) == 0 && !bodiless && (content.get("size").number() > 0 || attached(content)):
		return content.errorf("had a body that the file does not hold")
	}
	return nil
}

func harRequest(v value) exchange.Request {
	post := v.get("postData")
	r := exchange.Request{Method: v.get("method").method(), URL: v.get("url").required(), Header: harHeader(v, post), Body: harBody(post)}
	params := slices.Collect(post.get("params").items())
	if len(r.Body) > 0 || len(params) == 0 {
		return r
	}
	form, parts := url.Values{}, httpbody.Multipart{Boundary: "retake-imported-boundary"}
	for _, param := range params {
		name, text := param.get("name").text(), param.get("value").text()
		form.Add(name, text)
		disposition, header := map[string]string{"name": name}, textproto.MIMEHeader{}
		if file := param.get("fileName"); file.exists() {
			if !param.get("value").exists() {
				param.failf("is an upload whose content the file does not hold")
			}
			disposition["filename"] = file.text()
			header.Set("Content-Type", cmp.Or(param.get("contentType").text(), "application/octet-stream"))
		}
		header.Set("Content-Disposition", mime.FormatMediaType("form-data", disposition))
		parts.Parts = append(parts.Parts, httpbody.Part{Header: header, Body: []byte(text)})
	}
	r.Body = []byte(form.Encode())
	if strings.HasPrefix(r.ContentType(), "multipart/") {
		r.Body = parts.Join()
		r.Header.Set("Content-Type", "multipart/form-data; boundary="+parts.Boundary)
	}
	return r
}

func harResponse(v value) exchange.Response {
	content := v.get("content")
	r := exchange.Response{Header: harHeader(v, content), Body: harBody(content), End: exchange.Ending(v.get("_end").text())}
	if !slices.Contains([]exchange.Ending{exchange.Complete, exchange.Broken, exchange.Incomplete, exchange.Open}, r.End) {
		v.get("_end").expected("broken, incomplete or open")
	}
	if status := v.get("status"); status.isNull() || status.number() > 0 {
		r.Status = status.status()
	} else if r.End != exchange.Open {
		r.End = exchange.Broken // a browser's entry for a request that got no reply
	}
	if r.End == exchange.Broken {
		r.Error = v.get("_error").text()
	}
	return r
}

func harHeader(message, content value) http.Header {
	header := http.Header{}
	for pair := range message.get("headers").items() {
		if name := pair.get("name").required(); !strings.HasPrefix(name, ":") { // no pseudo-header of HTTP/2
			header.Add(name, pair.get("value").text())
		}
	}
	if kind := content.get("mimeType").text(); header.Get("Content-Type") == "" && strings.Contains(kind, "/") {
		header.Set("Content-Type", kind)
	}
	return header
}

// harBody reads a postData or content object. Polly.js packs binary data as
// base64 or, before version 6, as hex; and a compressed body as a JSON array of
// such chunks.
func harBody(content value) (body []byte) {
	if !content.isNull() && !content.isMapping() {
		content.expected("a mapping")
	}
	v := content.get("text")
	var unpack func(string) []byte
	switch encoding := strings.ToLower(cmp.Or(content.get("encoding").text(), content.get("_encoding").text())); {
	case encoding == "base64":
		unpack = v.unbase64
	case encoding == "hex" || content.get("_isBinary").text() == "true":
		unpack = func(text string) []byte {
			data, err := hex.DecodeString(text)
			if err != nil {
				v.failf("is not valid hex: %v", err)
			}
			return data
		}
	case encoding == "" || encoding == "utf8" || encoding == "utf-8":
		return []byte(v.text())
	default:
		content.failf("has the encoding %q, which retake does not know", encoding)
		return nil
	}
	chunks := []string{v.text()}
	if strings.HasPrefix(chunks[0], "[") && jsonval.Decode([]byte(chunks[0]), &chunks) != nil {
		v.expected("packed data, or a JSON array of its chunks")
	}
	for _, chunk := range chunks {
		body = append(body, unpack(chunk)...)
	}
	return body
}
