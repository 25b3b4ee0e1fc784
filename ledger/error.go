package ledger

import (
	"fmt"
	"slices"
	"strings"
)

// An Error is why an attempt, a step or a run failed.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	StepID  string `json:"stepId,omitempty"`
	// Status is the HTTP status of the reply at fault, if there was one.
	Status int `json:"status,omitzero"`
}

// Error returns "CODE: message".
func (e *Error) Error() string {
	return string(e.Code) + ": " + strings.TrimPrefix(e.Message, string(e.Code)+": ")
}

// A Code names a kind of failure.
type Code string

// Failures of the work itself, which retry and on_error can absorb.
const (
	SchemaMismatch  Code = "OUTPUT_SCHEMA_INVALID"
	ModelError      Code = "MODEL_ERROR"
	ModelRefused    Code = "MODEL_REFUSED"
	ModelFiltered   Code = "MODEL_CONTENT_FILTERED"
	ModelTruncated  Code = "MODEL_TRUNCATED"
	HTTPError       Code = "HTTP_ERROR"
	NetworkError    Code = "NETWORK_ERROR"
	Timeout         Code = "TIMEOUT"
	CommandFailed   Code = "COMMAND_FAILED"
	Raised          Code = "RAISED" // a program's step or tool raised an error
	ExpressionError Code = "EXPRESSION_ERROR"
	InputInvalid    Code = "INPUT_SCHEMA_INVALID"
	LimitExceeded   Code = "LIMIT_EXCEEDED"
	ApprovalDenied  Code = "APPROVAL_DENIED"
	SignalTimeout   Code = "SIGNAL_TIMEOUT"
)

// Failures that nothing in the workflow can absorb.
const (
	NoFake           Code = "NO_OFFLINE_OUTPUT"
	EffectInDoubt    Code = "EFFECT_IN_DOUBT"
	WorkspaceMissing Code = "WORKSPACE_REQUIRED"
	// NotRepeated ends a take of a flaky run that would have had a new effect.
	NotRepeated Code = "NOT_REPEATED"
	// ParentTimeout ends the steps of a child workflow. Its parent fails with Timeout.
	ParentTimeout Code = "PARENT_TIMEOUT"
	Interrupted   Code = "CANCELLED"

	ApprovalUnanswered Code = "APPROVAL_UNANSWERED"
	SignalUnanswered   Code = "SIGNAL_UNANSWERED"
	ResumeUnanswered   Code = "RESUME_UNANSWERED"
	EnvMissing         Code = "env-template-missing"
	StepOutputInvalid  Code = "step-output-schema"
	BadOption          Code = "bad-option"
	BadInput           Code = "input-schema"
	SecretUnknown      Code = "SECRET_NOT_RECORDED"
	FaultNotReached    Code = "FAULT_NOT_REACHED"

	FixtureMissing  Code = "FIXTURE_MISSING"
	FixtureStale    Code = "FIXTURE_STALE"
	FixtureDamaged  Code = "FIXTURE_DAMAGED"
	CassetteMissing Code = "CASSETTE_MISSING"

	NotSaved Code = "RECORDING_NOT_SAVED"
)

// A Class groups codes by who must act. Of several failures in one run, that of
// the highest class is the run's.
type Class int

// The classes, lowest first.
const (
	// StepFailure is a failure of the work. Only this class can be absorbed.
	StepFailure Class = iota
	// Stopped is a step that cannot go on offline.
	Stopped
	// Usage is something that the caller must supply or correct.
	Usage
	// Recording is a fixture or cassette that must be recorded again.
	Recording
	// Interruption is the end of a run that was told to stop.
	Interruption
	// Unsaved is a recording that could not be written.
	Unsaved
)

// classes lists the codes that a workflow can meet. [Raised] is not one of them.
var classes = map[Class][]Code{
	StepFailure: {
		SchemaMismatch, ModelError, HTTPError, NetworkError, Timeout, CommandFailed, ExpressionError, InputInvalid,
		LimitExceeded, ApprovalDenied, SignalTimeout, ModelRefused, ModelFiltered, ModelTruncated,
	},
	Stopped:      {NoFake, EffectInDoubt, WorkspaceMissing, NotRepeated, ParentTimeout},
	Usage:        {ApprovalUnanswered, SignalUnanswered, ResumeUnanswered, EnvMissing, StepOutputInvalid, BadOption, BadInput, FaultNotReached, SecretUnknown},
	Recording:    {FixtureMissing, FixtureStale, FixtureDamaged, CassetteMissing},
	Interruption: {Interrupted},
	Unsaved:      {NotSaved},
}

// Codes returns the codes of the class.
func (c Class) Codes() []Code { return slices.Clone(classes[c]) }

// Class returns the class of the code. One that is not known is a [StepFailure].
func (c Code) Class() Class {
	for class, codes := range classes {
		if slices.Contains(codes, c) {
			return class
		}
	}
	return StepFailure
}

// Reworded returns a copy of e whose message is f(e.Message). It returns nil for nil.
func (e *Error) Reworded(f func(string) string) *Error {
	if e == nil {
		return nil
	}
	copied := *e
	copied.Message = f(e.Message)
	return &copied
}

// Errorf returns an error with a code and a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
