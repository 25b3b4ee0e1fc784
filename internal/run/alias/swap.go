package alias

import (
	"bufio"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/retake/retake/internal/leaf/httpbody"
)

// word matches the longest run of the characters that ids are made of. An escape of JSON or of
// a URL is a word by itself, so that the id in "%2Fthread_1" is found.
var word = regexp.MustCompile(`\\u[[:xdigit:]]{4}|\\[\\nrt]|%[2-7][[:xdigit:]]|[\w-]+`)

// A swap returns the word to put in place of a word, which is mostly the same.
type swap func(word string) string

func (s swap) inText(text string) string { return word.ReplaceAllStringFunc(text, s) }

func (s swap) inHeader(header http.Header) {
	for _, values := range header {
		for i := range values {
			values[i] = s.inText(values[i])
		}
	}
}

// inRequest returns a copy of req with the swaps made. A body that is still being written stays as it is.
func (s swap) inRequest(req *http.Request) (*http.Request, error) {
	req = req.Clone(req.Context())
	u := req.URL
	u.Host, u.Path, u.RawPath, u.RawQuery = s.inText(u.Host), s.inText(u.Path), s.inText(u.RawPath), s.inText(u.RawQuery)
	req.Host = s.inText(req.Host)
	s.inHeader(req.Header)
	req.Header.Del("Accept-Encoding") // ids cannot be found in a compressed reply
	if req.GetBody == nil {
		return req, nil
	}
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	return httpbody.With(req, []byte(s.inText(string(body)))), err
}

// inBody makes the swaps a line at a time, so that a stream still flows.
func (s swap) inBody(body io.ReadCloser) io.ReadCloser {
	return &swappedBody{Closer: body, lines: bufio.NewReader(body), swap: s}
}

type swappedBody struct {
	io.Closer
	lines *bufio.Reader
	swap  swap
	ready strings.Reader
	err   error // what ended the lines
}

func (b *swappedBody) Read(p []byte) (int, error) {
	for b.ready.Len() == 0 {
		if b.err != nil {
			return 0, b.err
		}
		var line string
		line, b.err = b.lines.ReadString('\n')
		b.ready.Reset(b.swap.inText(line))
	}
	return b.ready.Read(p)
}
