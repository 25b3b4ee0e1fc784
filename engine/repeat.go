package engine

import (
	"slices"

	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/internal/run/attempt"
)

// A Repeat says that a run does again what the take in its fixtures has done, for new
// replies from its models. Any other request is replayed if that take made it. A new one is
// sent if it is a GET or a HEAD, and else ends the run with [ledger.NotRepeated].
type Repeat struct {
	// Step names the only step whose model calls are repeated. If empty, all are.
	Step string
	// Tried holds the tasks that an earlier take has run. Any other runs live.
	Tried []string
	// Live holds the tools and the URL patterns that may be given new input.
	Live []string
}

// forStep returns what the Repeat, which may be nil, means for one step.
func (r *Repeat) forStep(id string) *attempt.Repeat {
	if r == nil {
		return nil
	}
	return &attempt.Repeat{
		AsksModels: r.Step == "" || stepid.Listed([]string{r.Step}, id),
		WasTried:   slices.Contains(r.Tried, stepid.Task(id)),
		Live:       r.Live,
	}
}

// A Fork has a run with a [Repeat] replay the first model calls of the take in its fixtures,
// and go live from there on. Calls count from 1, in the order that the take made them.
type Fork struct {
	// At is the number of the first call that is not replayed.
	At int
	// Reply, if set, gives that call's answer, in place of a model.
	Reply func() string
	// Model, if set, is asked in place of each live call's own. It is the provider's name for it.
	Model string
	// Admit, if set, is asked before each live model call, which is refused if it says no.
	// It may be called concurrently.
	Admit func() bool
	// First names another take. Its services' replies answer the requests that the forked
	// take never got as far as making.
	First string
}
