package conversation

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
)

// An Exchange is one HTTP request and its reply.
type Exchange struct {
	// Number is its place in its attempt or scope, from 1.
	Number int    `json:"number"`
	File   string `json:"file"`
	Method string `json:"method"`
	URL    string `json:"url"`
	// Status is 0 if no reply began.
	Status int `json:"status"`
	// Error says what went wrong: in the status, the body or the connection.
	Error string `json:"error,omitempty"`
	// StartMs counts from the first exchange, leaving out any time with none under way.
	StartMs int64 `json:"startMs"`
	Ms      int64 `json:"ms"`
	// FirstTokenMs is how long a streaming model took to say anything, if that was recorded.
	FirstTokenMs int64 `json:"firstTokenMs,omitzero"`

	// A call to a model has a Turn. Other traffic has its bodies, as text.
	Turn     *Turn  `json:"turn,omitempty"`
	Request  string `json:"request,omitempty"`
	Response string `json:"response,omitempty"`

	raw exchange.Exchange
}

// A Turn is what one call added to a conversation with a model.
type Turn struct {
	API   provider.API `json:"api"`
	Model string       `json:"model,omitempty"`
	Tools []string     `json:"tools,omitempty"`
	// Continues is the number of the exchange whose conversation this one carries on.
	Continues int `json:"continues,omitzero"`
	// Repeats is the number of the exchange that asked exactly the same.
	Repeats int `json:"repeats,omitzero"`
	// Messages leaves out those that such an exchange has shown.
	Messages []provider.Message `json:"messages"`
	Reply    provider.Reply     `json:"reply"`

	// Request is all that was asked, and Shown how many of its messages the previous turn accounts for.
	Request provider.Request `json:"-"`
	Shown   int              `json:"-"`

	previous *Exchange // the one that it continues
}

func (e *Exchange) read(policy *match.Policy) (err error) {
	if e.raw, err = policy.Clean(e.raw); err != nil {
		return fmt.Errorf("%s: %w", e.File, err)
	}
	req, res := e.raw.Request, e.raw.Response
	e.Method, e.URL, e.Status, e.Ms = strings.ToUpper(req.Method), req.URL, res.Status, res.Duration.Milliseconds()
	request, isModel := provider.ReadRequest(req.URL, req.Body)
	if !isModel || e.Method != http.MethodPost {
		e.Request, e.Response, e.Error = BodyText(req.ContentType(), req.Body), BodyText(res.ContentType(), res.Body), failure(res, "")
		return nil
	}
	reply := provider.ReadReply(res.ContentType(), res.Body)
	if res.Status >= http.StatusBadRequest {
		reply.Error = cmp.Or(provider.ErrorIn(res.Body), reply.Error)
	}
	if reply.API == "" && reply.Error == "" {
		e.Response = BodyText(res.ContentType(), res.Body)
	}
	e.Turn = &Turn{API: request.API, Model: request.Model, Tools: request.Tools, Messages: request.Messages, Reply: reply, Request: request}
	e.Error = failure(res, reply.Error)
	if i := slices.IndexFunc(res.Chunks, func(c exchange.Chunk) bool { return c.End >= reply.FirstToken }); i >= 0 && reply.FirstToken > 0 {
		e.FirstTokenMs = max(1, res.Chunks[i].After.Milliseconds())
	}
	return nil
}

func failure(res exchange.Response, message string) string {
	switch {
	case message != "":
		return message
	case res.End == exchange.Broken:
		return "the connection broke: " + cmp.Or(res.Error, "no cause was recorded")
	case res.End == exchange.Incomplete:
		return "the stream stopped before its last event"
	case res.End == exchange.Open:
		return "the client left before the reply ended"
	case res.Status >= http.StatusBadRequest:
		return cmp.Or(http.StatusText(res.Status), "an error status")
	}
	return ""
}

func isText(body []byte) bool { return utf8.Valid(body) && bytes.IndexByte(body, 0) < 0 }

// BodyText returns a body for people to read, with binary content named and not shown.
func BodyText(contentType string, body []byte) string {
	if isText(body) {
		return string(body)
	}
	var lines []string
	if form, ok := httpbody.Split(contentType, body); ok {
		for _, part := range form.Parts {
			lines = append(lines, strings.TrimSpace(part.Name+" "+part.FileName)+": "+BodyText(part.Header.Get("Content-Type"), part.Body))
		}
		return strings.Join(lines, "\n")
	}
	for _, event := range provider.Events(contentType, body) {
		if len(event.Data) > 0 && isText(event.Data) {
			lines = append(lines, strings.TrimSpace(event.Name+" "+string(event.Data)))
		}
	}
	sum := sha256.Sum256(body)
	return cmp.Or(strings.Join(lines, "\n"), fmt.Sprintf("(%s of %s, #%x)", humanize.Bytes(uint64(len(body))), cmp.Or(contentType, "binary data"), sum[:4]))
}

// pace gives the exchanges of an attempt their starts, and returns when the last ends.
func pace(exchanges []*Exchange) (ms int64) {
	var idle, end time.Duration
	for _, e := range exchanges {
		start := max(0, e.raw.At.Sub(exchanges[0].raw.At)-idle)
		if start > end || e.raw.At.IsZero() {
			idle, start = idle+max(0, start-end), end
		}
		e.StartMs, end = start.Milliseconds(), max(end, start+e.raw.Response.Duration)
	}
	return end.Milliseconds()
}

// A history is the hash of a conversation's messages so far.
type history [sha256.Size]byte

// then adds a message. It counts only what a client is sure to send back as it
// came, and no system prompt, which may tell the time.
func (h history) then(m provider.Message) history {
	if m.Role == provider.System {
		return h
	}
	text := fmt.Appendf(h[:], "%s %q", m.Role, strings.TrimSpace(m.Text))
	for _, c := range m.Calls {
		text = append(append(text, c.Name...), jsonval.Compact(ValueOf(c.Arguments))...)
	}
	if m.Role != provider.Assistant {
		text = fmt.Append(text, m.Results, m.Attachments)
	}
	return sha256.Sum256(text)
}

// link numbers the exchanges of an attempt, and finds the one that each call to a
// model repeats or carries on.
func link(exchanges []*Exchange) {
	byBody, byHistory := map[[2]string]*Exchange{}, map[history]*Exchange{}
	for i, e := range exchanges {
		e.Number = i + 1
		t := e.Turn
		if t == nil {
			continue
		}
		var h history
		for j, m := range t.Request.Messages {
			if earlier := byHistory[h]; earlier != nil && m.Role == provider.Assistant {
				t.previous, t.Shown = earlier, j
			}
			h = h.then(m)
			if byHistory[h] != nil && m.Role == provider.Assistant {
				t.previous, t.Shown = byHistory[h], j+1
			}
		}
		if t.previous != nil {
			t.Continues, t.Messages = t.previous.Number, t.unseen()
		}
		body := [2]string{e.URL, string(e.raw.Request.Body)}
		if same := byBody[body]; same != nil {
			t.Repeats, t.Messages = same.Number, nil
		} else {
			byBody[body] = e
		}
		byHistory[h], byHistory[h.then(t.Reply.Message())] = e, e
	}
}

// unseen returns the messages that follow the previous turn's, after any system
// prompt that has changed since.
func (t *Turn) unseen() (messages []provider.Message) {
	before := t.previous.Turn.Request.Messages
	for i, m := range t.Request.Messages {
		if i >= t.Shown || m.Role == provider.System && (i >= len(before) || before[i].Text != m.Text) {
			messages = append(messages, m)
		}
	}
	return messages
}

// ValueOf returns the object or array that text spells, or else the text.
func ValueOf(text string) any {
	if jsonval.IsDocument([]byte(text[:min(len(text), 64)])) {
		if v, err := jsonval.Parse([]byte(text)); err == nil {
			return v
		}
	}
	return text
}

// Previous returns the exchange whose conversation this one carries on, or nil.
func (e *Exchange) Previous() *Exchange {
	if e.Turn == nil {
		return nil
	}
	return e.Turn.previous
}

// AsStep returns the exchange as a step of its own, in a scope.
func (e *Exchange) AsStep(scope string) *Step {
	return &Step{ID: scope, Attempts: []*Attempt{{Number: 1, Ms: e.Ms, Exchanges: []*Exchange{e}}}}
}

// Raw returns the exchange as it was sent and received, without its secrets.
func (e *Exchange) Raw() exchange.Exchange { return e.raw }
