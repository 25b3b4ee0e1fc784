package convert

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/text/encoding/charmap"

	"github.com/retake/retake/internal/storage/exchange"
)

// rubyVCR reads the files of VCR 2 and later, as YAML or JSON.
var rubyVCR = format{
	name:   "Ruby VCR",
	claims: func(s *source) bool { return s.root().get("http_interactions").exists() },
	read: func(s *source, r *Recording) {
		for interaction := range s.root().get("http_interactions").items() {
			var e exchange.Exchange
			req, res := interaction.get("request"), interaction.get("response")
			e.Request.Method, e.Request.URL = req.get("method").method(), req.get("uri").required()
			e.Request.Header, e.Request.Body = rubyMessage(req)
			e.Response.Header, e.Response.Body = rubyMessage(res)
			e.Response.Status = res.get("status").status()
			e.At, _ = time.Parse(time.RFC1123, interaction.get("recorded_at").text()) // the order does not depend on it
			r.add(e)
		}
	},
}

func rubyMessage(message value) (header http.Header, body []byte) {
	if v := message.get("body"); v.isMapping() {
		body = encodedBody(v)
	} else {
		body = []byte(v.text())
	}
	if len(body) == 0 {
		message.only("method", "uri", "url", "headers", "body", "status", "http_version", "adapter_metadata")
	}
	return message.get("headers").header(), body
}

// encodedBody reads a mapping with a string or a base64_string, and an encoding.
func encodedBody(v value) []byte {
	if packed := v.get("base64_string"); !packed.isNull() {
		return packed.unbase64(packed.text())
	}
	text, encoding := v.get("string"), v.get("encoding")
	body := []byte(text.text())
	if len(body) == 0 {
		v.only("string", "encoding")
	}
	name := strings.ToUpper(encoding.text())
	if name == "" || name == "UTF-8" || name == "BINARY" || strings.Contains(name, "ASCII") || strings.HasSuffix(text.tag(), "binary") {
		return body
	}
	// The file holds the text as UTF-8, and the encoding is the one it was sent in.
	for _, charset := range charmap.All {
		if strings.EqualFold(strings.ReplaceAll(fmt.Sprint(charset), " ", "-"), name) {
			if sent, err := charset.NewEncoder().Bytes(body); err == nil {
				return sent
			}
		}
	}
	encoding.failf("is %s, which retake cannot turn the body back into; record it with preserve_exact_body_bytes", name)
	return nil
}
