package duplex

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/pipe"
	"github.com/retake/retake/internal/leaf/protobuf"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/transcript"
)

// The gRPC statuses that retake gives itself.
const (
	statusCancelled          = 1
	statusUnknown            = 2
	statusDeadlineExceeded   = 4
	statusPermissionDenied   = 7
	statusResourceExhausted  = 8
	statusFailedPrecondition = 9
	statusUnimplemented      = 12
	statusInternal           = 13
	statusUnavailable        = 14
	statusUnauthenticated    = 16
)

// IsPassingFailure reports whether a gRPC status says nothing about the call: made again, or
// with a good key, it might well succeed.
func IsPassingFailure(status int) bool {
	return slices.Contains([]int{statusDeadlineExceeded, statusPermissionDenied, statusResourceExhausted, statusInternal, statusUnavailable, statusUnauthenticated}, status)
}

const statusHeader, reasonHeader, encodingHeader = "Grpc-Status", "Grpc-Message", "Grpc-Encoding"

// A Call is the [Opening] of a gRPC call.
//
// Most calls are told apart by their first message, as requests are by their bodies. So
// [Call.FileWith] can make that message the body of the request that the call is filed under.
type Call struct {
	req    *http.Request
	limits Limits
	caller *caller
	// Client returns the connection to the client, which is read from then on.
	Client func() *Inbox
	// first is the message that the call is filed with, or nil, and filedBody is its stored form.
	first     *transcript.Message
	filedBody []byte
}

func newCall(req *http.Request, limits Limits) *Call {
	c := &Call{req: req, limits: limits}
	c.caller = &caller{req: req, limit: limits.Message, body: pipe.New(), reply: make(chan *http.Response, 1), closed: make(chan struct{}), onEnd: func() {}}
	c.Client = sync.OnceValue(func() *Inbox { return newInbox(c.caller, limits.Session) })
	return c
}

// OnEnd has f called once when the call is over. It must be set before the client is read.
func (c *Call) OnEnd(f func()) { c.caller.onEnd = f }

// Protocol implements [Opening].
func (*Call) Protocol() transcript.Protocol { return transcript.GRPC }

// FileWith takes first, which is waiting in [Call.Client], out of the session's messages.
// The filed request gets body in its place.
func (c *Call) FileWith(first transcript.Message, body []byte) { c.first, c.filedBody = &first, body }

// FileBare undoes [Call.FileWith], so that the filed request has no body.
func (c *Call) FileBare() { c.first, c.filedBody = nil, nil }

// Filed implements [Opening].
func (c *Call) Filed() *http.Request {
	filed := filedAs(c.req, transcript.GRPC)
	filed.Header.Del(encodingHeader)
	filed.Header.Del("Grpc-Accept-Encoding")
	filed.Header.Del("Grpc-Previous-Rpc-Attempts")
	filed.Header.Set("Content-Type", strings.TrimSuffix(filed.Header.Get("Content-Type"), "+proto"))
	filed.Body, filed.ContentLength = http.NoBody, 0
	if c.first != nil {
		filed.Body, filed.ContentLength = io.NopCloser(bytes.NewReader(c.filedBody)), int64(len(c.filedBody))
	}
	return filed
}

// Dial implements [Opening]. A server may wait for messages before it answers, so its
// headers come as a message too.
func (c *Call) Dial(req *http.Request, upstream http.RoundTripper) (Conn, *http.Response, error) {
	server := newCallee(req, upstream, c.limits.Message)
	if c.first != nil {
		server.Send(*c.first) // the pipe is empty, so this does not wait
	}
	return server, exchange.Reply(req, http.StatusOK, http.Header{}, nil), nil
}

// Accept implements [Opening].
func (c *Call) Accept(http.Header) (*Inbox, func() *http.Response, error) {
	if c.first != nil {
		c.Client().Receive()
	}
	return c.Client(), func() *http.Response { return <-c.caller.reply }, nil
}

// readMessage reads one length-prefixed message, and undoes its compression.
func readMessage(r io.Reader, from transcript.Side, encoding string, limit int64) (transcript.Message, error) {
	var prefix [5]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return transcript.Message{}, err
	}
	size := int64(binary.BigEndian.Uint32(prefix[1:]))
	data, err := httpbody.Read(io.LimitReader(r, size), size, limit)
	if err == nil && int64(len(data)) < size {
		err = io.ErrUnexpectedEOF
	}
	if err == nil && prefix[0] != 0 {
		var left http.Header
		left, data, err = httpbody.Decode(http.Header{"Content-Encoding": {encoding}}, data, limit)
		if err == nil && left.Get("Content-Encoding") != "" {
			return refused(from, errors.New("gRPC's compression with "+encoding+" is not supported; use gzip, or none")), nil
		}
	}
	if errors.Is(err, httpbody.ErrTooLarge) {
		return refused(from, ErrTooLarge), nil
	}
	return transcript.Message{From: from, Kind: transcript.Binary, Data: bytes.Clone(data)}, err
}

// writeMessage writes one length-prefixed message, without compression.
func writeMessage(w *pipe.Pipe, m transcript.Message) {
	data := m.Data
	if m.Kind == transcript.Protobuf {
		data, _ = protobuf.FromJSON(data) // the player has checked it
	}
	_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(data))), data...)) // a pipe has no errors
}

// A caller is the [Conn] to a gRPC client.
type caller struct {
	req   *http.Request
	limit int64
	ended bool // it has sent its last message

	reply    chan *http.Response
	answer   sync.Once // sends reply
	body     *pipe.Pipe
	mu       sync.Mutex
	trailers http.Header

	closed    chan struct{}
	closeOnce sync.Once
	onEnd     func()
}

func (c *caller) Receive() transcript.Message {
	if c.ended {
		select {
		case <-c.req.Context().Done():
		case <-c.closed:
		}
		return dropped(transcript.Client, errors.New("it has cancelled the call"))
	}
	m, err := transcript.Message{}, io.EOF
	if c.req.Body != nil {
		m, err = readMessage(c.req.Body, transcript.Client, c.req.Header.Get(encodingHeader), c.limit)
	}
	switch {
	case err == io.EOF: //nolint:errorlint // only a bare EOF is a clean end
		c.ended = true
		return transcript.Message{From: transcript.Client, Kind: transcript.End}
	case err != nil:
		return dropped(transcript.Client, err)
	}
	return m
}

func (c *caller) Send(m transcript.Message) {
	switch m.Kind {
	case transcript.Headers:
		c.open(m.Header)
	case transcript.Close:
		c.finish(trailersOf(m))
	case transcript.Refusal:
		c.finish(trailersOf(transcript.Message{Code: statusFailedPrecondition, Data: append([]byte("retake: "), m.Data...)}))
	case transcript.Drop:
		c.Close()
	default:
		c.open(nil)
		writeMessage(c.body, m)
	}
}

// open sends the headers, unless they have been sent.
func (c *caller) open(header http.Header) {
	c.answer.Do(func() {
		res := callReply(c.req, header) //nolint:bodyclose // the client closes it
		res.Trailer, res.ContentLength = http.Header{}, -1
		res.Body = callBody{c, res.Trailer}
		c.reply <- res
	})
}

// finish ends the call with the first trailers that it is given. If no headers have been sent,
// the trailers are sent as the headers, which gRPC calls a trailers-only reply.
func (c *caller) finish(trailers http.Header) {
	c.answer.Do(func() { c.reply <- callReply(c.req, trailers) }) //nolint:bodyclose // it has no body
	c.mu.Lock()
	if c.trailers == nil {
		c.trailers = trailers
	}
	c.mu.Unlock()
	_ = c.body.Close() // it cannot fail
}

// Close gives an unfinished call the status that a lost connection would.
func (c *caller) Close() {
	c.finish(trailersOf(transcript.Message{Code: statusUnavailable, Data: []byte("the connection to the server was lost")}))
	c.closeOnce.Do(func() {
		close(c.closed)
		c.onEnd()
	})
}

// A callBody is the body of a call's reply. As with any other, the trailers are set at its end.
type callBody struct {
	caller  *caller
	trailer http.Header
}

func (b callBody) Read(p []byte) (int, error) {
	n, err := b.caller.body.Read(p)
	if err != nil {
		b.caller.mu.Lock()
		defer b.caller.mu.Unlock()
		maps.Copy(b.trailer, b.caller.trailers)
	}
	return n, err
}

func (b callBody) Close() error {
	b.caller.Close()
	return nil
}

// callReply returns a reply to a call, with no body.
func callReply(req *http.Request, header http.Header) *http.Response {
	res := exchange.Reply(req, http.StatusOK, http.Header{"Content-Type": {"application/grpc"}}, nil)
	maps.Copy(res.Header, header)
	res.Proto, res.ProtoMajor, res.ProtoMinor = "HTTP/2.0", 2, 0
	return res
}

func trailersOf(m transcript.Message) http.Header {
	trailers := http.Header{statusHeader: {strconv.Itoa(m.Code)}}
	maps.Copy(trailers, m.Header)
	if len(m.Data) > 0 {
		trailers.Set(reasonHeader, url.PathEscape(string(m.Data)))
	}
	return trailers
}

// CallFailure returns the reply to a gRPC call that stands for an HTTP status.
func CallFailure(req *http.Request, status int, reason string) *http.Response {
	code := statusInternal
	switch status {
	case http.StatusBadRequest:
		code = statusFailedPrecondition // which no client retries
	case http.StatusForbidden:
		code = statusPermissionDenied
	case http.StatusTooManyRequests, http.StatusRequestEntityTooLarge:
		code = statusResourceExhausted
	}
	return callReply(req, trailersOf(transcript.Message{Code: code, Data: []byte(reason)}))
}

// CallSuccess returns the reply to a gRPC call that has one empty message.
func CallSuccess(req *http.Request) *http.Response {
	res := callReply(req, nil)
	res.Body, res.ContentLength = io.NopCloser(bytes.NewReader(make([]byte, 5))), -1
	res.Trailer = trailersOf(transcript.Message{})
	return res
}
