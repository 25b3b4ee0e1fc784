package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/provider"
)

// A block is a labelled piece of a conversation. The terminal and the page show
// the same blocks, each in its own way.
type block struct {
	// Kind is a role, or one of the constants below.
	Kind  string `json:"kind"`
	Label string `json:"label"`
	Text  string `json:"text"`
}

const (
	thoughtBlock = "thought"
	callBlock    = "call"
	dataBlock    = "data"
	bodyBlock    = "body"
	errorBlock   = "error"
)

type blocks []block

// with adds a block, unless it has no text.
func (b blocks) with(kind, label, text string) blocks {
	if text = strings.Trim(text, "\r\n"); text == "" {
		return b
	}
	return append(b, block{kind, label, text})
}

// opening returns the attempt's input, unless its traffic shows that already.
func (a *Attempt) opening() (b blocks) {
	if len(a.Exchanges) > 0 && (a.Input["prompt"] != nil || a.Input["messages"] != nil || a.Input["url"] != nil) {
		return nil
	}
	rest := maps.Clone(a.Input)
	maps.DeleteFunc(rest, func(name string, v any) bool { return v == nil || name == "system" || name == "prompt" })
	if len(rest) > 0 {
		b = b.with(dataBlock, "input", spell(rest))
	}
	for _, part := range [][2]string{{"system", provider.System}, {"prompt", provider.User}} {
		if v := a.Input[part[0]]; v != nil {
			b = b.with(part[1], part[1], spell(v))
		}
	}
	return b
}

// closing returns how the attempt ended, as far as its traffic does not show that.
func (a *Attempt) closing() (b blocks) {
	if a.Output != nil && !a.echoesReply() {
		b = b.with(dataBlock, cmp.Or(when(a.Error != nil, "reply at fault"), "output"), spell(a.Output))
	}
	if a.Error != nil {
		b = b.with(errorBlock, "error", a.Error.Error())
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
	spellings := []string{said, jsonval.Text(valueOf(said)), jsonval.Text(map[string]any{"text": said})}
	return slices.Contains(spellings, jsonval.Text(a.Output))
}

// title names an exchange by its model, or else by its request.
func (e *Exchange) title() string {
	if e.Turn != nil && e.Turn.Model != "" {
		return fmt.Sprintf("#%d %s", e.Number, e.Turn.Model)
	}
	return fmt.Sprintf("#%d %s %s", e.Number, e.Method, plain.Cut(e.URL, 200))
}

// facts returns the status, timing and cost of an exchange.
func (e *Exchange) facts() string {
	reply, status := cmp.Or(e.Turn, &Turn{}).Reply, strconv.Itoa(e.Status)
	if e.Status == 0 {
		status = "no reply"
	}
	return dotted(status, duration(e.Ms), when(e.FirstTokenMs > 0, "first token at %s", duration(e.FirstTokenMs)), reply.Usage.Text(), reply.Finish)
}

// context says what an exchange leaves out, and which tools it newly offers.
func (e *Exchange) context() string {
	t := cmp.Or(e.Turn, &Turn{})
	if t.Repeats > 0 {
		return fmt.Sprintf("asks the same as #%d", t.Repeats)
	}
	newTools := len(t.Tools) > 0 && (t.previous == nil || !slices.Equal(t.Tools, t.previous.Turn.Tools))
	return dotted(when(t.Continues > 0, "continues #%d", t.Continues), when(newTools, "tools: %s", strings.Join(t.Tools, ", ")))
}

func (e *Exchange) blocks() (b blocks) {
	if e.Turn != nil {
		for _, m := range e.Turn.Messages {
			b = b.message(m)
		}
		b = b.message(e.Turn.Reply.Message())
	}
	b = b.with(bodyBlock, "request", spell(valueOf(e.Request))).with(bodyBlock, "response", spell(valueOf(e.Response)))
	return b.with(errorBlock, "error", e.Error)
}

func (b blocks) message(m provider.Message) blocks {
	b = b.with(thoughtBlock, m.Role+" thinks", m.Reasoning).with(m.Role, m.Role, m.Text)
	for _, c := range m.Calls {
		b = b.with(callBlock, m.Role+" calls "+c.Name, spell(valueOf(c.Arguments)))
	}
	for _, r := range m.Results {
		name, text := cmp.Or(r.Name, "a tool"), cmp.Or(spell(valueOf(r.Text)), "(no text)")
		if r.Failed {
			b = b.with(errorBlock, name+" fails", text)
		} else {
			b = b.with(provider.Tool, name+" returns", text)
		}
	}
	return b.with(dataBlock, m.Role+" attaches", strings.Join(m.Attachments, "\n"))
}
