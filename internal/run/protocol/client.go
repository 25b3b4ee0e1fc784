package protocol

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// A Server is retake, as a Go program's steps and tools see it.
type Server interface {
	StartCall(CallStart) (Decision, error)
	EndCall(CallEnd) error
}

// A Client is a [Server] in another process. Its value is that of [Variable].
type Client string

// direct uses no proxy, and keeps a connection for each of many calls at once.
var direct = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128}}

// StartCall implements [Server].
func (c Client) StartCall(start CallStart) (decision Decision, _ error) {
	err := c.Call("/calls/start", start, &decision)
	return decision, err
}

// EndCall implements [Server].
func (c Client) EndCall(end CallEnd) error { return c.Call("/calls/end", end, &struct{}{}) }

// Call makes any call of the protocol.
func (c Client) Call(path string, message, answer any) error {
	res, err := direct.Post(string(c)+path, "application/json", bytes.NewReader(jsonval.Compact(message)))
	if err != nil {
		return fmt.Errorf("retake: the run in %s does not answer: %w", Variable, errors.Unwrap(err))
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		return err
	}
	if res.StatusCode == http.StatusOK {
		return jsonval.Decode(body, answer)
	}
	failure := Failure{Error: "retake: " + res.Status}
	_ = jsonval.Decode(body, &failure) // the status is there to fall back on
	return errors.New(failure.Error)
}

type (
	contextKey struct{}
	position   struct {
		server Server
		within string
	}
)

// With returns a context that is inside the scope or call with that id.
func With(ctx context.Context, server Server, id string) context.Context {
	return context.WithValue(ctx, contextKey{}, position{server, id})
}

// From returns the server that a context's calls go to, and the id of the scope or call that
// it is inside. The server is nil outside retake.
func From(ctx context.Context) (server Server, within string) {
	if p, ok := ctx.Value(contextKey{}).(position); ok {
		return p.server, p.within
	}
	if address := os.Getenv(Variable); address != "" {
		return Client(address), ""
	}
	return nil, ""
}

// Tag returns a request with the [Header] for the scope or call that its context is inside, if any.
func Tag(req *http.Request) *http.Request {
	_, within := From(req.Context())
	if within == "" {
		return req
	}
	req = req.Clone(req.Context())
	if req.Header == nil {
		req.Header = http.Header{}
	}
	req.Header.Set(Header, within)
	return req
}
