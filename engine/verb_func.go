package engine

import (
	"context"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/ledger"
)

func funcMissing(id string) *ledger.Error {
	return ledger.Errorf(ledger.BadOption, "step %q is a Go function; run the workflow from Go with that in Options.Funcs, or give the step an output with --step-output %s",
		id, plain.Command(id+"=JSON"))
}

// runFunc runs a code step that is written in Go.
func (a *stepAttempt) runFunc(ctx context.Context, f Func, input any) (output any, err error) {
	defer func() { // it runs on a goroutine of the engine's, where its caller could not recover
		if cause := recover(); cause != nil {
			output, err = nil, ledger.Errorf(ledger.CommandFailed, "the function panicked: %v", cause)
		}
	}()
	a.reportInFlight("")
	input, _ = jsonval.From(input) // a copy, since other steps read the same value
	ctx, client := a.control().InProcess(ctx)
	output, err = f(ctx, Step{RunID: a.run.id, ID: a.id, Attempt: a.Attempt, Now: a.bindings.now, Input: input, Client: client})
	if err != nil {
		return nil, ledger.Errorf(ledger.CommandFailed, "%v", err)
	}
	if output, err = jsonval.From(output); err != nil {
		return nil, ledger.Errorf(ledger.SchemaMismatch, "the function's result has no JSON form: %v", err)
	}
	return output, nil
}
