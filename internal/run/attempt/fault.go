package attempt

import (
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/ledger"
)

// injectFault fails the attempt if the mode says so.
func (r *Runner) injectFault(w *Work, how Method, number int) *ledger.Error {
	for _, name := range stepid.Aliases(w.Step) {
		target := name + "." + strconv.Itoa(number)
		kind, ok := r.mode.Faults[target]
		if !ok {
			continue
		}
		r.faulted.add(target)
		// The fault takes the place of a recorded failure, and delays a recorded success.
		if how == replayed {
			if f, err := r.from.Read(r.nextID(w.Step, 0)); err == nil && f.Error != nil {
				r.nextID(w.Step, 1)
			}
		}
		failure := ledger.Errorf(ledger.NetworkError, "injected fault: %s", kind)
		switch session.Fault(kind) {
		case session.RateLimit, session.ServerError:
			failure.Code, failure.Status = ledger.HTTPError, http.StatusInternalServerError
			if session.Fault(kind) == session.RateLimit {
				failure.Status = http.StatusTooManyRequests
			}
			if w.Reach == ToModel || w.Reach == ToMock {
				failure.Code = ledger.ModelError
			}
		case session.Timeout:
			failure.Code = ledger.Timeout
		case session.Malformed:
			failure.Code = ledger.SchemaMismatch
		}
		return failure
	}
	return nil
}

// UnreachedFault returns the error for a fault that had no effect, since the run
// would otherwise seem to have survived it.
func (r *Runner) UnreachedFault() *ledger.Error {
	for _, target := range slices.Sorted(maps.Keys(r.mode.Faults)) {
		if !r.faulted.has(target) {
			return ledger.Errorf(ledger.FaultNotReached, "--fault %s: the run never made that attempt", target)
		}
	}
	return nil
}
