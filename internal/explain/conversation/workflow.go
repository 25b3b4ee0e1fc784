package conversation

import (
	"cmp"
	"errors"
	"slices"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// readFixtures reads the attempts that have a fixture, and those that have only traffic.
func (r *Recording) readFixtures(folder *fixtures.Folder, saved, traffic []fixtures.ID) error {
	r.Kind = Fixtures
	ids := slices.Concat(saved, traffic)
	slices.SortFunc(ids, fixtures.ID.Compare)
	var step *Step
	for _, id := range slices.Compact(ids) {
		attempt, err := r.readAttempt(folder, id)
		if err != nil {
			return err
		}
		if step == nil || step.ID != id.Step {
			step = &Step{ID: id.Step}
			r.Steps = append(r.Steps, step)
		}
		step.Attempts = append(step.Attempts, attempt)
		step.Status = cmp.Or(attempt.status(), step.Status)
	}
	return nil
}

// readAttempt reads as much as the folder holds of an attempt.
func (r *Recording) readAttempt(folder *fixtures.Folder, id fixtures.ID) (*Attempt, error) {
	code := &Step{Attempts: []*Attempt{{}}} // which may mark steps and tools of its own
	if err := r.readScope(code, id.Scope()); err != nil {
		return nil, err
	}
	exchanges := code.Exchanges()
	fixture, err := folder.Read(id)
	if e, ok := errors.AsType[*ledger.Error](err); ok && e.Code == ledger.FixtureMissing {
		return &Attempt{Number: id.Attempt, Exchanges: exchanges, Calls: code.Calls}, nil
	} else if err != nil {
		return nil, err
	}
	attempt := newAttempt(id.Attempt, fixture)
	attempt.Exchanges, attempt.Calls = exchanges, code.Calls
	return attempt, nil
}

func newAttempt(number int, fixture *fixtures.Fixture) *Attempt {
	return &Attempt{Number: number, Input: fixture.Input, Output: fixture.Output, Error: fixture.Error, Ms: fixture.Ms, settled: true, facts: fixture.Facts}
}

// status is empty if only the attempt's traffic is known.
func (a *Attempt) status() ledger.Status {
	switch {
	case a.Error != nil:
		return ledger.Failed
	case a.settled:
		return ledger.Completed
	}
	return ""
}

// readLedger reads a run, with the traffic in the fixtures folder dir, if any.
func (r *Recording) readLedger(l *ledger.Ledger, dir string) (err error) {
	r.Kind, r.Workflow, r.Status, r.Error, r.Graph = Ledger, l.WorkflowID, l.Status, l.Error, l.Graph
	var folder *fixtures.Folder
	if dir != "" {
		if folder, err = r.openFixtures(dir); err != nil {
			return err
		}
	}
	for id, done := range l.Steps {
		step := &Step{ID: id, Status: done.Status, Note: cmp.Or(string(done.Reason), string(done.Source))}
		if step.Attempts, err = r.ledgerAttempts(id, done, folder); err != nil {
			return err
		}
		r.Steps = append(r.Steps, step)
	}
	return nil
}

// ledgerAttempts takes each outcome from the ledger, since the folder may have
// been recorded again, or a fault injected. The folder adds what a ledger lacks.
func (r *Recording) ledgerAttempts(id string, done *ledger.Step, folder *fixtures.Folder) ([]*Attempt, error) {
	tries := done.Attempts
	if len(tries) == 0 && (done.Status != ledger.Skipped || done.Error != nil) {
		tries = []ledger.Attempt{{Error: done.Error}}
	}
	attempts := make([]*Attempt, len(tries))
	for i, try := range tries {
		a := &Attempt{Number: i + 1}
		if folder != nil && (done.Source == ledger.Live || done.Source == ledger.Fixture) {
			var err error
			if a, err = r.readAttempt(folder, fixtures.ID{Step: id, Attempt: i + 1}); err != nil {
				return nil, err
			}
		}
		last := i == len(tries)-1
		if try.Error == nil && last && done.Status == ledger.Failed {
			try.Error = done.Error
		}
		if a.settled && !a.endedAs(try.Error, done.Output) {
			a = &Attempt{Number: i + 1} // the folder holds an answer that this attempt never got
		}
		if try.Error == nil && last {
			a.Output = done.Output
		}
		if done.Input != nil && (last || a.Input == nil) {
			a.Input = done.Input
		}
		a.Error, a.Ms, a.settled = try.Error, try.Ms, true
		attempts[i] = a
	}
	return attempts, nil
}

// endedAs reports whether the attempt has that error or, with none, that output.
func (a *Attempt) endedAs(failure *ledger.Error, output any) bool {
	if failure != nil || a.Error != nil {
		return failure != nil && a.Error != nil && failure.Message == a.Error.Message
	}
	return len(jsondiff.Compare("", a.Output, output)) == 0
}

// Key returns the id by which two recordings know the same step. Fixtures have
// only its file name.
func (s *Step) Key() string { return store.PortableName(s.ID) }
