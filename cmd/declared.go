package cmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/ledger"
)

// runDeclared runs one tool, webhook, job or processor.
func (a *app) runDeclared(c *cobra.Command, o *runOptions, loader *engine.Loader, kind engine.Kind, name string) error {
	opts, err := a.engineOptions(o, nil)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(c.Context())
	defer stop()
	var input any = map[string]any{}
	switch {
	case kind == engine.Job:
	case o.input != "":
		if input, err = jsonArgument(o.input); err != nil {
			err = fmt.Errorf("--input: %w", err)
		}
	case a.ci:
		err = failf(exitFailed, "%w; pass --input '{}' for a %s that takes nothing", errPromptUnderCI, kind)
	case a.canPrompt():
		input, err = a.promptJSON(ctx, "The input", func(any) error { return nil })
	}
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
		a.printValue(strings.ToUpper(string(kind[:1]))+string(kind[1:]), value)
	}
	if o.record != "" {
		a.sayKeptAside(o.record, result.Recorded.KeptAside)
	}
	return err
}
