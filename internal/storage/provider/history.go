package provider

import (
	"iter"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/memo"
)

// A History is a message with all those before it. Nil is the empty one.
//
// Requests that one [Reader] has read share their histories as far as they agree, so a
// long conversation takes no more room than its last request.
type History struct {
	Message
	Earlier *History

	length int
}

// Len counts the messages.
func (h *History) Len() int {
	if h == nil {
		return 0
	}
	return h.length
}

// Backward yields the history, then each shorter one.
func (h *History) Backward() iter.Seq[*History] {
	return func(yield func(*History) bool) {
		for at := h; at != nil && yield(at); {
			at = at.Earlier
		}
	}
}

// Since returns the messages that follow the first n, in order.
func (h *History) Since(n int) []Message {
	messages := make([]Message, max(0, h.Len()-n))
	for at := h; at.Len() > n; at = at.Earlier {
		messages[at.length-n-1] = at.Message
	}
	return messages
}

// then returns the history with one more message. Some formats spread one turn of the
// model, or its tools' results, over several items; those are joined.
func (h *History) then(m Message) *History {
	if h != nil && h.Role == m.Role && (m.Role == Assistant || m.Role == Tool) {
		m.Content = NewContent(slices.Concat(h.Parts, m.Parts)...)
		h = h.Earlier
	}
	for at := h; at != nil && slices.ContainsFunc(m.Parts, isUntied); at = at.Earlier {
		m.Content = m.Answering(at.Content)
	}
	return &History{m, h, h.Len() + 1}
}

// A conversation holds the messages of a request that is still being read.
type conversation struct {
	reader        *Reader
	api           API
	system, turns *History
}

// each adds a message for each item of a list. It is for read to set its role.
func (c *conversation) each(list gjson.Result, read func(*draft, gjson.Result)) {
	for _, item := range list.Array() {
		c.add("", item, read)
	}
}

// add adds the message that read finds in source, unless it is empty.
func (c *conversation) add(role string, source gjson.Result, read func(*draft, gjson.Result)) {
	key := memo.DigestOf(string(c.api)+" "+role, source.Raw)
	m := c.reader.messages.Get(key, func() *Message {
		d := draft{role: role}
		read(&d, source)
		return new(d.message())
	})
	if len(m.Parts) == 0 {
		return
	}
	h := &c.turns
	if m.Role == System && c.turns == nil {
		h = &c.system
	}
	*h = c.reader.histories.Get(addition{*h, m}, func() *History { return (*h).then(*m) })
}

// sayText reads a message that is bare text.
func sayText(d *draft, text gjson.Result) { d.say(text.String()) }
