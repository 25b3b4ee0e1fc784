package convert

import (
	"bytes"
	"fmt"
	"io"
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
		for interaction := range s.root().get("interactions").items() {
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
	"end", "error", "chunks", "omitted_headers", "retake", "caller", "lane", "encoded", "header_case",
}

// WriteGoVCR writes a go-vcr cassette with whole requests. go-vcr saves only what it holds
// in memory, and only to a file that it names, so it is given a batch at a time.
func (a *Archive) WriteGoVCR(w io.Writer) error {
	dir, err := os.MkdirTemp("", "retake-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it holds no secret
	for rest := a.items; len(rest) > 0; {
		content, n, err := saveBatch(filepath.Join(dir, "export"), rest)
		if err != nil {
			return err
		}
		if len(rest) < len(a.items) { // only the first batch keeps its heading
			_, content, _ = bytes.Cut(content, []byte("\ninteractions:\n"))
		}
		if _, err := w.Write(content); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

// saveBatch returns a cassette of the first items, and how many those are.
func saveBatch(name string, items []archived) (content []byte, n int, err error) {
	const batchSize = 1 << 20
	c := cassette.New(name)
	c.Version = 2 // which go-vcr v4 demands and v2 ignores
	for size := 0; n < len(items) && size < batchSize; n++ {
		e, err := items[n].read()
		if err != nil {
			return nil, 0, err
		}
		req, res := e.Request, e.Response
		size += len(req.Body) + len(res.Body) + 4096 // with what the encoder keeps for each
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
	return content, n, err
}
