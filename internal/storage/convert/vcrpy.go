package convert

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/internal/storage/exchange"
)

// vcrpy has go-vcr's outline and version number, with "uri" for "url".
var vcrpy = format{
	name:   "vcrpy",
	claims: func(s *source) bool { return s.root().get("interactions").first().get("request").get("uri").exists() },
	read: func(s *source, r *Recording) {
		for interaction := range s.root().get("interactions").items() {
			var e exchange.Exchange
			req, res := interaction.get("request"), interaction.get("response")
			e.Request.Method, e.Request.URL = req.get("method").method(), req.get("uri").required()
			e.Request.Header, e.Request.Body = pythonMessage(req)
			e.Response.Header, e.Response.Body = pythonMessage(res)
			if code := res.get("status_code"); code.exists() { // the layout that httpx once had
				e.Response.Status = code.status()
			} else {
				e.Response.Status = res.get("status").status()
			}
			r.add(e)
		}
	},
}

func pythonMessage(message value) (http.Header, []byte) {
	header := pythonHeader(message.get("headers"))
	// Custom serializers keep JSON readable under parsed_body.
	if parsed := message.get("parsed_body"); !parsed.isNull() {
		return header, yamldoc.JSON(parsed.node)
	}
	for _, name := range []string{"body", "content"} {
		if body := pythonBody(message.get(name), header); len(body) > 0 {
			return header, body
		}
	}
	message.only("method", "uri", "url", "headers", "body", "content", "status", "status_code", "http_version")
	return header, nil
}

// pythonHeader reads a mapping or, as Tornado's replies have it, a list of pairs.
func pythonHeader(v value) http.Header {
	if !v.isList() {
		return v.header()
	}
	header := http.Header{}
	for pair := range v.items() {
		parts := slices.Collect(pair.items())
		if len(parts) != 2 {
			pair.expected("a name and a value")
			break
		}
		texts := parts[1:]
		if parts[1].isList() {
			texts = slices.Collect(parts[1].items())
		}
		for _, text := range texts {
			header.Add(parts[0].text(), text.text())
		}
	}
	return header
}

// pythonBody reads whatever object the client was given as its body.
func pythonBody(v value, header http.Header) (body []byte) {
	switch tag := v.tag(); {
	case strings.HasSuffix(tag, "io.BytesIO") || strings.HasSuffix(tag, "io.StringIO"):
		content := v.get("state").first()
		if !content.exists() {
			content.expected("the buffer's content")
		}
		return []byte(content.text())
	case strings.HasSuffix(tag, "builtins.iter"):
		if v.isMapping() {
			v = v.get("args")
		}
		if !v.first().isList() {
			v.expected("a list of chunks")
		}
		for chunk := range v.first().items() {
			body = append(body, chunk.text()...)
		}
		return body
	case !v.isMapping() && !v.isList():
		return []byte(v.text())
	case tag != "":
		v.failf("is a Python object (%s) that retake cannot read", tag)
		return nil
	case v.isMapping() && len(v.node.Content) == 2 && v.get("string").exists():
		return pythonBody(v.get("string"), header)
	case strings.Contains(v.path, ".response.") && !strings.HasSuffix(v.path, ".string"):
		return encodedBody(v)
	case v.first().tag() == "!!binary":
		for chunk := range v.items() {
			body = append(body, chunk.text()...)
		}
		return body
	case httpbody.IsForm(header.Get("Content-Type")):
		form := url.Values{}
		v.values(form.Add)
		return []byte(form.Encode())
	}
	return yamldoc.JSON(v.node)
}
