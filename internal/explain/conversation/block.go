package conversation

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/internal/storage/exchange"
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

// The kinds of block that are no role.
const (
	ThoughtBlock = "thought"
	CallBlock    = "call"
	DataBlock    = "data"
	BodyBlock    = "body"
	ErrorBlock   = "error"
)

// Blocks are in the order that they are read.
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
	if args, isCall := a.Arguments(); isCall {
		return b.With(CallBlock, "input", Spell(args))
	}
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

// Arguments returns what a program's step or tool was called with. It reports false for an
// attempt of anything else.
func (a *Attempt) Arguments() (any, bool) {
	args, has := a.Input["args"]
	return args, has && a.isCall
}

// Closing returns how the attempt ended, as far as its traffic does not show that.
func (a *Attempt) Closing() (b Blocks) {
	if a.Output != nil && !a.echoesReply() {
		label := "output"
		if a.Error != nil {
			label = "reply at fault"
		}
		b = b.With(DataBlock, label, Spell(a.Output))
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

// Title is the exchange's number and subject.
func (e *Exchange) Title() string { return fmt.Sprintf("#%d %s", e.Number, e.Subject()) }

// Subject names an exchange by its model, or else by its request.
func (e *Exchange) Subject() string {
	if e.Turn != nil && e.Turn.Model != "" {
		return e.Turn.Model
	}
	return sheet.Dotted(exchange.Describe(e.Method, plain.Cut(e.URL, 200)), e.RPCMethod)
}

// Facts returns the status, timing and cost of an exchange.
func (e *Exchange) Facts() string {
	reply, status := cmp.Or(e.Turn, &Turn{}).Reply, strconv.Itoa(e.Status)
	switch e.Status {
	case 0:
		status = "no reply"
	case http.StatusSwitchingProtocols: // that of a whole session, which says nothing of its parts
		status = ""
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
	elsewhere := t.Continues == 0 && t.Request.Follows != ""
	return sheet.Dotted(
		sheet.When(t.Continues > 0, "continues #%d", t.Continues), sheet.When(elsewhere, "continues %s, which is not recorded here", t.Request.Follows),
		sheet.When(newTools, "tools: %s", strings.Join(t.Tools, ", ")),
	)
}

// Blocks returns what the exchange adds to its conversation, or else its bodies.
func (e *Exchange) Blocks() (b Blocks) {
	if e.Turn != nil {
		for m := range e.Turn.Messages {
			b = b.message(m)
		}
		b = b.message(e.Turn.Reply.Message())
	}
	if e.ToolCall != nil {
		return e.ToolCall.blocks().With(ErrorBlock, "error", e.Error)
	}
	b = b.With(BodyBlock, "request", layOut(e.Request)).With(BodyBlock, "response", layOut(e.Response))
	return b.With(ErrorBlock, "error", e.Error)
}

func (b Blocks) message(m provider.Message) Blocks {
	for _, p := range m.Parts {
		switch p.Kind {
		case provider.TextPart:
			b = b.With(m.Role, m.Role, p.Text)
		case provider.ReasoningPart:
			b = b.With(ThoughtBlock, m.Role+" thinks", p.Text)
		case provider.CallPart:
			b = b.With(CallBlock, m.Role+" calls "+p.Name, layOut(p.Arguments))
		case provider.ResultPart:
			b = b.result(p)
		case provider.AttachmentPart:
			b = b.With(DataBlock, m.Role+" attaches", p.Text)
		}
	}
	return b
}

// result also says which call it answers, where the tool's name would not tell.
func (b Blocks) result(p provider.Part) Blocks {
	kind, label := provider.Tool, cmp.Or(p.Name, "a tool")+" returns"
	if p.Failed {
		kind, label = ErrorBlock, cmp.Or(p.Name, "a tool")+" fails"
	}
	if p.Parallel {
		label += fmt.Sprintf(", for call %d: %s", p.Call, plain.Line(OneLine(p.Arguments), 80))
	}
	return b.With(kind, label, cmp.Or(layOut(p.Text), "(no text)"))
}

// Hint returns the start of the last thing that a model was told.
func (e *Exchange) Hint() string {
	if e.Turn == nil || e.Turn.Request.Turns == nil {
		return ""
	}
	said := Blocks{}.message(e.Turn.Request.Turns.Message)
	if len(said) == 0 {
		return ""
	}
	return plain.Line(plain.Cut(said[0].Text, 400), 80)
}
