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
			if f, err := r.from.Read(r.peekID(w.Step)); err == nil && f.Error != nil {
				r.nextID(w.Step)
			}
		}
		return failureFor(session.Fault(kind), w.Reach)
	}
	return nil
}

// failureFor returns the failure that work would meet if a fault of that kind were real.
func failureFor(fault session.Fault, reach Reach) *ledger.Error {
	failure := ledger.Errorf(ledger.NetworkError, "injected fault: %s", fault)
	badStatus := ledger.HTTPError
	if reach == ToModel || reach == ToMock {
		badStatus = ledger.ModelError
	}
	switch fault {
	case session.RateLimit:
		failure.Code, failure.Status = badStatus, http.StatusTooManyRequests
	case session.ServerError:
		failure.Code, failure.Status = badStatus, http.StatusInternalServerError
	case session.Timeout:
		failure.Code = ledger.Timeout
	case session.Malformed:
		failure.Code = ledger.SchemaMismatch
	}
	return failure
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
