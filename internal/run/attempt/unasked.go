package attempt

import (
	"path"
	"slices"

	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/run/stepdir"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// An attempt that replays its cassettes may leave some of them unasked for. Those of a once
// command that was served are still wanted. Any other write among them means that the code has
// stopped doing something.

// keepSkipped has the take, if there is one, hold the requests of the once commands that were
// served and so did not run.
func (x execution) keepSkipped(calls []session.Call) {
	isServed := func(e stepdir.Effect) bool { return len(e.Requests) > 0 }
	if x.take == nil || !slices.ContainsFunc(x.work.Once.Asked, isServed) {
		return
	}
	skipped, _ := x.unasked(calls)
	for _, entry := range skipped {
		switch {
		case path.Dir(entry.File) != x.work.recorded(x.id).Scope(): // the calls inside the command go, with their cassettes
		case x.staysInPlace(x.work):
			x.session.Take().Keep(x.id.Scope(), entry)
		default:
			_ = x.session.Take().Add(exchange.Scope{Name: x.id.Scope()}, entry.Exchange) // the take reports its errors when it ends
		}
	}
}

// checkWrites fails a replay that has not made one of its recorded writes.
func (x execution) checkWrites(calls []session.Call) *ledger.Error {
	if x.how != fromCassettes || x.mode.AllowStale {
		return nil
	}
	_, dropped := x.unasked(calls)
	for _, entry := range dropped {
		if x.isWrite(entry.Exchange) {
			return ledger.Errorf(ledger.FixtureStale, "%s: a recorded write was not made: step %q no longer sends %s (%s)",
				ledger.FixtureStale, x.work.Step, session.CallName(entry.Request), x.session.From().Path(entry.File))
		}
	}
	return nil
}

// unasked returns the attempt's recordings that none of the calls was served, other than those
// inside a replayed tool. They are skipped if a once command made them, and otherwise dropped.
func (x execution) unasked(calls []session.Call) (skipped, dropped []store.Entry) {
	served := map[session.Call]bool{}
	for _, c := range calls {
		served[session.Call{File: c.File, Index: c.Index}] = true
	}
	ofCommands := map[string]int{} // how often those made each request
	for _, e := range x.work.Once.Asked {
		for _, name := range e.Requests {
			ofCommands[name]++
		}
	}
	from := x.session.From()
	for _, scope := range withSteps(from, x.work.recorded(x.id)) {
		if x.work.Inside.replayedTools.covers(from.ScopeDir(scope)) {
			continue
		}
		entries, _ := from.Entries(scope) // a damaged one is reported when it is asked for
		for _, entry := range entries {
			if served[session.Call{File: entry.File, Index: entry.Index}] {
				continue
			}
			if name := session.CallName(entry.Request); ofCommands[name] > 0 {
				ofCommands[name]--
				skipped = append(skipped, entry)
			} else {
				dropped = append(dropped, entry)
			}
		}
	}
	return skipped, dropped
}

// isWrite reports whether an exchange may have changed something at a service. A call to
// a model does not.
func (x execution) isWrite(e exchange.Exchange) bool {
	return !session.IsRead(e.Request.Method) && e.Response.Succeeded() && !x.session.AskedAModel(e)
}
