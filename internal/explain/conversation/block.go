package conversation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/internal/storage/provider"
)

// A Block is a labelled piece of a conversation. The terminal and the page show
// the same blocks, each in its own way.
type Block struct {
	// Kind is a role, or one of the constants below.
	Kind  string `json:"kind"`
	Label string `json:"label"`
	Text  string `json:"text"`
}

const (
	ThoughtBlock = "thought"
	CallBlock    = "call"
	DataBlock    = "data"
	BodyBlock    = "body"
	ErrorBlock   = "error"
)

type Blocks []Block

// With adds a block, unless it has no text.
func (b Blocks) With(kind, label, text string) Blocks {
	if text = strings.Trim(text, "\r\n"); text == "" {
		return b
	}
	return append(b, Block{kind, label, text})
}

// Opening returns the attempt's input, unless its traffic shows that already.
func (a *Attempt) Opening() (b Blocks) {
	if len(a.Exchanges) > 0 && (a.Input["prompt"] != nil || a.Input["messages"] != nil || a.Input["url"] != nil) {
		return nil
	}
	rest := maps.Clone(a.Input)
	maps.DeleteFunc(rest, func(name string, v any) bool { return v == nil || name == "system" || name == "prompt" })
	if len(rest) > 0 {
		b = b.With(DataBlock, "input", Spell(rest))
	}
	for _, part := range [][2]string{{"system", provider.System}, {"prompt", provider.User}} {
		if v := a.Input[part[0]]; v != nil {
			b = b.With(part[1], part[1], Spell(v))
		}
	}
	return b
}

// Closing returns how the attempt ended, as far as its traffic does not show that.
func (a *Attempt) Closing() (b Blocks) {
	if a.Output != nil && !a.echoesReply() {
		b = b.With(DataBlock, cmp.Or(sheet.When(a.Error != nil, "reply at fault"), "output"), Spell(a.Output))
	}
	if a.Error != nil {
		b = b.With(ErrorBlock, "error", a.Error.Error())
	}
	return b
}

// echoesReply reports whether the output says just what the last reply did.
func (a *Attempt) echoesReply() bool {
	if len(a.Exchanges) == 0 {
		return false
	}
	last := a.Exchanges[len(a.Exchanges)-1]
	said := last.Response
	if last.Turn != nil {
		said = cmp.Or(last.Turn.Reply.Text, said)
	}
	spellings := []string{said, jsonval.Text(ValueOf(said)), jsonval.Text(map[string]any{"text": said})}
	return slices.Contains(spellings, jsonval.Text(a.Output))
}

// Title names an exchange by its model, or else by its request.
func (e *Exchange) Title() string {
	if e.Turn != nil && e.Turn.Model != "" {
		return fmt.Sprintf("#%d %s", e.Number, e.Turn.Model)
	}
	return fmt.Sprintf("#%d %s %s", e.Number, e.Method, plain.Cut(e.URL, 200))
}

// Facts returns the status, timing and cost of an exchange.
func (e *Exchange) Facts() string {
	reply, status := cmp.Or(e.Turn, &Turn{}).Reply, strconv.Itoa(e.Status)
	if e.Status == 0 {
		status = "no reply"
	}
	return sheet.Dotted(status, sheet.Duration(e.Ms), sheet.When(e.FirstTokenMs > 0, "first token at %s", sheet.Duration(e.FirstTokenMs)), reply.Usage.Text(), reply.Finish)
}

// Context says what an exchange leaves out, and which tools it newly offers.
func (e *Exchange) Context() string {
	t := cmp.Or(e.Turn, &Turn{})
	if t.Repeats > 0 {
		return fmt.Sprintf("asks the same as #%d", t.Repeats)
	}
	newTools := len(t.Tools) > 0 && (t.previous == nil || !slices.Equal(t.Tools, t.previous.Turn.Tools))
	return sheet.Dotted(sheet.When(t.Continues > 0, "continues #%d", t.Continues), sheet.When(newTools, "tools: %s", strings.Join(t.Tools, ", ")))
}

func (e *Exchange) Blocks() (b Blocks) {
	if e.Turn != nil {
		for _, m := range e.Turn.Messages {
			b = b.message(m)
		}
		b = b.message(e.Turn.Reply.Message())
	}
	b = b.With(BodyBlock, "request", Spell(ValueOf(e.Request))).With(BodyBlock, "response", Spell(ValueOf(e.Response)))
	return b.With(ErrorBlock, "error", e.Error)
}

func (b Blocks) message(m provider.Message) Blocks {
	b = b.With(ThoughtBlock, m.Role+" thinks", m.Reasoning).With(m.Role, m.Role, m.Text)
	for _, c := range m.Calls {
		b = b.With(CallBlock, m.Role+" calls "+c.Name, Spell(ValueOf(c.Arguments)))
	}
	for _, r := range m.Results {
		name, text := cmp.Or(r.Name, "a tool"), cmp.Or(Spell(ValueOf(r.Text)), "(no text)")
		if r.Failed {
			b = b.With(ErrorBlock, name+" fails", text)
		} else {
			b = b.With(provider.Tool, name+" returns", text)
		}
	}
	return b.With(DataBlock, m.Role+" attaches", strings.Join(m.Attachments, "\n"))
}

// Hint returns the start of the last thing that a model was told.
func (e *Exchange) Hint() string {
	if e.Turn == nil || len(e.Turn.Request.Messages) == 0 {
		return ""
	}
	said := Blocks{}.message(e.Turn.Request.Messages[len(e.Turn.Request.Messages)-1])
	if len(said) == 0 {
		return ""
	}
	return plain.Line(plain.Cut(said[0].Text, 400), 80)
}
