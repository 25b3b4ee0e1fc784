package engine

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/jsonval"
	"github.com/retake/retake/internal/scrub"
	"github.com/retake/retake/internal/stepdir"
	"github.com/retake/retake/ledger"
)

// A censor keeps secrets, and the values of [Options.Env], out of what a run reports.
type censor struct {
	scrubber *scrub.Scrubber
	overlay  map[string]string
	// whole maps each overlaid value to its stand-in. hide does that within text, for
	// the values that are long enough not to turn up by chance.
	whole         map[string]string
	hide, restore *strings.Replacer
}

const hiddenPrefix = "<env:"

func newCensor(scrubber *scrub.Scrubber, opts Options) censor {
	const shortest = 4
	overlay := opts.Env
	c := censor{scrubber: scrubber, overlay: overlay, whole: map[string]string{}}
	longestFirst := func(a, b string) int { return cmp.Or(len(overlay[b])-len(overlay[a]), cmp.Compare(a, b)) }
	var hide, restore []string
	for _, name := range slices.SortedFunc(maps.Keys(overlay), longestFirst) {
		value, standIn := overlay[name], hiddenPrefix+name+">"
		if from := opts.FromRun; from != nil && from.State.Env[name] == spec.Hash(from.RunID, value) {
			restore = append(restore, standIn, value)
		}
		if value != "" {
			c.whole[value] = standIn
		}
		if len(value) >= shortest {
			hide = append(hide, value, standIn)
		}
	}
	c.hide, c.restore = strings.NewReplacer(hide...), strings.NewReplacer(restore...)
	return c
}

// digests returns what a ledger keeps of the overlaid values. Of a credential that
// is nothing, since a digest could be guessed at.
func (c censor) digests(runID string) map[string]string {
	digests := map[string]string{}
	for name, value := range c.overlay {
		if !scrub.IsCredentialName(name) {
			digests[name] = spec.Hash(runID, value)
		}
	}
	return digests
}

func (c censor) hideText(text string) string {
	if standIn, ok := c.whole[text]; ok {
		return standIn
	}
	return c.hide.Replace(text)
}

func (c censor) text(text string) string {
	if len(c.whole) > 0 {
		text = c.hideText(text)
	}
	return c.scrubber.Text(text)
}

func (c censor) value(v any) any {
	if v == nil {
		return nil
	}
	if len(c.whole) > 0 {
		v = mapText(v, c.hideText)
	}
	return c.scrubber.Value(v)
}

func (c censor) object(object map[string]any) map[string]any {
	if object == nil {
		return nil
	}
	object, _ = c.value(object).(map[string]any)
	return object
}

// secrets is like object, but leaves the overlaid values.
func (c censor) secrets(object map[string]any) map[string]any {
	c.whole = nil
	return c.object(object)
}

// original returns a value from a ledger as it was before it was censored. It
// reports false if that cannot be done.
func (c censor) original(v any) (any, bool) {
	v = mapText(v, c.restore.Replace)
	text := string(jsonval.Compact(v))
	return v, !strings.Contains(text, hiddenPrefix) && !strings.Contains(text, scrub.Marker)
}

// mapText returns a copy of a JSON value with f applied to its strings and names.
func mapText(v any, f func(string) string) any {
	switch v := v.(type) {
	case string:
		return f(v)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = mapText(item, f)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for name, member := range v {
			object[f(name)] = mapText(member, f)
		}
		return object
	}
	return v
}

func (c censor) failure(e *ledger.Error) *ledger.Error {
	if e == nil {
		return nil
	}
	clean := *e
	clean.Message = c.text(e.Message)
	return &clean
}

// refusal censors the error of a run that never started.
func (c censor) refusal(err error) error {
	if failure, ok := errors.AsType[*ledger.Error](err); ok && c.scrubber != nil {
		return c.failure(failure)
	}
	return err
}

// ledger censors a ledger in place. It comes last, when every secret is known.
func (c censor) ledger(l *ledger.Ledger) {
	l.Input, l.Output, l.Error, l.State.Suspended = c.object(l.Input), c.object(l.Output), c.failure(l.Error), c.object(l.State.Suspended)
	for _, s := range l.AllSteps() {
		s.Input, s.Output, s.Error = c.object(s.Input), c.value(s.Output), c.failure(s.Error)
		for i := range s.Attempts {
			s.Attempts[i].Error = c.failure(s.Attempts[i].Error)
		}
	}
	for i := range l.Events {
		l.Events[i].Message = c.text(l.Events[i].Message)
	}
	if c.effects(l.Effects); l.Ahead != nil {
		c.effects(l.Ahead.Effects)
	}
}

func (c censor) effects(byStep map[string]map[string]string) {
	for step, effects := range byStep {
		byStep[step] = make(map[string]string, len(effects))
		for key, result := range effects {
			byStep[step][c.effectKey(key)] = c.text(result)
		}
	}
}

// effectKey returns the key under which a ledger holds an effect. Two keys that
// differ only in what is hidden must stay two.
func (c censor) effectKey(key string) string {
	if clean := c.text(key); clean != key {
		return stepdir.Digest(key)
	}
	return key
}
