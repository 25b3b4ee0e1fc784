// Package alias lets a program that holds ids from a recording talk to a live service, which
// has made the same things again under new ids.
//
// Say that a recorded POST /threads gave "thread_old1", and the same call now gives
// "thread_new2". From then on, a request that names thread_old1 is sent with thread_new2, and
// a reply that names thread_new2 reaches the program with thread_old1.
package alias

import (
	"bufio"
	"bytes"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/httpbody"
)

// word matches the longest run of the characters that ids are made of.
var word = regexp.MustCompile(`[\w-]+`)

// A Transport swaps ids in the traffic that it passes to Next. It is safe for concurrent use.
type Transport struct {
	Next http.RoundTripper

	mu sync.Mutex
	// toLive and toRecorded are replaced and never changed, so a request can keep them.
	toLive, toRecorded swaps
	// paths holds the live path of each thing whose id is too short to be swapped wherever it stands.
	paths map[string]string
}

// swaps holds the word that replaces each word.
type swaps map[string]string

func (s swaps) with(from, to string) swaps {
	grown := swaps{from: to}
	maps.Insert(grown, maps.All(s))
	return grown
}

func (s swaps) inText(text string) string { return string(s.inBytes([]byte(text))) }

func (s swaps) inBytes(text []byte) []byte {
	return word.ReplaceAllFunc(text, func(found []byte) []byte {
		if other, ok := s[string(found)]; ok {
			return []byte(other)
		}
		return found
	})
}

func (s swaps) inHeader(header http.Header) {
	for _, values := range header {
		for i := range values {
			values[i] = s.inText(values[i])
		}
	}
}

// RoundTrip sends a request with live ids, and returns its reply with recorded ones.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	t.mu.Lock()
	toLive, toRecorded := t.toLive, t.toRecorded
	t.mu.Unlock()
	if len(toLive) == 0 || httpbody.IsSigned(req) {
		return t.Next.RoundTrip(req)
	}
	req, err := toLive.inRequest(req)
	if err != nil {
		return nil, err
	}
	res, err := t.Next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	toRecorded.inHeader(res.Header)
	if kind := res.Header.Get("Content-Type"); strings.HasPrefix(kind, "text/") || strings.Contains(kind, "json") {
		res.Header.Del("Content-Length")
		res.Body, res.ContentLength = &swappedBody{Closer: res.Body, lines: bufio.NewReader(res.Body), swaps: toRecorded}, -1
	}
	return res, nil
}

// inRequest returns a copy of req with the swaps made. A body that is still being written stays as it is.
func (s swaps) inRequest(req *http.Request) (*http.Request, error) {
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
	return httpbody.With(req, s.inBytes(body)), err
}

// A swappedBody makes swaps a line at a time, so that a stream still flows.
type swappedBody struct {
	io.Closer
	lines *bufio.Reader
	swaps swaps
	ready bytes.Reader
	err   error // what ended the lines
}

func (b *swappedBody) Read(p []byte) (int, error) {
	for b.ready.Len() == 0 {
		if b.err != nil {
			return 0, b.err
		}
		var line []byte
		line, b.err = b.lines.ReadBytes('\n')
		b.ready.Reset(b.swaps.inBytes(line))
	}
	return b.ready.Read(p)
}
