package provider

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"
)

// The roles in a conversation, whatever a format calls them.
const (
	System    = "system"
	User      = "user"
	Assistant = "assistant"
	Tool      = "tool"
)

// A Message is one turn of a conversation.
type Message struct {
	Role string `json:"role"`
	Content
}

// Content is what a message or a reply holds.
type Content struct {
	Text      string `json:"text,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	Calls     []Call `json:"calls,omitempty"`
	// Results are, in a reply, those of the tools that the provider ran itself.
	Results []Result `json:"results,omitempty"`
	// Attachments names what is not text. Different content gets a different name.
	Attachments []string `json:"attachments,omitempty"`
}

// A Call is a model's request to run a tool.
type Call struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	// Arguments is JSON text as the model wrote it, which may not be valid.
	Arguments string `json:"arguments"`
}

// A Result is what a tool answered to the [Call] with that ID.
type Result struct {
	ID     string `json:"id,omitempty"`
	Name   string `json:"name,omitempty"`
	Text   string `json:"text"`
	Failed bool   `json:"failed,omitzero"`
}

// A draft is a message that is still being put together.
type draft struct {
	// role is empty for a reply, whose text is kept exactly as it came.
	role            string
	text, reasoning []byte
	partEnded       bool
	calls           []*draftCall
	results         []Result
	attachments     []string
	finish, failure string
	declined        Ending
}

type draftCall struct {
	index     int64 // by which later events refer to it
	id, name  string
	arguments []byte
}

func (d *draft) say(text string) {
	if text == "" {
		return
	}
	if d.partEnded && len(d.text) > 0 && !bytes.HasSuffix(d.text, []byte("\n")) {
		d.text = append(d.text, '\n')
	}
	d.text, d.partEnded = append(d.text, text...), false
}

// refuse adds the text with which a model declines to answer, if there is any.
func (d *draft) refuse(text string) {
	if text != "" {
		d.say(text)
		d.declined = Refused
	}
}

// endPart puts any further text of a prompt on a new line. A model's own parts
// may split a sentence, so they run on.
func (d *draft) endPart() { d.partEnded = d.role != "" && d.role != Assistant }

func (d *draft) think(text string) { d.reasoning = append(d.reasoning, text...) }
func (d *draft) stop(why string)   { d.finish = cmp.Or(why, d.finish) }

func (d *draft) call(index int64, id, name, arguments string) {
	d.calls = append(d.calls, &draftCall{index, id, name, []byte(arguments)})
}

// extend adds a piece to the arguments of the latest call with that index.
func (d *draft) extend(index int64, piece string) {
	for _, c := range slices.Backward(d.calls) {
		if c.index == index {
			c.arguments = append(c.arguments, piece...)
			return
		}
	}
}

// answer adds a tool's result. Its content is any JSON, or a list of parts for read.
func (d *draft) answer(result Result, content gjson.Result, read func(*draft, gjson.Result)) {
	result.Text = content.String()
	if content.IsArray() {
		parts := draft{role: Tool}
		read(&parts, content)
		result.Text, d.attachments = string(parts.text), append(d.attachments, parts.attachments...)
	}
	d.results = append(d.results, result)
}

// attach names content that is no text: by its address if that is all it is, and
// otherwise by its size and a hash. The label is its name or media type, if known.
func (d *draft) attach(kind, label, content string) {
	const longestAddress = 200
	if header, data, ok := strings.Cut(content, ";base64,"); ok && strings.HasPrefix(header, "data:") {
		label, content = cmp.Or(label, strings.TrimPrefix(header, "data:")), data
	}
	if len(content) > longestAddress {
		sum := sha256.Sum256([]byte(content))
		content = fmt.Sprintf("(%s, #%x)", humanize.Bytes(uint64(len(content))), sum[:4])
	}
	d.attachments = append(d.attachments, strings.Join(strings.Fields(kind+" "+label+" "+content), " "))
}

func (d *draft) empty() bool {
	return len(d.text)+len(d.reasoning)+len(d.calls)+len(d.results)+len(d.attachments) == 0
}

func (d *draft) message() Message {
	m := Message{d.role, Content{Text: string(d.text), Reasoning: string(d.reasoning), Results: d.results, Attachments: d.attachments}}
	for _, c := range d.calls {
		m.Calls = append(m.Calls, Call{c.id, c.name, cmp.Or(string(c.arguments), "{}")})
	}
	nameResults(m, map[string]string{})
	return m
}

// nameResults gives each result the name of its call. It adds m's calls to names,
// which holds the earlier ones by id.
func nameResults(m Message, names map[string]string) {
	for _, c := range m.Calls {
		names[c.ID] = c.Name
	}
	for i, r := range m.Results {
		m.Results[i].Name = cmp.Or(r.Name, names[r.ID])
	}
}
