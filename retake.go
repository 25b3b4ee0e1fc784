// Package retake marks the steps and tools of an agent that is written in Go.
//
// Under the retake command, or in a test with a context from
// [github.com/retake/retake/replay/replaytest.Context], each call is recorded as a
// fixture named <name>.<n>.json. Anywhere else, the functions are only called.
package retake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"

	"github.com/retake/retake/internal/run/protocol"
)

// A Func is the work of a step or a tool. Its input and output are stored as encoding/json would.
type Func[In, Out any] = func(ctx context.Context, in In) (Out, error)

// Step returns f as a step: it always runs, and the HTTP requests that it makes with its
// context are filed under it. See [Transport].
func Step[In, Out any](name string, f Func[In, Out]) Func[In, Out] {
	return func(ctx context.Context, in In) (Out, error) {
		return call(ctx, protocol.Step, name, f, in, nil)
	}
}

// Tool returns f as a tool, for work such as a query, a shell command or an email. It runs
// while recording and never in replay, where its input finds its recorded output or error.
//
// A replayed error has the recorded message. It also wraps those of sentinels that the
// recorded one did, such as sql.ErrNoRows, so that [errors.Is] gives the same answers.
func Tool[In, Out any](name string, f Func[In, Out], sentinels ...error) Func[In, Out] {
	return func(ctx context.Context, in In) (Out, error) {
		return call(ctx, protocol.Tool, name, f, in, sentinels)
	}
}

// Transport returns base, with each request tied to the step or tool whose context it has.
// Nil means [http.DefaultTransport]. The clients of package replaytest need none.
func Transport(base http.RoundTripper) http.RoundTripper { return tagger{base} }

type tagger struct{ base http.RoundTripper }

func (t tagger) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.base == nil {
		t.base = http.DefaultTransport
	}
	return t.base.RoundTrip(protocol.Tag(req))
}

// A FaultError is what a step or a tool returns, without running, under --fault.
type FaultError struct {
	// Kind is the flag's, such as "429" or "timeout".
	Kind string
}

func (e *FaultError) Error() string { return "retake: injected fault: " + e.Kind }

// call asks retake what to do about a call of f, does that, and reports how it ended.
func call[In, Out any](ctx context.Context, kind protocol.Kind, name string, f Func[In, Out], in In, sentinels []error) (out Out, err error) {
	server, within := protocol.From(ctx)
	if server == nil {
		return f(ctx, in)
	}
	args, err := inputJSON(in)
	if err != nil && kind == protocol.Tool {
		return out, fmt.Errorf("retake: the input of the tool %s: %w", name, err)
	}
	decision, err := server.StartCall(protocol.CallStart{Place: protocol.Place{Within: within, PID: os.Getpid()}, Kind: kind, Name: name, Args: args})
	if err != nil {
		return out, err
	}
	switch decision.Action {
	case protocol.Return:
		err := decode(name, decision.Output, &out)
		return out, err
	case protocol.Raise:
		return replayError[Out](name, decision.Error, sentinels)
	case protocol.Fault:
		return out, &FaultError{decision.Fault}
	case protocol.Miss:
		return out, errors.New(decision.Error.Message)
	}

	out, err = f(protocol.With(ctx, server, decision.ID), in)
	end := ending(decision.ID, out, err, sentinels)
	if kind == protocol.Tool && end.Output != nil {
		// The program gets what replay will give it, such as a float64 for an int in an any.
		var stored Out
		if decodeErr := json.Unmarshal(end.Output, &stored); decodeErr != nil {
			end = protocol.CallEnd{ID: end.ID, Unstorable: decodeErr.Error()}
		} else {
			out = stored
		}
	}
	if endErr := server.EndCall(end); endErr != nil {
		return out, errors.Join(err, endErr)
	}
	return out, err
}

// ending describes what a function has returned.
func ending[Out any](id string, out Out, err error, sentinels []error) protocol.CallEnd {
	end := protocol.CallEnd{ID: id}
	output, outputErr := wholeJSON(out)
	switch {
	case outputErr != nil:
		end.Unstorable = outputErr.Error()
	case err != nil:
		end.Error = recordError(err, output, sentinels)
	default:
		end.Output = output
	}
	return end
}

// decode reads an output that retake gives in place of running a function.
func decode[Out any](name string, output []byte, out *Out) error {
	if err := json.Unmarshal(output, out); err != nil {
		return fmt.Errorf("retake: the output given for %s is no %v: %w; record it again", name, reflect.TypeFor[Out](), err)
	}
	return nil
}
