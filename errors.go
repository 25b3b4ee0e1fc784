package retake

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/retake/retake/internal/run/protocol"
)

// An errorDetail is what a fixture keeps of an error, besides its message.
type errorDetail struct {
	// Is holds the messages of the sentinel errors that it wrapped.
	Is []string `json:"is,omitempty"`
	// Output is what the function returned with it.
	Output json.RawMessage `json:"output"`
}

// withStandard returns a tool's sentinel errors, with those that any function may return.
func withStandard(sentinels []error) []error {
	return slices.Concat(sentinels, []error{context.Canceled, context.DeadlineExceeded, io.EOF, io.ErrUnexpectedEOF, fs.ErrNotExist, fs.ErrExist, fs.ErrPermission})
}

// recordError returns what a fixture keeps of an error, and of the output that came with it.
func recordError(err error, output []byte, sentinels []error) *protocol.Error {
	detail := errorDetail{Output: output}
	for _, sentinel := range withStandard(sentinels) {
		if errors.Is(err, sentinel) {
			detail.Is = append(detail.Is, sentinel.Error())
		}
	}
	text, _ := json.Marshal(detail) // it holds only text and JSON
	return &protocol.Error{Message: err.Error(), Detail: text}
}

// A replayedError stands for one that a tool returned while recording.
type replayedError struct {
	message string
	wraps   []error
}

func (e *replayedError) Error() string   { return e.message }
func (e *replayedError) Unwrap() []error { return e.wraps }

// replayError is the reverse of [recordError].
func replayError[Out any](name string, recorded *protocol.Error, sentinels []error) (out Out, _ error) {
	detail := errorDetail{Output: json.RawMessage("null")}
	if err := decode(name, recorded.Detail, &detail); err != nil {
		return out, err
	}
	if err := decode(name, detail.Output, &out); err != nil {
		return out, err
	}
	wraps := slices.DeleteFunc(withStandard(sentinels), func(sentinel error) bool { return !slices.Contains(detail.Is, sentinel.Error()) })
	if len(wraps) > 0 && wraps[0].Error() == recorded.Message {
		return out, wraps[0] // so that == holds too
	}
	return out, &replayedError{recorded.Message, wraps}
}
