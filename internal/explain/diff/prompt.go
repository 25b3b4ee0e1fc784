package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/internal/storage/provider"
)

// A prompt is what a conversation means, up to one of its messages.
type prompt struct {
	earlier *prompt
	fields  fields // of that message
	role    string
	// count is how many of the messages so far have that role, and replies how many are the model's.
	count, replies int
	sum            Digest // of all of it
}

// prompt names messages by role and count, as in "user" and "user 2", so that one more
// message does not put all the others out of step.
func (nf *Filter) prompt(h *provider.History, isSystem bool) *prompt {
	if h == nil {
		return &prompt{}
	}
	if p := nf.prompts[h]; p != nil {
		return p
	}
	earlier := nf.prompt(h.Earlier, isSystem)
	p := &prompt{earlier: earlier, role: h.Role, count: 1, replies: earlier.replies}
	for at := earlier; at != nil && p.count == 1; at = at.earlier {
		if at.role == h.Role {
			p.count += at.count
		}
	}
	name := sheet.When(h.Role == provider.System && !isSystem, "later ") + numbered(h.Role, p.count)
	p.fields = nf.message(asker, name, h.Message)
	if h.Role == provider.Assistant {
		p.replies++
		for _, f := range p.fields {
			f.turn = h.Len()
		}
	}
	p.sum = earlier.sum.Then(p.fields.digest())
	nf.prompts[h] = p
	return p
}

func numbered(name string, n int) string { return name + sheet.When(n > 1, " %d", n) }

// appendTo adds the fields of every message to f.
func (p *prompt) appendTo(f fields) fields {
	if p.earlier != nil {
		f = p.earlier.appendTo(f)
	}
	return append(f, p.fields...)
}

// A query is the question of a call to a model.
type query struct {
	system, turns *prompt
	target        fields // the host and the model
	settings      fields
}

func (nf *Filter) query(e *conversation.Exchange) *query {
	request := e.Turn.Request
	_, rest, _ := strings.Cut(e.URL, "://")
	host, _, _ := strings.Cut(rest, "/")
	host, _, _ = strings.Cut(host, ":") // a local server's port changes from run to run
	q := &query{system: nf.prompt(request.System, true), turns: nf.prompt(request.Turns, false)}
	q.target = nf.targets.Get([2]string{host, request.Model}, func() fields {
		return fields{}.with("host", host).with("model", request.Model).asSettings()
	})
	for _, s := range request.Settings {
		q.settings = append(q.settings, nf.settings.Get(s, func() fields { return nf.member(s.Name, s.Value).asSettings() })...)
	}
	return q
}

func (f fields) asSettings() fields {
	for _, part := range f {
		part.setting = true
	}
	return f
}

func (q *query) fields() fields {
	return append(q.turns.appendTo(q.system.appendTo(slices.Clone(q.target))), q.settings...)
}

func (q *query) digest() Digest {
	return q.target.digest().Then(q.system.sum).Then(q.turns.sum).Then(q.settings.digest())
}

// message puts results in the order of their calls, so the ids that tie the two do not count.
func (nf *Filter) message(by voice, name string, m provider.Message) (f fields) {
	text := func(name, text string) {
		f = append(f, nf.filtered(by, name, func() any { return nf.value(by, "", conversation.ValueOf(text)) })...)
	}
	if nf.off {
		text(name+" reasoning", m.Reasoning)
	}
	for i, p := range partsOf(m.Content, provider.TextPart) {
		text(name+sheet.When(i > 0, " text %d", i+1), p.Text)
	}
	for _, p := range partsOf(m.Content, provider.CallPart) {
		f = append(f, nf.calls(by, fmt.Sprint(name, " call ", p.Call), p)...)
	}
	results := partsOf(m.Content, provider.ResultPart)
	slices.SortStableFunc(results, func(a, b provider.Part) int { return cmp.Compare(a.Call, b.Call) })
	for i, p := range results {
		text(fmt.Sprint(name, sheet.When(p.Failed, " failed"), " result ", i+1), p.Text)
	}
	text(name+" attachments", strings.Join(m.Attachments, "\n"))
	return f
}

func partsOf(c provider.Content, kind provider.PartKind) []provider.Part {
	return slices.DeleteFunc(slices.Clone(c.Parts), func(p provider.Part) bool { return p.Kind != kind })
}

// calls returns one field for some tool calls, a line each. They are compared by value, and
// shown as they were written.
func (nf *Filter) calls(by voice, name string, calls ...provider.Part) fields {
	lines := func(arguments func(string) string) string {
		var lines []string
		for _, c := range calls {
			lines = append(lines, c.Name+" "+arguments(c.Arguments))
		}
		return strings.Join(lines, "\n")
	}
	f := nf.filtered(by, name, func() any {
		return lines(func(text string) string { return jsonval.Text(nf.value(by, "", conversation.ValueOf(text))) })
	})
	if len(f) > 0 && by == model {
		f[0].written = lines(func(text string) string { return nf.text(by, conversation.OneLine(text)) })
	}
	return f
}
