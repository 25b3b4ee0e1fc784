package cmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/ledger"
)

// runDeclared runs one tool, webhook, job or processor.
func (a *app) runDeclared(ctx context.Context, o *runOptions, loader *engine.Loader, kind engine.Kind, name string) error {
	opts, err := a.engineOptions(o, nil)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	input, err := a.declaredInput(ctx, kind, o.input)
	if err != nil {
		return err
	}
	opts.OnEvent = func(e ledger.Event) {
		if e.Type == "log" {
			a.say(plain.Faint, "%s", e.Message)
		}
	}
	result, err := loader.RunDeclared(ctx, kind, name, input, opts)
	if result == nil {
		return err
	}
	value := result.Outputs["result"]
	if failure, ok := errors.AsType[*ledger.Error](err); ok {
		value = map[string]any{"status": "error", "error": failure.Message}
	}
	if a.json {
		a.printJSON(value)
	} else {
		a.printValue(plain.Capital(string(kind)), value)
	}
	if o.record != "" {
		a.sayKeptAside(o.record, result.Recorded.KeptAside)
	}
	return err
}

// declaredInput returns the value of --input or, with none, asks for one if it can.
func (a *app) declaredInput(ctx context.Context, kind engine.Kind, flag string) (any, error) {
	switch {
	case kind == engine.Job: // which takes no input
	case flag != "":
		input, err := jsonArgument(flag)
		if err != nil {
			return nil, fmt.Errorf("--input: %w", err)
		}
		return input, nil
	case a.ci:
		return nil, failf(exitFailed, "%w; pass --input '{}' for a %s that takes nothing", errPromptUnderCI, kind)
	case a.canPrompt():
		return a.promptJSON(ctx, "The input", func(any) error { return nil })
	}
	return map[string]any{}, nil
}
