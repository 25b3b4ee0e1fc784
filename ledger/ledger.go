// Package ledger is the record of one workflow run: what each step did, the
// timeline, and the state from which a later run can resume.
package ledger

import (
	"maps"
	"slices"
	"time"
)

// Version is the version of the ledger format.
const Version = 1

// A Ledger describes one run. It holds no secrets.
type Ledger struct {
	Version    int    `json:"version"`
	RunID      string `json:"runId"`
	WorkflowID string `json:"workflowId"`
	// GraphHash changes with the workflow's tasks, and not with its comments or layout.
	GraphHash string         `json:"graphHash"`
	Status    Status         `json:"status"`
	Input     map[string]any `json:"input"`
	// Graph lists the workflow's tasks, each after those it needs.
	Graph []Task `json:"graph"`
	// Steps is keyed by id: "draft", an item "review[0]", a loop's turn "body#1",
	// or a child workflow's step "parent.child".
	Steps map[string]*Step `json:"steps"`
	State State            `json:"state"`
	// Effects holds what each `retake step once` printed, by step and key. An item
	// is named there by a digest of its value, since its index may change.
	Effects map[string]map[string]string `json:"effects"`
	Events  []Event                      `json:"events"`
	// Output holds the workflow's outputs, if the run completed.
	Output map[string]any `json:"output"`
	Error  *Error         `json:"error,omitempty"`
	// Recording is the fixtures folder that the run replayed or recorded, if any.
	Recording string `json:"recording,omitempty"`
	// Takes holds the ids of the runs that recorded into that folder: those that this
	// one resumed, and then its own. A resumed run continues their take.
	Takes []string `json:"takes,omitempty"`
	// Ahead holds the work of for_each items that were discarded because an earlier
	// item failed. It is no part of the outcome, and differs from run to run; it is
	// kept so that resuming repeats none of it.
	Ahead *Ahead `json:"ahead,omitempty"`
}

// Ahead holds the steps and effects of discarded items.
type Ahead struct {
	Steps   map[string]*Step             `json:"steps"`
	Effects map[string]map[string]string `json:"effects"`
}

// AllSteps returns the steps together with those in [Ledger.Ahead].
func (l *Ledger) AllSteps() map[string]*Step {
	if l.Ahead == nil {
		return l.Steps
	}
	all := map[string]*Step{}
	maps.Copy(all, l.Ahead.Steps)
	maps.Copy(all, l.Steps)
	return all
}

// Merge adds a later report of the same run, which holds the steps and effects that
// have changed, and all of the state.
func (l *Ledger) Merge(update *Ledger) {
	if l.Steps == nil {
		l.Steps = map[string]*Step{}
	}
	if l.Effects == nil {
		l.Effects = map[string]map[string]string{}
	}
	maps.Copy(l.Steps, update.Steps)
	maps.Copy(l.Effects, update.Effects)
	l.State = update.State
	if update.Input != nil {
		l.Input = update.Input
	}
}

// A Task is one node of a workflow's graph.
type Task struct {
	ID    string   `json:"id"`
	Verb  string   `json:"verb"`
	Needs []string `json:"needs,omitempty"`
}

// Upto returns the ids of one task of a graph and of all that it needs. With no id
// it returns them all.
func Upto(graph []Task, id string) map[string]bool {
	wanted := map[string]bool{}
	for _, task := range slices.Backward(graph) {
		if id == "" || task.ID == id || wanted[task.ID] {
			wanted[task.ID] = true
			for _, need := range task.Needs {
				wanted[need] = true
			}
		}
	}
	return wanted
}

// A Status is how a run or a step ended.
type Status string

// The statuses. A run is never skipped.
const (
	Completed Status = "completed"
	Failed    Status = "failed"
	Skipped   Status = "skipped"
	Cancelled Status = "cancelled"
)

// A Source says where a step's result came from.
type Source string

// The sources. A step that is only logic or waiting has none.
const (
	Live     Source = "live"     // a real call, or a command that ran
	Fake     Source = "fake"     // made up from the schema
	Fixture  Source = "fixture"  // replayed
	Supplied Source = "supplied" // given by the user
)

// A Reason says why a step was skipped.
type Reason string

// The reasons. Only after Upstream are the step's dependants skipped too.
const (
	When     Reason = "when"     // its condition was false
	OnError  Reason = "on_error" // it failed, and its policy was to skip
	Parked   Reason = "parked"   // it was parked, and the user chose to skip
	Upstream Reason = "upstream" // something that it needs failed
)

// A Step is what one task, item or turn did.
type Step struct {
	Status Status `json:"status"`
	// Attempt counts the attempts made.
	Attempt int    `json:"attempt"`
	Output  any    `json:"output"`
	Error   *Error `json:"error"`

	Source Source `json:"source,omitempty"`
	Reason Reason `json:"reason,omitempty"`
	// Seeded says that the result was taken from an earlier run.
	Seeded bool `json:"seeded,omitzero"`
	// Input is the resolved input of the last attempt of a step that has fixtures.
	Input map[string]any `json:"input,omitempty"`
	// Attempts lists the attempts of a step that calls out or was retried.
	Attempts []Attempt `json:"attempts,omitempty"`
	// Ended is the virtual time at which the step ended.
	Ended time.Time `json:"ended,omitzero"`
	// Hash changes with the step's definition and the vars that it reads.
	Hash string `json:"hash,omitempty"`
	// Reads holds a digest of each variable that the step read, as "env.NAME" or
	// "$NAME", and of each script that it ran, by its path from the workflow.
	Reads map[string]string `json:"reads,omitempty"`
	// Rehearsed says that the result rests on an answer given offline, and Replayed
	// that recordings answered all that a code step asked. A live run reuses neither.
	Rehearsed bool `json:"rehearsed,omitzero"`
	Replayed  bool `json:"replayed,omitzero"`
	// InDoubt says that a run was killed or interrupted during the step, which may have had its effect.
	// StepDir is then the temporary folder in which its program kept its effects.
	InDoubt bool   `json:"inDoubt,omitzero"`
	StepDir string `json:"stepDir,omitempty"`
}

// Value returns the step as an expression sees it under tasks.ID.
func (s *Step) Value() map[string]any {
	v := map[string]any{"status": string(s.Status), "output": s.Output, "error": nil}
	if s.Error != nil {
		v["error"] = map[string]any{"code": string(s.Error.Code), "message": s.Error.Message}
	}
	return v
}

// An Attempt is one try at a step.
type Attempt struct {
	// Ms is how long a live or replayed call took.
	Ms    int64  `json:"ms"`
	Error *Error `json:"error,omitempty"`
}

// State is what a run carries besides its steps' outputs.
type State struct {
	// Start and Now are the virtual clock at the run's start and end.
	Start time.Time `json:"start"`
	Now   time.Time `json:"now"`
	// Suspended holds what each suspended step saved.
	Suspended map[string]any `json:"suspended,omitempty"`
	// Env holds a digest of each value that was kept out of the ledger, by which a
	// later run knows that it has been given the same.
	Env map[string]string `json:"env,omitempty"`
	// Offline says that the run could call nothing. Older ledgers do not say.
	Offline *bool `json:"offline,omitempty"`
}

// An Event is one line of the timeline.
type Event struct {
	At time.Time `json:"at"`
	// Step is empty for an event of the run itself.
	Step string `json:"stepId,omitempty"`
	// Type is a [Status], or a word such as "started", "log" or "retry".
	Type    string `json:"type"`
	Message string `json:"message,omitempty"`
}
