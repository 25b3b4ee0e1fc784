package convert

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	"github.com/dnaeon/go-vcr/v2/cassette"

	"github.com/retake/retake/internal/storage/store"
)

// Native is the format that replays with no import, since retake's own files have it.
const Native = "go-vcr"

// goVCR reads both versions of go-vcr's format.
var goVCR = format{
	name:   Native,
	claims: func(s *source) bool { return s.root().get("interactions").exists() },
	read: func(s *source, r *Recording) {
		for _, interaction := range s.root().get("interactions").items() {
			for _, message := range []value{interaction.get("request"), interaction.get("response")} {
				if message.get("body").text() == "" {
					message.only(goVCRKeys...)
				}
			}
		}
		exchanges, err := store.Unmarshal(filepath.Dir(s.name), s.data)
		if err != nil {
			s.fail(fmt.Errorf("%s: %w", s.name, err))
		}
		for _, e := range exchanges {
			r.add(e)
		}
	},
}

var goVCRKeys = []string{
	"body", "form", "headers", "url", "method", "status", "code", "duration",
	"proto", "proto_major", "proto_minor", "content_length", "transfer_encoding", "trailer",
	"host", "remote_addr", "request_uri", "uncompressed",
	"end", "error", "chunks", "omitted_headers", "retake", "encoded", "header_case",
}

// GoVCR returns every scope of a folder as one scrubbed go-vcr cassette with whole
// requests, and the number of its interactions.
func GoVCR(folder *store.Folder) (content []byte, n int, err error) {
	all, err := exportable(folder)
	if err != nil || len(all) == 0 {
		return nil, 0, err
	}
	dir, err := os.MkdirTemp("", "retake-") // go-vcr saves only to a file that it names
	if err != nil {
		return nil, 0, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it holds no secret
	c := cassette.New(filepath.Join(dir, "export"))
	c.Version = 2 // which go-vcr v4 demands and v2 ignores
	for _, e := range all {
		req, res := e.Request, e.Response
		c.AddInteraction(&cassette.Interaction{
			Request: cassette.Request{Method: req.Method, URL: req.URL, Headers: req.Header, Body: string(req.Body)},
			Response: cassette.Response{
				Code: res.Status, Status: strconv.Itoa(res.Status) + " " + http.StatusText(res.Status), Headers: res.Header, Body: string(res.Body), Duration: res.Duration,
			},
		})
	}
	if err := c.Save(); err != nil {
		return nil, 0, err
	}
	content, err = os.ReadFile(c.File)
	return content, len(all), err
}
