package diff

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/ledger"
)

// A field is a named part of a question or an answer, without its noise.
type field struct {
	name  string
	value any
	// echo marks a model's earlier answer, sent back to it.
	echo bool
}

type fields []field

// with adds a value, unless it is empty.
func (f fields) with(name string, value any) fields {
	if value == nil || value == "" {
		return f
	}
	return append(f, field{name: name, value: value})
}

// A Digest is equal for fields that mean the same.
type Digest [sha256.Size]byte

func (f fields) digest() Digest {
	sum := sha256.New()
	for _, part := range f {
		sum.Write(jsonval.Compact([]any{part.name, part.value}))
	}
	return Digest(sum.Sum(nil))
}

// A meaning is what was asked and what was answered. Timing, token counts and a
// model's reasoning are no part of it.
type meaning struct{ question, answer fields }

func (nf *Filter) exchange(e *conversation.Exchange, policy *match.Policy) (m meaning) {
	clear(nf.asked)
	res := e.Raw().Response
	m.answer = m.answer.with("status", e.Status).with("error", nf.value(service, "", e.Error))
	if t := e.Turn; t != nil {
		m.question = nf.conversation(e)
		m.answer = append(m.answer, nf.message(model, "reply", t.Reply.Message())...).with("finish", t.Reply.Finish)
		m.answer = m.answer.with("response", nf.value(service, "", conversation.ValueOf(e.Response)))
		return m
	}
	request := policy.Prepare(e.Raw()).Document()
	m.question = m.question.with("url", nf.text(asker, fmt.Sprint(request["method"], " ", request["url"])))
	for _, name := range []string{"query", "headers", "body"} {
		m.question = m.question.with(name, nf.value(asker, "", request[name]))
	}
	body := conversation.ValueOf(e.Response)
	if events := provider.Events(res.ContentType(), res.Body); events != nil {
		var list []any
		for _, event := range events {
			if len(event.Data) > 0 {
				list = append(list, conversation.ValueOf(string(event.Data)))
			}
		}
		body = list
	}
	m.answer = m.answer.with("response", nf.value(service, "", body))
	return m
}

// conversation names messages by role and count, as in "user" and "user 2", so
// that a new system prompt does not put all the others out of step.
func (nf *Filter) conversation(e *conversation.Exchange) (f fields) {
	t, seen := e.Turn, map[string]int{}
	_, rest, _ := strings.Cut(e.URL, "://")
	host, _, _ := strings.Cut(rest, "/")
	host, _, _ = strings.Cut(host, ":") // a local server's port changes from run to run
	f = f.with("host", host).with("model", t.Model)
	for i, m := range t.Request.Messages {
		seen[m.Role]++
		for _, part := range nf.message(asker, m.Role+sheet.When(seen[m.Role] > 1, " %d", seen[m.Role]), m) {
			part.echo = i < t.Shown && m.Role == provider.Assistant
			f = append(f, part)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Request.Settings)) {
		f = f.with(name, nf.value(asker, name, t.Request.Settings[name]))
	}
	return f
}

// message leaves out the ids that tie calls to results, since their order does too.
func (nf *Filter) message(by voice, name string, m provider.Message) (f fields) {
	f = f.with(name, nf.value(by, "", conversation.ValueOf(m.Text)))
	for i, c := range m.Calls {
		f = f.with(fmt.Sprint(name, " call ", i+1), nf.call(by, c))
	}
	for i, r := range m.Results {
		f = f.with(fmt.Sprint(name, sheet.When(r.Failed, " failed"), " result ", i+1), nf.value(by, "", conversation.ValueOf(r.Text)))
	}
	return f.with(name+" attachments", nf.text(by, strings.Join(m.Attachments, "\n")))
}

func (nf *Filter) call(by voice, c provider.Call) string {
	return c.Name + " " + jsonval.Text(nf.value(by, "", conversation.ValueOf(c.Arguments)))
}

// step returns the input of a step, and how each of its attempts ended.
func (nf *Filter) step(step *conversation.Step) (m meaning) {
	m.question = nf.input(step.Last().Input)
	if step.Status == ledger.Skipped || step.Status == ledger.Cancelled {
		m.answer = m.answer.with("status", string(step.Status))
	}
	for _, a := range step.Attempts {
		for _, part := range nf.outcome(step, a) {
			part.name = sheet.When(a != step.Last(), "attempt %d ", a.Number) + part.name
			m.answer = append(m.answer, part)
		}
	}
	return m
}

func (nf *Filter) input(input map[string]any) (f fields) {
	clear(nf.asked)
	for _, name := range slices.Sorted(maps.Keys(input)) {
		f = f.with(name, nf.value(asker, name, input[name]))
	}
	return f
}

// outcome is the answer of one attempt, whose input the filter has just seen.
func (nf *Filter) outcome(step *conversation.Step, a *conversation.Attempt) (f fields) {
	by := service
	if step.IsModel() || step.Verb == "" && a.Input == nil {
		by = model
	}
	var calls []string
	for _, e := range a.Exchanges {
		for _, c := range cmp.Or(e.Turn, &conversation.Turn{}).Reply.Calls {
			calls = append(calls, nf.call(model, c))
		}
	}
	if step.IsModel() {
		f = f.with("tool calls", strings.Join(calls, "\n"))
	}
	if a.Error != nil {
		f = f.with("error", nf.text(service, a.Error.Error()))
	}
	return f.with("output", nf.value(by, "", a.Output))
}

// Input returns the digest of a step's input.
func (nf *Filter) Input(step *conversation.Step) Digest { return nf.input(step.Last().Input).digest() }

// Outcome returns the digest of how an attempt ended. It follows [Filter.Input] of its step.
func (nf *Filter) Outcome(step *conversation.Step, a *conversation.Attempt) Digest {
	return nf.outcome(step, a).digest()
}
