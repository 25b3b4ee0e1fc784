// Package protocol holds the messages by which a program tells retake of its tests, steps and
// tools. docs/protocol.md describes them.
package protocol

import (
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// Version is that of the protocol.
	Version = 1
	// Variable names the environment variable that holds the base URL of the calls.
	Variable = "RETAKE_CONTROL"
	// Header ties an HTTP request to the scope or call that makes it, by that one's id.
	Header = "Retake-Context"
	// ToolVariable ties a process to the call of a tool that starts it, by that call's id.
	ToolVariable = "RETAKE_TOOL_CALL"
)

// A Mode says whether a run replays, records, or records only what is missing.
type Mode string

// The modes. Off is for a runner that is to leave its tests alone.
const (
	Replay  Mode = "replay"
	Record  Mode = "record"
	Missing Mode = "missing"
	Off     Mode = "off"
)

// A Session describes the run that a program has joined.
type Session struct {
	Version             int    `json:"version"`
	Mode                Mode   `json:"mode"`
	Root                string `json:"root"`
	AskBeforeConnecting bool   `json:"askBeforeConnecting"`
}

// An Environment holds variables of a process, in which it may have put keys that it has loaded.
type Environment struct {
	Variables map[string]string `json:"variables"`
}

// A Place says where in a program something happens.
type Place struct {
	// Within is the id of the innermost running call or scope, if that is known.
	Within string `json:"within,omitempty"`
	PID    int    `json:"pid,omitzero"`
}

// A ScopeStart starts a test, or set-up that several tests share.
type ScopeStart struct {
	Place
	Name string `json:"name"`
	// Shared says that it is set-up, and no test.
	Shared bool `json:"shared,omitzero"`
	// Partial says that a filtered run may ask for only some of what the scope holds.
	Partial bool `json:"partial,omitzero"`
}

// A Scope is the id of one that has started.
type Scope struct {
	ID string `json:"id"`
}

// An Outcome is how a test ended.
type Outcome string

// The outcomes.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
	// FailedAsExpected is that of a test that is marked as a known failure, and has failed.
	FailedAsExpected Outcome = "xfailed"
)

// A ScopeEnd ends a scope.
type ScopeEnd struct {
	Scope
	Outcome Outcome `json:"outcome"`
	// Partial says that more may follow, such as a fixture's teardown, and then another end.
	Partial bool `json:"partial,omitzero"`
}

// A Report holds what must fail a test.
type Report struct {
	Problems []string `json:"problems"`
}

// A Kind tells a step, which always runs, from a tool, which never runs in replay.
type Kind string

// The kinds.
const (
	Step Kind = "step"
	Tool Kind = "tool"
)

// A CallStart asks what to do about one call of a step or a tool.
type CallStart struct {
	Place
	Kind Kind           `json:"kind"`
	Name string         `json:"name"`
	Args jsontext.Value `json:"args,omitzero"`
	// Lane tells the call from equal ones that are made at once, as a request's header does.
	Lane string `json:"lane,omitempty"`
}

// An Action is what the program must do about a call.
type Action string

// The actions.
const (
	Run    Action = "run"
	Return Action = "return"
	Raise  Action = "raise"
	Fault  Action = "fault"
	Miss   Action = "miss"
)

// A Result is a function's output or else its error.
type Result struct {
	Output jsontext.Value `json:"output,omitzero"`
	Error  *Error         `json:"error,omitzero"`
}

// An Error is what a function raised, or is to raise.
type Error struct {
	Message string `json:"message"`
	// Detail is whatever the program's language needs to raise it again.
	Detail jsontext.Value `json:"detail,omitzero"`
}

// A Decision answers a [CallStart].
type Decision struct {
	ID     string `json:"id,omitempty"`
	Action Action `json:"action"`
	Result
	// Fault is the kind of an injected fault, such as "429".
	Fault string `json:"fault,omitempty"`
}

// A CallEnd says how a call that ran has ended.
type CallEnd struct {
	ID string `json:"id"`
	Result
	// Unstorable says why the result has no JSON form.
	Unstorable string `json:"unstorable,omitempty"`
}

// A CallMiss says that the program cannot use the result that it was given for a call.
type CallMiss struct {
	CallStart
	Why string `json:"why"`
}

// A Connect asks whether a connection may skip the proxy.
type Connect struct {
	Place
	Host string `json:"host"`
	Port int    `json:"port"`
}

// A Permission answers a [Connect].
type Permission struct {
	Allowed bool   `json:"allowed"`
	Error   string `json:"error,omitempty"`
}

// A Failure is the answer to a call that could not be made.
type Failure struct {
	Error string `json:"error"`
}
