package cmd

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
)

//nolint:staticcheck // scripts written for other drivers look for these very words
var errPromptUnderCI = errors.New("Interactive prompt required but --ci flag is set")

// canPrompt reports whether a person is there to answer.
func (a *app) canPrompt() bool { return isTerminal(a.stdin) && !a.ci && !a.json }

// prompt asks for a line on the terminal.
func (a *app) prompt(ctx context.Context, format string, args ...any) (string, error) {
	a.write(a.err, a.render(a.err, plain.Strong, format, args...)+" ")
	answered := make(chan error, 1)
	var line string
	go func() { // a read of the terminal cannot be cancelled, only left behind
		var err error
		line, err = bufio.NewReader(a.stdin).ReadString('\n') // a terminal gives one line a read
		answered <- err
	}()
	select {
	case err := <-answered:
		if err != nil {
			a.say(plain.Normal, "")
			return "", errors.New("stdin was closed")
		}
		return strings.TrimSpace(line), nil
	case <-ctx.Done():
		a.say(plain.Normal, "")
		return "", ctx.Err()
	}
}

// choose asks until the answer is one of choices, or the start of only one.
func (a *app) choose(ctx context.Context, question string, choices ...string) (string, error) {
	for {
		line, err := a.prompt(ctx, "%s [%s]", question, strings.Join(choices, "/"))
		if err != nil || slices.Contains(choices, line) {
			return line, err
		}
		switch strings.ToLower(line) {
		case "y", "yes":
			line = string(engine.Approve)
		case "n", "no":
			line = string(engine.Deny)
		}
		matching := slices.DeleteFunc(slices.Clone(choices), func(choice string) bool { return !strings.HasPrefix(choice, line) })
		if len(matching) == 1 && line != "" {
			return matching[0], nil
		}
	}
}

// promptJSON asks until the answer is JSON that passes check. A blank one is {}.
func (a *app) promptJSON(ctx context.Context, what string, check func(any) error) (any, error) {
	for {
		line, err := a.prompt(ctx, "%s, as JSON or @file (blank for {}):", what)
		if err != nil {
			return nil, err
		}
		v, err := jsonArgument(cmp.Or(line, "{}"))
		if err == nil {
			err = check(v)
		}
		if err == nil {
			return v, nil
		}
		a.say(plain.Bad, "  %v", err)
	}
}

// asker returns what answers a run's open questions, or nil if nobody can.
func (a *app) asker() func(context.Context, engine.Question) (engine.Answer, error) {
	switch {
	case a.canPrompt():
		return a.ask
	case a.ci && isTerminal(a.stdin):
		return func(context.Context, engine.Question) (engine.Answer, error) {
			return engine.Answer{}, errPromptUnderCI
		}
	}
	return nil
}

func (a *app) ask(ctx context.Context, q engine.Question) (answer engine.Answer, err error) {
	var choice string
	switch q.Kind {
	case engine.ApprovalQuestion:
		a.say(plain.Normal, "Approval %q: %s", q.Step, q.Message)
		choice, err = a.choose(ctx, "Decision?", string(engine.Approve), string(engine.Deny))
	case engine.ParkQuestion:
		a.say(plain.Warning, "[park:%s] %s — the run is parked at this step", q.Step, q.Message)
		choice, err = a.choose(ctx, "What now?", string(engine.Retry), string(engine.Skip), string(engine.Complete), string(engine.Fail))
		if engine.Choice(choice) == engine.Complete {
			answer.Value, err = a.promptJSON(ctx, "Its output", q.Check)
		}
	case engine.SignalQuestion:
		answer.Value, err = a.promptJSON(ctx, "The payload of signal "+string(jsonval.Compact(q.Message)), q.Check)
	case engine.ResumeQuestion:
		a.say(plain.Normal, "Step %q is suspended with %s", q.Step, q.Message)
		answer.Value, err = a.promptJSON(ctx, "The data to resume it with", q.Check)
	}
	answer.Choice = engine.Choice(choice)
	return answer, err
}
