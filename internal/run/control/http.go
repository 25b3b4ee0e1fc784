package control

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/run/session"
)

// ServeHTTP answers a call of the protocol.
func (c *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	answer, err := c.answer(w, r)
	status := http.StatusOK
	if err != nil {
		status = http.StatusBadRequest
		answer = jsonval.Compact(protocol.Failure{Error: c.session.Scrubber().Text("retake: " + err.Error())})
	}
	answer = append(answer, '\n')
	w.Header().Set("Content-Length", strconv.Itoa(len(answer))) // so that a client need not read chunks
	w.WriteHeader(status)
	_, _ = w.Write(answer) // a program that has gone needs no answer
}

func (c *Server) answer(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.Method != http.MethodPost {
		return nil, errors.New("each call of the protocol is a POST")
	}
	// A result that is only a little too large is read, so that the error can name its tool.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 2*c.session.Policy().MaxBody()+1<<20))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, c.whole.Unrecordable("a step or a tool", c.session.Policy().TooLarge("its call").Error())
	} else if err != nil {
		return nil, err
	}
	switch r.URL.Path {
	case "/session":
		return jsonval.Compact(c.describe()), nil
	case "/environment":
		return handle(body, func(env protocol.Environment) (struct{}, error) {
			c.session.Scrubber().LearnLoaded(environ.Env(env.Variables).List())
			return struct{}{}, nil
		})
	case "/workers/start":
		return jsonval.Compact(c.StartWorker()), nil
	case "/scopes/start":
		return handle(body, c.StartScope)
	case "/scopes/pin":
		return handle(body, func(scope protocol.Scope) (struct{}, error) { return struct{}{}, c.PinScope(scope) })
	case "/scopes/check":
		return handle(body, c.CheckScope)
	case "/scopes/end":
		return handle(body, c.EndScope)
	case "/calls/start":
		return handle(body, c.StartCall)
	case "/calls/end":
		return handle(body, func(end protocol.CallEnd) (struct{}, error) { return struct{}{}, c.EndCall(end) })
	case "/calls/miss":
		return handle(body, c.MissCall)
	case "/connect":
		return handle(body, c.Connect)
	}
	return nil, fmt.Errorf("the protocol has no call %s; the package may be newer than this retake", r.URL.Path)
}

func handle[In, Out any](body []byte, f func(In) (Out, error)) ([]byte, error) {
	var in In
	if err := jsonval.Decode(body, &in); err != nil {
		return nil, fmt.Errorf("the call's JSON: %w", err)
	}
	out, err := f(in)
	if err != nil {
		return nil, err
	}
	return jsonval.Compact(out), nil
}

func (c *Server) describe() protocol.Session {
	mode := protocol.Replay
	switch {
	case c.whole.Source == session.Live || c.whole.Repeat != nil:
		mode = protocol.Record
	case c.whole.Source == session.ReplayOrLive:
		mode = protocol.Missing
	}
	return protocol.Session{Version: protocol.Version, Mode: mode, Root: c.session.Root(), AskBeforeConnecting: !c.session.IsWatched()}
}
