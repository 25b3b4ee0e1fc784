package engine

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/deck"
	"github.com/retake/retake/internal/jsondiff"
	"github.com/retake/retake/internal/jsonval"
	"github.com/retake/retake/internal/plain"
	"github.com/retake/retake/internal/scrub"
	"github.com/retake/retake/ledger"
)

// A method is the way that a step's work gets done.
type method int

const (
	offline   method = iota // for real, with no network
	faked                   // not at all: a value is made up
	replayed                // not at all: its fixtures are read
	cassetted               // for real, against its cassettes
	toppedUp                // for real, against its cassettes and then the network
	live                    // for real
)

func (m method) isLive() bool { return m == live || m == toppedUp }

func (m method) source(w *work) ledger.Source {
	switch {
	case w.reach == toNothing:
		return ""
	case m == faked:
		return ledger.Fake
	case m == replayed || m == cassetted && w.reach != toCode:
		return ledger.Fixture
	}
	return ledger.Live
}

// choose picks the method for a step, from the run's mode and what is recorded.
func (s *step) choose(w *work) method {
	r := s.task.frame.run
	mayCall := r.LiveAgents || r.LivePlatform && w.reach != toModel
	switch {
	case w.reach == toNothing:
		return offline
	case w.reach == toMock:
		return faked
	case !mayCall && r.Fixtures == "" && w.reach == toCode:
		return offline
	case !mayCall && r.Fixtures == "":
		return faked
	case !mayCall && (w.reach == toCode || listed(r.Rerun, s.id)):
		return cassetted
	case !mayCall:
		return replayed
	case r.Fixtures == "" || r.Record == "" || listed(r.Redo, s.id) || r.RedoModels && w.reach == toModel:
		return live
	case w.reach == toCode:
		return toppedUp
	case s.isRecorded(w):
		return replayed
	}
	return live
}

// isRecorded reports whether the fixtures hold a whole, fresh take of the step
// that ends in something other than a passing failure.
func (s *step) isRecorded(w *work) bool {
	r := s.task.frame.run
	id := r.nextTake(s.id, 0)
	for n := 1; ; n, id.Attempt = n+1, id.Attempt+1 {
		f, err := r.studio.from.Read(id)
		switch {
		case err != nil || f.Fake || !r.AllowStale && !r.RedoModels && len(r.differences(f, w)) > 0:
			return false
		case f.Error == nil:
			return true
		case n == s.task.Attempts():
			return r.RedoModels || !fixtures.Transient(f.Error)
		}
	}
}

// differences returns how the work's input differs from a fixture's. A variable
// that is unset in this run matches whatever it was when recorded.
func (r *run) differences(f *fixtures.Fixture, w *work) []jsondiff.Change {
	return slices.DeleteFunc(r.studio.from.Differences(f, w.input), func(c jsondiff.Change) bool {
		now, _ := c.New.(string)
		return c.Kind == jsondiff.Changed && strings.HasPrefix(c.Path, "input.body") && expr.HasSymbol(now) && expr.Fits(jsonval.Text(c.Old), now)
	})
}

// replay answers the attempt from its fixture.
func (a *attempt) replay(w *work) (output any, ms int64, failure *ledger.Error) {
	r := a.task.frame.run
	from := r.studio.from
	f, err := from.Read(a.take)
	if err != nil {
		return nil, 0, expressionFailure(err)
	}
	changes := r.differences(f, w)
	if len(changes) > 0 {
		if !r.AllowStale && !r.RedoModels {
			return nil, 0, fail(ledger.FixtureStale, "%s: step %q attempt %d was recorded with another input (%s)\n%s",
				ledger.FixtureStale, a.id, a.take.Attempt, from.Path(a.take), jsondiff.Report(changes))
		}
		a.note("stale", "replayed although "+changes[0].Path+" differs")
	}
	if take := r.studio.take; take != nil && !r.studio.inPlace {
		copied := *f
		if f.IsNative() {
			copied.Input = w.input
		}
		if err = take.Begin(a.take); err == nil {
			err = take.Save(a.take, copied)
		}
		if err == nil && len(changes) == 0 { // otherwise its traffic is not that of this input
			err = take.CopyTraffic(from, a.take)
		}
		if err != nil {
			return nil, 0, notSaved(a.take, err)
		}
	}
	if f.Fake {
		a.Source = ledger.Fake
	}
	if f.Error != nil {
		return nil, f.Ms, f.Error
	}
	if output = f.Output; w.adopt != nil && !f.IsNative() {
		if output, err = w.adopt(output); err != nil {
			return nil, f.Ms, expressionFailure(err)
		}
	}
	// What was recorded did fit, though scrubbing may have changed that.
	if output = asOutput(a.task.Task, output); !strings.Contains(jsonval.Text(output), scrub.Marker) {
		failure = a.checkSchema(output)
	}
	return output, f.Ms, failure
}

// checkSecrets refuses to send what stands in for a secret in a fixture or a ledger.
func (a *attempt) checkSecrets(sent any) error {
	r := a.task.frame.run
	if a.track.Source == deck.Live && (r.Fixtures != "" || r.FromRun != nil) && bytes.Contains(jsonval.Compact(sent), []byte(scrub.Marker)) {
		return secretUnknown()
	}
	return nil
}

func secretUnknown() *ledger.Error {
	return fail(ledger.SecretUnknown, "the step needs a secret that an earlier step gave, and no recording or ledger keeps one; have that step run again, with --redo STEP if it was replayed")
}

// missed returns the failure for a request that the attempt's track refused.
func (a *attempt) missed(err error) *ledger.Error {
	if errors.Is(err, deck.ErrStandIn) {
		return secretUnknown()
	}
	if errors.Is(err, deck.ErrOffline) {
		return fail(ledger.CassetteMissing, "%v; let it through with --platform live, record it with --agents live --record DIR, or give the step an output with --step-output %s", err, plain.Command(a.id+"=JSON"))
	}
	return fail(ledger.CassetteMissing, "%v", err)
}
