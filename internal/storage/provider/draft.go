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

// A draft is a message that is still being put together.
type draft struct {
	// role is empty for a reply, whose text is kept exactly as it came.
	role  string
	parts []*draftPart
	// lineEnded and partEnded say where the next text goes: on a new line, or in a new part.
	lineEnded, partEnded bool
	finish, failure      string
	declined             Ending
}

type draftPart struct {
	Part
	index int64  // by which later events refer to a call
	text  []byte // its text or, for a call, its arguments
}

// from sets the role, given a format's word for it.
func (d *draft) from(role string) *draft {
	switch role = strings.ToLower(role); role {
	case "":
		d.role = User
	case "developer":
		d.role = System
	case "model", "chatbot":
		d.role = Assistant
	case "function":
		d.role = Tool
	default:
		d.role = role
	}
	return d
}

func (d *draft) add(part Part, index int64, text string) {
	d.parts = append(d.parts, &draftPart{part, index, []byte(text)})
}

// last returns the last part if it is of that kind, and otherwise nil.
func (d *draft) last(kind PartKind) *draftPart {
	if n := len(d.parts); n > 0 && d.parts[n-1].Kind == kind {
		return d.parts[n-1]
	}
	return nil
}

// write adds text to the last part, or starts another.
func (d *draft) write(kind PartKind, text string) {
	if text == "" {
		return
	}
	switch last := d.last(kind); {
	case last == nil || d.partEnded:
		d.add(Part{Kind: kind}, 0, text)
	case d.lineEnded && !bytes.HasSuffix(last.text, []byte("\n")):
		last.text = append(append(last.text, '\n'), text...)
	default:
		last.text = append(last.text, text...)
	}
	d.lineEnded, d.partEnded = false, false
}

func (d *draft) say(text string)   { d.write(TextPart, text) }
func (d *draft) think(text string) { d.write(ReasoningPart, text) }
func (d *draft) stop(why string)   { d.finish = cmp.Or(why, d.finish) }

// refuse adds the text with which a model declines to answer, if there is any.
func (d *draft) refuse(text string) {
	if text != "" {
		d.say(text)
		d.declined = Refused
	}
}

// endBlock puts any further text of a prompt on a new line. A model's own blocks
// may split a sentence, as around a citation, so they run on.
func (d *draft) endBlock() { d.lineEnded = d.role != "" && d.role != Assistant }

// endPart keeps any further text apart from what came before.
func (d *draft) endPart() { d.partEnded = true }

func (d *draft) call(index int64, id, name, arguments string) {
	d.add(Part{Kind: CallPart, ID: id, Name: name}, index, arguments)
}

// extend adds a piece to the arguments of the latest call with that index.
func (d *draft) extend(index int64, piece string) {
	for _, p := range slices.Backward(d.parts) {
		if p.Kind == CallPart && p.index == index {
			p.text = append(p.text, piece...)
			return
		}
	}
}

// answer adds a tool's result. Its content is any JSON, or a list of parts for read.
func (d *draft) answer(result Result, content gjson.Result, read func(*draft, gjson.Result)) {
	part := Part{Kind: ResultPart, ID: result.ID, Name: result.Name, Failed: result.Failed}
	if !content.IsArray() {
		d.add(part, 0, content.String())
		return
	}
	inner := draft{role: Tool}
	read(&inner, content)
	var texts []string
	for _, p := range inner.parts {
		if p.Kind == TextPart {
			texts = append(texts, string(p.text))
		}
	}
	if len(inner.parts) == 0 { // the list is the tool's own data
		texts = []string{content.Raw}
	}
	d.add(part, 0, strings.Join(texts, "\n"))
	d.parts = append(d.parts, slices.DeleteFunc(inner.parts, func(p *draftPart) bool { return p.Kind != AttachmentPart })...)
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
	d.add(Part{Kind: AttachmentPart}, 0, strings.Join(strings.Fields(kind+" "+label+" "+content), " "))
}

// message returns the finished message. It shares no memory with the body that it was
// read from, which may be far longer.
func (d *draft) message() Message {
	parts := make([]Part, len(d.parts))
	for i, p := range d.parts {
		parts[i] = Part{Kind: p.Kind, ID: strings.Clone(p.ID), Name: strings.Clone(p.Name), Failed: p.Failed}
		if p.Kind == CallPart {
			parts[i].Arguments = cmp.Or(string(p.text), "{}")
		} else {
			parts[i].Text = string(p.text)
		}
	}
	m := Message{strings.Clone(d.role), NewContent(parts...)}
	if m.Role == User && m.Text == "" && len(m.Results) > 0 {
		m.Role = Tool
	}
	return m
}
