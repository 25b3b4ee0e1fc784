package duplex

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/leaf/pipe"
	"github.com/retake/retake/internal/storage/transcript"
)

// A callee is the [Conn] to a gRPC server. The call is made by the first Receive.
type callee struct {
	req      *http.Request
	upstream http.RoundTripper
	limit    int64
	body     *pipe.Pipe
	cancel   context.CancelFunc
	res      *http.Response
}

func newCallee(req *http.Request, upstream http.RoundTripper, limit int64) *callee {
	ctx, cancel := context.WithCancel(context.WithoutCancel(req.Context()))
	c := &callee{req: req.Clone(ctx), upstream: upstream, limit: limit, body: pipe.New(), cancel: cancel}
	c.req.Body, c.req.GetBody, c.req.ContentLength = c.body, nil, -1
	c.req.Header.Del(encodingHeader)
	c.req.Header.Set("Grpc-Accept-Encoding", "gzip")
	return c
}

func (c *callee) Receive() transcript.Message {
	if c.res == nil {
		return c.open()
	}
	m, err := readMessage(c.res.Body, transcript.Server, c.res.Header.Get(encodingHeader), c.limit)
	switch {
	case err == io.EOF: //nolint:errorlint // only a bare EOF is a clean end
		return closing(c.res.Trailer)
	case err != nil:
		return c.failure(err)
	}
	return m
}

func (c *callee) open() transcript.Message {
	res, err := c.upstream.RoundTrip(c.req) //nolint:bodyclose // cancelling the call ends it
	if err != nil {
		return c.failure(err)
	}
	c.res = res
	switch {
	case res.Header[statusHeader] != nil:
		return closing(res.Header)
	case res.StatusCode != http.StatusOK || !strings.HasPrefix(res.Header.Get("Content-Type"), "application/grpc"):
		return transcript.Message{From: transcript.Server, Kind: transcript.Close, Code: statusFor(res.StatusCode), Data: fmt.Appendf(nil, "the server answered with HTTP status %d, and not with gRPC", res.StatusCode)}
	}
	return transcript.Message{From: transcript.Server, Kind: transcript.Headers, Header: metadata(res.Header)}
}

// statusFor is gRPC's own table for a reply that is not gRPC, as from a load balancer.
func statusFor(httpStatus int) int {
	switch httpStatus {
	case http.StatusBadRequest:
		return statusInternal
	case http.StatusUnauthorized:
		return statusUnauthenticated
	case http.StatusForbidden:
		return statusPermissionDenied
	case http.StatusNotFound:
		return statusUnimplemented
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return statusUnavailable
	}
	return statusUnknown
}

// metadata returns the headers or trailers that are the server's own, and not of the transport.
func metadata(header http.Header) http.Header {
	header = header.Clone()
	for _, name := range []string{"Date", "Content-Length", "Trailer", encodingHeader, "Grpc-Accept-Encoding", statusHeader, reasonHeader} {
		delete(header, name)
	}
	return header
}

// closing returns the message for a call's trailers.
func closing(trailers http.Header) transcript.Message {
	m := transcript.Message{From: transcript.Server, Kind: transcript.Close, Header: metadata(trailers)}
	code, err := strconv.Atoi(trailers.Get(statusHeader))
	if err != nil {
		m.Code, m.Data = statusInternal, []byte("the server ended the call without a status")
		return m
	}
	reason, err := url.PathUnescape(trailers.Get(reasonHeader))
	if err != nil {
		reason = trailers.Get(reasonHeader)
	}
	m.Code, m.Data = code, []byte(reason)
	return m
}

// A streamError is what net/http's error for a reset stream can be read into.
type streamError struct {
	StreamID uint32
	Code     uint32
	Cause    error
}

func (e streamError) Error() string { return fmt.Sprint("stream reset with code ", e.Code) }

// failure returns the message for a call that broke. Servers cancel a call at its deadline,
// and that may come before the client does the same.
func (c *callee) failure(err error) transcript.Message {
	const cancelCode = 0x8
	if reset, ok := errors.AsType[streamError](err); !ok || reset.Code != cancelCode {
		return dropped(transcript.Server, err)
	}
	m := transcript.Message{From: transcript.Server, Kind: transcript.Close, Code: statusCancelled, Data: []byte("the server cancelled the call")}
	if c.req.Header["Grpc-Timeout"] != nil {
		m.Code, m.Data = statusDeadlineExceeded, []byte(context.DeadlineExceeded.Error())
	}
	return m
}

func (c *callee) Send(m transcript.Message) {
	switch {
	case m.HasData():
		writeMessage(c.body, m)
	case m.Kind == transcript.End:
		_ = c.body.Close() // it cannot fail
	}
}

// Close cancels the call first, so that the server does not take it for a clean end.
func (c *callee) Close() {
	c.cancel()
	c.body.Break(context.Canceled)
}
