package attempt

import (
	"errors"
	"slices"
	"strings"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/store"
)

// The programs that an attempt runs may mark steps and tools of their own. Their fixtures lie
// among the attempt's cassettes, and are published, copied and removed with those.

// CallsIn returns the calls that a program makes inside an attempt, given the attempt's
// transport. Programs that run in one round of its scope share them.
func (p *Program) CallsIn(attempt *session.Transport) *Calls {
	if c := p.round(attempt.Scope.Name); c != nil && c.transport.Scope == attempt.Scope {
		return c
	}
	round := attempt.For(attempt.Scope)
	round.From = attempt.From
	return p.Begin(round, true)
}

// settleInside has the take stand for all the calls that the folder has inside an attempt.
func (r *Runner) settleInside(w *Work, id fixtures.ID) {
	w.Inside.Settle(func(string) bool { return true }) // the attempt's cassettes are replaced however it ends
	if r.take != nil && r.take.replaces(id.Step) {
		w.Inside.replaceInside(exchange.Scope{Name: id.Scope()})
	}
}

// withSteps returns an attempt's scope, followed by those of the calls inside it.
func withSteps(folder *store.Folder, id fixtures.ID) []string {
	return append([]string{id.Scope()}, folder.Steps(id.Scope())...)
}

// copyTraffic adds what a folder has inside one attempt to the take, as that of id.
func (r *Runner) copyTraffic(folder *store.Folder, from, id fixtures.ID) (err error) {
	take := r.session.Take()
	for _, scope := range withSteps(folder, from) {
		to := exchange.Scope{Name: id.Scope() + strings.TrimPrefix(scope, from.Scope())}
		entries, readErr := folder.Entries(scope)
		err = errors.Join(err, readErr)
		for _, entry := range entries {
			err = errors.Join(err, take.Add(to, entry.Exchange))
		}
		for _, callID := range listCalls(folder, scope) {
			call := readCall(folder, scope, callID)
			err = errors.Join(err, call.err)
			if call.err == nil {
				take.PutFixture(fileFor(take, to.Name, callID, call.asWritten()))
			}
		}
	}
	return err
}

// endedWell reports whether a folder has requests or calls inside an attempt, and the last of
// each was a success.
func endedWell(folder *store.Folder, id fixtures.ID) bool {
	var entries []store.Entry
	for _, scope := range withSteps(folder, id) {
		readable, _ := folder.Entries(scope) // what is damaged is no success
		entries = append(entries, readable...)
	}
	var calls []*recordedCall
	for _, callID := range listCalls(folder, id.Scope()) {
		calls = append(calls, readCall(folder, id.Scope(), callID))
	}
	if len(entries) > 0 && !slices.MaxFunc(entries, func(a, b store.Entry) int { return a.At.Compare(b.At) }).Response.Succeeded() {
		return false
	}
	if len(calls) > 0 {
		last := slices.MaxFunc(calls, func(a, b *recordedCall) int { return a.Order - b.Order })
		return last.err == nil && last.Error == nil
	}
	return len(entries) > 0
}
