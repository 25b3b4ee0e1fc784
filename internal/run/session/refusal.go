package session

import (
	"net/http"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/run/duplex"
	"github.com/retake/retake/internal/storage/exchange"
)

// refusal returns an error reply in a shape that the providers' SDKs all print,
// and that none of them retries.
func refusal(req *http.Request, status int, message string) *http.Response {
	res := failure(req, status, message)
	res.Header.Set("X-Should-Retry", "false")
	return res
}

// failure is like [refusal], but leaves retrying to the client.
func failure(req *http.Request, status int, message string) *http.Response {
	if exchange.IsGRPC(req) {
		return duplex.CallFailure(req, status, message)
	}
	var body any = map[string]any{
		"type": "error", "message": message,
		"error": map[string]any{"type": "invalid_request_error", "message": message, "code": status, "status": "FAILED_PRECONDITION", "param": nil},
	}
	if path := req.URL.Path; path == "/api/chat" || path == "/api/generate" || strings.HasPrefix(path, "/api/embed") {
		body = map[string]any{"error": message} // Ollama's own API
	}
	return exchange.Reply(req, status, http.Header{"Content-Type": {"application/json"}}, jsonval.Compact(body))
}
