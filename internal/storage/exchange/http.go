package exchange

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// IsWebSocket reports whether req asks to become a WebSocket.
func IsWebSocket(req *http.Request) bool {
	return strings.EqualFold(req.Header.Get("Upgrade"), "websocket")
}

// Reply returns a response to req with a whole body.
func Reply(req *http.Request, status int, header http.Header, body []byte) *http.Response {
	return &http.Response{
		Status: strconv.Itoa(status) + " " + http.StatusText(status), StatusCode: status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)), Request: req,
	}
}

// RetryAtOnce makes a reply's header ask for no wait before a retry. Several SDKs
// take 0 seconds for no advice, but those read the milliseconds first.
func RetryAtOnce(header http.Header) {
	header.Set("Retry-After", "0")
	header.Set("Retry-After-Ms", "1")
}

// SpellingHeader carries [Response.Spelling] from a session to its proxy. No client sees it.
const SpellingHeader = "Retake-Spelling"

// IsGRPC reports whether req is a gRPC call. gRPC-Web is ordinary HTTP.
func IsGRPC(req *http.Request) bool {
	kind, _, _ := strings.Cut(req.Header.Get("Content-Type"), "+")
	return req.Method == http.MethodPost && kind == "application/grpc"
}

// `retake mcp` opens its session with a request to a host that does not exist.
const (
	StdioHost    = "stdio.mcp"
	StdioUpgrade = "retake-stdio"
)

// Describe names a request for people: by its method and URL, or as the MCP server that it stands for.
func Describe(method, address string) string {
	escaped, isStdio := strings.CutPrefix(address, "http://"+StdioHost+"/")
	if name, err := url.PathUnescape(escaped); isStdio && err == nil {
		return "MCP server " + name
	}
	return method + " " + address
}

// IsStdio reports whether req is from `retake mcp`.
func IsStdio(req *http.Request) bool { return req.Header.Get("Upgrade") == StdioUpgrade }

// IsUpgrade reports whether req asks to become a two-way session on its own connection.
func IsUpgrade(req *http.Request) bool { return IsWebSocket(req) || IsStdio(req) }
