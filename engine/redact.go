package engine

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/stepdir"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/ledger"
)

// A redactor keeps secrets, and the values of [Options.Env], out of what a run reports.
type redactor struct {
	scrubber *scrub.Scrubber
	overlay  map[string]string // [Options.Env]
	// whole maps each overlaid value to its stand-in, such as "<env:REGION>". hide does that
	// within text, for the values that are long enough not to turn up by chance.
	whole map[string]string
	hide  *strings.Replacer
	// restore reverses that, for the values that the resumed run was given too.
	restore *strings.Replacer
}

const hiddenPrefix = "<env:"

func newRedactor(scrubber *scrub.Scrubber, opts Options) redactor {
	const shortest = 4
	overlay := opts.Env
	r := redactor{scrubber: scrubber, overlay: overlay, whole: map[string]string{}}
	longestFirst := func(a, b string) int { return cmp.Or(len(overlay[b])-len(overlay[a]), cmp.Compare(a, b)) }
	var hide, restore []string
	for _, name := range slices.SortedFunc(maps.Keys(overlay), longestFirst) {
		value, standIn := overlay[name], hiddenPrefix+name+">"
		if from := opts.FromRun; from != nil && from.State.Env[name] == spec.Hash(from.RunID, value) {
			restore = append(restore, standIn, value)
		}
		if value != "" {
			r.whole[value] = standIn
		}
		if len(value) >= shortest {
			hide = append(hide, value, standIn)
		}
	}
	r.hide, r.restore = strings.NewReplacer(hide...), strings.NewReplacer(restore...)
	return r
}

// digests returns what a ledger keeps of the overlaid values. Of a credential that
// is nothing, since a digest could be guessed at.
func (r redactor) digests(runID string) map[string]string {
	digests := map[string]string{}
	for name, value := range r.overlay {
		if !scrub.IsCredentialName(name) {
			digests[name] = spec.Hash(runID, value)
		}
	}
	return digests
}

func (r redactor) hideText(text string) string {
	if standIn, ok := r.whole[text]; ok {
		return standIn
	}
	return r.hide.Replace(text)
}

func (r redactor) text(text string) string {
	if len(r.whole) > 0 {
		text = r.hideText(text)
	}
	return scrub.Bare(r.scrubber.Text(text))
}

func (r redactor) value(v any) any {
	if v == nil {
		return nil
	}
	if len(r.whole) > 0 {
		v = jsonval.MapText(v, r.hideText)
	}
	// With no digests in its stand-ins, a ledger or a golden is the same for any credentials.
	return jsonval.MapText(r.scrubber.Value(v), scrub.Bare)
}

func (r redactor) object(object map[string]any) map[string]any {
	if object == nil {
		return nil
	}
	object, _ = r.value(object).(map[string]any)
	return object
}

// withoutSecrets is like object, but leaves the overlaid values.
func (r redactor) withoutSecrets(object map[string]any) map[string]any {
	r.whole = nil
	return r.object(object)
}

// original returns a value from a ledger as it was before it was redacted. It
// reports false if that cannot be done.
func (r redactor) original(v any) (any, bool) {
	v = jsonval.MapText(v, r.restore.Replace)
	text := string(jsonval.Compact(v))
	return v, !strings.Contains(text, hiddenPrefix) && !strings.Contains(text, scrub.Marker)
}

// refusal redacts the error of a run that never started.
func (r redactor) refusal(err error) error {
	if failure, ok := errors.AsType[*ledger.Error](err); ok && r.scrubber != nil {
		return failure.Reworded(r.text)
	}
	return err
}

// ledger redacts a ledger in place. It comes last, when every secret is known.
func (r redactor) ledger(l *ledger.Ledger) {
	l.Input, l.Output, l.Error = r.input(l.Input), r.object(l.Output), l.Error.Reworded(r.text)
	l.State.Suspended = r.object(l.State.Suspended)
	for _, s := range l.AllSteps() {
		s.Input, s.Output, s.Error = r.input(s.Input), r.value(s.Output), s.Error.Reworded(r.text)
		for i := range s.Attempts {
			s.Attempts[i].Error = s.Attempts[i].Error.Reworded(r.text)
		}
	}
	for i := range l.Events {
		l.Events[i].Message = r.text(l.Events[i].Message)
	}
	r.effects(l.Effects)
	if l.Ahead != nil {
		r.effects(l.Ahead.Effects)
	}
}

func (r redactor) effects(byStep map[string]map[string]string) {
	for step, effects := range byStep {
		byStep[step] = make(map[string]string, len(effects))
		for key, result := range effects {
			byStep[step][r.effectKey(key)] = r.text(result)
		}
	}
}

// effectKey returns the key under which a ledger holds an effect. Two keys that
// differ only in what is hidden must stay two.
func (r redactor) effectKey(key string) string {
	if clean := r.text(key); clean != key {
		return stepdir.Digest(key)
	}
	return key
}

// input is like object for what the user or a step gave, where a password is a secret
// however short it is.
func (r redactor) input(object map[string]any) map[string]any {
	r.scrubber = r.scrubber.ForService()
	return r.object(object)
}

// The functions below shorten text for messages. Each removes the secrets first, since a cut
// could leave half of a key, which the scrubber would then not know.

// describe returns a failure's first line, for the timeline.
func (r *run) describe(failure *ledger.Error) string {
	if failure == nil {
		return ""
	}
	line, _, _ := strings.Cut(r.redactor.text(failure.Error()), "\n")
	return plain.Cut(line, 400)
}

// quoteStart returns the start of a text, as a JSON string.
func (s *step) quoteStart(text string) []byte {
	return jsonval.Compact(plain.Cut(s.run.session.Scrubber().Text(text), 120))
}
