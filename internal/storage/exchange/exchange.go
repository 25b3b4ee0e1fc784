// Package exchange holds an HTTP request and its reply as plain values, and the
// scope that they are filed under. Matching, storing and replay all work on these.
package exchange

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An Exchange is one request and the reply that it got.
type Exchange struct {
	Request  Request
	Response Response
	// At is when the request arrived, in the run's time zone. It orders the exchanges of a run.
	At  time.Time
	Run Run
}

// A Run holds the facts about a run that its requests may mention, and that are other
// in the next one.
type Run struct {
	// Started is when the run began. It is zero if that is not known.
	Started time.Time `json:"started,omitzero" yaml:"started,omitempty"`
	// Folders holds paths by their role: "project", "home", "temp", "work", and "shell" for
	// the working folder as the shell spells it.
	Folders map[string]string `json:"folders,omitempty" yaml:"folders,omitempty"`
}

// A Request is an HTTP request with its whole body.
type Request struct {
	Method string
	URL    string
	Header http.Header
	Body   []byte

	// Strict says that Header holds every header that counts in a match. Another tool, or
	// an older retake, may have left some out.
	Strict bool
	// Placeholder says that the request's credentials are placeholders from retake.
	Placeholder bool
	// Caller holds short digests of headers that were left out, such as a session's id. They
	// choose among the replies to equal requests.
	Caller []string
	// Lane too chooses among such replies.
	Lane Lane
}

// A Response is an HTTP reply with as much of its body as came.
type Response struct {
	// Status is 0 if the exchange ended before a reply began.
	Status int
	Header http.Header
	Body   []byte
	// Spelling lists the names in Header as the server wrote them, where that differs
	// from Go's way: "ETag", "x-amz-meta-owner".
	Spelling []string
	// Encoded says that the Content-Encoding is part of the object, as with a gzip file
	// in a bucket, so that Body is kept as it came.
	Encoded bool

	End Ending
	// Error is why a [Broken] reply broke.
	Error string
	// Duration is the time from the request to the end of the reply.
	Duration time.Duration
	// Chunks says when each part of the body arrived. It may be empty.
	Chunks []Chunk
}

// A Chunk says that End bytes of a body had arrived this long After the request.
type Chunk struct {
	After time.Duration
	End   int
}

// An Ending is the way a reply ended. Replay ends it the same way.
type Ending string

const (
	// Complete is a whole reply.
	Complete Ending = ""
	// Broken is a reply whose connection failed.
	Broken Ending = "broken"
	// Incomplete is a stream that was closed cleanly before its terminal event.
	Incomplete Ending = "incomplete"
	// Open is a reply that the client left before its end.
	Open Ending = "open"
)

// ContentType returns the request's Content-Type header.
func (r Request) ContentType() string { return r.Header.Get("Content-Type") }

// ContentType returns the reply's Content-Type header.
func (r Response) ContentType() string { return r.Header.Get("Content-Type") }

// FirstByte returns the time from the request to the start of the body.
func (r Response) FirstByte() time.Duration {
	if len(r.Chunks) > 0 {
		return r.Chunks[0].After
	}
	return r.Duration
}

// Succeeded reports whether the reply is whole and no error.
func (r Response) Succeeded() bool { return r.End == Complete && r.Status < http.StatusBadRequest }

// Transient reports whether the reply is a failure that says nothing about the
// request: asked again, or with a good key, it might well succeed.
func (r Response) Transient() bool {
	switch r.Status {
	case 0, http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true
	}
	return r.Status >= http.StatusInternalServerError || r.End == Broken || r.End == Incomplete
}

// SetBody gives the reply another body, and drops the checksums of the old one, which
// clients would check.
func (r *Response) SetBody(body []byte) {
	if bytes.Equal(body, r.Body) {
		return
	}
	r.Header = r.Header.Clone()
	maps.DeleteFunc(r.Header, func(name string, _ []string) bool {
		return strings.HasPrefix(name, "X-Amz-Checksum-") || slices.Contains([]string{"X-Amz-Crc32", "X-Goog-Hash", "Content-Md5", "Content-Digest", "Digest"}, name)
	})
	if r.Header["Content-Length"] != nil {
		r.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	r.Chunks = slices.Clone(r.Chunks)
	for i, c := range r.Chunks {
		r.Chunks[i].End = int(int64(c.End) * int64(len(body)) / int64(max(1, len(r.Body))))
	}
	r.Body = body
}

// Equal reports whether two requests hold the same text.
func (r Request) Equal(other Request) bool {
	return r.Method == other.Method && r.URL == other.URL && bytes.Equal(r.Body, other.Body) && maps.EqualFunc(r.Header, other.Header, slices.Equal)
}

// Equal reports whether two exchanges hold the same text.
func (e Exchange) Equal(other Exchange) bool {
	x, y := e.Response, other.Response
	return e.Request.Equal(other.Request) && x.Error == y.Error && bytes.Equal(x.Body, y.Body) && maps.EqualFunc(x.Header, y.Header, slices.Equal)
}
