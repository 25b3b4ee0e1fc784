package proxy

import (
	"net/http"
	"strings"

	"github.com/retake/retake/internal/run/protocol"
)

// mayReuseDeadConnection reports whether a request comes from a client that must not be left
// an open connection.
//
// Python's async httpx pools a connection past the end of its event loop, and most test suites
// start a loop for each test. The next request then goes out on that connection, its reply is
// never read, and the client sends it again. So whether a request came once or twice, and which
// reply the program saw, would depend on the tests that ran before.
func mayReuseDeadConnection(r *http.Request) bool {
	// Closing an HTTP/2 connection would fail the other requests that httpx has on it.
	if r.ProtoMajor != 1 {
		return false
	}
	// The SDKs of OpenAI, Anthropic and others say whether they are async. Bare httpx does not,
	// but under the Python package its async requests ask for the close themselves.
	isAsyncSDK := strings.HasPrefix(r.Header.Get("X-Stainless-Async"), "async")
	mayBeAsync := strings.HasPrefix(r.UserAgent(), "python-httpx") && r.Header.Get(protocol.Header) == ""
	return isAsyncSDK || mayBeAsync
}
