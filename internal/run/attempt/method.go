package attempt

import (
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/ledger"
)

// Reach says what lies beyond a piece of work.
type Reach int

// The kinds of reach.
const (
	ToNothing  Reach = iota // it is only logic or waiting
	ToModel                 // a model, which a fake or a fixture can stand in for
	ToMock                  // a model that is never called: it is faked, unless it has a fixture
	ToPlatform              // a service, which a fake or a fixture can stand in for
	ToCode                  // a program, which always runs, and whose HTTP has cassettes
)

// A Method is the way that a step's work gets done.
type Method int

const (
	offline       Method = iota // for real, with no network
	faked                       // not at all: a value is made up
	replayed                    // not at all: its fixtures are read
	fromCassettes               // for real, against its cassettes
	toppedUp                    // for real, against its cassettes and then the network
	live                        // for real
	repeated                    // for real, sending only what is safe to send again
	withheld                    // not at all: it fails, since it is not safe to do again
)

// IsLive reports whether the work may reach the network.
func (m Method) IsLive() bool { return m == live || m == toppedUp || m == repeated }

// answeredBy returns where the requests of work that is done this way get their replies.
func (m Method) answeredBy() session.Source {
	switch m {
	case fromCassettes:
		return session.Replay
	case toppedUp, repeated:
		return session.ReplayOrLive
	case live:
		return session.Live
	default:
		return session.Offline
	}
}

// Source returns what a ledger says of work that was done this way.
func (m Method) Source(w *Work) ledger.Source {
	switch {
	case w.Reach == ToNothing:
		return ""
	case m == faked:
		return ledger.Fake
	case m == replayed || m == fromCassettes && w.Reach != ToCode:
		return ledger.Fixture
	}
	return ledger.Live
}

// Choose picks the method for all of a step's attempts, from the run's mode and what
// is recorded.
func (r *Runner) Choose(w *Work) Method {
	switch {
	case w.Reach == ToNothing:
		return offline
	case w.Reach == ToMock && r.hasFixture(w) && (r.take == nil || r.isRecorded(w)):
		return replayed
	case w.Reach == ToMock:
		return faked
	case r.mode.LiveAgents, r.mode.LivePlatform && w.Reach != ToModel:
		return r.chooseLive(w)
	case r.from == nil && w.Reach == ToCode:
		return offline
	case r.from == nil:
		return faked
	case w.Reach == ToCode || stepid.Listed(r.mode.Rerun, w.Step):
		return fromCassettes
	}
	return replayed
}

// chooseLive is [Runner.Choose] for work that the run may call. A run that both replays and
// records calls only what its recordings lack.
func (r *Runner) chooseLive(w *Work) Method {
	switch {
	case r.from == nil || r.take == nil || stepid.Listed(r.mode.Redo, w.Step):
		return live
	case w.Repeat != nil:
		return r.chooseRepeat(w)
	case w.Reach == ToCode:
		r.findCassettes(w)
		return toppedUp
	case r.findFixtures(w):
		return replayed
	}
	return live
}

// isRecorded reports whether the fixtures hold fresh attempts of the step, up to one
// that ends in something other than a passing failure.
func (r *Runner) isRecorded(w *Work) bool {
	id := r.peekID(w.Step)
	for n := 1; ; n, id.Attempt = n+1, id.Attempt+1 {
		f, err := r.read(id, w)
		switch {
		case err != nil || f.Fake || !r.mode.AllowStale && r.isStale(f, w):
			return false
		case f.Error == nil:
			return true
		case w.IsLast(n, f.Error):
			return w.Repeat != nil || !r.isWorthAskingAgain(w, f.Error)
		}
	}
}
