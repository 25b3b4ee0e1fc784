// Package wire holds the HTTP manners that recording, replay and the proxy share.
package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/jsonval"
	"github.com/retake/retake/internal/provider"
)

// A request chooses its scope with these headers.
const (
	ScopeHeader = "Retake-Scope"
	RoundHeader = "Retake-Round"
)

// ErrNotSent marks the error for a request that retake itself held back. Nothing
// was exchanged, so nothing is recorded.
var ErrNotSent = errors.New("not sent")

// IsWebSocket reports whether req asks to become a WebSocket.
func IsWebSocket(req *http.Request) bool {
	return strings.EqualFold(req.Header.Get("Upgrade"), "websocket")
}

// Outbound returns a copy of req that is fit to send upstream.
func Outbound(ctx context.Context, req *http.Request) *http.Request {
	out := req.Clone(ctx)
	if out.Header == nil {
		out.Header = http.Header{}
	}
	out.Header.Del(ScopeHeader)
	out.Header.Del(RoundHeader)
	// Some model servers close a connection that they promised to keep. An empty
	// entry here is never sent, but lets net/http try a fresh connection when a kept
	// one proves dead. Other calls may have effects, so they are never sent twice.
	if _, set := out.Header["Idempotency-Key"]; !set && provider.Generates(req.URL.Path) && !strings.HasSuffix(req.URL.Path, "/invoke") {
		out.Header["Idempotency-Key"] = nil
	}
	return out
}

// Reply returns a response to req with a whole body.
func Reply(req *http.Request, status int, header http.Header, body []byte) *http.Response {
	return &http.Response{
		Status: strconv.Itoa(status) + " " + http.StatusText(status), StatusCode: status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)), Request: req,
	}
}

// Refusal returns an error reply in a shape that the providers' SDKs all print,
// and that none of them retries.
func Refusal(req *http.Request, status int, message string) *http.Response {
	res := Failure(req, status, message)
	res.Header.Set("X-Should-Retry", "false")
	return res
}

// Failure is like [Refusal], but leaves retrying to the client.
func Failure(req *http.Request, status int, message string) *http.Response {
	var body any = map[string]any{
		"type": "error", "message": message,
		"error": map[string]any{"type": "invalid_request_error", "message": message, "code": status, "status": "FAILED_PRECONDITION", "param": nil},
	}
	if path := req.URL.Path; path == "/api/chat" || path == "/api/generate" || strings.HasPrefix(path, "/api/embed") {
		body = map[string]any{"error": message} // Ollama's own API
	}
	return Reply(req, status, http.Header{"Content-Type": {"application/json"}}, jsonval.Compact(body))
}

// RetryAtOnce makes a reply's header ask for no wait before a retry. Several SDKs
// take 0 seconds for no advice, but those read the milliseconds first.
func RetryAtOnce(header http.Header) {
	header.Set("Retry-After", "0")
	header.Set("Retry-After-Ms", "1")
}
