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
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/ledger"
)

// A field is a named part of a question or an answer, without its noise. The requests that
// repeat a message share its fields.
type field struct {
	name string
	sum  Digest
	// value works the value out again, since most fields never need it.
	value func() any
	// hidden lists the ids and times that were taken out.
	hidden []noise
	// written is how the model spelt a tool call, which is shown in place of the value.
	written string
	// turn is its message's place in a conversation, from 1, if that is a model's earlier answer.
	turn    int
	setting bool

	words wordSet // once needed
}

type fields []*field

// A Digest is equal for questions or answers that mean the same.
type Digest [sha256.Size]byte

// Then returns the digest of d followed by next.
func (d Digest) Then(next Digest) Digest { return sha256.Sum256(append(d[:], next[:]...)) }

func (f fields) digest() (d Digest) {
	for _, part := range f {
		d = d.Then(part.sum)
	}
	return d
}

func newField(name string, value any) *field {
	return &field{name: name, sum: sha256.Sum256(jsonval.Compact([]any{name, value})), value: func() any { return value }}
}

// with adds a value, unless it is empty.
func (f fields) with(name string, value any) fields {
	if value == nil || value == "" {
		return f
	}
	return append(f, newField(name, value))
}

// filtered returns a field for what filter makes of a value, or none if that is empty.
func (nf *Filter) filtered(by voice, name string, filter func() any) fields {
	nf.found = nil
	f := fields{}.with(name, filter())
	if len(f) > 0 && by == asker { // an answer's value depends on its question, so it is kept
		f[0].value, f[0].hidden = filter, nf.found
	}
	return f
}

// member returns a field for a named value of a question.
func (nf *Filter) member(name string, value any) fields {
	return nf.filtered(asker, name, func() any { return nf.value(asker, name, value) })
}

// A meaning is what was asked and what was answered. Timing, token counts and a
// model's reasoning are no part of it.
type meaning struct{ question, answer fields }

// request returns the question of an exchange with a service, given its [match.Request.Document].
func (nf *Filter) request(document map[string]any) fields {
	address := fmt.Sprint(document["method"], " ", document["url"])
	return slices.Concat(nf.member("url", address), nf.member("query", document["query"]), nf.member("headers", document["headers"]), nf.member("body", document["body"]))
}

// answer returns what an exchange answered to a question.
func (nf *Filter) answer(e *conversation.Exchange, question fields, response any) (f fields) {
	nf.ask(question)
	f = f.with("status", e.Status).with("error", nf.text(service, e.Error))
	if t := e.Turn; t != nil {
		f = append(f, nf.message(model, "reply", t.Reply.Message())...).with("finish", t.Reply.Finish)
	}
	return f.with("response", nf.value(service, "", response))
}

// eventsIn returns the data of a stream's events, or nil for a body that is no stream.
func eventsIn(contentType string, body []byte) (list []any) {
	for _, event := range provider.Events(contentType, body) {
		if len(event.Data) > 0 {
			list = append(list, conversation.ValueOf(string(event.Data)))
		}
	}
	return list
}

// step returns the input of a step, and how each of its attempts ended.
func (nf *Filter) step(step *conversation.Step) (m meaning) {
	m.question = nf.input(step.Last())
	nf.ask(m.question)
	if step.Status == ledger.Skipped || step.Status == ledger.Cancelled {
		m.answer = m.answer.with("status", string(step.Status))
	}
	for _, a := range step.Attempts {
		m.answer = append(m.answer, nf.outcome(step, a, sheet.When(a != step.Last(), "attempt %d ", a.Number))...)
	}
	return m
}

func (nf *Filter) input(a *conversation.Attempt) (f fields) {
	if args, isCall := a.Arguments(); isCall {
		return nf.member("input", args)
	}
	for _, name := range slices.Sorted(maps.Keys(a.Input)) {
		f = append(f, nf.member(name, a.Input[name])...)
	}
	return f
}

// outcome is the answer of one attempt. Each of its names starts with prefix.
func (nf *Filter) outcome(step *conversation.Step, a *conversation.Attempt, prefix string) (f fields) {
	by := service
	if step.IsModel() || step.Verb == conversation.StepVerb || step.Verb == "" && a.Input == nil {
		by = model
	}
	var calls []provider.Part
	for _, e := range a.Exchanges {
		if e.Turn != nil && step.IsModel() {
			calls = append(calls, partsOf(e.Turn.Reply.Content, provider.CallPart)...)
		}
	}
	f = nf.calls(model, prefix+"tool calls", calls...)
	if a.Error != nil {
		f = f.with(prefix+"error", nf.text(service, a.Error.Error()))
	}
	return f.with(prefix+"output", nf.value(by, "", a.Output))
}

// failedRequests lists the requests that failed without ending their attempt, as one that was retried does.
func (nf *Filter) failedRequests(step *conversation.Step) fields {
	var lines []string
	for _, a := range step.Attempts {
		for i, e := range a.Exchanges {
			if e.Error != "" && (a.Error == nil || i < len(a.Exchanges)-1) {
				lines = append(lines, sheet.Dotted(e.Subject(), cmp.Or(sheet.When(e.Status > 0, "%d", e.Status), "no reply"), e.Error))
			}
		}
	}
	return fields{}.with("failed requests", nf.text(service, strings.Join(lines, "\n")))
}

// Input returns the digest of a step's input.
func (nf *Filter) Input(step *conversation.Step) Digest {
	question := nf.input(step.Last())
	nf.ask(question)
	return question.digest()
}

// Outcome returns the digest of how an attempt ended. It follows [Filter.Input] of its step.
func (nf *Filter) Outcome(step *conversation.Step, a *conversation.Attempt) Digest {
	return nf.outcome(step, a, "").digest()
}
