// Package engine drives a workflow graph.
//
// [Load] reads and checks a NAME.retake.yaml file, and [Workflow.Run] runs it.
// By default a run is offline: models and platforms are faked, code steps run for
// real, and time is virtual. [Options] make it live, record it as fixtures, or
// replay those. The result is a [ledger.Ledger].
package engine

import (
	"context"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/ledger"
)

// Limits on a run. Past one, the step fails with [ledger.LimitExceeded].
const (
	// MaxItems is the longest list that a for_each takes.
	MaxItems = 100_000
	// MaxDepth is how deep child workflows may nest.
	MaxDepth = 16
	// MaxOutput is the most bytes that one step may give as its output.
	MaxOutput = 16 << 20
)

// Options configure a run. The zero value runs offline, with no input.
//
// Steps are named by id: "draft", an item "review[2]", a loop's turn "body#1", or
// a child workflow's step "parent.child". An item or a turn falls back to its
// task's id. Values are anything that has a JSON form.
type Options struct {
	// Input sets the workflow's vars.
	Input map[string]any

	// LiveAgents calls real models and platforms. LivePlatform calls only the
	// platforms: http and invoke steps, and the HTTP of code steps.
	LiveAgents, LivePlatform bool
	// Record is the folder that a live run is saved in.
	Record string
	// Fixtures is the folder to replay. In a live run that also records, only what
	// is missing or stale there is called, and Record gets a complete take.
	Fixtures string
	// Redo names steps that such a run, or a resumed one, calls even so.
	Redo []string
	// Repeat has such a run call its models again, and repeat no other effect.
	Repeat *Repeat
	// Fork has a run that repeats keep the first of its models' replies.
	Fork *Fork
	// Rerun names steps that replay their cassettes instead of their fixtures, so
	// that parsing and tools run for real.
	Rerun []string
	// AllowStale replays a fixture whose input has changed.
	AllowStale bool
	// Faults makes attempts fail. A key is "step.attempt", and a value one of 429,
	// 500, timeout, reset, cut and malformed.
	Faults map[string]string
	// Expects reports whether the run is meant to end in a failure. Its recording is then
	// published like that of a run that completes. Nil expects none.
	Expects func(*ledger.Error) bool
	// Until names a task. Only it and what it needs are run, and there are no outputs.
	Until string

	// StepOutputs completes steps without running them.
	StepOutputs map[string]any
	// Approve answers approvals, each with a payload that may be nil.
	Approve map[string]any
	// Deny answers approvals, each with a reason that may be empty.
	Deny map[string]string
	// Signals holds the payload of each signal, by its name.
	Signals map[string]any
	// Resume holds the data for code steps that suspend.
	Resume map[string]any
	// Expire names approvals and signals that are left to time out.
	Expire []string
	// Park names steps that stop as if the platform had lost track of them.
	Park []string
	// Ask answers what the fields above do not. Calls to it never overlap.
	Ask func(context.Context, Question) (Answer, error)

	// Now is where the virtual clock starts. Zero means the start that Fixtures or
	// FromRun remembers, or else the real time.
	Now time.Time
	// FastRetries drops the real waits between live attempts.
	FastRetries bool
	// FromRun is an earlier run, whose finished steps and effects are not repeated.
	FromRun *ledger.Ledger

	// Environ is the environment, as NAME=value. Nil means the process's. The
	// workflow's .env files fill in what it lacks.
	Environ []string
	// Env overlays it with values that are kept out of the ledger.
	Env map[string]string
	// Routes holds VAR=URL pairs. Code steps find a local address in VAR that stands
	// for URL, so that clients which skip proxies are recorded too.
	Routes []string
	// On Linux, connections of code steps that skip the proxy are recorded, replayed or
	// refused too. Capture adds local HOST:PORT addresses to those, and NoGuard turns it off.
	Capture []string
	NoGuard bool
	// Workspace is the folder in which steps of the job tier run, and JobWall the
	// virtual time that each of them takes.
	Workspace string
	JobWall   time.Duration
	// Artefacts is the folder behind `retake step artefact`.
	Artefacts string
	// Funcs holds the functions of func steps, by step. One may also stand in for the
	// command of an exec step.
	Funcs map[string]Func

	// Transport makes the live calls. Nil means the network.
	Transport http.RoundTripper
	// OnEvent is told of each event. In a live run that is as it happens, and
	// otherwise in the order of the graph. Calls to it never overlap.
	OnEvent func(ledger.Event)
	// OnProgress is given the ledger as it grows: first all of it, and then updates for
	// [ledger.Ledger.Merge]. A live step has no effect until a call that marks it as in
	// doubt has returned, so a saved copy can resume a killed run. Calls never overlap.
	OnProgress func(update *ledger.Ledger)
	// Log gets warnings, and each request at the debug level.
	Log zerolog.Logger
}

// A Func is a code step written in Go. What it returns is the step's output. With its
// context, the steps and tools of package retake are recorded and replayed.
type Func func(ctx context.Context, step Step) (any, error)

// A Step is what a [Func] knows of its attempt.
type Step struct {
	RunID, ID string
	Attempt   int
	// Now is the step's virtual time.
	Now time.Time
	// Input is the value of the task's input or, for exec, its stdin.
	Input any
	// Client's calls are recorded, replayed or refused, like those of a command.
	Client *http.Client
}

// A Question is something that a run cannot go on without.
type Question struct {
	Kind QuestionKind
	Step string
	// Message is an approval's message, a signal's name, or what a suspended step saved.
	Message string
	// Check reports what is wrong with a value for the answer, if anything.
	Check func(any) error
	// Fake makes up a value that Check accepts.
	Fake func() (any, error)
}

// A QuestionKind says what a [Question] is about.
type QuestionKind string

// The kinds of question.
const (
	ApprovalQuestion QuestionKind = "approval" // answered with Approve or Deny
	SignalQuestion   QuestionKind = "signal"   // answered with a value
	ResumeQuestion   QuestionKind = "resume"   // answered with a value
	ParkQuestion     QuestionKind = "park"     // answered with Retry, Skip, Fail, or Complete and a value
)

// An Answer answers a [Question]. An error in its place leaves it unanswered.
type Answer struct {
	Choice Choice
	// Value is a payload or an output. For Deny it is the reason.
	Value any
}

// A Choice is the decision in an [Answer].
type Choice string

// The choices.
const (
	Approve  Choice = "approve"
	Deny     Choice = "deny"
	Retry    Choice = "retry"
	Skip     Choice = "skip"
	Complete Choice = "complete"
	Fail     Choice = "fail"
)

// A Result is what a run did. It holds no secrets.
type Result struct {
	*ledger.Ledger
	// Outputs is the ledger's Output, with the values of [Options.Env] left in.
	Outputs map[string]any
	// Recorded says what became of the take, if the run recorded one.
	Recorded Recorded
}

// Recorded says what a run did to its [Options.Record] folder.
type Recorded struct {
	cassettes.Summary
	// Worse lists the steps that failed or were faked where the folder holds a success. With any,
	// the take is kept aside even though the run may have completed.
	Worse []string
}

// ParseTime reads a time as workflows and scenarios write one, for [Options.Now]:
// in the ways of ISO 8601, and in UTC if it has no zone.
func ParseTime(text string) (time.Time, error) { return spec.ParseTime(text) }
