// Package exchange holds an HTTP request and its reply as plain values, and the
// scope that they are filed under. Matching, storing and replay all work on these.
package exchange

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"time"
)

// An Exchange is one request and the reply that it got.
type Exchange struct {
	Request  Request
	Response Response
	// At is when the request arrived. It orders the exchanges of a run.
	At time.Time
}

// A Request is an HTTP request with its whole body.
type Request struct {
	Method string
	URL    string
	Header http.Header
	Body   []byte
	// Omitted names the headers that were sent but are not stored.
	Omitted []string
}

// A Response is an HTTP reply with as much of its body as came.
type Response struct {
	// Status is 0 if the exchange ended before a reply began.
	Status int
	Header http.Header
	Body   []byte
	// Omitted names the headers that came but are not stored.
	Omitted []string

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

// Equal reports whether a client could tell two replies apart, timing aside.
func (r Response) Equal(other Response) bool {
	return r.Status == other.Status && r.End == other.End && bytes.Equal(r.Body, other.Body) &&
		maps.EqualFunc(r.Header, other.Header, slices.Equal)
}

// Equal reports whether two requests have the same URL, headers and body.
func (r Request) Equal(other Request) bool {
	return r.URL == other.URL && bytes.Equal(r.Body, other.Body) && maps.EqualFunc(r.Header, other.Header, slices.Equal)
}
